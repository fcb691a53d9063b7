// A size of -1 makes the shape of a Slice depend on its start, so a compiler would need the whole start as a constant.
// With the size spelt out, it needs only that.
#include "dialects/hub/Types.h"
#include "passes/tf/Editor.h"
#include "passes/tf/Rewrites.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;

Value sizeSpeltOut(Editor& editor, Operation* slice, ShapeRef sizes) {
  const mlir::Type index = mlir::getElementTypeOrSelf(slice->getOperand(2));
  const auto whole = mlir::RankedTensorType::get(std::ssize(sizes), index), one = whole.clone(ShapeRef{1});
  const Value shape = editor.make("Shape", slice->getOperand(0), whole);
  llvm::SmallVector<Value> parts;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] != -1) {
      parts.push_back(editor.vector(sizes[axis], index));
      continue;
    }
    const Value position = editor.vector(axis), count = editor.vector(1);
    const auto entryOf = [&](Value vector) { return editor.make("Slice", {vector, position, count}, one); };
    parts.push_back(editor.make("Sub", {entryOf(shape), entryOf(slice->getOperand(1))}, one));
  }
  if (parts.size() == 1) return parts.front();
  parts.push_back(editor.integers(0, {}));
  return editor.make("ConcatV2", parts, whole);
}

void rewrite(Operation* slice) {
  const Value size = slice->getOperand(2);
  const std::optional<Shape> sizes = constantIntegers(size);
  if (!sizes || constantIntegers(slice->getOperand(1))) return;
  Editor editor(slice);
  if (llvm::is_contained(*sizes, -1)) slice->setOperand(2, sizeSpeltOut(editor, slice, *sizes));
  slice->setAttr("_XlaCompileTimeConstantInputs", editor.ir.getStrArrayAttr({"size"}));
  eraseIfUnused(size);
}

} // namespace

void spellOutSliceSizes(Operation* root) {
  editFunctions(root, [](mlir::func::FuncOp function) {
    for (Operation* slice : opsWhere(function, [](Operation* op) { return tf::opName(op) == "Slice"; })) rewrite(slice);
  });
}

} // namespace tensmith::passes
