// Follows a size operand back to the constants and dimensions that it is made of, so that [?, 224, 3] stays exact in
// two of its three entries.
#include "dialects/hub/Constants.h"
#include "dialects/hub/ShapeRule.h"

#include <llvm/ADT/TypeSwitch.h>
#include <llvm/Support/CheckedArithmetic.h>

namespace tensmith::hub {
namespace {

/// Bounds one query, which keeps inference linear in the size of the graph.
constexpr int kMaxVisits = 256;

int64_t combine(Fn fn, int64_t x, int64_t y) {
  if (x == kFree || y == kFree) return kFree;
  // Truncation and flooring agree on these, and sizes need no others.
  const bool divides = x >= 0 && y > 0;
  switch (fn) {
  case Fn::Add: return llvm::checkedAdd(x, y).value_or(kFree);
  case Fn::Sub: return llvm::checkedSub(x, y).value_or(kFree);
  case Fn::Mul: return llvm::checkedMul(x, y).value_or(kFree);
  case Fn::Div:
  case Fn::FloorDiv: return divides ? x / y : kFree;
  case Fn::Rem:
  case Fn::FloorMod: return divides ? x % y : kFree;
  case Fn::Maximum: return std::max(x, y);
  case Fn::Minimum: return std::min(x, y);
  default: return kFree;
  }
}

bool isVector(mlir::Value value) { return hasRank(value) && rankOf(value) == 1; }

/// Each `follow` gives the `count` entries of an op's result, or another number of them if it cannot tell.
class Tracer {
public:
  MaybeShape entries(mlir::Value value) {
    if (!hasStaticShape(value) || isQuantized(value) || !isInteger(dtypeOf(value))) return std::nullopt;
    const int64_t count = elementCount(shapeOf(value));
    if (count > kMaxEntries) return std::nullopt;
    Shape found;
    if (mlir::Operation* op = value.getDefiningOp(); op != nullptr && ++visits_ <= kMaxVisits)
      found = llvm::TypeSwitch<mlir::Operation*, Shape>(op)
                  .Case<ConstantOp, ShapeOfOp, MapOp, ReduceOp, SliceOp, DynamicSliceOp, ConcatOp, GatherOp>(
                      [&](auto known) { return follow(known, count); })
                  .Case<LabelOp, ReshapeOp, BroadcastOp>([&](auto same) { return spread(same.getInput(), count); })
                  .Default(Shape());
    if (std::ssize(found) != count) return Shape(count, kFree);
    for (int64_t& entry : found)
      if (entry < minimumOf(dtypeOf(value)) || entry > maximumOf(dtypeOf(value))) entry = kFree;
    return found;
  }

private:
  Shape all(mlir::Value value) { return entries(value).value_or(Shape()); }

  /// A single entry is repeated.
  Shape spread(mlir::Value value, int64_t count) {
    Shape found = all(value);
    if (std::ssize(found) == count) return found;
    return Shape(count, found.size() == 1 ? found[0] : kFree);
  }

  static Shape pick(ShapeRef from, ShapeRef positions) {
    return llvm::map_to_vector<6>(positions,
                                  [&](int64_t i) { return i >= 0 && i < std::ssize(from) ? from[i] : kFree; });
  }

  static Shape pick(ShapeRef from, int64_t start, int64_t stride, int64_t count) {
    if (start < 0 || start > kMaxEntries) return {};
    Shape positions;
    for (int64_t i = 0; i < count; ++i) positions.push_back(start + i * stride);
    return pick(from, positions);
  }

  static Shape follow(ConstantOp op, int64_t) { return entriesOf(toTensor(op.getValue())); }
  static Shape follow(ShapeOfOp op, int64_t) { return shapeIfRanked(op.getInput()).value_or(Shape()); }

  Shape follow(MapOp op, int64_t count) {
    if (op.getFn() == Fn::Cast) return all(op.getOperand(0));
    if (op.getNumOperands() != 2) return {};
    Shape found = spread(op.getOperand(0), count);
    for (auto [x, y] : llvm::zip(found, spread(op.getOperand(1), count))) x = combine(op.getFn(), x, y);
    return found;
  }

  Shape follow(ReduceOp op, int64_t) {
    const MaybeShape factors = entries(op.getInput());
    if (op.getKind() != Reduce::Product || !factors) return {};
    int64_t product = 1;
    for (const int64_t factor : *factors) product = combine(Fn::Mul, product, factor);
    return {product};
  }

  Shape follow(SliceOp op, int64_t count) {
    if (!isVector(op.getInput())) return {};
    const Shape from = all(op.getInput());
    const int64_t begin = spread(op.getBegin(), 1)[0];
    if (begin == kFree) return {};
    const int64_t stride = op.getStrides()[0];
    return pick(from, resolveSlice(std::ssize(from), begin, begin, stride).start, stride, count);
  }

  Shape follow(DynamicSliceOp op, int64_t count) {
    return isVector(op.getInput()) ? pick(all(op.getInput()), spread(op.getStart(), 1)[0], 1, count) : Shape();
  }

  Shape follow(ConcatOp op, int64_t) {
    if (elementCount(shapeOf(op).take_front(op.getAxis())) != 1) return {};
    Shape found;
    for (const mlir::Value input : op.getInputs()) found.append(all(input));
    return found;
  }

  Shape follow(GatherOp op, int64_t) {
    return isVector(op.getInput()) ? pick(all(op.getInput()), all(op.getIndices())) : Shape();
  }

  int visits_ = 0;
};

} // namespace

MaybeShape knownEntries(mlir::Value value) { return Tracer().entries(value); }

} // namespace tensmith::hub
