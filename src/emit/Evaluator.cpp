#include "emit/Evaluator.h"

#include "emit/Arithmetic.h"
#include "emit/Functions.h"
#include "emit/Integers.h"

namespace tensmith::emit {
namespace {

using plan::Node;
using Kind = Node::Kind;

/// Lanes that are spread over at most this many times their number are loaded as one run, and shuffled.
constexpr int64_t kDensestShuffle = 4;

bool isContiguous(ShapeRef offsets) { return llvm::equal(offsets, llvm::seq(std::ssize(offsets))); }

/// The elements at `offsets`, which come in rows of `lanes`.
Value loadLanes(const Pointer& pointer, ShapeRef offsets, int64_t lanes) {
  const auto [first, last] = std::ranges::minmax(offsets);
  const int64_t count = std::ssize(offsets);
  if (first == last) return (pointer + first).load();
  if (last - first < kDensestShuffle * count) {
    const Value run = (pointer + first).load(last - first + 1);
    const auto picks =
        llvm::map_to_vector(offsets, [&, first = first](int64_t at) { return static_cast<int32_t>(at - first); });
    return isContiguous(offsets) ? run : pointer.code->shuffle(run, run, picks);
  }
  if (count == lanes) return (pointer + offsets[0]).load(lanes, offsets[1] - offsets[0]);
  Values rows;
  for (int64_t start = 0; start < count; start += lanes)
    rows.push_back(pointer.code->splat(loadLanes(pointer, offsets.slice(start, lanes), lanes), lanes));
  return join(rows);
}

} // namespace

Pointer Evaluator::pointer(int operand, llvm::ArrayRef<Index> at) const {
  Pointer result = operands_[operand];
  for (auto [index, stride] : llvm::zip(at, kernel.operands[operand].strides)) result = result + index * stride;
  return result;
}

Shape Evaluator::laneOffsets(int operand, const Site& site) const {
  Shape offsets;
  for (int64_t row = 0; row < site.rows; ++row)
    for (int64_t lane = 0; lane < site.lanes; ++lane)
      offsets.push_back((row > 0 ? row * stride(operand, site.axis - 1) : 0) + lane * stride(operand, site.axis));
  return offsets;
}

Value Evaluator::load(int operand, const Site& site, const Value& offset) const {
  const Pointer start = pointer(operand, site.at);
  const Shape offsets = laneOffsets(operand, site);
  if (!offset || offset.lanes == 1) return loadLanes(offset ? start + offset : start.unchanging(), offsets, site.lanes);
  Values scalars;
  for (int64_t lane = 0; lane < offset.lanes; ++lane)
    scalars.push_back((start + lanesOf(offset, lane, 1) + offsets[lane]).load());
  return code.fromLanes(scalars);
}

void Evaluator::store(int operand, const Site& site, const Value& value, const Value& offset) const {
  const Pointer start = offset ? pointer(operand, site.at) + offset : pointer(operand, site.at);
  const Shape offsets = laneOffsets(operand, site);
  const Value whole = code.splat(value, std::ssize(offsets));
  if (isContiguous(offsets)) return start.store(whole);
  for (int64_t first = 0; first < whole.lanes; first += site.lanes)
    (start + offsets[first]).store(lanesOf(whole, first, site.lanes), stride(operand, site.axis));
}

Value Evaluator::evaluate(const Node& node, llvm::ArrayRef<Value> inputs, const Site& site) const {
  switch (node.kind) {
  case Kind::Constant: return code.fromBits(node.type, node.value);
  case Kind::Parameter: return (operands_[node.operand] + node.value).as(node.type).unchanging().load();
  case Kind::Load: return load(node.operand, site, inputs.empty() ? Value() : inputs[0]);
  case Kind::Store: store(node.operand, site, inputs[0], inputs.size() > 1 ? inputs[1] : Value()); return {};
  case Kind::Table: return lookUpBytes(inputs[0], operands_[node.operand]);
  case Kind::Rescale: return rescale(inputs, node.value != 0);
  case Kind::Check:
    code.branch(bitXor(foldLanes(inputs[0], [](const Value& a, const Value& b) { return bitAnd(a, b); }), 1),
                [&] { operands_[node.operand].store(code.integer(DType::I32, node.value)); });
    return inputs[0];
  default:
    if (node.value != 0 && node.fn == hub::Fn::Cast) return code.convert(inputs[0], node.type, /*fits=*/true);
    if (node.value != 0 && node.fn == hub::Fn::Clamp)
      return inputs.size() == 2 ? atLeast(inputs[0], inputs[1]) : clamp(inputs[0], inputs[1], inputs[2]);
    return apply(node.fn, node.type, inputs);
  }
}

Values Evaluator::run(const plan::Expression& expression, const Site& site, Values known) const {
  known.resize(expression.size());
  for (auto [node, value] : llvm::zip(expression, known))
    if (!value) value = evaluate(node, llvm::map_to_vector(node.inputs, [&](int input) { return known[input]; }), site);
  return known;
}

Values Evaluator::invariants(const plan::Expression& expression, const Site& site) const {
  Values known(expression.size());
  // A scatter that combines reads what it has just written, even if its position stays the same.
  const bool scatters =
      !expression.empty() && expression.back().kind == Kind::Store && expression.back().inputs.size() > 1;
  for (auto [node, value] : llvm::zip(expression, known)) {
    const auto inputs = llvm::map_to_vector(node.inputs, [&](int input) { return known[input]; });
    const bool varies = node.kind == Kind::Store || node.kind == Kind::Result ||
                        (node.kind == Kind::Load && stride(node.operand, site.axis) != 0) ||
                        (node.kind == Kind::Load && scatters && !node.inputs.empty()) ||
                        llvm::any_of(inputs, [](const Value& input) { return !input; });
    if (!varies) value = evaluate(node, inputs, {site.at, site.axis});
  }
  return known;
}

void Evaluator::finish(llvm::ArrayRef<Value> results, Indices at, int64_t count) const {
  const plan::Expression& expression = kernel.expression;
  const int64_t last = std::ssize(at) - 1;
  // Two registers at a time narrow well.
  for (; count > 0; results = results.drop_front(std::min<size_t>(results.size(), 2))) {
    const Value pair = join(results.take_front(2));
    const int64_t lanes = std::min(pair.lanes, count);
    Values known(expression.size());
    for (auto [node, value] : llvm::zip(expression, known))
      if (node.kind == Kind::Result) value = lanesOf(pair, 0, lanes);
    run(expression, {at, last, lanes}, known);
    at[last] = at[last] + lanes;
    count -= lanes;
  }
}

Value Evaluator::startingSum(int bias, DType type, const Indices& at, int64_t lanes) const {
  if (bias < 0) return code.integer(type, 0, lanes);
  return code.splat(code.convert(load(bias, {at, std::ssize(at) - 1, lanes}), type), lanes);
}

} // namespace tensmith::emit
