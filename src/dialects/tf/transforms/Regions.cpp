// Between regions and functions: control flow, and the clusters of tf_device.
#include "dialects/tf/Transforms.h"
#include "dialects/tf/transforms/Dataflow.h"

#include <mlir/Transforms/RegionUtils.h>

namespace tensmith::tf {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::CallOp;
using mlir::func::FuncOp;
using Captures = llvm::SmallSetVector<Value, 4>;

/// The attributes of a control-flow op that hold in both its forms.
mlir::NamedAttrList commonAttributes(Operation* op) {
  mlir::NamedAttrList attributes = statedAttributes(op);
  for (const char* name :
       {"then_branch", "else_branch", "branches", "cond", "body", "T", "Tcond", "Tin", "Tout", "output_shapes",
        "_then_func_name", "_else_func_name", "_read_only_resource_inputs", "_num_original_outputs"})
    attributes.erase(name);
  if (!attributes.get("is_stateless"))
    attributes.set("is_stateless", mlir::BoolAttr::get(op->getContext(), !hasEffects(op)));
  return attributes;
}

void replace(Operation* op, mlir::ValueRange values) {
  op->replaceAllUsesWith(values.take_front(op->getNumResults()));
  op->erase();
}

/// Gives each region its own copy of the constants that it reads from outside, and returns what else they read.
Captures capturesOf(Operation* op) {
  Captures captures;
  for (mlir::Region& region : op->getRegions()) {
    llvm::SetVector<Value> used;
    mlir::getUsedValuesDefinedAbove(region, used);
    auto builder = mlir::OpBuilder::atBlockBegin(&region.front());
    for (const Value value : used) {
      Operation* constant = value.getDefiningOp();
      if (opName(constant) != "Const") {
        captures.insert(value);
        continue;
      }
      mlir::replaceAllUsesInRegionWith(value, builder.clone(*constant)->getResult(0), region);
      if (constant->use_empty()) constant->erase();
    }
  }
  return captures;
}

/// Moves the region into a private function, which takes the region's arguments and then `captures`.
mlir::FlatSymbolRefAttr outline(mlir::Region& region, llvm::ArrayRef<Value> captures, llvm::StringRef name,
                                mlir::SymbolTable& symbols) {
  mlir::Block& body = region.front();
  for (const Value value : captures)
    mlir::replaceAllUsesInRegionWith(value, body.addArgument(value.getType(), value.getLoc()), region);
  Operation* end = &body.back();
  mlir::OpBuilder builder(end);
  auto function =
      FuncOp::create(region.getLoc(), name, builder.getFunctionType(body.getArgumentTypes(), end->getOperandTypes()));
  mlir::func::ReturnOp::create(builder, end->getLoc(), end->getOperands());
  end->erase();
  function.setPrivate();
  function.getBody().takeBody(region);
  return mlir::FlatSymbolRefAttr::get(symbols.insert(function));
}

/// A name for a function that is made of a part of `op`.
std::string nameFor(Operation* op, llvm::StringRef part) {
  if (auto given = op->getAttrOfType<mlir::StringAttr>(("_" + part + "_func_name").str()); given && !given.empty())
    return given.str();
  const llvm::StringRef node = hub::nodeName(op->getLoc());
  std::string name = format("{}_{}", node.empty() ? op->getName().stripDialect() : node, part);
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name;
}

// Regions to functions.

/// Skips the ops that only adapt a call to its region.
Value withoutAdapters(Value value, mlir::Block& block, bool isVerdict = false) {
  while (value.getParentBlock() == &block) {
    Operation* op = value.getDefiningOp();
    const bool isCast =
        opName(op) == "Cast" && plainElementOf(op->getOperand(0).getType()) == plainElementOf(value.getType());
    if (!isCast && !(isVerdict && opName(op) == "ToBool")) break;
    value = op->getOperand(0);
  }
  return value;
}

struct Call {
  mlir::FlatSymbolRefAttr callee;
  Values arguments;
};

/// The call, if the region does nothing but yield its results.
std::optional<Call> soleCall(mlir::Region& region, bool isVerdict = false) {
  mlir::Block& block = region.front();
  const auto isPart = [](Operation& op) {
    return mlir::isa<CallOp>(op) || opName(&op) == "Cast" || opName(&op) == "ToBool";
  };
  if (!llvm::all_of(block.without_terminator(), isPart) || !llvm::hasSingleElement(block.getOps<CallOp>()))
    return std::nullopt;
  CallOp call = *block.getOps<CallOp>().begin();
  const Values arguments =
      llvm::map_to_vector(call.getOperands(), [&](Value value) { return withoutAdapters(value, block); });
  const Values yielded = llvm::map_to_vector(block.back().getOperands(),
                                             [&](Value value) { return withoutAdapters(value, block, isVerdict); });
  const auto isComputedHere = [&](Value value) {
    return mlir::isa<mlir::OpResult>(value) && value.getParentBlock() == &block;
  };
  if (!llvm::equal(yielded, call.getResults()) || llvm::any_of(arguments, isComputedHere)) return std::nullopt;
  return Call{call.getCalleeAttr(), arguments};
}

void branchesToFunctions(Operation* op, mlir::SymbolTable& symbols) {
  const bool isIf = opName(op) == "IfRegion";
  mlir::NamedAttrList attributes = commonAttributes(op);
  const auto calls = llvm::map_to_vector(op->getRegions(), [](mlir::Region& region) { return soleCall(region); });
  const bool reuse =
      llvm::all_of(calls, [&](const auto& call) { return call && call->arguments == calls.front()->arguments; });
  Values operands = reuse ? calls.front()->arguments : Values(capturesOf(op).getArrayRef());
  llvm::SmallVector<mlir::Attribute> callees;
  for (auto [index, region] : llvm::enumerate(op->getRegions())) {
    const std::string part = !isIf ? format("branch{}", index) : index == 0 ? "then" : "else";
    callees.push_back(reuse ? calls[index]->callee : outline(region, operands, nameFor(op, part), symbols));
  }
  mlir::OpBuilder builder(op);
  if (isIf) {
    attributes.set("then_branch", callees[0]);
    attributes.set("else_branch", callees[1]);
  } else {
    attributes.set("branches", builder.getArrayAttr(callees));
  }
  // tf.If takes any tensor as its condition.
  Operation* conversion = op->getOperand(0).getDefiningOp();
  const bool isConverted = isIf && opName(conversion) == "ToBool";
  operands.insert(operands.begin(), (isConverted ? conversion : op)->getOperand(0));
  replace(
      op,
      create(builder, op->getLoc(), isIf ? "If" : "Case", operands, op->getResultTypes(), attributes)->getResults());
  if (isConverted && conversion->use_empty()) conversion->erase();
}

void loopToFunctions(Operation* op, mlir::SymbolTable& symbols) {
  mlir::NamedAttrList attributes = commonAttributes(op);
  Operation* verdict = &bodyOf(op).back();
  verdict->eraseOperands(1, verdict->getNumOperands() - 1);
  // What the regions read from outside goes round the loop unchanged.
  const Values captures(capturesOf(op).getArrayRef());
  Operation* next = &op->getRegion(1).front().back();
  next->insertOperands(next->getNumOperands(), captures);
  for (auto [region, part] : llvm::zip(op->getRegions(), std::array{"cond", "body"})) {
    const std::optional<Call> call = soleCall(region, region.getRegionNumber() == 0);
    const bool reuse = call && captures.empty() && llvm::equal(call->arguments, region.getArguments());
    attributes.set(part, reuse ? call->callee : outline(region, captures, nameFor(op, part), symbols));
  }
  Values operands = op->getOperands();
  llvm::SmallVector<mlir::Type> types(op->getResultTypes());
  operands.append(captures);
  llvm::append_range(types, mlir::ValueRange(captures).getTypes());
  mlir::OpBuilder builder(op);
  replace(op, create(builder, op->getLoc(), "While", operands, types, attributes)->getResults());
}

// Functions to regions.

Value toBool(mlir::OpBuilder& builder, Value value) {
  const mlir::Type truth = mlir::RankedTensorType::get({}, builder.getI1Type());
  return value.getType() == truth ? value : create(builder, value.getLoc(), "ToBool", value, truth)->getResult(0);
}

FuncOp requireCallee(Operation* op, mlir::Attribute symbol, size_t arguments, size_t results,
                     const mlir::SymbolTable& symbols) {
  auto callee = symbols.lookup<FuncOp>(calleeOf(symbol));
  if (!callee) failAt(op, "there is no function '{}'", calleeOf(symbol));
  if (callee.getNumArguments() != arguments || callee.getNumResults() != results)
    failAt(op, "'{}' must take {} tensors and give {}, but takes {} and gives {}", callee.getName(), arguments, results,
           callee.getNumArguments(), callee.getNumResults());
  return callee;
}

Values callWithCasts(mlir::OpBuilder& builder, mlir::Location location, FuncOp callee, mlir::ValueRange arguments) {
  Values cast;
  for (const auto [argument, type] : llvm::zip(arguments, callee.getArgumentTypes()))
    cast.push_back(castTo(builder, argument, type));
  return CallOp::create(builder, location, callee, cast).getResults();
}

void branchesToRegions(Operation* op, const mlir::SymbolTable& symbols) {
  const bool isIf = opName(op) == "If";
  llvm::SmallVector<mlir::Attribute> callees{op->getAttr("then_branch"), op->getAttr("else_branch")};
  if (!isIf) callees = llvm::to_vector(op->getAttrOfType<mlir::ArrayAttr>("branches"));
  mlir::OpBuilder builder(op);
  const mlir::ValueRange arguments = op->getOperands().drop_front();
  Operation* result = create(builder, op->getLoc(), isIf ? "IfRegion" : "CaseRegion",
                             isIf ? toBool(builder, op->getOperand(0)) : op->getOperand(0), op->getResultTypes(),
                             commonAttributes(op), callees.size());
  for (auto [region, symbol] : llvm::zip(result->getRegions(), callees)) {
    builder.createBlock(&region);
    FuncOp callee = requireCallee(op, symbol, arguments.size(), op->getNumResults(), symbols);
    create(builder, op->getLoc(), "Yield", callWithCasts(builder, op->getLoc(), callee, arguments), {});
  }
  replace(op, result->getResults());
}

void loopToRegions(Operation* op, const mlir::SymbolTable& symbols) {
  mlir::OpBuilder builder(op);
  const size_t count = op->getNumOperands();
  Operation* result =
      create(builder, op->getLoc(), "WhileRegion", op->getOperands(), op->getResultTypes(), commonAttributes(op), 2);
  for (auto [region, part] : llvm::zip(result->getRegions(), std::array{"cond", "body"})) {
    const bool isCondition = region.getRegionNumber() == 0;
    FuncOp callee = requireCallee(op, op->getAttr(part), count, isCondition ? 1 : count, symbols);
    builder.createBlock(&region, {}, callee.getArgumentTypes(), llvm::SmallVector<mlir::Location>(count, op->getLoc()));
    Values yielded = callWithCasts(builder, op->getLoc(), callee, region.getArguments());
    if (isCondition) yielded = {toBool(builder, yielded.front())};
    create(builder, op->getLoc(), "Yield", yielded, {});
  }
  replace(op, result->getResults());
}

/// Offers every op to `change`, inner ones first. Functions that it adds are not visited.
void forEachOp(mlir::ModuleOp module, llvm::ArrayRef<llvm::StringRef> names,
               llvm::function_ref<void(Operation*, mlir::SymbolTable&)> change) {
  Ops ops;
  module.walk([&](Operation* op) {
    if (llvm::is_contained(names, op->getName().getStringRef())) ops.push_back(op);
  });
  mlir::SymbolTable symbols(module);
  for (Operation* op : ops) change(op, symbols);
}

} // namespace

