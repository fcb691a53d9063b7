// Vectors of varying length, and the ragged and sparse tensors that are made of them.
#pragma once

#include "import/Layout.h"
#include "import/Routines.h"
#include "import/tensorflow/Table.h"

namespace tensmith::import::flow {

/// The op is the routine of its name.
inline void importRoutine(Node& node) { importAsRoutine(node, node.kind(), node.inputs()); }

/// The size of the first axis.
Size lengthOf(Builder& builder, mlir::Value tensor);
/// An input that holds one integer.
Size countInput(Node& node, size_t index);
/// All elements as a vector.
mlir::Value flattened(Builder& builder, mlir::Value tensor);
/// Where a vector of bools is true.
mlir::Value positionsOf(Builder& builder, mlir::Value mask);
/// One column of a matrix, as a vector.
mlir::Value columnOf(Builder& builder, mlir::Value matrix, int64_t column);

/// The row of each of `count` values, as i64.
mlir::Value rowIds(Builder& builder, mlir::Value splits, const Size& count);

/// The rows of `values`, grouped by each vector of `splits` from the last to the first.
struct Ragged {
  Values splits;
  mlir::Value values;
};

/// The indices, the values and the dense shape.
Values toSparse(Builder& builder, const Ragged& ragged);
/// Rows are filled with `padding`. `limits` may give the first sizes of the result, to which rows are cut; a negative
/// one stands for the longest row.
mlir::Value toDense(Builder& builder, const Ragged& ragged, mlir::Value padding, llvm::ArrayRef<Size> limits = {});

} // namespace tensmith::import::flow
