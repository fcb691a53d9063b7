// The tfl dialect, which says what a TFLite file said.
//
// Subgraph N is the Nth function of the module, and options name subgraphs by that number. A builtin op has an
// attribute for each field of its options. Tensor types have the shape signature and, where quant.uniform can say
// it, the quantisation; the rest is in the attributes below.
#pragma once

#include "dialects/hub/Dialect.h"

#include "dialects/tfl/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tfl/Types.h.inc"
#define GET_OP_CLASSES
#include "dialects/tfl/Ops.h.inc"

namespace tensmith::tfl {

/// On the module: dictionaries with a `key`, a `subgraph` number, and `inputs` and `outputs`. Those two are arrays of
/// dictionaries with a `name` and a `position` among the function's arguments or results.
inline constexpr llvm::StringLiteral kSignaturesAttribute = "tfl.signatures";
/// On the module: dictionaries with a `name` and the string of its `bytes`. The oldest files give no names.
inline constexpr llvm::StringLiteral kMetadataAttribute = "tfl.metadata";
inline constexpr llvm::StringLiteral kDescriptionAttribute = "tfl.description";
/// On the module: the zip archive that follows the model, as a string of bytes.
inline constexpr llvm::StringLiteral kArchiveAttribute = "tfl.archive";
/// On a function: the subgraph's name.
inline constexpr llvm::StringLiteral kNameAttribute = "tfl.name";
/// On a function: the tensors without data that nothing uses, in the form of kIntermediatesAttribute.
inline constexpr llvm::StringLiteral kUnusedAttribute = "tfl.unused";

/// On an argument: a dictionary of what its type does not say. It may hold the tensor's `name`, the `index` that orders
/// it among the subgraph's, `has_rank`, `is_variable`, the `shape` that stands in for a free one, a narrow
/// `stored_type`, the observed `min` and `max`, a `scale`, `zero_point` or `quantized_dimension` that the element type
/// lacks, and the types of the `items` of a variant.
inline constexpr llvm::StringLiteral kTensorAttribute = "tfl.tensor";
/// On an op: such a dictionary for each result.
inline constexpr llvm::StringLiteral kTensorsAttribute = "tfl.tensors";
/// On an op: such a dictionary, with its `type` too, for each intermediate tensor.
inline constexpr llvm::StringLiteral kIntermediatesAttribute = "tfl.intermediates";
/// On an op: its version, unless that is 1.
inline constexpr llvm::StringLiteral kVersionAttribute = "tfl.version";
/// On an op whose options are not in the table of its row: the tag that the file gives them, or 0 if it has none.
inline constexpr llvm::StringLiteral kOptionsTagAttribute = "tfl.options_tag";
/// On an op: a bool for each input, which tells whether the op writes to it.
inline constexpr llvm::StringLiteral kMutatesAttribute = "tfl.mutates";
/// On tfl.custom: its name, and its options as a string of bytes.
inline constexpr llvm::StringLiteral kCustomCodeAttribute = "tfl.custom_code";
inline constexpr llvm::StringLiteral kCustomOptionsAttribute = "tfl.custom_options";

/// The dictionary of the tensor that is an argument or a result; an empty one if it has none.
mlir::DictionaryAttr factsOf(mlir::Value tensor);
/// Adds an entry to that dictionary, or removes it if `fact` is null.
void setFact(mlir::Value tensor, llvm::StringRef key, mlir::Attribute fact);
/// Empty for a tensor without a name.
llvm::StringRef tensorName(mlir::Value tensor);
/// The op's name in TFLite: "CONV_2D", or a custom op's code.
std::string sourceName(mlir::Operation* op);

/// The dictionaries in one of the arrays above; none if it is null.
llvm::SmallVector<mlir::DictionaryAttr> entriesIn(mlir::Attribute list);
/// The bytes of a module's metadata entry; null if it has none of that name.
mlir::StringAttr metadataOf(mlir::ModuleOp module, llvm::StringRef name);
/// Replaces or adds the entry, or removes it if `bytes` is null.
void setMetadata(mlir::ModuleOp module, llvm::StringRef name, mlir::StringAttr bytes);

/// Throws if a builtin op does not fit its row. MLIR's verifier makes the same check.
void checkBuiltin(mlir::Operation* op);

} // namespace tensmith::tfl
