#include "plan/Pointwise.h"

#include "dialects/hub/Nodes.h"
#include "dialects/hub/Types.h"
#include "plan/Packing.h"

namespace tensmith::plan {

using namespace hub;

namespace {

/// One entry of a vector.
View entryOf(const View& vector, int64_t position) {
  return vector.sliced(vector.rank() - 1, position, 1).withoutAxis(vector.rank() - 1);
}

View withTrailingAxes(View view, int64_t count) {
  for (; count > 0; --count) view = view.withAxis(view.rank());
  return view;
}

/// The block of `shape` at the start of `view`.
View corner(View view, ShapeRef shape) {
  view.shape = Shape(shape);
  return view;
}

} // namespace

Fn combinerOf(Reduce kind, DType type) {
  if (type == DType::Bool) return kind == Reduce::Min || kind == Reduce::Product ? Fn::And : Fn::Or;
  switch (kind) {
  case Reduce::Product: return Fn::Mul;
  case Reduce::Max: return Fn::Maximum;
  case Reduce::Min: return Fn::Minimum;
  default: return Fn::Add;
  }
}

int Pointwise::read(mlir::Value value) {
  const auto* known = nodes_.find(value);
  return known != nodes_.end() ? known->second : formula.load(placement_.viewOf(value));
}

void Pointwise::define(mlir::Value value, int node) { nodes_[value] = node; }

void Pointwise::compute(llvm::ArrayRef<mlir::Operation*> ops) {
  for (mlir::Operation* op : ops)
    define(op->getResult(0), llvm::TypeSwitch<mlir::Operation*, int>(op)
                                 .Case([&](MapOp typed) { return map(typed); })
                                 .Case([&](LookupOp typed) { return lookup(typed); })
                                 .Case([&](GatherOp typed) { return gather(typed); })
                                 .Case([&](GatherNdOp typed) { return gatherNd(typed); })
                                 .Case([&](DynamicSliceOp typed) { return dynamicSlice(typed); }));
}

void Pointwise::storeResults() {
  for (const auto& [value, node] : nodes_)
    if (grouping_.isStored(value)) formula.store(node, placement_.allocate(value));
}

int Pointwise::map(MapOp op) {
  auto inputs = llvm::map_to_vector(op.getInputs(), [&](mlir::Value value) { return read(value); });
  const DType type = dtypeOf(op.getResult());
  if (divides(op.getFn()) && isInteger(type) && formula.rangeOf(inputs[1]).low <= 0) {
    const int nonZero = formula.apply(Fn::NotEqual, DType::Bool, {inputs[1], formula.integer(type, 0)});
    inputs[1] = formula.require(nonZero, describeNode(op) + ": an integer is divided by zero", inputs[1], 1);
  }
  return formula.apply(op.getFn(), type, inputs);
}

int Pointwise::lookup(LookupOp op) {
  const int input = read(op.getInput());
  const View table = placement_.viewOf(op.getTable());
  const DType index = dtypeOf(op.getInput());
  const Target& target = schedule_.target();
  if (isByteLookup(op) && (target.architecture == Architecture::AArch64 || target.has("ssse3")))
    return formula.lookUp(input, schedule_.derived(table, "shuffles " + nameOf(index).str(), [&] {
      return shuffleTable(schedule_.contentOf(table), index, target.architecture);
    }));
  const int offset =
      formula.apply(Fn::Mul, {formula.cast(input, DType::I64), formula.integer(DType::I64, table.strides[0])});
  return formula.load(entryOf(table, -minimumOf(index)), offset);
}

int Pointwise::checkedOffset(mlir::Operation* op, const View& index, const View& tensor, int64_t axis, int64_t length) {
  int position = formula.cast(formula.load(index), DType::I64);
  const int64_t most = tensor.shape[axis] - length;
  if (!formula.rangeOf(position).within(0, most)) {
    const int inside = formula.apply(Fn::LessEqual, DType::Bool,
                                     {formula.cast(position, DType::U64), formula.integer(DType::U64, most)});
    const std::string what = length == 1 ? "an index" : format("a slice of {}", length);
    const std::string message =
        format("{}: {} is out of range for axis {} of size {}", describeNode(op), what, axis, tensor.shape[axis]);
    position = formula.require(inside, message, position, 0);
  }
  return formula.apply(Fn::Mul, {position, formula.integer(DType::I64, tensor.strides[axis])});
}

int Pointwise::gather(GatherOp op) {
  const View input = placement_.viewOf(op.getInput());
  View indices = placement_.viewOf(op.getIndices());
  const int64_t axis = op.getAxis();
  // The result is [batch axes..., outer axes..., axes of the indices..., inner axes...].
  View source = input.withoutAxis(axis);
  for (int64_t index = op.getBatchDims(); index < indices.rank(); ++index) source = source.withAxis(axis);
  for (int64_t outer = op.getBatchDims(); outer < axis; ++outer) indices = indices.withAxis(outer);
  return formula.load(source, checkedOffset(op, withTrailingAxes(indices, input.rank() - axis - 1), input, axis));
}

std::pair<View, int> Pointwise::addressedRuns(mlir::Operation* op, const View& indices, const View& tensor) {
  const int64_t depth = indices.shape.back();
  View runs = tensor;
  int offset = formula.integer(DType::I64, 0);
  for (int64_t axis = 0; axis < depth; ++axis) {
    const View index = withTrailingAxes(entryOf(indices, axis), tensor.rank() - depth);
    offset = formula.apply(Fn::Add, {checkedOffset(op, index, tensor, axis), offset});
    runs = runs.withoutAxis(0);
  }
  return {runs, offset};
}

int Pointwise::gatherNd(GatherNdOp op) {
  const auto [runs, offset] = addressedRuns(op, placement_.viewOf(op.getIndices()), placement_.viewOf(op.getInput()));
  return formula.load(runs, offset);
}

int Pointwise::dynamicSlice(DynamicSliceOp op) {
  const View input = placement_.viewOf(op.getInput());
  const View start = placement_.viewOf(op.getStart());
  const ShapeRef size = shapeOf(op.getResult());
  int offset = formula.integer(DType::I64, 0);
  for (int64_t axis = 0; axis < input.rank(); ++axis)
    offset = formula.apply(Fn::Add, {checkedOffset(op, entryOf(start, axis), input, axis, size[axis]), offset});
  return formula.load(corner(input, size), offset);
}

void Pointwise::update(UpdateSliceOp op, const View& target) {
  const View start = placement_.viewOf(op.getStart());
  const ShapeRef size = shapeOf(op.getUpdate());
  const int zero = formula.integer(DType::I64, 0);
  int offset = zero;
  for (int64_t axis = 0; axis < target.rank(); ++axis) {
    if (size[axis] == target.shape[axis]) continue;
    const int given = formula.cast(formula.load(entryOf(start, axis)), DType::I64);
    const int position =
        formula.apply(Fn::Clamp, {given, zero, formula.integer(DType::I64, target.shape[axis] - size[axis])});
    offset = formula.apply(
        Fn::Add, {formula.apply(Fn::Mul, {position, formula.integer(DType::I64, target.strides[axis])}), offset});
  }
  formula.store(read(op.getUpdate()), corner(target, size), offset);
}

void Pointwise::scatter(ScatterNdOp op, const View& target) {
  const auto [runs, offset] = addressedRuns(op, placement_.viewOf(op.getIndices()), target);
  int value = read(op.getUpdates());
  if (const std::optional<Reduce> kind = op.getCombine())
    value = formula.apply(combinerOf(*kind, target.type), {formula.load(runs, offset), value});
  formula.store(value, runs, offset);
}

} // namespace tensmith::plan
