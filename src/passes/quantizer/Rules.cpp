#include "passes/quantizer/Rules.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/SearchOps.h"
#include "passes/Rewrite.h"

namespace tensmith::passes {
namespace {

using hub::Fn;
using mlir::Operation;
using mlir::Value;

constexpr llvm::StringLiteral kNoKernel = "TFLite has no integer kernel for it";
constexpr double kAll = HUGE_VAL;

Rule refused(llvm::StringRef reason = kNoKernel) { return {.refusal = reason}; }

/// Ties the first `count` operands, as far as they are floats, to the first result.
Rule tied(Operation* op, Tie tie, size_t count = SIZE_MAX) {
  Rule rule{.follows = tie != Tie::Free};
  for (mlir::OpOperand& operand : op->getOpOperands().take_front(count))
    if (isReal(operand.get())) rule.activations.push_back({&operand, tie, op->getResult(0)});
  return rule;
}

Rule withFixed(Rule rule, Grid narrow, DType type) {
  rule.fixed = type == DType::I8 ? narrow : Grid{0x1p-15F, 0, DType::I16};
  return rule;
}

bool isFiniteConstant(Value value) { return hub::isConstant(value) && extremesOf(hub::constantOf(value)); }

/// An elementwise function whose kernel rescales.
struct Function {
  Fn fn;
  bool hasInt16;
  Interval matters{-kAll, kAll};
  double finest = 0;
  std::optional<Grid> fixed;
};

constexpr Function kFunctions[] = {
    {.fn = Fn::Add, .hasInt16 = true, .finest = 0x1p-8},
    {.fn = Fn::Sub, .hasInt16 = true, .finest = 0x1p-8},
    {.fn = Fn::Mul, .hasInt16 = true},
    {.fn = Fn::SquaredDifference, .hasInt16 = false},
    {.fn = Fn::Prelu, .hasInt16 = false},
    {.fn = Fn::Abs, .hasInt16 = true},
    {.fn = Fn::Exp, .hasInt16 = true},
    {.fn = Fn::Log, .hasInt16 = true},
    {.fn = Fn::Rsqrt, .hasInt16 = true},
    {.fn = Fn::Elu, .hasInt16 = false, .matters = {-7, kAll}},
    {.fn = Fn::Gelu, .hasInt16 = false, .matters = {-4, kAll}},
    {.fn = Fn::GeluTanh, .hasInt16 = false, .matters = {-4, kAll}},
    {.fn = Fn::HardSwish, .hasInt16 = false, .matters = {-3.05, kAll}, .finest = 0x1p-6},
    {.fn = Fn::Logistic, .hasInt16 = true, .matters = {-6.4, 5.3}, .fixed = Grid{0x1p-8F, -128}},
    {.fn = Fn::Tanh, .hasInt16 = true, .matters = {-3.2, 2.7}, .fixed = Grid{0x1p-7F, 0}},
};

Rule ruleOfBounded(Operation* op) {
  const std::optional<Interval> bounds = boundsOf(op);
  if (!bounds) return refused("its bounds are not two constants");
  Rule rule = tied(op, isRelu(op) ? Tie::Fused : Tie::Joined, 1);
  rule.matters = *bounds;
  return rule;
}

Rule ruleOfMap(hub::MapOp op, DType type) {
  const Fn fn = op.getFn();
  if (fn == Fn::Clamp) return ruleOfBounded(op);
  if (fn == Fn::Maximum || fn == Fn::Minimum || fn == Fn::Select) return tied(op, Tie::Joined);
  // A leaky ReLU keeps its slope as a float.
  if (fn == Fn::Prelu && hub::isConstant(op.getOperand(1)) && hub::rankOf(op.getOperand(1)) == 0)
    return tied(op, Tie::Free, 1);
  const Function* row = std::ranges::find(kFunctions, fn, &Function::fn);
  if (row == std::end(kFunctions) || (type == DType::I16 && !row->hasInt16)) return refused();
  Rule rule = tied(op, Tie::Free);
  rule.finest = row->finest;
  // Both sigmoids need twice the span before they are within a step of 16 bits from their limits.
  rule.matters =
      type == DType::I16 && row->fixed ? Interval{2 * row->matters.low, -2 * row->matters.low} : row->matters;
  return row->fixed ? withFixed(rule, *row->fixed, type) : rule;
}

Rule ruleOfWeighted(Operation* op) {
  const Value weights = op->getOperand(1);
  if (hub::rankOf(weights) > 4) return refused();
  if (!hub::isConstant(weights) || (biasOf(op) && !hub::isConstant(biasOf(op))))
    return refused("its weights are not constants");
  if (hub::constantOf(weights).count() == 0 || !isFiniteConstant(weights) ||
      (biasOf(op) && !isFiniteConstant(biasOf(op))))
    return refused("its weights are empty or not finite");
  return tied(op, Tie::Free, 1);
}

Rule ruleOfReduce(hub::ReduceOp op, DType type) {
  switch (op.getKind()) {
  case hub::Reduce::Max:
  case hub::Reduce::Min: return tied(op, Tie::Same);
  case hub::Reduce::Mean: return tied(op, Tie::Free);
  case hub::Reduce::Sum: return type == DType::I8 ? tied(op, Tie::Free) : refused();
  default: return refused();
  }
}

Rule ruleOfPool(hub::PoolOp op) {
  if (op.getKind() == hub::Reduce::Sum || hub::rankOf(op.getInput()) > 4) return refused();
  return tied(op, op.getKind() == hub::Reduce::Max ? Tie::Same : Tie::Averaged);
}

Rule ruleOfSoftmax(hub::SoftmaxOp op, DType type) {
  if (op.getLogarithm() && type == DType::I16) return refused();
  return withFixed(tied(op, Tie::Free), op.getLogarithm() ? Grid{0x1p-4F, 127} : Grid{0x1p-8F, -128}, type);
}

/// Whether each float in the composite is a copy of an element of its inputs.
bool onlyMoves(hub::CompositeOp composite) {
  return llvm::all_of(composite.getDecomposition().front(), [&](Operation& op) {
    if (llvm::none_of(llvm::concat<Value>(Values(op.getOperands()), Values(op.getResults())), isReal))
      return op.getNumRegions() == 0;
    const auto isInner = [&](Value value) {
      return !isReal(value) || value.getParentRegion() == &composite.getDecomposition();
    };
    return llvm::all_of(op.getOperands(), isInner) &&
           mlir::isa<hub::ReshapeOp, hub::TransposeOp, hub::SliceOp, hub::PadOp, hub::ConcatOp, hub::BroadcastOp,
                     hub::GatherOp, hub::ShapeOfOp, hub::YieldOp>(op);
  });
}

Rule ruleOfComposite(hub::CompositeOp op, DType type) {
  if (op.getNumResults() == 0 || !llvm::all_of(op.getResults(), isReal)) return refused();
  if (op.getSourceOp() == "FAKE_QUANT") return ruleOfBounded(op);
  if (op.getSourceOp() == "L2_NORMALIZATION" && type == DType::I8)
    return withFixed(tied(op, Tie::Free), {0x1p-7F, 0}, type);
  if (!onlyMoves(op)) return refused();
  return tied(op, llvm::count_if(op.getInputs(), isReal) == 1 ? Tie::Same : Tie::Joined);
}

/// The cell has 16 bits, which no other op of an int8 model takes.
bool keepsCellToItself(hub::LstmOp op) {
  Value cell = op.getCell();
  if (auto filled = cell.getDefiningOp<hub::BroadcastOp>(); filled && cell.hasOneUse()) cell = filled.getInput();
  return (hub::isConstant(cell) || (cell.getDefiningOp<hub::ReadOp>() && cell.hasOneUse())) &&
         llvm::all_of(op.getLastCell().getUsers(), llvm::IsaPred<hub::AssignOp>);
}

Rule ruleOfLstm(hub::LstmOp op, DType type) {
  const bool plain = op.getActivation() == "tanh" && op.getGateActivation() == "sigmoid" && !op.getAuxInput() &&
                     op.getPeepholes().empty() && op.getNormWeights().empty() && !op.getProjection() &&
                     hub::rankOf(op.getRecurrentWeights().front()) == 2;
  if (type != DType::I8 || !plain || !keepsCellToItself(op) || !llvm::all_of(op.getInputWeights(), isFiniteConstant) ||
      !llvm::all_of(op.getRecurrentWeights(), isFiniteConstant) || !llvm::all_of(op.getBiases(), isFiniteConstant))
    return refused();
  return {.activations = {{&op.getInputMutable()},
                          {&op.getStateMutable(), Tie::Joined, op.getSequence()},
                          {&op.getCellMutable(), Tie::Joined, op.getLastCell()}}};
}

Rule ruleByKind(Operation* op, DType type) {
  return llvm::TypeSwitch<Operation*, Rule>(op)
      .Case([&](hub::MapOp map) { return ruleOfMap(map, type); })
      .Case([&](hub::ReduceOp reduce) { return ruleOfReduce(reduce, type); })
      .Case([&](hub::SoftmaxOp softmax) { return ruleOfSoftmax(softmax, type); })
      .Case([&](hub::CompositeOp composite) { return ruleOfComposite(composite, type); })
      .Case([&](hub::LstmOp lstm) { return ruleOfLstm(lstm, type); })
      .Case<hub::PoolOp>(ruleOfPool)
      .Case<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp>(ruleOfWeighted)
      .Case([](hub::MatmulOp matmul) { return tied(matmul, Tie::Free); })
      .Case([](hub::ResizeOp resize) {
        return tied(resize, resize.getSampling() == hub::Sampling::Nearest ? Tie::Same : Tie::Averaged);
      })
      .Case<hub::ReshapeOp, hub::TransposeOp, hub::BroadcastOp, hub::SliceOp, hub::DynamicSliceOp, hub::GatherOp,
            hub::GatherNdOp>([](Operation* move) { return tied(move, Tie::Same); })
      .Case([](hub::PadOp pad) { return tied(pad, pad.getValue() ? Tie::Joined : Tie::Same); })
      .Case([](hub::ConcatOp concat) { return tied(concat, Tie::Joined); })
      .Case([&](hub::UpdateSliceOp update) { return type == DType::I8 ? tied(update, Tie::Joined) : refused(); })
      // Clipping would make ties among the values that these two rank.
      .Case([](hub::TopKOp top) { return tied(top, Tie::Averaged); })
      .Case([&](hub::ArgReduceOp search) {
        return type == DType::I8 ? Rule{.follows = true, .activations = {{&search.getInputMutable()}}} : refused();
      })
      .Default(refused());
}

/// The levels of a FAKE_QUANT composite, whose range moves by less than a step so that zero is one of them.
struct FakeLevels {
  float step, zero, first, last;
};

std::optional<FakeLevels> fakeLevelsOf(Operation* op) {
  auto composite = mlir::dyn_cast<hub::CompositeOp>(op);
  if (!composite || composite.getSourceOp() != "FAKE_QUANT" || op->getNumOperands() != 1) return std::nullopt;
  const mlir::DictionaryAttr options = composite.getOptions();
  const auto low = options.getAs<mlir::FloatAttr>("min");
  const auto high = options.getAs<mlir::FloatAttr>("max");
  const auto bits = options.getAs<mlir::IntegerAttr>("num_bits");
  const auto narrow = options.getAs<mlir::BoolAttr>("narrow_range");
  if (!low || !high || !bits || bits.getInt() < 2 || bits.getInt() > 16) return std::nullopt;
  const auto bottom = static_cast<float>(low.getValueAsDouble());
  const float first = narrow && narrow.getValue() ? 1 : 0;
  const auto last = static_cast<float>((1 << bits.getInt()) - 1);
  const float step = (static_cast<float>(high.getValueAsDouble()) - bottom) / (last - first);
  if (!std::isnormal(step) || step < 0) return std::nullopt;
  return FakeLevels{step, std::round(std::clamp(first - bottom / step, first, last)), first, last};
}

} // namespace

bool isReal(Value value) { return hub::elementTypeOf(value).isF32(); }

Rule ruleOf(Operation* op, DType type) {
  if (!llvm::all_of(op->getOperands(), hub::hasRank) || !llvm::all_of(op->getResults(), hub::hasRank))
    return refused("the rank of one of its tensors is not known");
  Rule rule = ruleByKind(op, type);
  if (rule.refusal.empty() && rule.activations.empty()) return refused();
  for (const auto& [use, tie, result] : rule.activations)
    if (const Value operand = use->get(); tie != Tie::Joined && hub::isConstant(operand) && !isFiniteConstant(operand))
      return refused("it has a constant that is not finite");
  return rule;
}

std::optional<Interval> boundsOf(Operation* op) {
  if (const std::optional<FakeLevels> fake = fakeLevelsOf(op))
    return Interval{(fake->first - fake->zero) * fake->step, (fake->last - fake->zero) * fake->step};
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  if (!map || map.getFn() != Fn::Clamp) return std::nullopt;
  const Tensor low = hub::constantOf(map.getOperand(1));
  const Tensor high = hub::constantOf(map.getOperand(2));
  if (!low || !high || low.rank() != 0 || high.rank() != 0 || !std::islessequal(low.realAt(0), high.realAt(0)))
    return std::nullopt;
  return Interval{low.realAt(0), high.realAt(0)};
}

std::optional<Grid> fakeQuantGrid(Operation* op, DType type) {
  const std::optional<FakeLevels> fake = fakeLevelsOf(op);
  if (!fake) return std::nullopt;
  if (type == DType::I8 && fake->last == 255) return Grid{fake->step, std::llround(fake->zero) - 128};
  return Grid::covering(boundsOf(op).value_or(Interval()), type);
}

bool isRelu(Operation* op) {
  const std::optional<Interval> bounds = mlir::isa<hub::MapOp>(op) ? boundsOf(op) : std::nullopt;
  return bounds && bounds->low == 0 && (bounds->high == 6 || bounds->high == kAll);
}

bool isWeighted(Operation* op) { return mlir::isa<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp>(op); }

Value biasOf(Operation* weighted) {
  const unsigned position = mlir::isa<hub::ConvTransposeOp>(weighted) ? 3 : 2;
  return weighted->getNumOperands() > position ? weighted->getOperand(position) : Value();
}

} // namespace tensmith::passes
