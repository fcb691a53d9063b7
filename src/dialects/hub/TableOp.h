// Registers an op of an edge dialect from a row of its table, without ODS.
//
// MLIR's own dynamic ops refuse properties (`<{...}>`) and have no traits, and other tools print both.
#pragma once

#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpImplementation.h>

#include <functional>

namespace tensmith {

struct TableOp {
  /// Without the dialect's prefix.
  std::string name;
  /// Throws an Error if the op does not fit its row.
  std::function<void(mlir::Operation*)> check;
  /// Whether an attribute of this name is a property. Any other that the text puts among the properties stays there.
  /// Operation::getAttr and setAttr reach both kinds.
  std::function<bool(llvm::StringRef)> isProperty;
  /// The custom form, if there is one. `print` writes what follows the op's name.
  std::function<mlir::ParseResult(mlir::OpAsmParser&, mlir::OperationState&)> parse;
  std::function<void(mlir::Operation*, mlir::OpAsmPrinter&)> print;
  /// Neither the op nor its regions have any effect, so MLIR's passes may merge or remove it.
  bool isPure = false;
  bool isTerminator = false;
  /// The dialect attaches its own way to read the properties from bytecode.
  bool hasOwnEncoding = false;
};

/// Call it while the dialect is initialised.
void registerTableOp(mlir::Dialect& dialect, TableOp row);

} // namespace tensmith
