#include "import/tensorflow/Writes.h"

#include "import/Common.h"

namespace tensmith::import::flow {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

Value scatterInto(Node& node, Scatter kind, Value into, Value positions, Value updates) {
  switch (kind) {
  case Scatter::Update: return scatter(node, into, positions, updates, std::nullopt);
  case Scatter::Add:
    return scatter(node, into, positions, updates, hub::dtypeOf(into) == DType::Bool ? Reduce::Max : Reduce::Sum);
  case Scatter::Sub: return scatter(node, into, positions, node.map(Fn::Neg, updates), Reduce::Sum);
  case Scatter::Mul: return scatter(node, into, positions, updates, Reduce::Product);
  case Scatter::Min: return scatter(node, into, positions, updates, Reduce::Min);
  case Scatter::Max: return scatter(node, into, positions, updates, Reduce::Max);
  case Scatter::Div: break;
  }
  const Value ones = broadcastLike(node, node.scalarLike(into, 1), into);
  return node.map(Fn::Div, {into, scatter(node, ones, positions, updates, Reduce::Product)});
}

// Unlike TFLite, TensorFlow reads the begin of a single position even if it is masked.
SliceIndex indexOf(Node& node) {
  SliceIndex index = sliceIndex(node, 1);
  index.beginMask &= ~index.shrinkMask;
  if (!llvm::isPowerOf2_64(index.ellipsisMask) && index.ellipsisMask != 0) fail("it has more than one ellipsis");
  return index;
}

// Slicing a tensor that holds each element's position tells where the new values go.
Value writeSlice(Node& node, Value into, Value value) {
  const Sizes shape = dimensionsOf(node, into);
  const Size count = product(shape);
  const Value places = stridedSlice(node, reshapeTo(node, iota(node, count, DType::I64), shape), indexOf(node));
  const Value written = scatter(node, reshapeTo(node, into, count), insertAxes(node, places, hub::rankOf(places)),
                                broadcastLike(node, value, places), std::nullopt);
  return reshapeTo(node, written, shape);
}

} // namespace tensmith::import::flow
