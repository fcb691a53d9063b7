// Loops over lengths that are cut into pieces, each size of which gets its own code.
#pragma once

#include "emit/Kernels.h"

namespace tensmith::emit {

using PieceBody = llvm::function_ref<void(const Index& start, int64_t size)>;

/// The piece number `index`.
void atPiece(Code& code, const plan::Pieces& pieces, const Index& index, PieceBody body);
/// Pieces of `size` and then the rest of `length`: all of them, or those that `items` counts.
void forPieces(Code& code, int64_t length, int64_t size, const Items* items, PieceBody body);

/// Covers `shape` with blocks of at most `block`. `items` count blocks along the first axis.
void forBlocks(Code& code, ShapeRef shape, ShapeRef block, const Items& items,
               llvm::function_ref<void(const Indices& start, ShapeRef size)> body);

/// Nested loops over `shape` that hand `carried` from point to point.
Values foldOver(Code& code, ShapeRef shape, Values carried, llvm::function_ref<Values(const Indices&, Values)> body);

} // namespace tensmith::emit
