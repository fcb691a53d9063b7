#include "dialects/hub/Shapes.h"

namespace tensmith::hub {

void inferResultShapes(mlir::Operation* op) {}
mlir::LogicalResult verifyByShapeRule(mlir::Operation* op) { return mlir::success(); }

SliceAxis resolveSlice(int64_t size, int64_t begin, int64_t end, int64_t stride) {
  const int64_t low = stride > 0 ? 0 : -1;
  const auto place = [&](int64_t position) {
    return std::clamp(position < 0 ? position + size : position, low, size + low);
  };
  const int64_t start = place(begin);
  const int64_t distance = stride > 0 ? place(end) - start : start - place(end);
  return {start, distance <= 0 ? 0 : 1 + (distance - 1) / std::abs(stride)};
}

} // namespace tensmith::hub
