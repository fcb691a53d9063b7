// A convolution of stride s is one of stride 1 over blocks of s x s pixels: with tap k = s * K + b,
//   out[o] = sum over k of in[s * o + k] * filter[k] = sum over K and b of blocks[o + K][b] * filter[K][b].
// A first layer has few channels, and this gives it s * s times as many.
#include "dialects/hub/Types.h"
#include "dialects/tf/transforms/Dataflow.h"
#include "passes/tf/Editor.h"
#include "passes/tf/Rewrites.h"

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;

/// A convolution with more channels is not at the start of a network, whatever its function shows.
constexpr int64_t kMostChannels = 16;
constexpr int64_t kLargestSize = int64_t{1} << 24;
/// Between [K, b, K, b, in, out] and [K, K, b, b, in, out], in either direction.
constexpr int64_t kBlocksInwards[] = {0, 2, 1, 3, 4, 5};

bool isFilterGradient(Operation* op) { return tf::opName(op) == "Conv2DBackpropFilter"; }

/// The convolutions and filter gradients whose images no convolution has touched.
llvm::SmallVector<Operation*> firstLayersOf(Operation* function) {
  llvm::DenseSet<Operation*> convolved;
  const auto isConvolved = [&](Value value) { return convolved.contains(value.getDefiningOp()); };
  return opsWhere(function, [&](Operation* op) {
    if (tf::opName(op).contains("Conv") || llvm::any_of(op->getOperands(), isConvolved)) convolved.insert(op);
    return (tf::opName(op) == "Conv2D" || isFilterGradient(op)) && !isConvolved(op->getOperand(0));
  });
}

struct Blocking {
  int64_t block;
  /// The axis of the image's height, which that of its width follows.
  int64_t height;
  Shape filter;
  /// What makes the image, and the filter, whole blocks.
  Shape imagePadding = Shape(8, 0), filterPadding = Shape(8, 0);

  int64_t channels() const { return height == 1 ? 3 : 1; }
  int64_t taps(int64_t axis) const { return (filter[axis] + block - 1) / block; }
  Shape blockedFilter() const { return {taps(0), taps(1), block * block * filter[2], filter[3]}; }
};

/// Nullopt for an op that is to stay as it is.
std::optional<Blocking> blockingOf(Operation* op) {
  const Value image = op->getOperand(0), filter = isFilterGradient(op) ? op->getResult(0) : op->getOperand(1);
  const Shape strides = listAttribute(op, "strides"), stated = listAttribute(op, "explicit_paddings");
  const llvm::StringRef layout = textAttribute(op, "data_format"), padding = textAttribute(op, "padding");
  const auto isSize = [](int64_t size) { return size > 0 && size < kLargestSize; };
  if (!hub::hasRank(image) || hub::rankOf(image) != 4 || !llvm::all_of(hub::shapeOf(image).drop_front(), isSize) ||
      !hub::hasRank(filter) || hub::rankOf(filter) != 4 || !llvm::all_of(hub::shapeOf(filter), isSize) ||
      strides.size() != 4 || listAttribute(op, "dilations") != Shape(4, 1) || (layout != "NHWC" && layout != "NCHW") ||
      !llvm::is_contained({"VALID", "SAME", "EXPLICIT"}, padding) || stated.size() != (padding == "EXPLICIT" ? 8 : 0) ||
      llvm::any_of(stated, [](int64_t amount) { return amount < 0 || amount > kLargestSize; }))
    return std::nullopt;
  const int64_t height = layout == "NHWC" ? 1 : 2, block = strides[height];
  Blocking blocking{block, height, Shape(hub::shapeOf(filter))};
  const int64_t channels = hub::shapeOf(image)[blocking.channels()];
  if (block < 2 || !isSize(block) || strides[height + 1] != block || channels != blocking.filter[2] ||
      channels > kMostChannels)
    return std::nullopt;
  for (const int64_t axis : {0, 1}) {
    const int64_t size = hub::shapeOf(image)[height + axis], taps = blocking.filter[axis], pair = 2 * (height + axis);
    int64_t before = 0, total = 0;
    if (padding == "EXPLICIT") {
      before = stated[pair];
      total = before + stated[pair + 1];
    } else if (padding == "SAME") {
      total = std::max<int64_t>((size - 1) / block * block + taps - size, 0);
      before = total / 2;
    }
    if (size + total < taps) return std::nullopt;
    const int64_t blocks = (size + total - taps) / block + blocking.taps(axis);
    blocking.imagePadding[pair] = before;
    blocking.imagePadding[pair + 1] = blocks * block - size - before;
    blocking.filterPadding[2 * axis + 1] = blocking.taps(axis) * block - taps;
  }
  return blocking;
}

