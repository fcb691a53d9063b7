// The stablehlo, mhlo and chlo dialects, which say what a file said. Every op is a row of OpTable.cpp.
//
// StableHLO and MHLO share their rows. An op that the table lacks is kept, if it is written in the generic form.
#pragma once

#include <mlir/IR/Dialect.h>
#include <mlir/IR/DialectRegistry.h>

namespace tensmith::hlo {

inline constexpr llvm::StringLiteral kStablehlo = "stablehlo";
inline constexpr llvm::StringLiteral kMhlo = "mhlo";
inline constexpr llvm::StringLiteral kChlo = "chlo";

/// On an argument with hub::kCarriedAttribute, which is how a module spells state: its value in the first run.
inline constexpr llvm::StringLiteral kInitialValueAttribute = "hub.initial_value";
/// On a function whose symbol is not its signature's key, as that of the default signature is @main: the key.
inline constexpr llvm::StringLiteral kSignatureAttribute = "hub.signature";

void registerDialects(mlir::DialectRegistry& registry);
void loadDialects(mlir::MLIRContext* context);

/// Whether the op belongs to one of the three.
bool isHlo(mlir::Operation* op);
bool holdsHlo(mlir::Operation* root);

/// The name of the op's row: "add" for stablehlo.add and mhlo.add, but "chlo.erf". Any other op keeps its name.
llvm::StringRef rowName(mlir::Operation* op);

} // namespace tensmith::hlo
