#include "export/Backwards.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "passes/Rewrite.h"
#include "reference/Interpreter.h"

namespace tensmith::exporter {
namespace {

using hub::Fn;
using import::Values;
using mlir::Operation;
using mlir::Value;

/// The op that widens stored weights, if `value` comes from one.
hub::MapOp wideningOf(Value value) {
  auto map = value.getDefiningOp<hub::MapOp>();
  if (!map || !hub::isConstant(map.getOperand(0))) return {};
  const bool isHalf =
      map.getFn() == Fn::Cast && hub::dtypeOf(map.getOperand(0)) == DType::F16 && hub::dtypeOf(value) == DType::F32;
  return isHalf || map.getFn() == Fn::Dequantize ? map : hub::MapOp();
}

/// An absent tensor if the op does not follow from constants, or is better left to the run.
Tensor foldedValueOf(Operation* op) {
  const Value result = op->getResult(0);
  if (const std::optional<Shape> entries = hub::knownEntries(result);
      entries && isStatic(*entries) && !llvm::is_contained(*entries, kFree + 1))
    return Tensor::ofIntegers(hub::dtypeOf(result), hub::shapeOf(result), *entries);
  if (!llvm::all_of(op->getOperands(), hub::isConstant) || !reference::canEvaluate(op) || wideningOf(result)) return {};
  constexpr int64_t kSmallCount = 256;
  int64_t allowed = kSmallCount;
  for (const Value operand : op->getOperands()) allowed += elementCount(hub::shapeOf(operand));
  if (elementCount(hub::shapeOf(result)) > allowed && !mlir::isa<hub::PadOp>(op)) return {};
  try {
    return reference::evaluate(op, llvm::map_to_vector(op->getOperands(), hub::constantOf)).front();
  } catch (const Error&) {
    // It may be in a branch that no run takes.
    return {};
  }
}

/// Null if it cannot be folded.
Value folded(Operation* op, hub::Builder& builder) {
  if (const Tensor known = foldedValueOf(op)) return builder.constant(known, hub::elementTypeOf(op->getResult(0)));
  if (!mlir::isa<hub::ReshapeOp, hub::TransposeOp, hub::SliceOp, hub::ConcatOp, hub::PadOp>(op)) return {};
  hub::MapOp widening = wideningOf(op->getOperand(0));
  if (!widening) return {};
  const Value weights = widening.getOperand(0);
  Value moved;
  if (auto transpose = mlir::dyn_cast<hub::TransposeOp>(op)) {
    moved = builder.transpose(weights, transpose.getPermutation());
  } else {
    const mlir::Type narrow = hub::elementTypeOf(weights);
    if (mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(narrow)) return {};
    Values operands(op->getOperands());
    for (Value& operand : operands)
      if (hub::elementTypeOf(operand) == hub::elementTypeOf(widening)) {
        if (!wideningOf(operand) || hub::elementTypeOf(wideningOf(operand).getOperand(0)) != narrow) return {};
        operand = wideningOf(operand).getOperand(0);
      }
    moved = builder.ir.clone(*op)->getResult(0);
    moved.getDefiningOp()->setOperands(operands);
    moved.setType(mlir::cast<mlir::TensorType>(moved.getType()).clone(narrow));
  }
  const Tensor known = foldedValueOf(moved.getDefiningOp());
  return known ? passes::withOperands(builder, widening, builder.constant(known, hub::elementTypeOf(moved))) : Value();
}

} // namespace

void foldConstants(mlir::Block::iterator first, mlir::Block::iterator end) {
  for (Operation& op : llvm::make_range(first, end)) {
    if (mlir::isa<hub::WhileOp, hub::IfOp>(op))
      for (mlir::Region& region : op.getRegions()) foldConstants(region.front().begin(), region.front().end());
    if (!mlir::isa<hub::HubDialect>(op.getDialect()) || op.getNumResults() != 1 || op.getNumOperands() == 0 ||
        op.getNumRegions() != 0 || op.use_empty() || !mlir::isMemoryEffectFree(&op))
      continue;
    if (!hub::hasStaticShape(op.getResult(0))) continue;
    hub::Builder builder(&op);
    if (const Value constant = folded(&op, builder)) op.getResult(0).replaceAllUsesWith(constant);
  }
}

void lowerBackwards(mlir::Block& block, Refusals& refusals, llvm::function_ref<import::Values(Operation*)> apply) {
  for (Operation* op = block.back().getPrevNode(); op != nullptr;) {
    Operation* const before = op->getPrevNode();
    if (mlir::isOpTriviallyDead(op)) {
      std::exchange(op, before)->erase();
      continue;
    }
    if (mlir::isa<hub::WhileOp, hub::IfOp>(op))
      for (mlir::Region& region : op->getRegions()) lowerBackwards(region.front(), refusals, apply);
    if (!mlir::isa<hub::HubDialect>(op->getDialect()) || mlir::isa<hub::ConstantOp, hub::WhileOp, hub::IfOp>(op)) {
      op = before;
      continue;
    }
    const auto firstMade = [&] { return before != nullptr ? std::next(before->getIterator()) : block.begin(); };
    try {
      op->replaceAllUsesWith(apply(op));
    } catch (const Error& error) {
      refusals.add(op, error.what());
      while (op->getPrevNode() != before && op->getPrevNode()->use_empty()) op->getPrevNode()->erase();
      op = before;
      continue;
    }
    foldConstants(firstMade(), op->getIterator());
    std::exchange(op, op->getPrevNode())->erase();
  }
}

void Refusals::add(Operation* op, const std::string& reason) {
  auto opaque = mlir::dyn_cast<hub::OpaqueOp>(op);
  const llvm::StringRef kind = opaque ? opaque.getSourceOp() : hub::nodeKind(op->getLoc());
  nodes_[reason][kind.empty() ? op->getName().getStringRef() : kind].insert(hub::nodeName(op->getLoc()));
}

void Refusals::raise(llvm::StringRef target) const {
  if (nodes_.empty()) return;
  size_t count = 0;
  std::vector<std::string> groups;
  for (const auto& [reason, kinds] : nodes_) {
    std::vector<std::string> parts;
    for (const auto& [kind, names] : kinds) {
      count += names.size();
      const std::string more = names.size() > 1 ? format(" and {} more", names.size() - 1) : "";
      parts.push_back(names.back().empty() ? kind.str() : format("{} ('{}'{})", kind.str(), names.back().str(), more));
    }
    groups.push_back(llvm::join(parts, ", ") + ": " + reason);
  }
  fail("{} {} be written for {}: {}", count, count == 1 ? "op cannot" : "ops cannot", target, llvm::join(groups, ". "));
}

} // namespace tensmith::exporter
