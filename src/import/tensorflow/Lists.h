// TensorLists and TensorArrays as tensors that are updated in place. Binding.h describes their three forms.
#pragma once

#include "import/Sizes.h"
#include "import/tensorflow/Binding.h"

namespace tensmith::import::flow {

/// A list of `length` items of which none is set. It has the facts of `form`.
Binding blankList(hub::Builder& builder, Form form, const Size& length);
/// A list of zeros, with the length and the facts of a blank one.
Binding listOfZeros(hub::Builder& builder, const Binding& blank, DType type, llvm::ArrayRef<Size> itemShape);
/// The slices of `rows` along its first axis.
Binding listOfRows(Form form, mlir::Value rows);
/// The parts of `whole` along its first axis, which have these `lengths`.
Binding listOfParts(hub::Builder& builder, Form form, mlir::Value whole, mlir::Value lengths);

Size lengthOf(hub::Builder& builder, const Binding& list);
/// Cut off, or filled up with items that are not set.
Binding resized(hub::Builder& builder, Binding list, const Size& length);

/// Each of these takes a list of any form. An index outside the list is an error when the model runs.
Binding withItem(hub::Builder& builder, Binding list, mlir::Value index, mlir::Value item);
/// With row i of `rows` at `indices[i]`.
Binding withRows(hub::Builder& builder, Binding list, mlir::Value indices, mlir::Value rows);
Binding appended(hub::Builder& builder, Binding list, mlir::Value item);

/// None of these takes a blank list.
mlir::Value itemOf(hub::Builder& builder, const Binding& list, mlir::Value index);
/// The items at `indices`, or all if that is null. Those must have one shape.
mlir::Value stacked(hub::Builder& builder, Binding list, mlir::Value indices = {});
/// The items joined along their first axis, and the i64 length of each.
std::pair<mlir::Value, mlir::Value> concatenated(hub::Builder& builder, const Binding& list);

/// A layout that can hold the lists of both. If one is blank, the free dimensions of the other make it ragged.
Layout coveringList(const Layout& a, const Layout& b);
/// `list` in a layout that covers its own. A blank one takes its free dimensions from `itemShape`, or else 0.
Binding conformList(hub::Builder& builder, Binding list, const Layout& layout, llvm::ArrayRef<Size> itemShape = {});

} // namespace tensmith::import::flow
