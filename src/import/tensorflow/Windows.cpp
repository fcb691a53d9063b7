#include "import/tensorflow/Windows.h"

#include "import/Layers.h"

namespace tensmith::import::flow {

using mlir::Value;

Value Images::input(size_t index) const {
  const Value image = node_.inputOfRank(index, axes_ + 2);
  return channelsFirst_ ? channelsLast(node_, image) : image;
}

Value Images::restore(Value image) const { return channelsFirst_ ? channelsFirst(node_, image) : image; }

Shape Images::spatialEntries(Shape list, llvm::StringRef role) const {
  if (list.empty()) return Shape(axes_, 1);
  list = reordered(std::move(list), role);
  if (list.front() != 1 || list.back() != 1)
    fail("its {} must be 1 for the batch and the channels, but are {} and {}", role, list.front(), list.back());
  return Shape(hub::spatial(list));
}

hub::WindowOptions Images::window(const Shape& strides, const Shape& dilations) const {
  const llvm::StringRef padding = node_.textOption("padding");
  if (!llvm::is_contained({"SAME", "VALID", "EXPLICIT"}, padding))
    fail("its padding must be SAME, VALID or EXPLICIT, but is '{}'", padding);
  hub::WindowOptions options{spatialEntries(strides, "strides"), spatialEntries(dilations, "dilations"),
                             padding == "SAME" ? hub::Padding::Same : hub::Padding::Explicit};
  if (padding != "EXPLICIT") return options;
  const Shape pairs = node_.listOption("explicit_paddings");
  if (std::ssize(pairs) != 2 * axes_ + 4)
    fail("its explicit padding must have {} entries, but has {}", 2 * axes_ + 4, pairs.size());
  options.pads = Shape(ShapeRef(pairs).slice(channelsFirst_ ? 4 : 2, 2 * axes_));
  if (llvm::count(pairs, 0) != llvm::count(options.pads, 0) + 4) fail("it cannot pad the batch or the channels");
  return options;
}

} // namespace tensmith::import::flow
