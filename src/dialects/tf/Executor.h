// The tf_executor dialect, in which a function is a dataflow graph as in a GraphDef, and the tf_device dialect.
//
// The body of such a function is one `graph`, which holds nodes in topological order and ends in `fetch`. A node is an
// `island`, which holds ops that run in order and ends in `yield`, or one of the control-flow nodes below. A node's
// last operands are its control inputs, and its last result is its control output. A loop's back edge is split into a
// NextIteration.Source and a Sink, which a token ties together.
#pragma once

#include "dialects/tf/Dialect.h"

namespace tensmith::tf {

inline constexpr llvm::StringLiteral kGraph = "tf_executor.graph", kFetch = "tf_executor.fetch",
                                     kIsland = "tf_executor.island", kYield = "tf_executor.yield";
inline constexpr llvm::StringLiteral kSwitch = "tf_executor.Switch", kSwitchN = "tf_executor._SwitchN",
                                     kMerge = "tf_executor.Merge", kEnter = "tf_executor.Enter",
                                     kExit = "tf_executor.Exit", kLoopCond = "tf_executor.LoopCond",
                                     kSource = "tf_executor.NextIteration.Source",
                                     kSink = "tf_executor.NextIteration.Sink",
                                     kControlTrigger = "tf_executor.ControlTrigger";
/// A launch is a cluster with a `device`. Either has one region that ends in kReturn; outlined, it has a `func`.
inline constexpr llvm::StringLiteral kCluster = "tf_device.cluster", kLaunch = "tf_device.launch",
                                     kClusterFunc = "tf_device.cluster_func", kLaunchFunc = "tf_device.launch_func",
                                     kReturn = "tf_device.return";

class ControlType : public mlir::Type::TypeBase<ControlType, mlir::Type, mlir::TypeStorage> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ControlType)
  using Base::Base;
  static constexpr llvm::StringLiteral name = "tf_executor.control";
};

class TokenType : public mlir::Type::TypeBase<TokenType, mlir::Type, mlir::TypeStorage> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TokenType)
  using Base::Base;
  static constexpr llvm::StringLiteral name = "tf_executor.token";
};

class ExecutorDialect : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExecutorDialect)
  explicit ExecutorDialect(mlir::MLIRContext* context);
  static constexpr llvm::StringLiteral getDialectNamespace() { return "tf_executor"; }

  mlir::Type parseType(mlir::DialectAsmParser& parser) const override;
  void printType(mlir::Type type, mlir::DialectAsmPrinter& printer) const override;
};

class DeviceDialect : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DeviceDialect)
  explicit DeviceDialect(mlir::MLIRContext* context);
  static constexpr llvm::StringLiteral getDialectNamespace() { return "tf_device"; }
};

/// Whether `op` is not null, and has this full name.
inline bool is(mlir::Operation* op, llvm::StringRef name) {
  return op != nullptr && op->getName().getStringRef() == name;
}
inline bool isControl(mlir::Value value) { return mlir::isa<ControlType>(value.getType()); }

/// The one block of an op's first region.
inline mlir::Block& bodyOf(mlir::Operation* op) { return op->getRegion(0).front(); }
/// The operands or results of a node that are tensors.
llvm::SmallVector<mlir::Value> dataIn(mlir::ValueRange values);
inline mlir::Value controlOf(mlir::Operation* node) { return node->getResults().back(); }
/// The other half of a NextIteration.Source.
inline mlir::Operation* sinkOf(mlir::Operation* source) { return *source->getResult(1).user_begin(); }
/// Whether it is an Enter whose value is the same in every iteration.
bool isConstantEnter(mlir::Operation* op);
/// The op of an island that holds one op and yields just its results; otherwise null.
mlir::Operation* wrappedBy(mlir::Operation* island);
/// The graph that is the whole body of a function; null if it is in functional form.
mlir::Operation* graphOf(mlir::func::FuncOp function);

/// Whether it is a GraphDef that was never cut: a `main` with no inputs or outputs, whose placeholders are still nodes.
bool isUncut(mlir::func::FuncOp function);

/// Builds an op by its full name. With `hasBody`, it has a region of one empty block.
mlir::Operation* createStructural(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef name,
                                  mlir::ValueRange operands, mlir::TypeRange results = {}, bool hasBody = false);
/// Builds an island, and moves `op` into it. Those who use the op's results use the island's instead.
mlir::Operation* wrapInIsland(mlir::OpBuilder& builder, mlir::Operation* op, mlir::ValueRange controls);
/// The region's one block. Throws unless it has that many arguments and ends in `terminator`.
mlir::Block& checkBody(mlir::Region& region, llvm::StringRef terminator, size_t arguments = 0);

} // namespace tensmith::tf
