// The ops that read and write variables. One function serves an op on a resource and its twin on a reference: both
// take a handle.
#include "import/Common.h"
#include "import/tensorflow/Importer.h"
#include "import/tensorflow/Writes.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;

std::string variableAt(Node& node, size_t index) { return node.importer().resourceOf(node.input(index)); }
Value read(Node& node, size_t index = 0) { return node.importer().read(node, variableAt(node, index)); }

Value write(Node& node, size_t index, Value value) {
  node.importer().assign(node, variableAt(node, index), value);
  return value;
}

/// Assigns the first variable. An op on a reference also gives it.
void finish(Node& node, Value value) {
  write(node, 0, value);
  if (node.resultCount() != 0) node.setResult(value);
}

template <Fn fn>
void importUpdate(Node& node) {
  const Value old = read(node);
  // The reshape keeps the variable's shape where the update's is known less well, and refuses a broadcast.
  finish(node, node.map(fn, {old, reshapeTo(node, node.input(1), dimensionsOf(node, old))}));
}

void importIsInitialized(Node& node) {
  node.setResult(node.importer().resources().isInitialized(node, variableAt(node, 0)));
}

void importGather(Node& node) {
  const int64_t stated = node.intOption("batch_dims");
  const int64_t batchAxes = stated < 0 ? stated + hub::rankOf(node.input(1)) : stated;
  node.setResult(gather(node, read(node), node.input(1), batchAxes, batchAxes));
}

void importCountUpTo(Node& node) {
  const Value count = read(node);
  const int64_t limit = node.intOption("limit");
  hub::CheckOp::create(node.ir, node.location, node.map(Fn::Less, {count, node.integer(limit, hub::dtypeOf(count))}),
                       format("it has reached its limit of {}", limit));
  write(node, 0, node.map(Fn::Add, {count, node.scalarLike(count, 1)}));
  node.setResult(count);
}

//===--- Parts of a variable ---===//

/// Indices into the first axis. One scalar may stand for all updates.
template <Scatter kind>
void importScatter(Node& node) {
  const Value old = read(node), indices = node.input(1);
  if (hub::rankOf(old) == 0) fail("the variable is a scalar, which has no rows");
  Sizes shape = dimensionsOf(node, indices);
  llvm::append_range(shape, llvm::drop_begin(dimensionsOf(node, old)));
  const Value updates = hub::rankOf(node.input(2)) == 0 ? broadcastTo(node, node.input(2), shape) : node.input(2);
  finish(node, scatterInto(node, kind, old, insertAxes(node, indices, hub::rankOf(indices)), updates));
}

template <Scatter kind>
void importScatterNd(Node& node) {
  finish(node, scatterInto(node, kind, read(node), node.input(1), node.input(2)));
}

void importSliceAssign(Node& node) { finish(node, writeSlice(node, read(node), node.input(4))); }

//===--- Optimisers ---===//

Expression store(Node& node, size_t variable, const Expression& value) { return {node, write(node, variable, value)}; }

/// The op's inputs, of which the first `variables` are read.
template <size_t count>
auto termsOf(Node& node, size_t variables) {
  return [&]<size_t... index>(std::index_sequence<index...>) {
    return std::array{Expression{node, index < variables ? read(node, index) : node.input(index)}...};
  }(std::make_index_sequence<count>());
}

void importGradientDescent(Node& node) {
  const auto [weights, rate, gradient] = termsOf<3>(node, 1);
  finish(node, weights - rate * gradient);
}

void importMomentum(Node& node) {
  const auto [weights, old, rate, gradient, momentum] = termsOf<5>(node, 2);
  const Expression velocity = store(node, 1, old * momentum + gradient);
  finish(node, weights - rate * (node.boolOption("use_nesterov") ? gradient + velocity * momentum : velocity));
}

void importKerasMomentum(Node& node) {
  const auto [weights, old, rate, gradient, momentum] = termsOf<5>(node, 2);
  const Expression velocity = store(node, 1, old * momentum - gradient * rate);
  finish(node, weights + (node.boolOption("use_nesterov") ? velocity * momentum - gradient * rate : velocity));
}

/// The second version has an epsilon before the gradient.
void importAdagrad(Node& node) {
  const auto [weights, old, rate, epsilon] = termsOf<4>(node, 2);
  const Expression gradient{node, node.input(node.inputCount() - 1)};
  const Expression squares = node.boolOption("update_slots") ? store(node, 1, old + gradient * gradient) : old;
  finish(node, weights - gradient * rate /
                             (node.inputCount() == 5 ? squares.map(Fn::Sqrt) + epsilon : squares.map(Fn::Sqrt)));
}

void importRmsProp(Node& node) {
  const auto [weights, oldSquares, oldStep, rate, decay, momentum, epsilon, gradient] = termsOf<8>(node, 3);
  const Expression squares = store(node, 1, oldSquares + (gradient * gradient - oldSquares) * (1 - decay));
  finish(node, weights - store(node, 2, oldStep * momentum + gradient * rate / (squares + epsilon).map(Fn::Sqrt)));
}

