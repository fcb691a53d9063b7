// Builds tf ops beside an existing one, and folds the transposes and reshapes among them.
#pragma once

#include "dialects/tf/Dialect.h"

#include <optional>

namespace tensmith::passes {

/// Calls `edit` for each function under `root`. One that is a graph is in functional form meanwhile.
void editFunctions(mlir::Operation* root, llvm::function_ref<void(mlir::func::FuncOp)> edit);
/// The ops under `root` that `accepts` does, in the order of the text.
llvm::SmallVector<mlir::Operation*> opsWhere(mlir::Operation* root, llvm::function_ref<bool(mlir::Operation*)> accepts);

/// The elements of an integer tf.Const; nullopt for any other value.
std::optional<Shape> constantIntegers(mlir::Value value);
/// An attribute that is a list of integers, or its default; empty if there is neither.
Shape listAttribute(mlir::Operation* op, llvm::StringRef name);
/// Likewise for a string.
llvm::StringRef textAttribute(mlir::Operation* op, llvm::StringRef name);
/// Nullopt unless `op` is a tf.Transpose by a constant permutation.
std::optional<Shape> permutationOf(mlir::Operation* op);
/// The type with axis `order[i]` as axis i.
mlir::Type permutedType(mlir::Type type, ShapeRef order);
/// Row `order[i]` of `rows` as row i. The rows may have any one length.
Shape permutedRows(ShapeRef rows, ShapeRef order);

/// Uses that need the very type of `old` get a tf.Cast of the other.
void replaceValue(mlir::Value old, mlir::Value replacement);
/// Erases the Const, Transpose or Reshape that gives `value` if nothing uses it, and so on for its operands.
void eraseIfUnused(mlir::Value value);

/// New ops have the location and the device of the op beside which they stand; at first, they go before it.
class Editor {
public:
  explicit Editor(mlir::Operation* op) : ir(op), location_(op->getLoc()), device_(op->getAttr("device")) {}

  mlir::Value make(llvm::StringRef name, mlir::ValueRange operands, mlir::Type result,
                   llvm::ArrayRef<mlir::NamedAttribute> attributes = {});
  mlir::Value constant(mlir::DenseElementsAttr value);
  /// `element` defaults to i32.
  mlir::Value integers(ShapeRef values, ShapeRef shape, mlir::Type element = {});
  mlir::Value vector(ShapeRef values, mlir::Type element = {}) { return integers(values, std::ssize(values), element); }

  /// Reuses an earlier op that does the same.
  mlir::Value transpose(mlir::Value input, ShapeRef order);
  mlir::Value reshape(mlir::Value input, ShapeRef shape);
  /// `amounts` holds a (before, after) pair for each axis of a ranked tensor. It crops where an `after` is negative.
  mlir::Value pad(mlir::Value input, ShapeRef amounts);

  mlir::OpBuilder ir;

private:
  mlir::Location location_;
  mlir::Attribute device_;
};

} // namespace tensmith::passes
