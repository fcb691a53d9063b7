// From a seed to a case: the theme, the outputs, the free dimensions, and the inputs of each run.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Shapes.h"
#include "hunt/Graph.h"
#include "passes/Rewrite.h"

namespace tensmith::hunt {
namespace {

Theme drawTheme(Dice& dice) {
  Theme theme{.type = dice.chance(0.6)
                          ? F32
                          : dice.oneOf({I32, I32, I32, I64, I64, I8, U8, I16, U16, U32, U64, F16, BF16, F64, Bool}),
              .quantized = dice.chance(0.2),
              .wild = dice.chance(0.3),
              .coarse = dice.chance(0.4),
              .hasEmptyTensors = dice.chance(0.08),
              .large = dice.chance(0.12),
              .batch = dice.oneOf({1, 1, 2, 3, 5})};
  if (theme.quantized) theme.type = F32;
  const auto add = [&](const std::vector<Move>& family, double likelihood) {
    if (!dice.chance(likelihood)) return;
    for (const Move& row : family)
      if (dice.chance(0.6)) theme.moves.insert(theme.moves.end(), row.weight, row);
  };
  while (theme.moves.empty()) {
    add(elementwiseMoves(), theme.quantized ? 0.3 : 0.8);
    add(layoutMoves(), 0.7);
    add(reductionMoves(), 0.4);
    add(layerMoves(), theme.large ? 0.9 : 0.45);
    add(quantizedMoves(), theme.quantized ? 1 : 0);
    add(controlMoves(), 0.35);
    add(recurrentMoves(), theme.type == F32 && !theme.large ? 0.15 : 0);
  }
  return theme;
}

/// All that nothing reads, and some that is read too, or is returned twice, or is an input.
Values chooseOutputs(Graph& graph) {
  constexpr size_t kMostUnread = 5;
  Values outputs = llvm::filter_to_vector(graph.values, [](Value value) { return value.use_empty(); });
  if (outputs.size() > kMostUnread) outputs.erase(outputs.begin(), outputs.end() - kMostUnread);
  while (outputs.empty() || graph.chance(0.4)) outputs.push_back(graph.among(graph.values));
  llvm::append_range(outputs, graph.ragged);
  return graph.shuffled(outputs);
}

/// Gives each value the shape that follows from its operands, and a loop those that cover all its turns.
void inferAgain(mlir::Block& block) {
  for (mlir::Operation& op : block.without_terminator()) {
    for (bool settled = false; !settled;) {
      settled = true;
      for (mlir::Region& region : op.getRegions()) {
        for (auto [argument, operand] : llvm::zip(region.getArguments(), op.getOperands()))
          argument.setType(hub::coveringType(argument.getType(), operand.getType()));
        inferAgain(region.front());
      }
      if (auto loop = mlir::dyn_cast<hub::WhileOp>(op))
        for (mlir::Region& region : op.getRegions())
          for (auto [argument, next] : llvm::zip(region.getArguments(), loop.getBody().front().back().getOperands())) {
            const Type before = argument.getType();
            argument.setType(hub::coveringType(before, next.getType()));
            settled = settled && argument.getType() == before;
          }
    }
    hub::inferResultShapes(&op);
  }
}

/// Frees the batch of the inputs, and now and then other dimensions. The model stays valid for its present inputs.
void freeDimensions(Case& subject, int64_t batch, Dice& dice) {
  const double others = dice.oneOf({0.0, 0.0, 0.3});
  for (mlir::BlockArgument argument : subject.entry().getArguments()) {
    Shape shape = sizesOf(argument);
    // The length of an index is a rank.
    const bool isIndex = !shape.empty() && llvm::is_contained({I32, I64}, hub::dtypeOf(argument));
    for (auto [axis, size] : llvm::enumerate(shape))
      if ((axis == 0 && size == batch && shape.size() > 1) || (!isIndex && dice.chance(others))) size = kFree;
    argument.setType(mlir::RankedTensorType::get(shape, hub::elementTypeOf(argument)));
  }
  inferAgain(subject.entry().front());
  passes::updateSignature(subject.entry());
}

/// Its elements are drawn from those of `tensor`, so indices and divisors stay valid.
Tensor resampled(const Tensor& tensor, ShapeRef shape, Dice& dice) {
  if (tensor.count() == 0) return tensor;
  Tensor result(tensor.type(), shape);
  const int64_t width = sizeOf(tensor.type());
  for (const int64_t index : llvm::seq(result.count()))
    std::copy_n(tensor.data() + width * dice.below(tensor.count()), width, result.data() + width * index);
  return result;
}

/// A second run, with another batch if that is free and the model takes it.
void addRun(Case& subject, bool resizes, Dice& dice) {
  const int64_t growth = dice.between(1, 3);
  Tensors inputs;
  for (const auto [argument, first] : llvm::zip(subject.entry().getArguments(), subject.inputs.front())) {
    Shape shape(first.shape());
    if (resizes && !shape.empty() && hub::shapeOf(argument)[0] == kFree) shape[0] += growth;
    inputs.push_back(resampled(first, shape, dice));
  }
  subject.inputs.push_back(inputs);
  if (shapesOf(inputs) == shapesOf(subject.inputs.front())) return;
  try {
    Specialized(subject, [](mlir::ModuleOp module) {
      passes::runPipeline(module, {}, [](const passes::Pass& pass) { return pass.role == passes::Role::Lowering; });
    }).run();
  } catch (const Error&) {
    subject.inputs.pop_back();
    addRun(subject, /*resizes=*/false, dice);
  }
}

} // namespace

Case generate(mlir::MLIRContext& context, uint64_t seed) {
  Dice dice(seed);
  mlir::OpBuilder builder(&context);
  Case subject{mlir::ModuleOp::create(builder.getUnknownLoc())};
  builder.setInsertionPointToStart(subject.module->getBody());
  auto function = mlir::func::FuncOp::create(builder, builder.getUnknownLoc(), "main", builder.getFunctionType({}, {}));
  function.addEntryBlock();

  const Theme theme = drawTheme(dice);
  Graph graph(function, theme, dice.bits());
  graph.any();
  graph.grow(theme.large ? dice.between(1, 3) : dice.oneOf({1, 2, 3, 3, 4, 5, 8}));
  mlir::func::ReturnOp::create(graph.ir, graph.location, chooseOutputs(graph));
  subject.inputs = {graph.inputs};
  subject.fastRounding = theme.quantized && dice.chance(0.25);
  subject.tidy();

  const bool hasState = !subject.module->getOps<hub::VariableOp>().empty();
  if (dice.chance(0.2)) freeDimensions(subject, theme.batch, dice);
  if (hasState || !theme.large) addRun(subject, /*resizes=*/!hasState, dice);
  if (hasState) addRun(subject, /*resizes=*/false, dice);
  if (mlir::failed(mlir::verify(*subject.module))) fail("the generator made a model that is not valid");
  return subject;
}

} // namespace tensmith::hunt
