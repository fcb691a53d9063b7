#include "emit/Loops.h"

#include "emit/Arithmetic.h"

namespace tensmith::emit {

void atPiece(Code& code, const plan::Pieces& pieces, const Index& index, PieceBody body) {
  const auto whole = [&] { body(pieces.count == 1 ? 0 : index * pieces.size, pieces.size); };
  const auto tail = [&] {
    const Index within = pieces.tailCount == 1 ? 0 : (index + -pieces.count) * pieces.tailSize;
    body(within + pieces.count * pieces.size, pieces.tailSize);
  };
  if (pieces.tailCount == 0)
    whole();
  else if (pieces.count == 0)
    tail();
  else
    code.branch(less(code.valueOf(index), static_cast<double>(pieces.count)), whole, tail);
}

void forPieces(Code& code, int64_t length, int64_t size, const Items* items, PieceBody body) {
  const int64_t count = length / size;
  const int64_t rest = length % size;
  const auto whole = [&](const Index& index) { body(index * size, size); };
  const auto tail = [&] { body(count * size, rest); };
  if (items == nullptr || !items->end.variable) {
    code.loop(0, count, whole);
    if (rest > 0) tail();
    return;
  }
  const Value end = code.valueOf(items->end);
  if (count > 0) code.loop(items->begin, rest > 0 ? atMost(end, static_cast<double>(count)) : end, whole);
  if (rest > 0) code.branch(less(static_cast<double>(count), end), tail);
}

void forBlocks(Code& code, ShapeRef shape, ShapeRef block, const Items& items,
               llvm::function_ref<void(const Indices&, ShapeRef)> body) {
  Indices start(shape.size());
  Shape size(shape.size());
  const std::function<void(size_t)> descend = [&](size_t axis) {
    if (axis == shape.size()) return body(start, size);
    forPieces(code, shape[axis], block[axis], axis == 0 ? &items : nullptr, [&](const Index& first, int64_t count) {
      start[axis] = first;
      size[axis] = count;
      descend(axis + 1);
    });
  };
  descend(0);
}

Values foldOver(Code& code, ShapeRef shape, Values carried, llvm::function_ref<Values(const Indices&, Values)> body) {
  Indices at(shape.size());
  const std::function<Values(size_t, Values)> descend = [&](size_t axis, Values values) {
    if (axis == shape.size()) return body(at, std::move(values));
    return code.loop(0, shape[axis], std::move(values), [&](const Index& index, Values inner) {
      at[axis] = index;
      return descend(axis + 1, std::move(inner));
    });
  };
  return descend(0, std::move(carried));
}

} // namespace tensmith::emit
