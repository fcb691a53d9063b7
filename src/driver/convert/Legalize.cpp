#include "driver/convert/Legalize.h"

#include "dialects/stablehlo/Dialect.h"
#include "driver/convert/Outputs.h"
#include "driver/source/MlirText.h"
#include "export/tflite/Export.h"
#include "export/tflite/Flex.h"
#include "formats/tflite/Loops.h"
#include "formats/tflite/Text.h"

#include <mlir/Pass/PassRegistry.h>

namespace tensmith::driver {
namespace {

/// A pass keeps the names of functions, where a file for XLA has @main.
void restoreNames(mlir::ModuleOp module) {
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (const mlir::Attribute key = function->removeAttr(hlo::kSignatureAttribute))
      function.setName(mlir::cast<mlir::StringAttr>(key));
}

void legalize(mlir::ModuleOp module, llvm::StringRef dialectName) {
  const OutputDialect& dialect = outputDialectNamed(dialectName);
  normalizeTflText(module);
  Model model(module, {});
  Source& source = model.compiler().source();
  std::vector<Request> requests;
  for (const std::string& key : source.signatures()) requests.push_back({key});
  if (requests.empty()) fail("the module has no public function");
  std::vector<std::string> warnings;
  ConvertOptions options;
  // A tfl module keeps the Flex ops that it has.
  options.tflite.allowFlex = source.dialect() == "tfl";
  passes::OwnedModule result =
      dialect.fromHub(prepare(model, requests, dialect.keeps)->get(), {source, options, warnings});
  for (const std::string& warning : warnings) mlir::emitWarning(module.getLoc(), warning);
  restoreNames(*result);
  module.getBodyRegion().takeBody(result->getBodyRegion());
  module->setAttrs(result.get()->getAttrDictionary());
}

/// Every op must be a builtin or a custom op of the latest runtime, with operands that fit it.
void verifyForRuntime(mlir::ModuleOp module) {
  const passes::OwnedModule copy = module.clone();
  exporter::lite::wrapFlexOps(*copy);
  tflite::normalizeText(*copy);
  exporter::setVersions(*copy, exporter::TfliteOptions().runtime);
  legalize(*copy, "tfl");
}

template <const llvm::StringLiteral& Dialect>
void legalizeTo(mlir::ModuleOp module) {
  legalize(module, Dialect);
}

constexpr llvm::StringLiteral kHub = "hub", kTf = "tf", kTfl = "tfl";

struct Row {
  llvm::StringLiteral flag, summary;
  void (*run)(mlir::ModuleOp module);
};

constexpr Row kRows[] = {
    {"legalize-to-hub", "Rewrite the module in the hub dialect", legalizeTo<kHub>},
    {"legalize-to-stablehlo", "Rewrite the module in the stablehlo dialect", legalizeTo<hlo::kStablehlo>},
    {"xla-legalize-tf", "Rewrite the module in the mhlo dialect", legalizeTo<hlo::kMhlo>},
    {"tf-legalize-hlo", "Rewrite the module in the tf dialect", legalizeTo<kTf>},
    {"tfl-legalize-tf", "Rewrite the module in the tfl dialect", legalizeTo<kTfl>},
    {"tfl-optimize", "Fold, simplify and fuse the ops of a tfl module", legalizeTo<kTfl>},
    {"tfl-while-loop-outline", "Move the regions of each tfl.while into functions", tflite::outlineLoops},
    {"tfl-runtime-verify", "Check that TFLite can run the module", verifyForRuntime},
    {"tfl-lift-tflite-flex-ops", "Turn Flex ops into tf ops", exporter::lite::liftFlexOps},
};

class Legalization : public mlir::PassWrapper<Legalization, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Legalization)

  explicit Legalization(const Row& row) : row_(row) {}

  llvm::StringRef getName() const override { return row_.flag; }
  llvm::StringRef getArgument() const override { return row_.flag; }
  llvm::StringRef getDescription() const override { return row_.summary; }

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<hub::HubDialect>();
    registerEdgeDialects(registry);
  }

  void runOnOperation() override {
    try {
      checkModel(getOperation());
      row_.run(getOperation());
    } catch (const Error& error) {
      mlir::emitError(getOperation().getLoc(), error.what());
      signalPassFailure();
    }
  }

private:
  const Row& row_;
};

} // namespace

void registerLegalizations() {
  for (const Row& row : kRows) mlir::registerPass([&row] { return std::make_unique<Legalization>(row); });
}

} // namespace tensmith::driver
