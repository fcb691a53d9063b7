// Proves that a function treats the samples of a batch apart, so that any batch can be run a few samples at a time.
#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <vector>

namespace tensmith::aot {

/// The two sizes of batch that are compared.
inline constexpr int64_t kSmallerBatch = 5, kLargerBatch = 7;

/// The functions are one signature, lowered for those sizes. Returns whether each result has the
/// batch, which is then its outermost part. Throws an Error that names the first node which mixes samples, or whose
/// result depends on how many there are.
std::vector<bool> batchedResults(mlir::func::FuncOp smaller, mlir::func::FuncOp larger);

} // namespace tensmith::aot
