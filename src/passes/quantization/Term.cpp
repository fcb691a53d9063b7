#include "passes/quantization/Term.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "reference/Evaluator.h"

namespace tensmith::passes {
namespace {

using hub::Fn;

Tensor evaluateMap(const hub::Builder& site, Fn fn, llvm::ArrayRef<Term> operands, std::optional<DType> result) {
  mlir::Block scratch;
  hub::Builder builder(mlir::OpBuilder(site.ir.getContext()), site.location);
  builder.ir.setInsertionPointToEnd(&scratch);
  reference::Tensors tensors;
  for (const Term& operand : operands) {
    tensors.push_back(operand.constant());
    scratch.addArgument(mlir::RankedTensorType::get(tensors.back().shape(), builder.type(operand.type())),
                        site.location);
  }
  const mlir::Value value = builder.map(fn, scratch.getArguments(), result ? builder.type(*result) : nullptr);
  return reference::evaluate(value.getDefiningOp(), tensors)[0];
}

bool isScalar(const Term& term, double number) {
  return term.constant() && term.constant().rank() == 0 && term.constant().realAt(0) == number;
}

bool isScalar(const Term& term) { return term.constant() && term.constant().rank() == 0; }

/// Whether the result is certainly the first operand.
bool changesNothing(Fn fn, llvm::ArrayRef<Term> operands) {
  const Term& x = operands[0];
  if (fn == Fn::Mul || fn == Fn::Div) return isScalar(operands[1], 1);
  if (!isInteger(x.type()) || !llvm::all_of(operands.drop_front(), [](const Term& y) { return isScalar(y); }))
    return false;
  switch (fn) {
  case Fn::Add:
  case Fn::Sub:
  case Fn::ShiftLeft:
  case Fn::ShiftRight:
  case Fn::RoundingShiftRight: return isScalar(operands[1], 0);
  case Fn::Maximum: return operands[1].range().high <= x.range().low;
  case Fn::Minimum: return x.range().high <= operands[1].range().low;
  case Fn::Clamp: return Range{operands[1].range().low, operands[2].range().high}.covers(x.range());
  default: return false;
  }
}

/// Bounds on the result of integer operands, if it does not wrap.
std::optional<Range> rangeOf(Fn fn, llvm::ArrayRef<Term> operands) {
  if (fn == Fn::Select) operands = operands.drop_front();
  if (!isInteger(operands[0].type())) return std::nullopt;
  const Range x = operands[0].range();
  const Range y = operands.back().range();
  // Past 32 bits, the arithmetic on the bounds could itself overflow.
  if (!Range::of(DType::I32).covers(x) || !Range::of(DType::I32).covers(y)) return std::nullopt;
  switch (fn) {
  case Fn::Cast: return x;
  case Fn::Neg: return Range{-x.high, -x.low};
  case Fn::Abs: return Range{0, x.magnitude()};
  case Fn::LeadingZeros: return Range{0, 8 * sizeOf(operands[0].type())};
  case Fn::Add: return Range{x.low + y.low, x.high + y.high};
  case Fn::Sub: return Range{x.low - y.high, x.high - y.low};
  case Fn::Mul: {
    const auto [low, high] = std::minmax({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
    return Range{low, high};
  }
  case Fn::Maximum: return Range{std::max(x.low, y.low), std::max(x.high, y.high)};
  case Fn::Minimum: return Range{std::min(x.low, y.low), std::min(x.high, y.high)};
  case Fn::Select: return Range{std::min(x.low, y.low), std::max(x.high, y.high)};
  case Fn::Clamp: return Range{operands[1].range().low, y.high};
  default: return std::nullopt;
  }
}

} // namespace

Term::Term(hub::Builder& builder, mlir::Value value) : builder_(&builder), value_(value) {
  if (!hub::isQuantized(value)) return;
  const mlir::Type stored = builder.type(hub::dtypeOf(value));
  auto cast = value.getDefiningOp<hub::BitcastOp>();
  value_ = cast && hub::elementTypeOf(cast.getInput()) == stored ? cast.getInput() : builder.bitcast(value, stored);
}

DType Term::type() const { return constant_ ? constant_.type() : hub::dtypeOf(value_); }

mlir::Value Term::value() const { return value_ ? value_ : builder_->constant(constant_); }

Range Term::range() const {
  if (!constant_ || constant_.count() == 0) return range_.value_or(Range::of(type()));
  Range bounds{constant_.integerAt(0), constant_.integerAt(0)};
  for (int64_t i = 1; i < constant_.count(); ++i) {
    const int64_t element = constant_.integerAt(i);
    bounds = {std::min(bounds.low, element), std::max(bounds.high, element)};
  }
  return bounds;
}

Term Term::within(Range bounds) const {
  Term term = *this;
  if (isInteger(type()) && Range::of(type()).covers(bounds)) term.range_ = bounds;
  return term;
}

Term Term::folded() const {
  Term term = *this;
  if (constant_) return term;
  mlir::Value source = value_;
  while (auto cast = source.getDefiningOp<hub::BitcastOp>()) {
    if (sizeOf(hub::dtypeOf(cast.getInput())) != sizeOf(type())) break;
    source = cast.getInput();
  }
  if (const Tensor tensor = hub::constantOf(source)) term.constant_ = tensor.reinterpreted(type(), tensor.shape());
  return term;
}

Term Term::to(DType type) const { return type == this->type() ? *this : apply(Fn::Cast, {*this}, type); }

Term Term::like(const Term& number) const { return {*builder_, reference::convert(number.constant_, type())}; }

Term Term::apply(Fn fn, llvm::ArrayRef<Term> given, std::optional<DType> result) {
  const auto isTyped = [](const Term& term) { return term.builder_ != nullptr; };
  const Term& model = *llvm::find_if(given.drop_front(fn == Fn::Select ? 1 : 0), isTyped);
  hub::Builder& builder = model.builder();
  const auto operands =
      llvm::map_to_vector<3>(given, [&](const Term& term) { return isTyped(term) ? term : model.like(term); });
  if (llvm::all_of(operands, [](const Term& term) { return static_cast<bool>(term.constant_); }))
    return {builder, evaluateMap(builder, fn, operands, result)};
  if (changesNothing(fn, operands)) return operands[0];
  const auto values = llvm::map_to_vector<3>(operands, [](const Term& term) { return term.value(); });
  const Term term(builder, builder.map(fn, values, result ? builder.type(*result) : nullptr));
  const std::optional<Range> bounds = rangeOf(fn, operands);
  return bounds ? term.within(*bounds) : term;
}

Term reshape(const Term& x, ShapeRef shape) {
  if (x.constant() && isStatic(shape)) return {x.builder(), x.constant().reshaped(shape)};
  return {x.builder(), x.builder().reshape(x.value(), shape)};
}

Tensor allValuesOf(DType type) {
  const auto values = llvm::to_vector<0>(llvm::seq_inclusive(minimumOf(type), maximumOf(type)));
  return Tensor::ofIntegers(type, std::ssize(values), values);
}

Term lookup(const Term& x, const Tensor& table) {
  hub::Builder& builder = x.builder();
  const mlir::Value input = x.value();
  return {builder, builder.make<hub::LookupOp>(builder.type(table.type()), input, builder.constant(table))};
}

Term tabulate(const Term& x, llvm::function_ref<Term(const Term&)> formula) {
  return lookup(x, formula(Term(x.builder(), allValuesOf(x.type()))).constant());
}

} // namespace tensmith::passes
