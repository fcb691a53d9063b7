// The tf dialect, whose text is what TensorFlow's own MLIR reads and prints.
//
// A leaf op is a row of OpTable.h, and is checked against it. Any other `tf.` name is kept as an unknown op. Integer
// attributes are i64, reals f32, lists arrays, and a function a symbol. The element type of every tensor is known.
//
// StatelessIf, StatelessWhile and StatelessCase are tf.If, tf.While and tf.Case with `is_stateless = true`. Their
// region forms use values from outside freely, and end each region in tf.Yield:
//   tf.IfRegion(condition)   then, else
//   tf.CaseRegion(index)     a region for each branch
//   tf.WhileRegion(values)   condition and body, whose arguments are the values
#pragma once

#include "dialects/tf/OpTable.h"
#include "dialects/tf/Types.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>

namespace tensmith::tf {

/// On the module: a dictionary with the `producer`, `min_consumer` and `bad_consumers` of its graph.
inline constexpr llvm::StringLiteral kVersionsAttribute = "tf.versions";
/// On a function that is a whole graph: its `inputs`, `outputs` and `control_outputs`, each a string of names
/// between commas.
inline constexpr llvm::StringLiteral kEntryAttribute = "tf.entry_function";
/// On a function that has effects.
inline constexpr llvm::StringLiteral kStatefulAttribute = "tf.signature.is_stateful";
/// On a function: the symbol of its gradient.
inline constexpr llvm::StringLiteral kGradientAttribute = "tf.gradient";
/// On an op with several lists of different lengths: the number of tensors of each input, or of each output.
inline constexpr llvm::StringLiteral kInputSizesAttribute = "operandSegmentSizes";
inline constexpr llvm::StringLiteral kOutputSizesAttribute = "resultSegmentSizes";

class TfDialect : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TfDialect)
  explicit TfDialect(mlir::MLIRContext* context);
  static constexpr llvm::StringLiteral getDialectNamespace() { return "tf"; }
};

/// Each does so for tf, tf_type, tf_executor, tf_device and the dialects that they use.
void registerDialects(mlir::DialectRegistry& registry);
void loadDialects(mlir::MLIRContext& context);

/// "Conv2D" for tf.Conv2D; empty for a null op, or one of another dialect.
llvm::StringRef opName(mlir::Operation* op);
/// Builds the op `tf.NAME`.
mlir::Operation* create(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef name,
                        mlir::ValueRange operands, mlir::TypeRange results,
                        llvm::ArrayRef<mlir::NamedAttribute> attributes = {}, unsigned regions = 0);
mlir::Value createConstant(mlir::OpBuilder& builder, mlir::Location location, const Tensor& value);

/// What the op's tensors imply (`T`, `N`, `out_type`), or else what it states, or else the default; or else null.
mlir::Attribute attributeOf(mlir::Operation* op, llvm::StringRef name);
/// All that the op states, and attributeOf for each attribute of its signature.
mlir::DictionaryAttr attributesWithDefaults(mlir::Operation* op);
/// What the op states, properties included.
mlir::NamedAttrList statedAttributes(mlir::Operation* op);
/// Null if there is none.
mlir::Attribute defaultOf(const AttributeRow& row, mlir::MLIRContext* context);

/// How many tensors each input or output of the op's signature has. Both throw if no numbers fit.
llvm::SmallVector<int64_t> inputSizes(mlir::Operation* op);
llvm::SmallVector<int64_t> outputSizes(mlir::Operation* op);
/// The tensors of one named input or output.
mlir::OperandRange inputRange(mlir::Operation* op, llvm::StringRef name);
mlir::ResultRange outputRange(mlir::Operation* op, llvm::StringRef name);

/// Whether the op, or one in its regions, may read or change state. An unknown op may.
bool hasEffects(mlir::Operation* op);
/// Throws if a leaf op does not fit its row. MLIR's verifier makes the same check.
void checkOp(mlir::Operation* op);

/// The names under `key` of a function's kEntryAttribute; empty if it has none.
llvm::SmallVector<llvm::StringRef> entryNames(mlir::func::FuncOp function, llvm::StringRef key);
void setEntryNames(mlir::func::FuncOp function, llvm::ArrayRef<std::string> inputs, llvm::ArrayRef<std::string> outputs,
                   llvm::ArrayRef<std::string> controlOutputs = {});

} // namespace tensmith::tf