void importAdam(Node& node) {
  const auto [weights, oldMean, oldSquares, power1, power2, rate, beta1, beta2, epsilon, gradient] =
      termsOf<10>(node, 3);
  const Expression mean = store(node, 1, oldMean + (gradient - oldMean) * (1 - beta1));
  const Expression squares = store(node, 2, oldSquares + (gradient * gradient - oldSquares) * (1 - beta2));
  const Expression direction = node.boolOption("use_nesterov") ? gradient * (1 - beta1) + mean * beta1 : mean;
  const Expression corrected = rate * (1 - power2).map(Fn::Sqrt) / (1 - power1);
  finish(node, weights - direction * corrected / (squares.map(Fn::Sqrt) + epsilon));
}

void importRead(Node& node) { node.setResult(read(node)); }
void importAssign(Node& node) { finish(node, node.input(1)); }
void importNothing(Node&) {}
void importGatherNd(Node& node) { node.setResult(gatherNd(node, read(node), node.input(1))); }
void importVariableShape(Node& node) { node.setResult(node.make<hub::ShapeOfOp>(node.element(), read(node))); }

constexpr OpRow kRows[] = {
    {"ReadVariableOp", importRead},
    {"DestroyTemporaryVariable", importRead},
    {"AssignVariableOp", importAssign},
    {"Assign", importAssign},
    {"AssignAddVariableOp", importUpdate<Fn::Add>},
    {"AssignAdd", importUpdate<Fn::Add>},
    {"AssignSubVariableOp", importUpdate<Fn::Sub>},
    {"AssignSub", importUpdate<Fn::Sub>},
    {"VarIsInitializedOp", importIsInitialized},
    {"IsVariableInitialized", importIsInitialized},
    {"VariableShape", importVariableShape},
    {"DisableCopyOnRead", importNothing},
    {"ResourceCountUpTo", importCountUpTo},
    {"CountUpTo", importCountUpTo},
    {"ResourceGather", importGather},
    {"ResourceGatherNd", importGatherNd},
    {"ResourceStridedSliceAssign", importSliceAssign},
    {"StridedSliceAssign", importSliceAssign},
    {"ResourceScatterUpdate", importScatter<Scatter::Update>},
    {"ScatterUpdate", importScatter<Scatter::Update>},
    {"ResourceScatterAdd", importScatter<Scatter::Add>},
    {"ScatterAdd", importScatter<Scatter::Add>},
    {"ResourceScatterSub", importScatter<Scatter::Sub>},
    {"ScatterSub", importScatter<Scatter::Sub>},
    {"ResourceScatterMul", importScatter<Scatter::Mul>},
    {"ScatterMul", importScatter<Scatter::Mul>},
    {"ResourceScatterDiv", importScatter<Scatter::Div>},
    {"ScatterDiv", importScatter<Scatter::Div>},
    {"ResourceScatterMin", importScatter<Scatter::Min>},
    {"ScatterMin", importScatter<Scatter::Min>},
    {"ResourceScatterMax", importScatter<Scatter::Max>},
    {"ScatterMax", importScatter<Scatter::Max>},
    {"ResourceScatterNdUpdate", importScatterNd<Scatter::Update>},
    {"ScatterNdUpdate", importScatterNd<Scatter::Update>},
    {"ResourceScatterNdAdd", importScatterNd<Scatter::Add>},
    {"ScatterNdAdd", importScatterNd<Scatter::Add>},
    {"ResourceScatterNdSub", importScatterNd<Scatter::Sub>},
    {"ScatterNdSub", importScatterNd<Scatter::Sub>},
    {"ResourceScatterNdMin", importScatterNd<Scatter::Min>},
    {"ScatterNdMin", importScatterNd<Scatter::Min>},
    {"ResourceScatterNdMax", importScatterNd<Scatter::Max>},
    {"ScatterNdMax", importScatterNd<Scatter::Max>},
    {"ResourceApplyGradientDescent", importGradientDescent},
    {"ApplyGradientDescent", importGradientDescent},
    {"ResourceApplyMomentum", importMomentum},
    {"ApplyMomentum", importMomentum},
    {"ResourceApplyAdagrad", importAdagrad},
    {"ApplyAdagrad", importAdagrad},
    {"ResourceApplyAdagradV2", importAdagrad},
    {"ApplyAdagradV2", importAdagrad},
    {"ResourceApplyRMSProp", importRmsProp},
    {"ApplyRMSProp", importRmsProp},
    {"ResourceApplyAdam", importAdam},
    {"ApplyAdam", importAdam},
    {"ResourceApplyKerasMomentum", importKerasMomentum},
};

} // namespace

Family variableOps() { return kRows; }

} // namespace tensmith::import::flow
