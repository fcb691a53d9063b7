#include "passes/gradient/Sweep.h"

#include "dialects/hub/Nodes.h"
#include "import/Layout.h"

namespace tensmith::passes::gradient {
namespace {

using mlir::Operation;
using mlir::Value;

const Rule* ruleFor(Operation* op) {
  static const std::vector<Rule> kRules = [] {
    std::vector<Rule> all;
    for (const auto family : {elementwiseRules, layerRules, layoutRules, controlRules})
      llvm::append_range(all, family());
    return all;
  }();
  const auto found = std::ranges::find(kRules, op->getName().getTypeID(), &Rule::op);
  return found == kRules.end() ? nullptr : &*found;
}

bool hasComplexTypes(Operation* op) {
  const auto holdsComplex = [](Value value) { return isComplex(hub::dtypeOf(value)); };
  return llvm::any_of(op->getOperands(), holdsComplex) || llvm::any_of(op->getResults(), holdsComplex);
}

} // namespace

bool Activity::add(Value value) {
  // Quantised and complex values count, so that an op on them is named and not taken for a constant.
  const DType type = hub::dtypeOf(value);
  return (isFloat(type) || isComplex(type) || hub::isQuantized(value)) && values_.insert(value).second;
}

void Activity::follow(Operation* op) {
  const auto pass = [&](mlir::ValueRange from, mlir::ValueRange to) {
    bool changed = false;
    for (const auto [source, target] : llvm::zip(from, to)) changed |= varies(source) && add(target);
    return changed;
  };
  const auto followAll = [&](mlir::Region& region) {
    for (Operation& inner : region.front()) follow(&inner);
    return region.front().back().getOperands();
  };
  if (auto loop = mlir::dyn_cast<hub::WhileOp>(op)) {
    const mlir::ValueRange carried = loop.getBody().getArguments();
    pass(loop.getInitial(), carried);
    for (bool grown = true; grown;) grown = pass(followAll(loop.getBody()), carried);
    pass(carried, loop.getResults());
  } else if (mlir::isa<hub::IfOp>(op)) {
    for (mlir::Region& region : op->getRegions()) pass(followAll(region), op->getResults());
  } else if (!stopsGradient(op)) {
    bool reads = false;
    op->walk(
        [&](Operation* inner) { reads |= llvm::any_of(inner->getOperands(), [&](Value x) { return varies(x); }); });
    if (reads)
      for (const Value result : op->getResults()) add(result);
  }
}

Expression Sweep::operator[](Value value) {
  const Value adjoint = adjointOf(value);
  return {*this, adjoint ? adjoint : import::broadcastLike(*this, scalarLike(value, 0), value)};
}

void Sweep::add(Value value, llvm::function_ref<Value()> part) {
  if (!varies(value)) return;
  const Value term = part();
  const Value before = adjointOf(value);
  set(value, before ? map(hub::Fn::Add, {before, term}) : term);
}

void Sweep::runBackward(llvm::ArrayRef<Operation*> ops) {
  for (Operation* op : llvm::reverse(ops)) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return adjointOf(result); }) || stopsGradient(op)) continue;
    const llvm::StringRef name = hub::nodeName(op->getLoc());
    location = name.empty() ? op->getLoc()
                            : hub::nodeLocation(ir.getContext(), name.str() + "_grad", hub::nodeKind(op->getLoc()));
    hub::atNode(op, [&] {
      if (hub::hasQuantizedTypes(op)) noGradient("on quantised tensors; differentiate the float model");
      if (hasComplexTypes(op)) noGradient("on complex numbers");
      const Rule* row = ruleFor(op);
      if (row == nullptr) noGradient();
      row->apply(op, *this);
    });
  }
}

void noGradient(llvm::StringRef which) { fail("it has no gradient{}{}", which.empty() ? "" : " ", which); }

Value unbroadcast(Sweep& sweep, Value part, Value value, mlir::ValueRange others, int64_t spared) {
  const int64_t rank = hub::rankOf(part);
  const int64_t added = rank - hub::rankOf(value);
  const Sizes from = import::dimensionsOf(sweep, part);
  const Sizes to = import::dimensionsOf(sweep, value);
  Sizes shape;
  Shape summed;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t size = axis < added ? 1 : to[axis - added].number();
    const bool meetsLarger =
        axis < rank - spared && llvm::any_of(
                                    others,
                                    [&](Value other) {
                                      const int64_t position = axis - (rank - hub::rankOf(other));
                                      return other != value && position >= 0 && hub::shapeOf(other)[position] != 1;
                                    });
    if (meetsLarger && (size == 1 || size == kFree)) summed.push_back(std::ssize(shape));
    // A free size may turn out to be 1. The axis is split into the count of copies, which is summed, and that size.
    if (meetsLarger && size == kFree)
      shape.append({from[axis] / larger(to[axis - added], 1), to[axis - added]});
    else
      shape.push_back(from[axis]);
  }
  if (summed.empty() && added == 0) return part;
  if (std::ssize(shape) != rank) part = import::reshapeTo(sweep, part, shape);
  return import::reshapeTo(sweep, sweep.primal(part).reduce(hub::Reduce::Sum, summed), to);
}

} // namespace tensmith::passes::gradient
