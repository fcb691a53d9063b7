#include "driver/Legalize.h"

#include "dialects/stablehlo/Dialect.h"
#include "driver/Outputs.h"

#include <mlir/Pass/PassRegistry.h>

namespace tensmith::driver {
namespace {

struct Row {
  llvm::StringLiteral flag, dialect;
};

constexpr Row kRows[] = {
    {"legalize-to-hub", "hub"},  {"legalize-to-stablehlo", "stablehlo"},
    {"xla-legalize-tf", "mhlo"}, {"tf-legalize-hlo", "tf"},
    {"tfl-legalize-tf", "tfl"},
};

/// A pass keeps the names of functions, where a file for XLA has @main.
void restoreNames(mlir::ModuleOp module) {
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (const mlir::Attribute key = function->removeAttr(hlo::kSignatureAttribute))
      function.setName(mlir::cast<mlir::StringAttr>(key));
}

void legalize(mlir::ModuleOp module, const OutputDialect& dialect) {
  Model model(module, {});
  Source& source = model.compiler().source();
  if (dialect.fromHub == nullptr) fail("there is no way from the hub to the {} dialect", dialect.name);
  std::vector<Request> requests;
  for (const std::string& key : source.signatures()) requests.push_back({key});
  if (requests.empty()) fail("the module has no public function");
  std::vector<std::string> warnings;
  const ConvertOptions options;
  passes::OwnedModule result =
      dialect.fromHub(prepare(model, requests, dialect.keeps)->get(), {source, options, warnings});
  for (const std::string& warning : warnings) mlir::emitWarning(module.getLoc(), warning);
  restoreNames(*result);
  module.getBodyRegion().takeBody(result->getBodyRegion());
  module->setAttrs(result.get()->getAttrDictionary());
}

class Legalization : public mlir::PassWrapper<Legalization, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Legalization)

  explicit Legalization(const Row& row)
      : row_(row), summary_(tensmith::format("Rewrite the module in the {} dialect", row.dialect)) {}

  llvm::StringRef getName() const override { return row_.flag; }
  llvm::StringRef getArgument() const override { return row_.flag; }
  llvm::StringRef getDescription() const override { return summary_; }

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<hub::HubDialect>();
    registerEdgeDialects(registry);
  }

  void runOnOperation() override {
    try {
      legalize(getOperation(), outputDialectNamed(row_.dialect));
    } catch (const Error& error) {
      mlir::emitError(getOperation().getLoc(), error.what());
      signalPassFailure();
    }
  }

private:
  const Row& row_;
  std::string summary_;
};

} // namespace

void registerLegalizations() {
  for (const Row& row : kRows) mlir::registerPass([&row] { return std::make_unique<Legalization>(row); });
}

} // namespace tensmith::driver
