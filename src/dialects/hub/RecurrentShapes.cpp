// The shape rules of the ops in RecurrentOps.td.
#include "dialects/hub/Activations.h"
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/ShapeRule.h"
#include "support/Error.h"

namespace tensmith::hub {
namespace {

/// Checks that the operands of one op agree on its sizes, and learns free sizes from them.
class Sizes {
public:
  explicit Sizes(const Operands& operands) : operands_(operands) {}

  /// Each of `values` that is present has one axis for each of `sizes`.
  void expect(mlir::ValueRange values, llvm::StringRef role, std::initializer_list<int64_t*> sizes) const {
    for (const mlir::Value value : values) {
      if (!value) continue;
      const Shape shape = operands_.shape(value, std::ssize(sizes), role);
      Shape wanted;
      for (const int64_t* size : sizes) wanted.push_back(*size);
      for (const auto [size, found] : llvm::zip(sizes, shape)) {
        if (*size == kFree) *size = found;
        if (found != kFree && found != *size)
          fail("{} must have shape {}, not {}", role, toString(wanted), toString(shape));
      }
    }
  }

private:
  const Operands& operands_;
};

/// What RNN, GRU and LSTM have in common.
class Layer : public Sizes {
public:
  template <class Op>
  Layer(Op op, const Operands& operands, size_t gates) : Sizes(operands), gates_(gates), timeMajor_(op.getTimeMajor()) {
    checkActivation(op.getActivation());
    checkSameElements(op.getInput(), op.getState(), "the input and the state");
    expectProduct(op.getInput(), op.getInputWeights(), "the input", "the input weights");
    expect(op.getState(), "the state", {&batch, &width});
    expectGates(op.getRecurrentWeights(), "the recurrent weights");
    const MaybeShape recurrent = operands.shape(op.getRecurrentWeights().front());
    if (mlir::isa<LstmOp>(op.getOperation()) && recurrent && recurrent->size() == 1)
      expect(op.getRecurrentWeights(), "diagonal recurrent weights", {&width});
    else
      expect(op.getRecurrentWeights(), "the recurrent weights", {&units, &width});
    expectVectors(op.getBiases(), "the biases");
  }

  template <class Op>
  void expectAuxiliary(Op op) {
    if (op.getAuxInput())
      expectProduct(op.getAuxInput(), op.getAuxWeights(), "the auxiliary input", "the auxiliary weights");
    else if (!op.getAuxWeights().empty())
      fail("there are auxiliary weights, but no auxiliary input");
  }

  /// One vector for each gate, or none at all.
  void expectVectors(mlir::ValueRange values, llvm::StringRef role) {
    if (values.empty()) return;
    expectGates(values, role);
    expect(values, role, {&units});
  }

  void expectNoProjection() { units = width = mergeSizes(units, width, "the widths of the gates and of the state"); }

  ResultShapes results() const {
    return {timeMajor_ ? Shape{time, batch, width} : Shape{batch, time, width}, Shape{batch, width}};
  }

  int64_t batch = kFree, time = kFree, units = kFree, width = kFree;

private:
  void expectGates(mlir::ValueRange values, llvm::StringRef role) const {
    if (values.size() != gates_) fail("{} are given for {} gates, but the layer has {}", role, values.size(), gates_);
    for (const mlir::Value value : values) checkSameElements(values.front(), value, role);
  }

  void expectProduct(mlir::Value input, mlir::ValueRange weights, llvm::StringRef inputRole, llvm::StringRef role) {
    int64_t features = kFree;
    expect(input, inputRole, {timeMajor_ ? &time : &batch, timeMajor_ ? &batch : &time, &features});
    expectGates(weights, role);
    expect(weights, role, {&units, &features});
  }