Value blockedImage(Editor& editor, Operation* op, const Blocking& blocking) {
  const Value padded = editor.pad(op->getOperand(0), blocking.imagePadding);
  Shape shape(hub::shapeOf(padded));
  for (const int64_t axis : {0, 1}) shape[blocking.height + axis] /= blocking.block;
  shape[blocking.channels()] *= blocking.block * blocking.block;
  return editor.make("SpaceToDepth", padded, mlir::cast<mlir::TensorType>(padded.getType()).clone(shape),
                     {editor.ir.getNamedAttr("block_size", editor.ir.getI64IntegerAttr(blocking.block)),
                      editor.ir.getNamedAttr("data_format", tf::attributeOf(op, "data_format"))});
}

/// A constant is folded at each step, and leaves nothing behind.
Value regroup(Editor& editor, Value filter, ShapeRef split, ShapeRef joined) {
  const Value parts = editor.reshape(filter, split);
  const Value swapped = editor.transpose(parts, kBlocksInwards);
  eraseIfUnused(parts);
  const Value result = editor.reshape(swapped, joined);
  eraseIfUnused(swapped);
  return result;
}

void blockFilter(Editor& editor, Operation* op, const Blocking& blocking) {
  const Value filter = op->getOperand(1);
  const int64_t block = blocking.block;
  op->setOperand(1, regroup(editor, editor.pad(filter, blocking.filterPadding),
                            {blocking.taps(0), block, blocking.taps(1), block, blocking.filter[2], blocking.filter[3]},
                            blocking.blockedFilter()));
  eraseIfUnused(filter);
}

void unblockGradient(Editor& editor, Operation* op, const Blocking& blocking) {
  const Value sizes = op->getOperand(1);
  op->setOperand(1, editor.vector(blocking.blockedFilter()));
  eraseIfUnused(sizes);
  Value blocked = op->getResult(0);
  const auto uses = llvm::to_vector(llvm::make_pointer_range(blocked.getUses()));
  blocked.setType(mlir::cast<mlir::TensorType>(blocked.getType()).clone(blocking.blockedFilter()));
  editor.ir.setInsertionPointAfter(op);
  const int64_t block = blocking.block, rows = blocking.taps(0), columns = blocking.taps(1);
  const int64_t in = blocking.filter[2], out = blocking.filter[3];
  Shape crop = blocking.filterPadding;
  for (int64_t& amount : crop) amount = -amount;
  const Value gradient = editor.pad(
      regroup(editor, blocked, {rows, columns, block, block, in, out}, {rows * block, columns * block, in, out}), crop);
  for (mlir::OpOperand* use : uses) use->set(gradient);
}

void blockFirstLayers(mlir::func::FuncOp function) {
  struct Made {
    Value image, blocked;
    Blocking blocking;
  };
  std::vector<Made> made;
  for (Operation* op : firstLayersOf(function)) {
    const std::optional<Blocking> blocking = blockingOf(op);
    if (!blocking) continue;
    Editor editor(op);
    // A convolution and its gradient share their blocks.
    auto found = llvm::find_if(made, [&](Made& other) {
      return other.image == op->getOperand(0) && other.blocked.getParentBlock() == op->getBlock() &&
             other.blocking.block == blocking->block && other.blocking.height == blocking->height &&
             other.blocking.imagePadding == blocking->imagePadding;
    });
    if (found == made.end())
      found = made.insert(found, {op->getOperand(0), blockedImage(editor, op, *blocking), *blocking});
    op->setOperand(0, found->blocked);
    op->setAttr("strides", editor.ir.getI64ArrayAttr({1, 1, 1, 1}));
    op->setAttr("padding", editor.ir.getStringAttr("VALID"));
    op->setAttr("explicit_paddings", editor.ir.getI64ArrayAttr({}));
    op->removeAttr("_output_shapes");
    (isFilterGradient(op) ? unblockGradient : blockFilter)(editor, op, *blocking);
  }
}

} // namespace

void stridesToDepth(mlir::ModuleOp module) {
  inferTfShapes(module);
  editFunctions(module, blockFirstLayers);
}

} // namespace tensmith::passes
