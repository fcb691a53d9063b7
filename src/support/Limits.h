// The limits on a model as a whole, which docs/limits.md states. Those on one tensor are in Shape.h, and those on one
// kind of op lie beside its code.
#pragma once

#include <cstdint>

namespace tensmith {

/// Brackets in MLIR text and in JSON. Their parsers recurse once for each.
inline constexpr int64_t kMaxNesting = 200;
/// Messages within messages, as protobuf itself has it for the binary encoding.
inline constexpr int kMaxMessageNesting = 100;
/// The aliases that one alias of MLIR text stands for, with those in them.
inline constexpr int64_t kMaxAliasExpansion = int64_t{1} << 16;

/// Calls, loops and branches within each other.
inline constexpr int64_t kMaxCallDepth = 64;
/// Keras's models and wrappers within each other.
inline constexpr int64_t kMaxLayerDepth = 32;
/// The ops of a model, or the calls of its layers, once everything is inlined.
inline constexpr int64_t kMaxInlinedOps = int64_t{1} << 21;
/// The body of a loop is imported again until its shapes settle, and nested loops multiply that. All attempts together
/// may import so many ops, and so many more for each op of the model.
inline constexpr int64_t kLeastImportBudget = 500'000, kImportBudgetPerOp = 64;
/// How often inference may start again on a loop and those within it.
inline constexpr int64_t kMaxLoopAttempts = 4096;
/// The tensors in one list of a TensorFlow node.
inline constexpr int64_t kMaxListLength = int64_t{1} << 16;

/// One run of the folder may add so many bytes to the constants, beyond widening them, and do so many multiply-adds.
inline constexpr int64_t kMaxFoldedGrowth = int64_t{256} << 20;
inline constexpr uint64_t kMaxFoldedWork = uint64_t{1} << 31;

/// The JSON of a Keras model, which has about a kilobyte for each layer.
inline constexpr int64_t kMaxDescriptionBytes = int64_t{256} << 20;
/// The blocks, keys and values of a checkpoint's index, which has about a hundred bytes for each tensor.
inline constexpr uint64_t kMaxIndexBytes = uint64_t{1} << 30;
inline constexpr uint32_t kMaxFlatbufferTables = 20'000'000;
/// What 32-bit offsets reach, less room for the code.
inline constexpr int64_t kMaxNearBytes = (int64_t{1} << 31) - (1 << 26);

} // namespace tensmith