  size_t gates_;
  bool timeMajor_;
};

void checkFloat(mlir::Value input) {
  if (!isFloat(dtypeOf(input))) fail("the input must hold floats, not {}", nameOf(dtypeOf(input)));
}

ResultShapes rnnShapes(RnnOp op, const Operands& operands) {
  checkFloat(op.getInput());
  Layer layer(op, operands, 1);
  layer.expectAuxiliary(op);
  layer.expectNoProjection();
  return layer.results();
}

ResultShapes gruShapes(GruOp op, const Operands& operands) {
  checkFloat(op.getInput());
  checkActivation(op.getGateActivation());
  Layer layer(op, operands, 3);
  layer.expectVectors(op.getRecurrentBiases(), "the recurrent biases");
  layer.expectNoProjection();
  return layer.results();
}

ResultShapes lstmShapes(LstmOp op, const Operands& operands) {
  if (!isQuantized(op.getInput())) checkFloat(op.getInput());
  checkActivation(op.getGateActivation());
  const size_t gates = op.getInputWeights().size() == 3 ? 3 : 4;
  Layer layer(op, operands, gates);
  layer.expectAuxiliary(op);
  layer.expect(op.getCell(), "the cell", {&layer.batch, &layer.units});
  if (const size_t count = op.getPeepholes().size(); count != 0 && count != gates - 1)
    fail("a layer with {} gates has {} peepholes or none, not {}", gates, gates - 1, count);
  layer.expect(op.getPeepholes(), "the peepholes", {&layer.units});
  layer.expectVectors(op.getNormWeights(), "the normalisation weights");
  if (op.getProjectionBias() && !op.getProjection()) fail("there is a projection bias, but no projection");
  layer.expect(op.getProjection(), "the projection", {&layer.width, &layer.units});
  layer.expect(op.getProjectionBias(), "the projection bias", {&layer.width});
  if (!op.getProjection() || operands.shape(op.getRecurrentWeights().front()).value_or(Shape()).size() == 1)
    layer.expectNoProjection();
  ResultShapes shapes = layer.results();
  shapes.emplace_back(Shape{layer.batch, layer.units});
  return shapes;
}

ResultShapes lstmCellShapes(LstmCellOp op, const Operands& operands) {
  if (!isQuantized(op.getInput())) checkFloat(op.getInput());
  checkSameElements(op.getInput(), op.getState(), "the input and the state");
  const Sizes sizes(operands);
  int64_t batch = kFree, features = kFree, units = kFree;
  sizes.expect(op.getInput(), "the input", {&batch, &features});
  sizes.expect(op.getState(), "the state", {&batch, &units});
  sizes.expect(op.getCell(), "the cell", {&batch, &units});
  int64_t rows = units == kFree ? kFree : 4 * units;
  int64_t joined = units == kFree || features == kFree ? kFree : features + units;
  sizes.expect(op.getWeights(), "the weights", {&rows, &joined});
  sizes.expect(op.getBias(), "the bias", {&rows});
  return {Shape{batch, units}, Shape{batch, units}, Shape{batch, joined}, Shape{batch, rows}};
}

ResultShapes svdfShapes(SvdfOp op, const Operands& operands) {
  if (!isQuantized(op.getInput())) checkFloat(op.getInput());
  checkActivation(op.getActivation());
  const Sizes sizes(operands);
  int64_t batch = kFree, features = kFree, filters = kFree, memory = kFree;
  sizes.expect(op.getInput(), "the input", {&batch, &features});
  sizes.expect(op.getFeatureWeights(), "the feature weights", {&filters, &features});
  sizes.expect(op.getTimeWeights(), "the time weights", {&filters, &memory});
  if (memory == 0) fail("the time weights are empty");
  if (op.getRank() < 1) fail("the rank must be positive, not {}", op.getRank());
  if (filters != kFree && filters % op.getRank() != 0)
    fail("the rank, {}, does not divide the {} filters", op.getRank(), filters);
  int64_t units = filters == kFree ? kFree : filters / op.getRank();
  int64_t remembered = filters == kFree || memory == kFree ? kFree : filters * memory;
  sizes.expect(op.getBias(), "the bias", {&units});
  sizes.expect(op.getState(), "the state", {&batch, &remembered});
  return {Shape{batch, units}, Shape{batch, remembered}};
}

} // namespace

std::vector<ShapeRule> recurrentShapeRules() {
  return {shapeRule<rnnShapes>(), shapeRule<gruShapes>(), shapeRule<lstmShapes>(), shapeRule<lstmCellShapes>(),
          shapeRule<svdfShapes>()};
}

} // namespace tensmith::hub
