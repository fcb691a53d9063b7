#include "hunt/Graph.h"

#include "dialects/hub/Nodes.h"
#include "passes/quantizer/Grid.h"

#include <llvm/Support/SaveAndRestore.h>

namespace tensmith::hunt {

using hub::dtypeOf;
using hub::elementTypeOf;
using hub::rankOf;

unsigned domainOf(DType type) { return isFloat(type) ? hub::kFloats : type == Bool ? hub::kBools : hub::kIntegers; }

Graph::Graph(mlir::func::FuncOp function, Theme theme, uint64_t seed)
    : Builder(mlir::OpBuilder::atBlockEnd(&function.front()), function.getLoc()), Dice(seed), theme(std::move(theme)),
      function_(function) {}

//===--- Growth ---===//

void Graph::grow(int64_t moves) {
  for (; moves > 0; --moves) tryMove(among(theme.moves));
}

void Graph::tryMove(const Move& chosen) {
  const int64_t mostElements = theme.large ? 60'000 : 3'000;
  mlir::Block* block = ir.getInsertionBlock();
  const size_t ops = block->getOperations().size(), offered = values.size(), returned = ragged.size();
  const llvm::SaveAndRestore place(location, hub::nodeLocation(ir.getContext(), format("n{}", nodes_++), "move"));
  try {
    for (const Value result : chosen.apply(*this)) {
      if (!hub::hasStaticShape(result) || countOf(result) > mostElements || rankOf(result) > 7) fail("too large");
      if (countOf(result) == 0 && !theme.hasEmptyTensors) fail("empty");
      offer(result);
    }
  } catch (const Error&) {
    values.truncate(offered);
    ragged.truncate(returned);
    while (block->getOperations().size() > ops) block->back().erase();
  }
}

void Graph::fill(mlir::Region& region, mlir::TypeRange arguments, Definition body) {
  const llvm::SaveAndRestore outerValues(values);
  const llvm::SaveAndRestore outerDepth(depth, depth + 1);
  fillRegion(region, arguments, body);
}

Value Graph::offer(Value value) { return values.emplace_back(value); }

//===--- Sizes, types and data ---===//

int64_t Graph::anySize() {
  if (theme.hasEmptyTensors && chance(0.15)) return 0;
  if (theme.large && chance(0.6)) return between(8, 40);
  return chance(0.8) ? between(1, 5) : oneOf({6, 7, 8, 9, 15, 16, 17, 24, 33});
}

Shape Graph::anyShape(int64_t rank) {
  Shape shape;
  for (const int64_t axis : llvm::seq(rank))
    shape.push_back(axis == 0 && rank > 1 && chance(0.7) ? theme.batch : anySize());
  while (elementCount(shape) > (theme.large ? 30'000 : 600)) {
    int64_t& size = shape[below(rank)];
    size = (size + 1) / 2;
  }
  return shape;
}

DType Graph::anyType(unsigned domain) {
  DType chosen = chance(0.6) ? theme.type : oneOf({F32, I32, Bool});
  while ((domainOf(chosen) & domain) == 0 || chance(0.1))
    chosen = static_cast<DType>(between(0, static_cast<int>(F64)));
  return chosen;
}

Type Graph::anyQuantized(DType stored) {
  const double span = chance(0.3) ? oneOf({2, 4, 8, 16}) : uniform(1, 14);
  const auto scale = static_cast<float>(std::ldexp(span, -8 * static_cast<int>(sizeOf(stored))));
  const int64_t offset = chance(0.2) ? oneOf({0, 128, 255}) : between(90, 160);
  return passes::Grid{scale, stored == I16 ? 0 : minimumOf(stored) + offset, stored}.elementType(ir.getContext());
}

Tensor Graph::integers(DType type, ShapeRef shape, int64_t low, int64_t high) {
  std::vector<int64_t> numbers(elementCount(shape));
  for (int64_t& number : numbers) number = between(std::max(low, minimumOf(type)), std::min(high, maximumOf(type)));
  return Tensor::ofIntegers(type, shape, numbers);
}

Tensor Graph::data(DType type, ShapeRef shape, double spread) {
  const double rate = theme.wild ? oneOf({0.0, 0.02, 0.3, 0.3}) : 0;
  if (!isFloat(type)) {
    const int64_t most = oneOf({2, 9, 300});
    std::vector<int64_t> numbers = integers(type, shape, -most, most).toIntegers();
    for (int64_t& number : numbers)
      if (type != Bool && chance(rate))
        number = oneOf({minimumOf(type), maximumOf(type), static_cast<int64_t>(bits()) >> below(60)});
    return Tensor::ofIntegers(type, shape, numbers);
  }
  std::vector<double> numbers(elementCount(shape));
  for (double& number : numbers) {
    number = uniform(-spread, spread);
    if (theme.coarse) number = std::round(4 * number) / 4;
    if (chance(rate))
      number = oneOf<double>({NAN, INFINITY, INFINITY, 0, 0, 1, 100, 1e-20, 3e9, 1e30}) * oneOf({1, -1});
  }
  return Tensor::ofReals(type, shape, numbers);
}

Value Graph::input(const Tensor& tensor, Type element) {
  inputs.push_back(tensor);
  return function_.front().addArgument(
      mlir::RankedTensorType::get(tensor.shape(), element ? element : type(tensor.type())), location);
}

Value Graph::weights(DType type, ShapeRef shape, double spread) {
  if (!isFloat(type)) return constant(sizeOf(type) == 1 ? integers(type, shape, -128, 255) : data(type, shape));
  std::vector<double> numbers(elementCount(shape));
  for (double& number : numbers)
    number = spread * (theme.coarse ? static_cast<double>(between(-4, 4)) / 4 : uniform(-1, 1));
  return constant(Tensor::ofReals(type, shape, numbers));
}

//===--- Operands ---===//

Value Graph::any() {
  if (values.empty() || chance(0.06)) {
    const Shape shape = anyShape(theme.large ? oneOf({2, 3, 4, 4}) : oneOf({0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6}));
    if (!theme.quantized || chance(0.3)) return offer(input(data(theme.type, shape)));
    const DType stored = oneOf({I8, I8, U8, I16});
    return offer(input(integers(stored, shape, INT16_MIN, INT16_MAX), anyQuantized(stored)));
  }
  return values.end()[-1 - below(std::min<int64_t>(oneOf({1, 1, 1, 3, 99}), std::ssize(values)))];
}

Value Graph::ofRank(int64_t least, int64_t most) {
  const Value value = any();
  if (rankOf(value) >= least && rankOf(value) <= most) return value;
  return fitted(value, anyShape(between(least, std::min(most, least + 2))));
}

Value Graph::operand(unsigned domain, int64_t leastRank) {
  const Value value = ofRank(leastRank);
  const bool fits = !hub::isQuantized(value) && (domainOf(dtypeOf(value)) & domain) != 0;
  return fits ? value : converted(value, type(anyType(domain)));
}

Value Graph::shaped(Type element, ShapeRef shape) {
  if (chance(0.55)) return fitted(converted(any(), element), shape);
  const DType stored = dtypeOf(element);
  const Tensor tensor = element == type(stored) ? data(stored, shape) : integers(stored, shape, INT16_MIN, INT16_MAX);
  return chance(0.5) ? constant(tensor, element) : input(tensor, element);
}

Value Graph::partner(Value other, Type element) {
  Shape shape = sizesOf(other);
  if (chance(0.5)) {
    shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
    for (int64_t& size : shape) size = size == 1 && chance(0.4) ? anySize() : chance(0.3) ? 1 : size;
    if (chance(0.1) && std::ssize(shape) == rankOf(other)) shape.insert(shape.begin(), between(1, 3));
  }
  return shaped(element ? element : elementTypeOf(other), shape);
}

Value Graph::positions(ShapeRef shape, int64_t last, DType type) {
  if (last < 0) fail("there is no position");
  if (chance(0.35)) return constant(integers(type, shape, 0, last));
  if (chance(0.6)) return input(integers(type, shape, 0, last));
  const Term raw = term(shaped(this->type(type), shape));
  return chance(0.5) ? Term::map(Fn::Clamp, {raw, 0, last}) : Term::map(Fn::FloorMod, {raw, last + 1});
}

//===--- Bending ---===//

Value Graph::converted(Value value, Type element) {
  if (elementTypeOf(value) == element) return value;
  const DType wanted = dtypeOf(element);
  if (element != type(wanted)) {
    const bool direct = hub::isQuantized(value) && (dtypeOf(value) == wanted || chance(0.3));
    return map(Fn::Quantize, direct ? value : converted(value, type(F32)), element);
  }
  if (hub::isQuantized(value)) value = map(Fn::Dequantize, value, type(F32));
  if (wanted == Bool && chance(0.8)) return term(value) > 0;
  if (isFloat(dtypeOf(value)) && isInteger(wanted) && !(theme.wild && chance(0.5)))
    value = clamp(term(value) * 4, isSigned(wanted) ? -100 : 0, 100);
  return cast(value, wanted);
}

Value Graph::reshaped(Value value, ShapeRef shape) {
  if (shape.empty() || elementCount(shape) == 0 || chance(0.3)) return reshape(value, shape);
  if (rankOf(value) > 0 && shape[0] == hub::shapeOf(value)[0] && chance(0.4)) {
    const Value first = sliceAxis(make<hub::ShapeOfOp>(type(I64), value), 0, 0, 1);
    return make<hub::ReshapeOp>(elementTypeOf(value), value, concat({first, indices(shape.drop_front())}, 0));
  }
  Shape sizes(shape);
  sizes[chance(0.8) ? 0 : below(std::ssize(shape))] = kFree;
  return reshape(value, sizes);
}

Value Graph::fittedAxis(Value value, int64_t axis, int64_t size) {
  Shape shape = sizesOf(value);
  const int64_t present = std::exchange(shape[axis], size);
  if (present == size) return value;
  if (present > size) {
    const int64_t stride = size > 1 && present >= 2 * size && chance(0.3) ? 2 : 1;
    const int64_t span = size == 0 ? 0 : (size - 1) * stride + 1;
    const int64_t first = between(0, present - span);
    if (size == 0 || chance(0.8)) return sliceAxis(value, axis, first, first + span, stride);
    return sliceAxis(value, axis, first + span - 1, first - 1 - present, -stride);
  }
  if (present == 1) return broadcast(value, shape);
  if (present > 0 && size <= 3 * present && chance(0.6))
    return fittedAxis(concat(Values(divideUp(size, present), value), axis), axis, size);
  Shape amounts(2 * shape.size(), 0);
  amounts[2 * axis] = between(0, size - present);
  amounts[2 * axis + 1] = size - present - amounts[2 * axis];
  return pad(value, amounts);
}

Value Graph::fitted(Value value, ShapeRef shape) {
  if (rankOf(value) > 1 && chance(0.25))
    value = transpose(value, shuffled(llvm::to_vector<6>(llvm::seq(rankOf(value)))));
  Shape sizes = sizesOf(value);
  if (ShapeRef(sizes) == shape) return value;
  if (countOf(value) == elementCount(shape)) return reshaped(value, shape);
  if (shape.empty()) return reshape(fitted(value, 1), shape);
  while (sizes.size() < shape.size()) sizes.insert(sizes.begin() + between(0, std::ssize(sizes)), 1);
  while (sizes.size() > shape.size()) {
    const int64_t axis = below(std::ssize(sizes) - 1);
    sizes[axis + 1] *= sizes[axis];
    sizes.erase(sizes.begin() + axis);
  }
  value = reshape(value, sizes);
  // Axes shrink before others grow.
  for (const bool shrinks : {true, false})
    for (const int64_t axis : llvm::seq(std::ssize(shape)))
      if ((shape[axis] < sizes[axis]) == shrinks) value = fittedAxis(value, axis, shape[axis]);
  return value;
}

} // namespace tensmith::hunt
