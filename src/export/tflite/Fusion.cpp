// Small rewrites of builtins, each of which saves an op.
#include "dialects/tfl/Dialect.h"
#include "export/tflite/Steps.h"
#include "passes/graph/Matching.h"

namespace tensmith::exporter::lite {
namespace {

using mlir::Operation;

constexpr llvm::StringLiteral kActivationOption = "fused_activation_function";

/// `op` goes, and the one op that feeds it takes over its name.
void absorb(Operation* op) {
  Operation* producer = op->getOperand(0).getDefiningOp();
  producer->setLoc(mlir::FusedLoc::get(op->getContext(), {producer->getLoc(), op->getLoc()}));
  op->getResult(0).replaceAllUsesWith(op->getOperand(0));
  op->erase();
}

void fuseActivation(const Lowering& lowering, Operation* op) {
  const Value input = op->getOperand(0);
  Operation* producer = input.getDefiningOp();
  const bool takesOne = isBuiltin(producer, {"ADD", "SUB", "MUL", "DIV", "CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D",
                                             "FULLY_CONNECTED", "AVERAGE_POOL_2D", "MAX_POOL_2D"}) ||
                        (isBuiltin(producer, {"TRANSPOSE_CONV"}) && lowering.runtime.has("TRANSPOSE_CONV", 4));
  if (!takesOne || !input.hasOneUse() || input.getType() != op->getResult(0).getType() ||
      producer->getAttrOfType<mlir::StringAttr>(kActivationOption) != "NONE")
    return;
  producer->setAttr(kActivationOption, mlir::StringAttr::get(op->getContext(), tfl::sourceName(op)));
  absorb(op);
}

/// Whether a reshape keeps the shape. One with two free sizes might trade them.
bool keepsShape(Operation* reshape) {
  const Value input = reshape->getOperand(0), result = reshape->getResult(0);
  Operation* sizes = reshape->getOperands().back().getDefiningOp();
  if (isBuiltin(sizes, {"SHAPE"}) && sizes->getOperand(0) == input) return true;
  return hub::hasRank(input) && hub::hasRank(result) && hub::shapeOf(input) == hub::shapeOf(result) &&
         llvm::count(hub::shapeOf(input), kFree) < 2;
}

/// Whether the op computes on stored integers, and its result has the scale that it should.
bool ignoresScales(Operation* op) {
  if (isBuiltin(op, {"CAST", "ARG_MAX", "ARG_MIN", "SHAPE"})) return true;
  return isBuiltin(op, {"MAXIMUM", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN", "SELECT_V2", "TOPK_V2", "GATHER"}) &&
         hub::isQuantized(op->getResult(0));
}

/// Stored integers that get a scale have it from the op that makes them.
void quantizeEarly(Operation* reshape) {
  Value input = reshape->getOperand(0);
  const Value result = reshape->getResult(0);
  if (!keepsShape(reshape) || hub::isQuantized(input) || !hub::isQuantized(result) || !input.hasOneUse() ||
      !isBuiltin(input.getDefiningOp(),
                 {"CAST", "MAXIMUM", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN", "SELECT_V2", "TOPK_V2"}))
    return;
  input.setType(result.getType());
  absorb(reshape);
}

/// Dense layers on flattened rows, with functions between them, keep the leading axes that `reshape` brings back.
void keepLeadingAxes(Operation* reshape) {
  const Value result = reshape->getResult(0);
  if (!passes::isSpellable(result) || hub::rankOf(result) < 3) return;
  const ShapeRef leading = hub::shapeOf(result).drop_back();
  llvm::SmallVector<Operation*> chain;
  for (Value value = reshape->getOperand(0);; value = chain.back()->getOperand(0)) {
    if (!hub::hasRank(value)) return;
    if (!chain.empty() && hub::rankOf(value) > 2 && hub::shapeOf(value).drop_back() == leading) break;
    const bool isRowwise = isBuiltin(value.getDefiningOp(), {"FULLY_CONNECTED", "GELU", "RELU", "RELU6", "TANH",
                                                             "LOGISTIC", "HARD_SWISH", "ELU", "LEAKY_RELU"});
    if (!isRowwise || !value.hasOneUse() || hub::rankOf(value) != 2) return;
    chain.push_back(value.getDefiningOp());
  }
  const auto widthOf = [](Value value) { return hub::shapeOf(value).back(); };
  if (widthOf(reshape->getOperand(0)) != widthOf(result) || llvm::any_of(chain, [&](Operation* op) {
        return isBuiltin(op, {"FULLY_CONNECTED"}) && widthOf(op->getOperand(0)) != widthOf(op->getOperand(1));
      }))
    return;
  for (Operation* op : chain) {
    Shape shape(leading);
    shape.push_back(widthOf(op->getResult(0)));
    op->getResult(0).setType(mlir::cast<mlir::TensorType>(op->getResult(0).getType()).clone(shape));
    if (isBuiltin(op, {"FULLY_CONNECTED"})) op->setAttr("keep_num_dims", mlir::BoolAttr::get(op->getContext(), true));
  }
}

void simplifyReshape(Operation* reshape) {
  Value result = reshape->getResult(0);
  if (Operation* inner = reshape->getOperand(0).getDefiningOp(); isBuiltin(inner, {"RESHAPE"}))
    reshape->setOperand(0, inner->getOperand(0));
  const Value input = reshape->getOperand(0);
  if (!keepsShape(reshape)) return;
  if (input.getType() == result.getType()) return result.replaceAllUsesWith(input);
  if (!hub::isQuantized(result))
    result.replaceUsesWithIf(input, [](mlir::OpOperand& use) { return ignoresScales(use.getOwner()); });
}

/// Layers of one spatial axis follow each other with these two between them.
void cancelSqueeze(Operation* expand) {
  Operation* squeeze = expand->getOperand(0).getDefiningOp();
  if (isBuiltin(squeeze, {"SQUEEZE"}) && squeeze->getOperand(0).getType() == expand->getResult(0).getType())
    expand->getResult(0).replaceAllUsesWith(squeeze->getOperand(0));
}

} // namespace

bool isBuiltin(Operation* op, std::initializer_list<llvm::StringRef> names) {
  return op != nullptr && mlir::isa<tfl::TflDialect>(op->getDialect()) &&
         llvm::is_contained(names, tfl::sourceName(op));
}

void fuseBuiltins(const Lowering& lowering, mlir::ModuleOp module) {
  for (Operation* op : passes::opsIn(module))
    if (isBuiltin(op, {"RESHAPE"})) quantizeEarly(op);
  for (Operation* op : passes::opsIn(module))
    if (isBuiltin(op, {"RESHAPE"}) && lowering.runtime.has("FULLY_CONNECTED", 5)) keepLeadingAxes(op);
  for (Operation* op : passes::opsIn(module)) {
    if (isBuiltin(op, {"RESHAPE"}))
      simplifyReshape(op);
    else if (isBuiltin(op, {"EXPAND_DIMS"}))
      cancelSqueeze(op);
    else if (isBuiltin(op, {"RELU", "RELU6", "RELU_N1_TO_1"}))
      fuseActivation(lowering, op);
  }
}

} // namespace tensmith::exporter::lite