void regionsToFunctions(mlir::ModuleOp module) {
  forEachOp(module, {"tf.IfRegion", "tf.CaseRegion", "tf.WhileRegion"}, [](Operation* op, mlir::SymbolTable& symbols) {
    (opName(op) == "WhileRegion" ? loopToFunctions : branchesToFunctions)(op, symbols);
  });
}

void functionsToRegions(mlir::ModuleOp module) {
  forEachOp(module, {"tf.If", "tf.Case", "tf.While"}, [](Operation* op, mlir::SymbolTable& symbols) {
    (opName(op) == "While" ? loopToRegions : branchesToRegions)(op, symbols);
  });
}

void outlineClusters(mlir::ModuleOp module, llvm::StringRef name) {
  forEachOp(module, name, [](Operation* op, mlir::SymbolTable& symbols) {
    const Captures captures = capturesOf(op);
    const auto parent = op->getParentOfType<FuncOp>();
    const std::string stem = parent ? format("{}_cluster", FuncOp(parent).getName()) : "cluster";
    mlir::NamedAttrList attributes = statedAttributes(op);
    attributes.set("func", outline(op->getRegion(0), captures.getArrayRef(), stem, symbols));
    mlir::OpBuilder builder(op);
    Operation* call = createStructural(builder, op->getLoc(), is(op, kLaunch) ? kLaunchFunc : kClusterFunc,
                                       captures.getArrayRef(), op->getResultTypes());
    call->setAttrs(attributes);
    replace(op, call->getResults());
  });
}

