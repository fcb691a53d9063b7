#include "export/tflite/Export.h"

#include "dialects/hub/Signature.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/OpTable.h"
#include "export/tflite/Steps.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "passes/graph/Graph.h"
#include "passes/quantizer/Names.h"
#include "reference/Evaluator.h"

namespace tensmith::exporter {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

mlir::Type narrowed(mlir::Type type) {
  auto tensor = mlir::cast<mlir::TensorType>(type);
  const DType stored = hub::dtypeOf(type);
  if (stored != DType::F64 && stored != DType::C128) return type;
  return tensor.clone(hub::typeFor(stored == DType::F64 ? DType::F32 : DType::C64, type.getContext()));
}

void narrowDoubles(mlir::ModuleOp module) {
  module.walk([](Operation* op) {
    for (mlir::Value result : op->getResults()) result.setType(narrowed(result.getType()));
    for (mlir::Region& region : op->getRegions())
      for (mlir::Value argument : region.getArguments()) argument.setType(narrowed(argument.getType()));
    if (auto constant = mlir::dyn_cast<hub::ConstantOp>(op);
        constant && narrowed(constant.getValue().getType()) != constant.getValue().getType())
      constant.setValueAttr(hub::toAttribute(
          reference::convert(hub::constantOf(constant), hub::dtypeOf(constant.getResult())), op->getContext()));
  });
  llvm::for_each(module.getOps<FuncOp>(), passes::updateSignature);
}

void foldAndClean(mlir::ModuleOp module) {
  for (FuncOp function : module.getOps<FuncOp>()) foldConstants(function.front().begin(), function.front().end());
  passes::clean(module);
}

/// Empty if every input has a rank.
std::string unrankedInput(mlir::ModuleOp module) {
  for (FuncOp function : module.getOps<FuncOp>())
    for (const mlir::BlockArgument input : function.getArguments())
      if (!hub::hasRank(input)) return passes::nameOfTensor(input);
  return "";
}

/// The ops after an unsupported one are not imported either, and would crowd its name out.
void requireImported(mlir::ModuleOp module, const TfliteOptions& options) {
  const auto isCustom = [](hub::OpaqueOp op) { return op->hasAttr(tfl::kCustomOptionsAttribute); };
  const auto ops = passes::opsIn<hub::OpaqueOp>(module);
  if (options.allowFlex || options.allowCustomOps || llvm::any_of(ops, isCustom)) return;
  try {
    passes::requireSupported(module);
  } catch (const Error& error) {
    if (llvm::none_of(ops, [](hub::OpaqueOp op) { return op->hasAttr("hub.options"); })) throw;
    fail("{}; --allow-flex or --allow-custom-ops leaves such ops to the runtime", error.what());
  }
}

void lowerToBuiltins(mlir::ModuleOp module, lite::Lowering& lowering) {
  const TfliteOptions& options = lowering.options;
  requireImported(module, options);
  if (options.narrowF64) narrowDoubles(module);

  // What these two add around layers mostly cancels. The usual folding would widen quantised and half weights.
  lite::settleState(lowering, module);
  lite::fitWindows(module);
  foldAndClean(module);
  passes::sinkLayouts(module, {});
  passes::simplify(module, {});
  foldAndClean(module);

  lite::joinSlices(lowering, module);
  for (FuncOp function : module.getOps<FuncOp>()) lowering.lower(function.front());
  lowering.refusals.raise(lowering.runtime.describe());
  // Each fusion needs the uses that are dead or doubled to be gone.
  passes::clean(module);
  lite::fuseBuiltins(lowering, module);
  passes::removeDeadCode(module);
}

} // namespace

void toTflite(mlir::ModuleOp module, const TfliteOptions& options, bool namesTensorsLast,
              std::vector<std::string>& warnings) {
  module.getContext()->loadDialect<tfl::TflDialect>();
  lite::Lowering lowering(module, options, warnings);
  const std::string unranked = unrankedInput(module);
  try {
    lowerToBuiltins(module, lowering);
  } catch (const Error& error) {
    if (unranked.empty()) throw;
    fail("input '{0}' may have any rank, so add --shape {0}=...; without it, {1}", unranked, error.what());
  }
  if (!unranked.empty())
    warnings.push_back(
        format("input '{}' may have any rank, which TFLite writes as a scalar; --shape fixes it", unranked));
  lite::formSubgraphs(lowering, module);
  lite::guardSharedBuffers(lowering, module);
  lite::describeTensors(module, namesTensorsLast);
  setVersions(module, options.runtime);
}

void setVersions(mlir::ModuleOp module, llvm::StringRef runtimeName) {
  const tfl::Runtime runtime(runtimeName);
  mlir::Builder builder(module.getContext());
  tfl::Release oldest{1, 5};
  Refusals refusals;
  module.walk([&](Operation* op) {
    const tfl::Builtin* builtin = tfl::findBuiltin(op->getName().getStringRef());
    if (builtin == nullptr && !mlir::isa<tfl::UnknownOp>(op)) return;
    if (builtin != nullptr && builtin->code != tfl::kCustomCode) {
      const int version = tfl::lowestVersion(op);
      op->removeAttr(tfl::kVersionAttribute);
      if (version != 1) op->setAttr(tfl::kVersionAttribute, builder.getI64IntegerAttr(version));
      oldest = std::max(oldest, tfl::firstRelease(builtin->name, version));
    }
    if (const std::string objection = runtime.objectionTo(op); !objection.empty()) refusals.add(op, objection);
  });
  refusals.raise(runtime.describe());
  // Readers expect a string of this fixed size.
  constexpr size_t kVersionBytes = 16;
  std::string text = oldest.text() + ".0";
  text.resize(kVersionBytes);
  tfl::setMetadata(module, "min_runtime_version", builder.getStringAttr(text));
}

} // namespace tensmith::exporter
