#include "dialects/tfl/Sparse.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "support/Error.h"

#include <cstring>

namespace tensmith::tfl {
namespace {

struct Level {
  bool dense;
  /// How many positions the level's axis has, and the elements of the dense tensor between two of them.
  int64_t extent, stride;
  llvm::ArrayRef<int32_t> segments, indices;
};

Level parseLevel(mlir::Attribute attribute) {
  auto level = mlir::cast<mlir::DictionaryAttr>(attribute);
  if (auto size = level.getAs<mlir::IntegerAttr>("size")) return {true, size.getInt()};
  auto segments = level.getAs<mlir::DenseI32ArrayAttr>("segments");
  auto indices = level.getAs<mlir::DenseI32ArrayAttr>("indices");
  if (!segments || !indices) fail("a sparse level needs a size, or segments and indices");
  return {false, 0, 0, segments, indices};
}

llvm::SmallVector<Level> resolveLevels(SparseConstantOp op, ShapeRef shape) {
  const ShapeRef order = op.getTraversalOrder();
  const ShapeRef blocked = op.getBlockMap();
  const size_t axes = shape.size() + blocked.size();
  if (axes > 2 * kMaxRank || op.getLevels().size() != axes ||
      !std::ranges::is_permutation(order, llvm::to_vector(llvm::seq(static_cast<int64_t>(axes)))))
    fail("a sparse tensor of rank {} with {} blocked axes must visit each of {} levels once, but has {}", shape.size(),
         blocked.size(), axes, op.getLevels().size());
  auto levels = llvm::map_to_vector(op.getLevels(), parseLevel);
  Shape extents(shape);
  Shape strides = denseStrides(shape);
  for (const int64_t axis : blocked) {
    const int64_t block = levels[llvm::find(order, static_cast<int64_t>(extents.size())) - order.begin()].extent;
    if (axis < 0 || axis >= std::ssize(shape) || block <= 0 || extents[axis] % block != 0)
      fail("blocks of {} do not fit axis {} of the sparse shape {}", block, axis, toString(shape));
    extents.push_back(block);
    strides.push_back(strides[axis]);
    extents[axis] /= block;
    strides[axis] *= block;
  }
  for (auto [level, axis] : llvm::zip(levels, order)) {
    if (level.dense && level.extent != extents[axis])
      fail("a dense level of a sparse tensor has size {}, but its axis has {}", level.extent, extents[axis]);
    level.extent = extents[axis];
    level.stride = strides[axis];
  }
  return levels;
}

/// Checks every segment and index, and returns the number of leaves.
int64_t countLeaves(llvm::ArrayRef<Level> levels) {
  int64_t nodes = 1;
  for (const Level& level : levels) {
    if (level.dense) {
      nodes = elementCount({nodes, level.extent});
      continue;
    }
    if (std::ssize(level.segments) != nodes + 1 || level.segments.front() != 0 || !llvm::is_sorted(level.segments) ||
        level.segments.back() != std::ssize(level.indices))
      fail("a sparse level needs {} segment bounds that rise from 0 to {}, but has {} others", nodes + 1,
           level.indices.size(), level.segments.size());
    for (const int32_t index : level.indices)
      if (index < 0 || index >= level.extent) fail("the sparse index {} is outside an axis of {}", index, level.extent);
    nodes = std::ssize(level.indices);
  }
  return nodes;
}

void expand(llvm::ArrayRef<Level> levels, int64_t node, int64_t offset, const Tensor& values, const Tensor& dense) {
  if (levels.empty()) {
    const int64_t bytes = sizeOf(values.type());
    std::memcpy(dense.data() + offset * bytes, values.data() + node * bytes, bytes);
    return;
  }
  const Level& level = levels.front();
  const int64_t first = level.dense ? node * level.extent : level.segments[node];
  const int64_t last = level.dense ? first + level.extent : level.segments[node + 1];
  for (int64_t child = first; child < last; ++child) {
    const int64_t position = level.dense ? child - first : level.indices[child];
    expand(levels.drop_front(), child, offset + position * level.stride, values, dense);
  }
}

} // namespace

Tensor densify(SparseConstantOp op) {
  const Tensor values = hub::toTensor(op.getValues());
  if (values.type() == DType::String) fail("strings cannot be sparse");
  if (values.type() != hub::dtypeOf(op.getResult()))
    fail("a sparse tensor of {} has values of {}", nameOf(hub::dtypeOf(op.getResult())), nameOf(values.type()));
  Tensor dense(values.type(), hub::shapeOf(op));
  const llvm::SmallVector<Level> levels = resolveLevels(op, dense.shape());
  const int64_t leaves = countLeaves(levels);
  if (leaves != values.count()) fail("a sparse tensor has {} positions, but {} values", leaves, values.count());
  if (leaves > 0) expand(levels, 0, 0, values, dense);
  return dense;
}

} // namespace tensmith::tfl
