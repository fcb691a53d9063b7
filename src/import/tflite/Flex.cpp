#include "import/tflite/Flex.h"

#include "dialects/hub/Constants.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "formats/tensorflow/Reader.h"
#include "import/Import.h"
#include "import/tflite/Importer.h"

namespace tensmith::import::lite {
namespace {

using mlir::Value;
using mlir::func::FuncOp;

constexpr llvm::StringLiteral kPrefix = "Flex";
constexpr llvm::StringLiteral kSubgraph = "Subgraph";

bool isList(mlir::Type type) { return isHandle(type) && !isResource(type); }

mlir::Type tensorflowTypeOf(mlir::Type type) {
  mlir::MLIRContext* context = type.getContext();
  if (isHandle(type))
    return mlir::UnrankedTensorType::get(tf::typeNamed(isList(type) ? "variant" : "resource", context));
  return mlir::UnrankedTensorType::get(tf::typeFor(hub::dtypeOf(hubTypeOf(type)), context));
}

llvm::SmallVector<mlir::Type> tensorflowTypesOf(mlir::TypeRange types) {
  return llvm::map_to_vector(types, tensorflowTypeOf);
}

/// Starts `region`, and builds inside it from then on.
mlir::ValueRange enter(mlir::OpBuilder& ir, mlir::Region& region, mlir::TypeRange arguments, mlir::Location location) {
  return ir.createBlock(&region, {}, arguments, llvm::SmallVector<mlir::Location>(arguments.size(), location))
      ->getArguments();
}

FuncOp addFunction(mlir::ModuleOp module) {
  tf::loadDialects(*module.getContext());
  auto ir = mlir::OpBuilder::atBlockEnd(module.getBody());
  return FuncOp::create(ir, module.getLoc(), kPrefix, ir.getFunctionType({}, {}));
}

} // namespace

Flex::Flex(Importer& importer, mlir::MLIRContext* context)
    : importer_(importer), scratch_(mlir::ModuleOp::create(mlir::UnknownLoc::get(context))),
      flow_(addFunction(*scratch_), request_, surroundings_) {
  flow_.defineOp(kSubgraph, std::bind_front(&Flex::importCall, this));
}

bool Flex::takes(mlir::Operation* op) {
  const std::string name = tfl::sourceName(op);
  static const std::vector<std::string> supported = supportedTensorflowOps();
  if (op->hasAttr(tfl::kCustomCodeAttribute))
    return name.starts_with(kPrefix) && llvm::binary_search(supported, name.substr(kPrefix.size()));
  return (name == "WHILE" || name == "IF") &&
         (llvm::any_of(op->getOperandTypes(), isList) || llvm::any_of(op->getResultTypes(), isList));
}

void Flex::import(Node& node) {
  mlir::Operation* source = node.source();
  const std::string name = tfl::sourceName(source);
  const bool isLeaf = name.starts_with(kPrefix);
  const Values inputs =
      llvm::map_to_vector(node.inputs(), [&](Value input) { return isLeaf ? node.stored(input) : input; });
  const flow::Bindings operands = bindingsOf(inputs, source->getOperandTypes());

  FuncOp function = addFunction(*scratch_);
  mlir::OpBuilder ir(function);
  const mlir::ValueRange arguments =
      enter(ir, function.getBody(), tensorflowTypesOf(source->getOperandTypes()), node.location);
  mlir::Operation* op = nullptr;
  if (isLeaf) {
    op = graphdef::buildNode(ir, node.location, tfl::readFlexNode(node.customBytes()), arguments);
    tf::checkOp(op);
  } else {
    op = name == "WHILE" ? buildLoop(node, ir, arguments) : buildBranch(node, ir, arguments);
  }
  if (op->getNumResults() != node.resultCount())
    fail("it gives {} outputs, but has {}", op->getNumResults(), node.resultCount());
  mlir::func::ReturnOp::create(ir, node.location, op->getResults());

  // The mark keeps an opaque op of an earlier node from being taken for this one's.
  node.integer(0);
  const flow::Bindings results = flow_.inlineBody(node, function.getBody(), operands);
  if (auto opaque = mlir::dyn_cast<hub::OpaqueOp>(node.ir.getBlock()->back()))
    unsupported("{}", opaque.getReason().value_or("its input comes from an op that is not supported"));
  node.setResults(valuesOf(node, results, source->getResultTypes()));
}

mlir::Operation* Flex::buildLoop(Node& node, mlir::OpBuilder& ir, mlir::ValueRange operands) {
  mlir::Operation* loop = tf::create(ir, node.location, "WhileRegion", operands, operands.getTypes(), {}, 2);
  const mlir::OpBuilder::InsertionGuard guard(ir);
  for (auto [region, option] :
       llvm::zip(loop->getRegions(), std::array{"cond_subgraph_index", "body_subgraph_index"})) {
    const mlir::ValueRange carried = enter(ir, region, operands.getTypes(), node.location);
    const int64_t subgraph = node.intOption(option);
    Values next = buildCall(ir, node.location, subgraph, carried);
    // What the body leaves as it is must be seen to stay, so that weights remain constants.
    mlir::Block& body = importer_.subgraph(subgraph).front();
    for (auto [value, before, output, input] :
         llvm::zip(next, carried, body.getTerminator()->getOperands(), body.getArguments()))
      if (output == input) value = before;
    tf::create(ir, node.location, "Yield", next, {});
  }
  return loop;
}

mlir::Operation* Flex::buildBranch(Node& node, mlir::OpBuilder& ir, mlir::ValueRange operands) {
  mlir::Operation* branch = tf::create(ir, node.location, "IfRegion", operands.front(),
                                       tensorflowTypesOf(node.source()->getResultTypes()), {}, 2);
  const mlir::OpBuilder::InsertionGuard guard(ir);
  for (auto [region, option] :
       llvm::zip(branch->getRegions(), std::array{"then_subgraph_index", "else_subgraph_index"})) {
    enter(ir, region, {}, node.location);
    tf::create(ir, node.location, "Yield", buildCall(ir, node.location, node.intOption(option), operands.drop_front()),
               {});
  }
  return branch;
}

mlir::ValueRange Flex::buildCall(mlir::OpBuilder& ir, mlir::Location location, int64_t subgraph,
                                 mlir::ValueRange operands) {
  FuncOp callee = importer_.subgraph(subgraph);
  if (!llvm::equal(tensorflowTypesOf(callee.getArgumentTypes()), operands.getTypes()))
    fail("subgraph {} does not take the {} inputs that it is given", subgraph, operands.size());
  return tf::create(ir, location, kSubgraph, operands, tensorflowTypesOf(callee.getResultTypes()),
                    ir.getNamedAttr(kSubgraph, ir.getI64IntegerAttr(subgraph)))
      ->getResults();
}

flow::Bindings Flex::importCall(hub::Builder& builder, mlir::Operation* call, llvm::ArrayRef<flow::Binding> operands) {
  const int64_t subgraph = call->getAttrOfType<mlir::IntegerAttr>(kSubgraph).getInt();
  FuncOp callee = importer_.subgraph(subgraph);
  const Values outputs =
      importer_.inlineSubgraph(subgraph, builder, valuesOf(builder, operands, callee.getArgumentTypes()));
  return bindingsOf(outputs, callee.getResultTypes());
}

flow::Bindings Flex::bindingsOf(mlir::ValueRange values, mlir::TypeRange types) const {
  flow::Bindings bindings;
  for (auto [value, type] : llvm::zip(values, types)) {
    const Tensor handle = isHandle(type) ? hub::constantOf(value) : Tensor();
    const auto found = handle && handle.type() == DType::I32 ? handles_.find(handle.integerAt(0)) : handles_.end();
    if (isHandle(type) && found == handles_.end())
      unsupported("it takes a list or a resource that no Flex op has made");
    bindings.push_back(isHandle(type) ? found->second : flow::Binding::of(value));
  }
  return bindings;
}

Values Flex::valuesOf(hub::Builder& builder, llvm::ArrayRef<flow::Binding> bindings, mlir::TypeRange types) {
  Values values;
  for (auto [binding, type] : llvm::zip(bindings, types)) {
    values.push_back(binding.value());
    if (!isHandle(type)) continue;
    const int64_t handle = importer_.variables().handleOf(format("{}#{}", kPrefix, handles_.size()));
    handles_[handle] = binding;
    values.back() = builder.integer(handle);
  }
  return values;
}

} // namespace tensmith::import::lite
