#include "export/tensorflow/Freeze.h"

#include "dialects/tf/Dialect.h"
#include "dialects/tf/SavedModel.h"
#include "dialects/tf/Transforms.h"
#include "import/tensorflow/Structure.h"
#include "passes/Rewrite.h"
#include "passes/Variables.h"

namespace tensmith::exporter {
namespace {

using llvm::StringRef;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
namespace flow = import::flow;

/// With all bodies in line, each op takes a variable's handle straight from the node that makes it.
void inlineCalls(mlir::ModuleOp module, FuncOp entry) {
  const flow::Structure structure(module);
  hub::InliningBudget budget;
  structure.admit(entry, budget);
  for (std::vector<Operation*> pending = passes::opsIn(entry); !pending.empty();) {
    Operation* op = pending.back();
    pending.pop_back();
    budget.spend();
    const flow::Nested nested = structure.nestedIn(op);
    if (op->getNumRegions() != 0 || nested.bodies.empty()) continue;
    mlir::Block& body = nested.bodies.front()->front();
    mlir::IRMapping copies;
    copies.map(body.getArguments(), op->getOperands());
    mlir::OpBuilder builder(op);
    for (Operation& inner : body.without_terminator())
      llvm::append_range(pending, passes::opsIn(builder.clone(inner, copies)));
    for (auto [result, value] : llvm::zip(op->getResults(), body.back().getOperands()))
      result.replaceAllUsesWith(copies.lookup(value));
    op->erase();
  }
}

/// What an op that only reads a resource gives for its `value`; null for any other op.
Value readFrom(Operation* op, Value value) {
  mlir::OpBuilder builder(op);
  const auto apply = [&](StringRef name, mlir::ValueRange operands,
                         llvm::ArrayRef<mlir::NamedAttribute> attributes = {}) {
    return tf::create(builder, op->getLoc(), name, operands, op->getResultTypes(), attributes)->getResult(0);
  };
  const StringRef kind = tf::opName(op);
  if (kind == "ReadVariableOp") return value;
  if (kind == "VariableShape") return apply("Shape", value);
  if (kind == "ResourceGatherNd") return apply("GatherNd", {value, op->getOperand(1)});
  if (kind == "VarIsInitializedOp" || kind == "IsVariableInitialized")
    return tf::createConstant(builder, op->getLoc(), Tensor::of<bool>({}, {true}));
  const auto batchAxes = mlir::dyn_cast_if_present<mlir::IntegerAttr>(tf::attributeOf(op, "batch_dims"));
  if (kind != "ResourceGather" || batchAxes.getInt() < 0) return {};
  const Value axis = tf::createConstant(builder, op->getLoc(), Tensor::ofIntegers(DType::I32, {}, batchAxes.getInt()));
  return apply("GatherV2", {value, op->getOperand(1), axis}, {{"batch_dims", batchAxes}});
}

/// Gives `value` to every op that takes `handle`.
void replaceHandle(Value handle, Value value, StringRef name) {
  const bool isReference = tf::typeName(handle.getType()) != "resource";
  for (passes::Values pending{handle}; !pending.empty();) {
    for (const Value next = pending.pop_back_val(); !next.use_empty();) {
      mlir::OpOperand& use = *next.use_begin();
      Operation* op = use.getOwner();
      const unsigned position = use.getOperandNumber();
      use.set(value);
      passes::Values copies;
      if (flow::forwardsOperands(op) || tf::opName(op) == "WhileRegion") copies.push_back(op->getResult(position));
      for (mlir::Region& region : op->getRegions()) copies.push_back(region.getArgument(position));
      if (const Value read = readFrom(op, value)) {
        op->getResult(0).replaceAllUsesWith(read);
        op->erase();
      } else if (isReference ? flow::takesReference(op, position)
                             : copies.empty() &&
                                   !(tf::opName(op) == "Yield" && tf::opName(op->getParentOp()) == "WhileRegion")) {
        fail("{} needs the variable '{}' as state, which a GraphDef cannot hold", hub::describeNode(op), name);
      } else if (!isReference) {
        op->removeAttr("output_shapes");
        op->removeAttr("_output_shapes");
        for (Value copy : copies) copy.setType(value.getType());
        pending.append(copies);
      }
    }
  }
}

void replaceVariable(Operation* op, const llvm::StringMap<Tensor>& values) {
  const std::string name = flow::sharedNameOf(op);
  const auto known = values.find(name);
  if (known == values.end())
    fail("{} is state that needs the model's init op, which a GraphDef cannot hold", hub::describeNode(op));
  mlir::OpBuilder builder(op);
  const mlir::Location location = hub::nodeLocation(op->getContext(), hub::nodeName(op->getLoc()), "Const");
  replaceHandle(op->getResult(0), tf::createConstant(builder, location, known->second), name);
  op->erase();
}

void nameByKeys(FuncOp entry) {
  const auto names = [&](StringRef side, auto attributesAt) {
    std::vector<std::string> all;
    for (const auto [position, tensor] : llvm::enumerate(tf::entryNames(entry, side))) {
      const mlir::DictionaryAttr attributes = attributesAt(position);
      const auto path = attributes ? attributes.getAs<mlir::ArrayAttr>(tf::kIndexPathAttribute) : nullptr;
      const auto key = path && path.size() == 1 ? mlir::dyn_cast<mlir::StringAttr>(path[0]) : nullptr;
      all.push_back(key ? key.str() : tensor.str());
    }
    return all;
  };
  tf::setEntryNames(entry, names("inputs", [&](unsigned position) { return entry.getArgAttrDict(position); }),
                    names("outputs", [&](unsigned position) { return entry.getResultAttrDict(position); }));
}

} // namespace

void freeze(mlir::ModuleOp module, llvm::ArrayRef<passes::Variable> values) {
  FuncOp entry = *llvm::find_if(module.getOps<FuncOp>(), [](FuncOp function) { return function.isPublic(); });
  tf::functionsToRegions(module);
  tf::toPlainOps(module);
  inlineCalls(module, entry);
  std::vector<Operation*> resources = passes::opsIn(entry);
  std::erase_if(resources,
                [](Operation* op) { return op->getNumResults() != 1 || !tf::attributeOf(op, "shared_name"); });
  const llvm::StringMap<Tensor> byName = passes::valuesByName(values);
  for (Operation* op : resources) replaceVariable(op, byName);
  nameByKeys(entry);

  // An op that is not known may name a function.
  llvm::SetVector<Operation*> needed;
  needed.insert(entry);
  for (size_t i = 0; i < needed.size(); ++i)
    for (Operation* op : passes::opsIn(needed[i]))
      op->getAttrDictionary().walk([&](mlir::Attribute attribute) {
        if (Operation* callee =
                tf::calleeOf(attribute).empty() ? nullptr : module.lookupSymbol(tf::calleeOf(attribute)))
          needed.insert(callee);
      });
  for (FuncOp function : llvm::make_early_inc_range(module.getOps<FuncOp>()))
    if (!needed.contains(function)) function.erase();
}

} // namespace tensmith::exporter