void removeClustersAndCalls(mlir::ModuleOp module) {
  forEachOp(module, {kLaunch, kCluster, kLaunchFunc, kClusterFunc, CallOp::getOperationName()},
            [](Operation* op, mlir::SymbolTable&) {
              const mlir::Attribute device = op->getAttr("device");
              if (op->getNumRegions() == 0) {
                mlir::OpBuilder builder(op);
                mlir::NamedAttrList attributes;
                attributes.set("f", op->getAttr(mlir::isa<CallOp>(op) ? "callee" : "func"));
                if (device) attributes.set("device", device);
                return replace(op, create(builder, op->getLoc(), "StatefulPartitionedCall", op->getOperands(),
                                          op->getResultTypes(), attributes)
                                       ->getResults());
              }
              for (Operation& inner : llvm::make_early_inc_range(bodyOf(op).without_terminator())) {
                const auto own = inner.getAttrOfType<mlir::StringAttr>("device");
                if (device && (!own || own.empty())) inner.setAttr("device", device);
                inner.moveBefore(op);
              }
              mlir::OpBuilder builder(op);
              Values results;
              for (const auto [value, type] : llvm::zip(bodyOf(op).back().getOperands(), op->getResultTypes()))
                results.push_back(castTo(builder, value, type));
              replace(op, results);
            });
  for (Operation* cast : opsNamed(module, "tf.Cast")) {
    const mlir::Type element = plainElementOf(cast->getResultTypes().front());
    if (!mlir::isa<ResourceType, VariantType>(element) || element != plainElementOf(cast->getOperand(0).getType()))
      continue;
    mlir::OpBuilder builder(cast);
    replace(cast,
            create(builder, cast->getLoc(), "Identity", cast->getOperands(), cast->getResultTypes())->getResults());
  }
}

void toPlainOps(mlir::ModuleOp module) {
  executorToFunctional(module);
  removeClustersAndCalls(module);
}

} // namespace tensmith::tf
