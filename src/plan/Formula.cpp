#include "plan/Formula.h"

#include <cstring>

namespace tensmith::plan {

using hub::Fn;
using Kind = Node::Kind;

namespace {

/// Constants up to this size are searched for their bounds, and for being one value throughout.
constexpr int64_t kInspectedElements = 1 << 16;

bool isUniform(const Tensor& tensor) {
  const int64_t width = sizeOf(tensor.type());
  return std::memcmp(tensor.data(), tensor.data() + width, tensor.byteSize() - width) == 0;
}

Tensor mapIntegers(const Tensor& tensor, llvm::function_ref<int64_t(int64_t)> function) {
  Tensor result(DType::I32, tensor.shape());
  for (auto [index, value] : llvm::enumerate(result.values<int32_t>()))
    value = static_cast<int32_t>(function(tensor.integerAt(static_cast<int64_t>(index))));
  return result;
}

} // namespace

//===--- Nodes ---===//

int Formula::add(const Node& node) {
  const auto known = llvm::find(nodes_, node);
  if (known != nodes_.end()) return static_cast<int>(known - nodes_.begin());
  nodes_.push_back(node);
  return static_cast<int>(nodes_.size()) - 1;
}

int Formula::operandFor(const View& view) {
  const auto known =
      llvm::find_if(views_, [&](const View& other) { return other.type == view.type && other.coincidesWith(view); });
  if (known != views_.end()) return static_cast<int>(known - views_.begin());
  views_.push_back(view);
  return static_cast<int>(views_.size()) - 1;
}

int Formula::result(DType type) { return add({.kind = Kind::Result, .type = type}); }
int Formula::integer(DType type, int64_t value) { return constant(Tensor::ofIntegers(type, {}, value)); }

int Formula::constant(const Tensor& tensor) {
  if (!isUniform(tensor)) return load(schedule_.constant(tensor));
  Node node{.kind = Kind::Constant, .type = tensor.type()};
  std::memcpy(&node.value, tensor.data(), sizeOf(node.type));
  return add(node);
}

int Formula::load(const View& view, int offset) {
  const View distinct = view.withoutRepeats();
  if (offset == kNone && schedule_.isConstant(view) && distinct.count() <= kInspectedElements)
    if (const Tensor content = schedule_.contentOf(distinct); isUniform(content)) return constant(content);
  Node node{.kind = Kind::Load, .type = view.type, .operand = operandFor(distinct)};
  if (offset != kNone) node.inputs = {offset};
  return add(node);
}

void Formula::store(int value, const View& view, int offset) {
  Node node{.kind = Kind::Store, .type = view.type, .operand = operandFor(view), .inputs = {value}};
  if (offset != kNone) node.inputs.push_back(offset);
  add(node);
}

int Formula::apply(Fn fn, DType type, llvm::ArrayRef<int> inputs) {
  if (const int simpler = simplify(fn, type, inputs); simpler != kNone) return simpler;
  bool easy = fn == Fn::Cast && isInteger(type) && isInteger(typeOf(inputs[0])) && rangeOf(inputs[0]).fits(type);
  if (fn == Fn::Clamp) {
    const Tensor low = contentOf(inputs[1]);
    const Tensor high = contentOf(inputs[2]);
    easy = low.count() == 1 && high.count() == 1 && low.realAt(0) < high.realAt(0);
    // A ReLU has no upper bound.
    if (easy && std::isinf(high.realAt(0))) inputs = inputs.drop_back();
  }
  return add({.kind = Kind::Apply, .type = type, .fn = fn, .value = easy, .inputs{inputs.begin(), inputs.end()}});
}

int Formula::require(int condition, const std::string& message, int value, int64_t substitute) {
  Step& step = draft_.step;
  if (step.faults.empty()) step.faultWord = schedule_.scratch(DType::I32, {}).address;
  step.faults.push_back(message);
  const int checked = add({.kind = Kind::Check,
                           .type = DType::Bool,
                           .operand = operandFor({.address = step.faultWord, .type = DType::I32}),
                           .value = std::ssize(step.faults),
                           .inputs = {condition}});
  return apply(Fn::Select, {checked, value, integer(typeOf(value), substitute)});
}

int Formula::lookUp(int byte, const View& table) {
  return add({.kind = Kind::Table, .type = table.type, .operand = operandFor(table.withoutAxis(0)), .inputs = {byte}});
}

Expression Formula::finish(int* kept, llvm::function_ref<View(const View&)> lift) {
  std::vector<bool> live(nodes_.size());
  if (kept != nullptr) live[*kept] = true;
  for (size_t index = nodes_.size(); index-- > 0;) {
    if (nodes_[index].kind == Kind::Store) live[index] = true;
    if (live[index])
      for (const int input : nodes_[index].inputs) live[input] = true;
  }
  Expression expression;
  std::vector<int> renumbered(nodes_.size());
  for (auto [index, original] : llvm::enumerate(nodes_)) {
    if (!live[index]) continue;
    Node node = original;
    for (int& input : node.inputs) input = renumbered[input];
    if (node.operand >= 0) node.operand = draft_.add(lift ? lift(views_[node.operand]) : views_[node.operand]);
    renumbered[index] = static_cast<int>(expression.size());
    expression.push_back(std::move(node));
  }
  if (kept != nullptr) *kept = renumbered[*kept];
  return expression;
}

//===--- What is known of a node ---===//

Tensor Formula::contentOf(int node) const {
  const Node& source = nodes_[node];
  if (source.kind == Kind::Constant) {
    Tensor scalar(source.type, {});
    std::memcpy(scalar.data(), &source.value, scalar.byteSize());
    return scalar;
  }
  if (source.kind != Kind::Load || !source.inputs.empty()) return {};
  const View& view = views_[source.operand];
  return schedule_.isConstant(view) && view.count() <= kInspectedElements ? schedule_.contentOf(view) : Tensor();
}

std::optional<int64_t> Formula::integerOf(int node) const {
  if (nodes_[node].kind != Kind::Constant || !isSigned(typeOf(node))) return std::nullopt;
  return contentOf(node).integerAt(0);
}

const Node* Formula::applying(Fn fn, int node) const {
  return nodes_[node].kind == Kind::Apply && nodes_[node].fn == fn ? &nodes_[node] : nullptr;
}

Formula::Range Formula::rangeOf(int node) const {
  const DType type = typeOf(node);
  // Half of a uint64's values have no int64; the widest range fits no other type.
  if (type == DType::U64) return {minimumOf(DType::I64), maximumOf(DType::I64)};
  if (const Tensor content = contentOf(node)) {
    const auto [low, high] = std::ranges::minmax(content.toIntegers());
    return {low, high};
  }
  if (nodes_[node].kind == Kind::Rescale) return {-(int64_t{3} << 29), int64_t{3} << 29};
  if (nodes_[node].kind == Kind::Apply)
    if (const Range range = rangeOfApplied(nodes_[node]); range.fits(type)) return range;
  return {minimumOf(type), maximumOf(type)};
}

Formula::Range Formula::rangeOfApplied(const Node& node) const {
  const int first = node.inputs.front();
  if (node.fn == Fn::Cast && isInteger(typeOf(first))) return rangeOf(first);
  if (node.fn == Fn::Clamp) {
    const Range low = rangeOf(node.inputs[1]);
    const Range high = rangeOf(node.inputs[2]);
    return {std::min(low.low, high.low), std::max(low.high, high.high)};
  }
  if (const auto offset = integerOf(node.inputs.back()); offset && node.fn == Fn::Add && sizeOf(node.type) < 8) {
    const Range range = rangeOf(first);
    return {range.low + *offset, range.high + *offset};
  }
  if (const Node* clamp = applying(Fn::Clamp, first); node.fn == Fn::RoundToInt && clamp && clamp->inputs.size() == 3) {
    const Tensor low = contentOf(clamp->inputs[1]);
    const Tensor high = contentOf(clamp->inputs[2]);
    const auto isModest = [](const Tensor& bound) { return bound.count() == 1 && std::abs(bound.realAt(0)) < 0x1p31; };
    if (isModest(low) && isModest(high) && low.realAt(0) <= high.realAt(0))
      return {std::llrint(low.realAt(0)), std::llrint(high.realAt(0))};
  }
  return {minimumOf(node.type), maximumOf(node.type)};
}

//===--- Simplification ---===//

int Formula::simplify(Fn fn, DType type, llvm::ArrayRef<int> inputs) {
  const std::optional<int64_t> last = integerOf(inputs.back());
  switch (fn) {
  case Fn::Cast: return simplifyCast(inputs[0], type);
  case Fn::Add: return last ? simplifyOffset(inputs[0], *last) : kNone;
  case Fn::Sub: return last && *last > minimumOf(type) ? apply(Fn::Add, {inputs[0], integer(type, -*last)}) : kNone;
  case Fn::Mul: return last == 1 ? inputs[0] : kNone;
  case Fn::ShiftLeft:
  case Fn::ShiftRight: return last == 0 ? inputs[0] : kNone;
  case Fn::RoundingShiftRight: return last == 0 ? inputs[0] : simplifyRescale(inputs[0], inputs[1]);
  case Fn::Clamp: return simplifyClamp(inputs[0], inputs[1], inputs[2]);
  case Fn::Pow: return simplifyPower(inputs[0], inputs[1]);
  default: return kNone;
  }
}

int Formula::simplifyCast(int value, DType type) {
  if (typeOf(value) == type) return value;
  // A sum that is narrowed may as well be narrow, if its operand was.
  if (const Node* sum = applying(Fn::Add, value); sum != nullptr && type == DType::I16) {
    const Node* widened = applying(Fn::Cast, sum->inputs[0]);
    const std::optional<int64_t> offset = integerOf(sum->inputs[1]);
    if (widened != nullptr && offset && sizeOf(typeOf(widened->inputs[0])) == 1 && rangeOf(value).fits(type) &&
        sum->type == DType::I32)
      return apply(Fn::Add, {cast(widened->inputs[0], type), integer(type, static_cast<int16_t>(*offset))});
  }
  const Node* inner = applying(Fn::Cast, value);
  const bool lossless = inner != nullptr && inner->value != 0 && typeOf(inner->inputs[0]) != DType::U64;
  return lossless ? cast(inner->inputs[0], type) : kNone;
}

/// A zero point that one layer adds and the next takes off again cancels, even across the clamp between them.
int Formula::simplifyOffset(int value, int64_t offset) {
  const DType type = typeOf(value);
  if (offset == 0) return value;
  if (sizeOf(type) == 8) return kNone;
  const auto cancels = [&](int node) {
    const Node* sum = applying(Fn::Add, node);
    return sum != nullptr && integerOf(sum->inputs[1]) == -offset;
  };
  if (cancels(value)) return nodes_[value].inputs[0];
  const Node* clamp = applying(Fn::Clamp, value);
  if (clamp == nullptr || !cancels(clamp->inputs[0])) return kNone;
  const int bare = nodes_[clamp->inputs[0]].inputs[0];
  const std::optional<int64_t> low = integerOf(clamp->inputs[1]);
  const std::optional<int64_t> high = integerOf(clamp->inputs[2]);
  const Range range = rangeOf(bare);
  if (!low || !high || !Range{range.low - offset, range.high - offset}.fits(type) ||
      !Range{std::min(*low, *high) + offset, std::max(*low, *high) + offset}.fits(type))
    return kNone;
  return apply(Fn::Clamp, {bare, integer(type, *low + offset), integer(type, *high + offset)});
}

/// How a negative value rounds does not matter under a ReLU.
int Formula::simplifyClamp(int value, int low, int high) {
  const std::optional<int64_t> least = integerOf(low);
  const std::optional<int64_t> most = integerOf(high);
  if (!least || !most || *least > *most) return kNone;
  if (rangeOf(value).within(*least, *most)) return value;
  const Node* sum = applying(Fn::Add, value);
  const int64_t offset = sum != nullptr ? integerOf(sum->inputs[1]).value_or(maximumOf(DType::I64)) : 0;
  Node rescale = nodes_[sum != nullptr ? sum->inputs[0] : value];
  if (rescale.kind != Kind::Rescale || rescale.value == 0 || *least < offset || std::abs(offset) > (1 << 16))
    return kNone;
  rescale.value = 0;
  return apply(Fn::Clamp, {apply(Fn::Add, {add(rescale), integer(DType::I32, offset)}), low, high});
}

int Formula::simplifyPower(int base, int exponent) {
  if (nodes_[exponent].kind != Kind::Constant) return kNone;
  const double power = contentOf(exponent).realAt(0);
  if (power == 1) return base;
  if (power == 2 || power == 3) return apply(Fn::Mul, {base, power == 2 ? base : apply(Fn::Mul, {base, base})});
  return kNone;
}

/// Both roundings of a fixed-point rescale fit in one addend. With v = (x m + 2^30) >> 31 and s >= 1, the second is
/// (v + 2^(s-1) - [v < 0]) >> s. For m >= 0, [x < 0] serves as well: they differ only if v is 0, which gives 0 anyway.
int Formula::simplifyRescale(int product, int shift) {
  const Node* high = applying(Fn::DoublingHighMul, product);
  if (high == nullptr || high->type != DType::I32 || !schedule_.settings.allows(Optimization::OneStepRescale))
    return kNone;
  const int value = high->inputs[0];
  const int multiplier = high->inputs[1];
  const Tensor shifts = contentOf(shift);
  if (!shifts || !rangeOf(shift).within(1, 31) || rangeOf(multiplier).low < 0) return kNone;
  const auto addend = [](int64_t s) { return (int64_t{1} << 30) + (int64_t{1} << (30 + s)); };
  return add({.kind = Kind::Rescale,
              .type = DType::I32,
              .value = 1,
              .inputs = {value, multiplier, constant(mapIntegers(shifts, addend)),
                         constant(mapIntegers(shifts, [&](int64_t s) { return addend(s) >> 32; })),
                         constant(mapIntegers(shifts, [](int64_t s) { return s - 1; }))}});
}

} // namespace tensmith::plan
