// The hub dialect with its types and attributes. The ops are in CoreOps.h, SearchOps.h and RecurrentOps.h.
#pragma once

#include "support/Tensor.h"

#include <llvm/ADT/StringMap.h>
#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "dialects/hub/Dialect.h.inc"
#include "dialects/hub/Enums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/hub/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/hub/Attributes.h.inc"

namespace tensmith::hub {

/// Checks the op's operands and results against its shape rule.
mlir::LogicalResult verifyByShapeRule(mlir::Operation* op);

/// The trait that gives every hub op its verifier.
template <class Op>
class Checked : public mlir::OpTrait::TraitBase<Op, Checked> {
public:
  static mlir::LogicalResult verifyRegionTrait(mlir::Operation* op) { return verifyByShapeRule(op); }
};

} // namespace tensmith::hub
