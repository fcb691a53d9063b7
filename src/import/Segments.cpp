#include "import/Segments.h"

#include "import/Expression.h"
#include "import/Layout.h"

namespace tensmith::import {
namespace {

using hub::Reduce;
using mlir::Value;

Value emptySegment(Builder& builder, Reduce kind, Value data) {
  if (kind == Reduce::Sum || kind == Reduce::Product) return builder.scalarLike(data, kind == Reduce::Sum ? 0 : 1);
  const DType type = hub::dtypeOf(data);
  if (auto real = mlir::dyn_cast<mlir::FloatType>(hub::elementTypeOf(data)))
    return builder.real(llvm::APFloat::getLargest(real.getFloatSemantics(), kind == Reduce::Max).convertToDouble(),
                        type);
  if (!isInteger(type)) fail("{} values have no order", nameOf(type));
  return builder.integer(kind == Reduce::Max ? minimumOf(type) : (type == DType::U64 ? -1 : maximumOf(type)), type);
}

} // namespace

Value reduceSegments(Builder& builder, Reduce kind, Value data, Value ids, const Size& count) {
  const int64_t leading = hub::rankOf(ids);
  if (leading > hub::rankOf(data)) fail("its ids have rank {}, but its data only {}", leading, hub::rankOf(data));
  Sizes shape{count};
  llvm::append_range(shape, llvm::drop_begin(dimensionsOf(builder, data), leading));
  const Value empty = broadcastTo(builder, emptySegment(builder, kind, data), shape);
  return scatter(builder, empty, insertAxes(builder, ids, leading), data, kind);
}

Size segmentCount(Builder& builder, Value ids) {
  return entriesOf(builder, maximum(Expression(builder, ids).reduce(Reduce::Max, 0, true), -1))[0] + 1;
}

// The dropped rows go to one more segment at the front.
void importUnsortedSegments(Node& node, Reduce kind) {
  const Value shifted = maximum(Expression(node, node.integerInput(1)), -1) + 1;
  const Size count = entriesOf(node, node.reshape(node.integerInput(2), 1))[0];
  node.setResult(node.sliceAxis(reduceSegments(node, kind, node.input(), shifted, count + 1), 0, 1, kPastEnd));
}

} // namespace tensmith::import
