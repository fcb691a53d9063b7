#include "import/Variables.h"

#include "dialects/hub/Types.h"
#include "support/Error.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import {

void Variables::startRound(mlir::ModuleOp module) {
  symbols_.emplace(module);
  stale_ = false;
  for (auto& entry : variables_) entry.second = {entry.second.type};
}

Variables::Variable& Variables::declare(hub::Builder& builder, llvm::StringRef name, mlir::Type type) {
  Variable& variable = variables_[name];
  if (!variable.type) variable.type = type;
  if (hub::dtypeOf(variable.type) != hub::dtypeOf(type))
    fail("the variable '{}' holds {}, not {}", name, nameOf(hub::dtypeOf(variable.type)), nameOf(hub::dtypeOf(type)));
  if (!variable.op && symbols_) {
    mlir::OpBuilder detached(builder.ir.getContext());
    variable.op = hub::VariableOp::create(detached, builder.location, name.empty() ? "variable" : name, variable.type);
    symbols_->insert(variable.op);
  }
  return variable;
}

mlir::Value Variables::read(hub::Builder& builder, llvm::StringRef name, mlir::Type type) {
  Variable& variable = declare(builder, name, type);
  variable.isRead = true;
  return hub::ReadOp::create(builder.ir, builder.location, variable.type, variable.op.getSymName());
}

void Variables::assign(hub::Builder& builder, llvm::StringRef name, mlir::Value value) {
  Variable& variable = declare(builder, name, value.getType());
  widen(name, value.getType());
  const mlir::Value stored = builder.bitcast(value, mlir::getElementTypeOrSelf(variable.type));
  hub::AssignOp::create(builder.ir, builder.location, stored, variable.op.getSymName());
}

void Variables::widen(llvm::StringRef name, mlir::Type type) {
  Variable& variable = variables_.find(name)->second;
  const mlir::Type covering = hub::coveringType(variable.type, type);
  stale_ = stale_ || (variable.isRead && covering != variable.type);
  variable.type = covering;
  variable.op.setType(covering);
}

int64_t Variables::handleOf(llvm::StringRef resource) {
  const auto [entry, isNew] = handles_.try_emplace(resource, std::ssize(resources_));
  if (isNew) resources_.push_back(resource.str());
  return entry->second;
}

const std::string& Variables::resourceOf(int64_t handle) const {
  if (handle < 0 || handle >= std::ssize(resources_))
    fail("there is no resource {}, only {} of them", handle, resources_.size());
  return resources_[handle];
}

} // namespace tensmith::import
