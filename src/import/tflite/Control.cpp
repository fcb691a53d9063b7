// Ops that run other subgraphs, and resource variables.
#include "dialects/tfl/Options.h"
#include "import/tflite/Importer.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

mlir::Type unranked(mlir::Type element) { return mlir::UnrankedTensorType::get(element); }

/// The outputs of a subgraph that gives those of the op.
Values runSubgraph(Node& node, int64_t index, mlir::ValueRange arguments) {
  Values outputs = node.importer().inlineSubgraph(index, node, arguments);
  if (outputs.size() != node.resultCount())
    fail("subgraph {} has {} outputs, but the op has {}", index, outputs.size(), node.resultCount());
  for (auto [position, output] : llvm::enumerate(outputs))
    output = node.retype(output, node.element(position), format("output {} of subgraph {}", position, index));
  return outputs;
}

Values branch(Node& node, Value condition, llvm::function_ref<Values()> ifTrue, llvm::function_ref<Values()> ifFalse) {
  const auto types =
      llvm::map_to_vector(llvm::seq(node.resultCount()), [&](size_t i) { return unranked(node.element(i)); });
  auto op = hub::IfOp::create(node.ir, node.location, types, condition);
  node.fillRegion(op.getThenBranch(), {}, [&](mlir::ValueRange) { return ifTrue(); });
  node.fillRegion(op.getElseBranch(), {}, [&](mlir::ValueRange) { return ifFalse(); });
  hub::inferResultShapes(op);
  return op.getOutputs();
}

void importIf(Node& node) {
  const Values arguments(llvm::drop_begin(node.inputs()));
  const auto run = [&](llvm::StringRef option) { return runSubgraph(node, node.intOption(option), arguments); };
  node.setResults(branch(
      node, node.input(0), [&] { return run("then_subgraph_index"); }, [&] { return run("else_subgraph_index"); }));
}

/// An index that names no branch chooses the last.
Values chooseFrom(Node& node, ShapeRef branches, int64_t first) {
  const auto run = [&] { return runSubgraph(node, branches[first], llvm::ArrayRef(node.inputs()).drop_front()); };
  if (first + 1 == std::ssize(branches)) return run();
  const Value chosen = node.map(Fn::Equal, {node.integerInput(0), node.integer(first, hub::dtypeOf(node.input(0)))});
  return branch(node, chosen, run, [&] { return chooseFrom(node, branches, first + 1); });
}

void importCase(Node& node) {
  constexpr size_t kMaxBranches = 64;
  const Shape branches = node.listOption("branch_subgraph_indices");
  if (branches.empty()) fail("it has no branches");
  if (branches.size() > kMaxBranches)
    unsupported("its {} branches are past the limit of {}", branches.size(), kMaxBranches);
  node.setResults(chooseFrom(node, branches, 0));
}

/// What the body returns unchanged is not carried, so weights stay constant and resources stay known inside the loop.
llvm::SmallVector<size_t> carriedPositions(mlir::func::FuncOp body) {
  llvm::SmallVector<size_t> positions;
  for (auto [position, output] : llvm::enumerate(body.front().getTerminator()->getOperands()))
    if (position < body.getNumArguments() && output != body.getArgument(position)) positions.push_back(position);
  return positions;
}

void importWhile(Node& node) {
  const int64_t condition = node.intOption("cond_subgraph_index");
  const int64_t body = node.intOption("body_subgraph_index");
  Values inputs = node.inputs();
  if (inputs.size() != node.resultCount()) fail("it has {} inputs, but {} outputs", inputs.size(), node.resultCount());
  for (auto [position, input] : llvm::enumerate(inputs))
    input = node.retype(input, node.element(position), format("input {}", position));
  auto positions = carriedPositions(node.importer().subgraph(body));
  llvm::erase_if(positions, [&](size_t position) { return position >= inputs.size(); });
  const auto carriedOf = [&](const Values& all) {
    return llvm::map_to_vector(positions, [&](size_t i) { return all[i]; });
  };
  const auto allWith = [&](mlir::ValueRange carried) {
    Values all = inputs;
    for (auto [position, value] : llvm::zip(positions, carried)) all[position] = value;
    return all;
  };
  const Values initial = carriedOf(inputs);
  llvm::SmallVector<mlir::Type> types(mlir::ValueRange(initial).getTypes());
  // The body is imported again, with looser shapes, until it keeps those of its arguments.
  mlir::Region region;
  for (bool settled = false; !settled;) {
    region.getBlocks().clear();
    node.fillRegion(region, types,
                    [&](mlir::ValueRange carried) { return carriedOf(runSubgraph(node, body, allWith(carried))); });
    settled = true;
    for (auto [type, next] : llvm::zip(types, region.front().back().getOperandTypes())) {
      const mlir::Type before = std::exchange(type, hub::coveringType(type, next));
      settled = settled && type == before;
    }
  }
  auto op = hub::WhileOp::create(node.ir, node.location, types, initial);
  op.getBody().takeBody(region);
  node.fillRegion(op.getCondition(), types, [&](mlir::ValueRange carried) {
    return node.importer().inlineSubgraph(condition, node, allWith(carried));
  });
  hub::inferResultShapes(op);
  node.setResults(allWith(op.getOutputs()));
}

void importCallOnce(Node& node) { node.importer().initializeWith(node.intOption("init_subgraph_index")); }

/// The hub's composite takes over the name and the attributes.
void importComposite(Node& node) {
  const int64_t decomposition = node.intOption("decomposition_subgraph_index");
  const Values results =
      node.composite(node.inputs(), [&](mlir::ValueRange inputs) { return runSubgraph(node, decomposition, inputs); });
  auto op = mlir::cast<hub::CompositeOp>(node.ir.getBlock()->back());
  op.setSourceOp(node.textOption("name"));
  op.setOptionsAttr(
      tfl::readFlexOptions(llvm::arrayRefFromStringRef(node.textOption("composite_attributes")), node.ir.getContext()));
  node.setResults(results);
}

void importVarHandle(Node& node) {
  const llvm::StringRef container = node.textOption("container");
  node.setResult(node.handle((container.empty() ? "" : container.str() + "::") + node.textOption("shared_name").str()));
}

void importRead(Node& node) { node.setResult(node.readVariable(node.resourceInput(0), node.declaredType())); }
void importAssign(Node& node) { node.assignVariable(node.resourceInput(0), node.input(1)); }

constexpr OpRow kRows[] = {
    {"ASSIGN_VARIABLE", importAssign},

    {"CALL_ONCE", importCallOnce},
    {"IF", importIf},
    {"READ_VARIABLE", importRead},
    {"STABLEHLO_CASE", importCase},
    {"STABLEHLO_COMPOSITE", importComposite},
    {"STABLEHLO_WHILE", importWhile},
    {"VAR_HANDLE", importVarHandle},
    {"WHILE", importWhile},
};

} // namespace

Family controlOps() { return kRows; }

} // namespace tensmith::import::lite
