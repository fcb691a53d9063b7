#include "passes/quantizer/Quantizer.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "passes/graph/Matching.h"
#include "passes/quantizer/Names.h"
#include "passes/quantizer/Retype.h"
#include "passes/recurrent/Recurrent.h"
#include "support/Decimal.h"

namespace tensmith::passes {
namespace {

using hub::Fn;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
using Ops = llvm::DenseSet<Operation*>;

void requireFloat(mlir::ModuleOp module) {
  module.walk([](Operation* op) {
    if (hub::hasQuantizedTypes(op) && !mlir::isa<hub::ConstantOp>(op))
      fail("the model is already quantised, as in {}; quantise its float source instead", hub::describeNode(op));
  });
}

/// The same function by ones that have integer kernels.
Value withIntegerKernels(hub::MapOp op, hub::Builder& builder) {
  const Value x = op.getOperand(0);
  if (!isReal(x)) return {};
  if (op.getFn() == Fn::Square) return builder.map(Fn::Mul, {x, x});
  if (op.getFn() == Fn::Neg) return builder.map(Fn::Mul, {x, builder.real(-1)});
  if (op.getFn() != Fn::Div) return {};
  const Value y = op.getOperand(1);
  if (hub::MapOp root = mapOf(y, Fn::Sqrt); root && y.hasOneUse())
    return builder.map(Fn::Mul, {x, builder.map(Fn::Rsqrt, root.getOperand(0))});
  const Tensor divisor = hub::constantOf(y);
  if (!divisor || !llvm::all_of(divisor.values<float>(), [](float entry) { return std::isnormal(entry); })) return {};
  return builder.map(Fn::Mul, {x, builder.map(Fn::Div, {builder.real(1), y})});
}

/// Gives the ops that are not `kept` forms that integer kernels cover, and makes weights constants.
void normalize(mlir::ModuleOp module, const Recipe& recipe, const Ops& kept) {
  const auto isOpen = [&](Operation* op) { return !kept.contains(op) && !op->getParentOfType<hub::CompositeOp>(); };
  if (recipe.quantizesActivations()) {
    const DType type = recipe.scheme == Scheme::Int8 ? DType::I8 : DType::I16;
    rewriteEach<hub::MapOp>(module, [&](hub::MapOp op, hub::Builder& builder) {
      return isOpen(op) ? withIntegerKernels(op, builder) : Value();
    });
    for (Operation* op : opsIn(module))
      if (isRecurrent(op) && isOpen(op) && isReal(op->getResult(0)) && !ruleOf(op, type).refusal.empty())
        lowerRecurrentLayer(op);
  }
  for (hub::CompositeOp op : opsIn<hub::CompositeOp>(module))
    if (op.getSourceOp() == "FAKE_QUANT" && llvm::all_of(op.getInputs(), hub::isConstant))
      replaceByRegion(op, op.getDecomposition(), op.getInputs());
  inferAndFold(module, {});
  removeDeadCode(module);
}

void observeMissing(mlir::ModuleOp module, llvm::ArrayRef<Value> watched, Calibrate calibrate,
                    Observations& observations) {
  for (FuncOp function : module.getOps<FuncOp>()) {
    const auto missing = llvm::filter_to_vector(watched, [&](Value value) {
      return !observations.contains(value) && function->isAncestor(value.getParentBlock()->getParentOp());
    });
    if (missing.empty() || !function.isPublic()) continue;
    for (auto&& [value, distribution] : llvm::zip(missing, observe(function, missing, calibrate)))
      observations[value] = std::move(distribution);
  }
}

/// The chosen ops that have an activation without a grid. Throws if that is an input or an output of the model.
std::vector<Operation*> opsWithoutGrids(const Choice& choice, const Grids& grids, llvm::StringRef reason) {
  const auto lacks = [&](Value value) { return isReal(value) && !hub::isConstant(value) && !grids.contains(value); };
  const auto require = [&](Value value, llvm::StringRef role) {
    if (lacks(value))
      fail("the {0} '{1}' cannot be integers: {2}; add --range {1}=MIN:MAX", role, nameOfTensor(value), reason);
  };
  for (const Value input : choice.inputs()) require(input, "input");
  std::vector<Operation*> ops;
  for (Operation* op : choice.ops()) {
    const auto operands = llvm::map_to_vector(choice.ruleFor(op).activations,
                                              [](const Activation& activation) { return activation.use->get(); });
    if (mlir::isa<mlir::func::ReturnOp>(op))
      for (const Value output : operands) require(output, "output");
    if (llvm::any_of(operands, lacks) || llvm::any_of(op->getResults(), lacks)) ops.push_back(op);
  }
  return ops;
}

std::vector<FloatLayer> floatLayersOf(const Choice& choice) {
  std::vector<FloatLayer> layers;
  for (const auto& [op, reason] : choice.refusals()) {
    const llvm::StringRef kind = hub::nodeKind(op->getLoc());
    FloatLayer layer{hub::nodeName(op->getLoc()).str(), (kind.empty() ? op->getName().getStringRef() : kind).str(),
                     reason.str()};
    if (layers.empty() || layer.name.empty() || layers.back().name != layer.name) layers.push_back(std::move(layer));
  }
  return layers;
}

std::vector<FloatLayer> quantizeActivations(mlir::ModuleOp module, const Recipe& recipe, const Ops& kept,
                                            Calibrate calibrate) {
  llvm::MapVector<Value, Interval> stated;
  for (const auto& [name, range] : recipe.ranges)
    for (const Value value : tensorsNamed(module, name)) stated[value] = range;
  const auto isFakeQuant = [](Operation* op) { return fakeQuantGrid(op, DType::I8).has_value(); };
  if (!calibrate && stated.empty() && !recipe.defaultRange && llvm::none_of(opsIn(module), isFakeQuant))
    fail("integer quantisation needs the range of each tensor, and the model has no FakeQuant ops to give them; "
         "add --calibration with some typical inputs, or use --quantize dynamic");

  const llvm::StringRef reason = calibrate ? "the samples give it no finite range" : "nothing gives its range";
  Choice choice(module, recipe, kept);
  Observations observations;
  // Each op that turns out to lack a range moves the border between floats and integers.
  for (;;) {
    Scales scales(choice, recipe, stated);
    if (calibrate) observeMissing(module, scales.watched(), calibrate, observations);
    const Grids grids = scales.solve(observations);
    if (const std::vector<Operation*> ops = opsWithoutGrids(choice, grids, reason); !ops.empty()) {
      choice.refuse(ops, reason);
      continue;
    }
    std::vector<FloatLayer> layers = floatLayersOf(choice);
    retype(module, recipe, choice, grids, observations);
    return layers;
  }
}

void checkRange(llvm::StringRef what, Interval range) {
  if (!(range.low < range.high) || !(range.width() < std::numeric_limits<float>::max()))
    fail("{} must run from a finite number to a larger one, but is {} to {}", what, decimal(range.low),
         decimal(range.high));
}

} // namespace

void checkRecipe(const Recipe& recipe) {
  for (const auto& [type, flag] : {std::pair(recipe.inputType, "--input-type"), {recipe.outputType, "--output-type"}}) {
    const bool narrow = type == DType::I8 || type == DType::U8;
    if (type != DType::F32 && !narrow && type != DType::I16) fail("{} cannot be {}", flag, nameOf(type));
    if (type != DType::F32 && recipe.scheme != (narrow ? Scheme::Int8 : Scheme::Int16x8))
      fail("{} {} needs --quantize {}", flag, nameOf(type), narrow ? "int8" : "int16x8");
  }
  if (!recipe.quantizesActivations() && (!recipe.ranges.empty() || recipe.defaultRange))
    fail("ranges are for activations, so they need --quantize int8 or int16x8");
  for (const auto& [name, range] : recipe.ranges) checkRange(format("the range of '{}'", name), range);
  if (recipe.defaultRange) checkRange("the default range", *recipe.defaultRange);
}

std::vector<FloatLayer> quantize(mlir::ModuleOp module, const Recipe& recipe, Calibrate calibrate) {
  checkRecipe(recipe);
  if (recipe.scheme == Scheme::None) return {};
  requireFloat(module);
  moveLabelsToLocations(module);
  normalize(module, recipe, opsMatching(module, recipe.keepFloat));
  const Ops kept = opsMatching(module, recipe.keepFloat);
  std::vector<FloatLayer> layers;
  if (recipe.quantizesActivations())
    layers = quantizeActivations(module, recipe, kept, calibrate);
  else
    narrowWeights(module, recipe, kept);
  removeDeadCode(module);
  return layers;
}

} // namespace tensmith::passes
