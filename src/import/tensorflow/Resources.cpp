#include "import/tensorflow/Resources.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "import/Builder.h"
#include "import/Sizes.h"

namespace tensmith::import::flow {
namespace {

using llvm::StringRef;
using mlir::Value;

/// On an opaque op of the initialiser, until the round ends: the resource that it would write.
constexpr llvm::StringLiteral kWritesAttribute = "hub.writes";

mlir::Type withFreeDimensions(mlir::Type type) {
  const auto ranked = mlir::dyn_cast<mlir::RankedTensorType>(type);
  return ranked ? ranked.clone(Shape(ranked.getRank(), kFree)) : type;
}

std::string flagOf(StringRef variable) { return (variable + "/initialized").str(); }

} // namespace

void Resources::startRound(mlir::ModuleOp module, mlir::Block* initializer) {
  variables_.startRound(module);
  module_ = module;
  initializer_ = initializer;
  inEntry_ = stale_ = false;
  assigned_.clear();
  probed_.clear();
  spoilt_.clear();
  awaited_.clear();
}

void Resources::startEntry() {
  inEntry_ = true;
  used_.clear();
}

void Resources::finishRound() {
  llvm::StringSet<> needed;
  module_.walk([&](mlir::Operation* op) {
    if (auto read = mlir::dyn_cast<hub::ReadOp>(op)) needed.insert(read.getVariable());
    if (auto assign = mlir::dyn_cast<hub::AssignOp>(op); assign && !initializer_->findAncestorOpInBlock(*op))
      needed.insert(assign.getVariable());
  });
  for (const StringRef name : exposed_.keys())
    if (used_.contains(name)) needed.insert(name);
  initializer_->walk([&](mlir::Operation* op) {
    if (auto assign = mlir::dyn_cast<hub::AssignOp>(op); assign && !needed.contains(assign.getVariable()))
      return op->erase();
    if (!mlir::isa<hub::OpaqueOp>(op)) return;
    const auto resource = mlir::cast_if_present<mlir::StringAttr>(op->removeAttr(kWritesAttribute));
    op->setAttr(hub::kEffectsAttribute, mlir::BoolAttr::get(op->getContext(), resource && used_.contains(resource)));
  });
  for (hub::VariableOp variable : llvm::make_early_inc_range(module_.getOps<hub::VariableOp>())) {
    if (!needed.contains(variable.getSymName()))
      variable.erase();
    else if (changes(variable.getSymName()))
      variable->setAttr(hub::kChangesAttribute, mlir::UnitAttr::get(variable.getContext()));
  }
}

Value Resources::handle(hub::Builder& builder, StringRef name) {
  used_.insert(name);
  return builder.integer(variables_.handleOf(name));
}

std::string Resources::resourceOf(Value handle) const {
  const Tensor number = evaluateKnown(handle);
  if (!number || number.count() != 1 || number.type() != DType::I32)
    unsupported("which resource it works on is known only at run time");
  return variables_.resourceOf(number.integerAt(0));
}

void Resources::declare(StringRef name, StringRef node, mlir::TensorType type) {
  for (const Feed& variable : kept_) {
    if (!llvm::is_contained({name, node, StringRef("*")}, variable.name)) continue;
    exposed_.insert(name);
    written_.insert(name);
    if (variable.shape) type = type.clone(*variable.shape);
  }
  declared_.try_emplace(name, type);
}

const TableTypes& Resources::tableTypes(StringRef name) const {
  const auto found = tables_.find(name);
  if (found == tables_.end()) fail("'{}' is not a table", name);
  return found->second;
}

StringRef Resources::ownerOf(StringRef variable) const {
  return declared_.contains(variable) || written_.contains(variable) ? variable : variable.rsplit('/').first;
}

Value Resources::isInitialized(hub::Builder& builder, StringRef name) {
  if (inEntry_ && !hasValue(name)) probed_.insert(name);
  if (!probed_.contains(name) || !changes(name)) return builder.integer(hasValue(name) ? 1 : 0, DType::Bool);
  return variables_.read(builder, flagOf(name), mlir::RankedTensorType::get({}, builder.type(DType::Bool)));
}

Value Resources::read(hub::Builder& builder, StringRef name, mlir::Type type) {
  if (spoilt_.contains(ownerOf(name))) unsupported("the op that initialises '{}' is not supported", ownerOf(name));
  if (const auto found = declared_.find(name); found != declared_.end()) {
    if (!hasValue(name)) unsupported("the variable '{}' has no value: {}", name, whyNoValue_);
    type = found->second;
  }
  const mlir::ElementsAttr constant = assigned_.lookup(name);
  // Within a loop of the initialiser, a later assignment may come first.
  if (constant && (inEntry_ ? !changes(name) : builder.ir.getBlock() == initializer_))
    return hub::ConstantOp::create(builder.ir, hub::nodeLocation(constant.getContext(), name, "Variable"),
                                   constant.getType(), constant);
  if (!type) fail("'{}' is not a variable", name);
  // Another signature may leave any shape that the type admits. Only the rank is taken on trust.
  if (assigned_.contains(name) && changes(name)) {
    const bool ranked = mlir::isa<mlir::RankedTensorType>(type);
    variables_.widen(name, ranked ? type : withFreeDimensions(variables_.typeOf(name)));
  }
  return variables_.read(builder, name, type);
}

void Resources::assign(hub::Builder& builder, StringRef name, Value value) {
  if (inEntry_ && !changes(name)) {
    // An earlier read may have taken it for frozen.
    stale_ = stale_ || assigned_.lookup(name) || probed_.contains(name);
    written_.insert(ownerOf(name));
  }
  auto constant = value.getDefiningOp<hub::ConstantOp>();
  const bool settles = !inEntry_ && builder.ir.getBlock() == initializer_ && constant;
  assigned_[name] = settles ? constant.getValue() : nullptr;
  variables_.assign(builder, name, value);
  if (probed_.contains(name)) variables_.assign(builder, flagOf(name), builder.integer(1, DType::Bool));
}

void Resources::noteWriter(mlir::Operation* op, StringRef resource) {
  op->setAttr(hub::kEffectsAttribute, mlir::BoolAttr::get(op->getContext(), true));
  if (inEntry_) {
    awaited_.insert(resource);
    return;
  }
  op->setAttr(kWritesAttribute, mlir::StringAttr::get(op->getContext(), resource));
  spoilt_.insert(resource);
}

} // namespace tensmith::import::flow
