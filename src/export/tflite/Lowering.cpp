#include "export/tflite/Lowering.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "passes/graph/Matching.h"

namespace tensmith::exporter::lite {
namespace {

using mlir::Operation;

const Rule* ruleFor(Operation* op) {
  static const auto kRules = [] {
    llvm::DenseMap<mlir::TypeID, Rule> rules;
    for (const auto family :
         {elementwiseRules, indexingRules, layerRules, layoutRules, recurrentRules, reductionRules, structureRules})
      for (const Rule& row : family()) rules.try_emplace(row.op, row);
    return rules;
  }();
  const auto found = kRules.find(op->getName().getTypeID());
  return found == kRules.end() ? nullptr : &found->second;
}

/// The type that a kernel takes in place of `type`.
std::optional<DType> substituteFor(DType type, Types accepted) {
  using enum DType;
  const auto first = [&](std::initializer_list<DType> candidates) -> std::optional<DType> {
    for (const DType candidate : candidates)
      if ((accepted & bitOf(candidate)) != 0) return candidate;
    return std::nullopt;
  };
  if (type == F16 || type == BF16) return first({F32});
  if (type == Bool || (isInteger(type) && sizeOf(type) < 4)) return first({I32, I64, F32});
  if (type == U32) return first({I64});
  return type == I64 ? first({I32}) : std::nullopt;
}

mlir::Attribute attributeFor(const Option& option, mlir::Builder& builder) {
  if (const auto* number = std::get_if<int64_t>(&option.value)) return builder.getI64IntegerAttr(*number);
  if (const auto* flag = std::get_if<bool>(&option.value)) return builder.getBoolAttr(*flag);
  if (const auto* real = std::get_if<float>(&option.value)) return builder.getF32FloatAttr(*real);
  if (const auto* text = std::get_if<llvm::StringRef>(&option.value)) return builder.getStringAttr(*text);
  return std::get<mlir::Attribute>(option.value);
}

/// The operands of an op on sizes that are sizes themselves; none for an op that is not followed.
mlir::OperandRange sizeOperandsOf(Operation* op) {
  using enum Fn;
  if (mlir::isa<hub::ConcatOp, hub::RangeOp>(op)) return op->getOperands();
  if (mlir::isa<hub::ReshapeOp, hub::SliceOp, hub::DynamicSliceOp, hub::GatherOp, hub::ReduceOp, hub::BroadcastOp,
                hub::TransposeOp>(op))
    return op->getOperands().take_front();
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  if (map && map.getFn() == Select) return op->getOperands().drop_front();
  const bool follows =
      map &&
      llvm::is_contained({Add, Sub, Mul, Div, Rem, FloorDiv, FloorMod, Maximum, Minimum, Neg, Clamp}, map.getFn());
  return op->getOperands().take_front(follows ? op->getNumOperands() : 0);
}

/// How large the integers of a tensor can be, from the least to the most.
enum class Reach : uint8_t { Sizes, Words, Any };

constexpr int kMostOpsFollowed = 64;

Reach reachOf(Value value, int& budget) {
  using enum Fn;
  const DType type = hub::dtypeOf(value);
  const Reach most = !isFloat(type) && (type == DType::I32 || sizeOf(type) < 4) ? Reach::Words : Reach::Any;
  Operation* op = value.getDefiningOp();
  if (op == nullptr || --budget < 0) return most;
  if (mlir::isa<hub::ConstantOp, hub::ShapeOfOp, hub::ArgReduceOp>(op)) return Reach::Sizes;
  const mlir::OperandRange operands = passes::mapOf(value, Cast) ? op->getOperands() : sizeOperandsOf(op);
  Reach reach = operands.empty() ? most : Reach::Sizes;
  for (const Value operand : operands) reach = std::max(reach, reachOf(operand, budget));
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  const bool grows = map ? llvm::is_contained({Add, Sub, Mul, Neg}, map.getFn()) : mlir::isa<hub::ReduceOp>(op);
  return std::min(reach == Reach::Words && grows ? Reach::Any : reach, most);
}

Reach reachOf(Value value) {
  int budget = kMostOpsFollowed * kMostOpsFollowed;
  return reachOf(value, budget);
}

/// Whether a result that fits i32 stays the same if the op's operands are cut to i32 first.
bool commutesWithNarrowing(Operation* op) {
  if (!mlir::isa<hub::MapOp, hub::ReduceOp>(op) || passes::mapOf(op->getResult(0), Fn::Select)) return true;
  return llvm::none_of(op->getOperands(), [](Value operand) { return reachOf(operand) == Reach::Any; });
}

} // namespace

bool followsFromShapes(Value integers) { return reachOf(integers) == Reach::Sizes; }

bool holds(Value value, Types types) {
  const DType type = hub::dtypeOf(value);
  if (!hub::isQuantized(value) || sizeOf(type) > 2) return (types & bitOf(type)) != 0;
  return (types & (type == DType::I8 ? kQ8 : type == DType::U8 ? kQU8 : kQ16)) != 0;
}

Lowering::Lowering(mlir::ModuleOp module, const TfliteOptions& options, std::vector<std::string>& warnings)
    : Builder(mlir::OpBuilder(module.getContext()), module.getLoc()), options(options), runtime(options.runtime),
      warnings_(warnings) {}

void Lowering::moveTo(Operation* op) {
  ir.setInsertionPoint(op);
  location = op->getLoc();
}

Values Lowering::apply(Operation* op) {
  const Rule* row = ruleFor(op);
  if (row == nullptr) unsupported("no builtin does that");
  if (row->accepted != kAnyType && !holds(op->getOperand(0), row->accepted))
    return inOtherType(op, op->getOperand(0), row->accepted);
  return row->apply(*this, op);
}

void Lowering::lower(mlir::Block& block) {
  lowerBackwards(block, refusals, [this](Operation* op) {
    moveTo(op);
    return apply(op);
  });
}

Values Lowering::builtins(llvm::StringRef name, llvm::ArrayRef<Value> operands, mlir::TypeRange results,
                          llvm::ArrayRef<Option> given) {
  mlir::OperationState state(location, "tfl." + name.lower());
  for (const Value operand : operands)
    state.addOperands(operand ? operand : tfl::AbsentOp::create(ir, location, ir.getNoneType()));
  state.addTypes(results);
  state.addAttributes(tfl::defaultOptions(*tfl::findBuiltin(state.name.getStringRef()), ir.getContext()).getValue());
  for (const Option& option : given) state.attributes.set(option.name, attributeFor(option, ir));
  return ir.create(state)->getResults();
}

Value Lowering::copy(Value input, mlir::Type element) {
  auto type = mlir::cast<mlir::TensorType>(input.getType());
  const mlir::Type result = element ? type.clone(element) : type;
  // A shape of no entries would be a tensor without data, which the runtime does not take for a constant.
  if (type.hasRank() && type.getRank() == 0)
    return builtin("RESHAPE", input, result, {{"new_shape", ir.getDenseI64ArrayAttr({})}});
  if (type.hasStaticShape()) return builtin("RESHAPE", {input, words(type.getShape())}, result);
  const auto vector = mlir::RankedTensorType::get(type.hasRank() ? type.getRank() : kFree, this->type(DType::I32));
  return builtin("RESHAPE", {input, builtin("SHAPE", input, vector, {{"out_type", "INT32"}})}, result);
}

Value Lowering::words(ShapeRef values) {
  const auto saturated =
      llvm::map_to_vector(values, [](int64_t value) { return std::clamp<int64_t>(value, -INT32_MAX, INT32_MAX); });
  return constant(Tensor::ofIntegers(DType::I32, std::ssize(values), saturated));
}

Value Lowering::narrowed(Value sizes) {
  int budget = kMostOpsFollowed;
  return narrowed(sizes, budget);
}

Value Lowering::narrowed(Value sizes, int& budget) {
  if (hub::dtypeOf(sizes) == DType::I32) return sizes;
  if (const Tensor known = hub::constantOf(sizes))
    return constant(hub::constantOf(words(ShapeRef(known.toIntegers()))).reshaped(known.shape()));
  Operation* op = sizes.getDefiningOp();
  if (op == nullptr || --budget < 0) return cast(sizes, DType::I32);
  if (auto map = mlir::dyn_cast<hub::MapOp>(op); map && map.getFn() == Fn::Cast)
    return isSigned(hub::dtypeOf(map.getOperand(0))) ? narrowed(map.getOperand(0), budget)
                                                     : cast(map.getOperand(0), DType::I32);
  const mlir::OperandRange followed = sizeOperandsOf(op);
  if (followed.empty() ? !mlir::isa<hub::ShapeOfOp, hub::ArgReduceOp>(op) : !commutesWithNarrowing(op))
    return cast(sizes, DType::I32);
  const Values operands = llvm::map_to_vector(followed, [&](Value operand) { return narrowed(operand, budget); });
  Operation* twin = ir.clone(*op);
  if (!operands.empty()) twin->setOperands(followed.getBeginOperandIndex(), operands.size(), operands);
  twin->getResult(0).setType(mlir::cast<mlir::TensorType>(sizes.getType()).clone(type(DType::I32)));
  return twin->getResult(0);
}

Values Lowering::inOtherType(Operation* op, Value subject, Types accepted) {
  const DType stored = hub::dtypeOf(subject);
  const bool dequantizes = hub::isQuantized(subject) && (accepted & kF32) != 0;
  const std::optional<DType> substitute = dequantizes ? DType::F32 : substituteFor(stored, accepted);
  if (stored == DType::F64 || stored == DType::C128)
    unsupported("the builtins have no {}; --narrow-f64 computes in 32 bits", nameOf(stored));
  if (!substitute) unsupported("the builtins have no {}", nameOf(stored));
  if (stored == DType::I64) warn("a builtin without int64 computes in int32, which is wrong for larger values");
  if (dequantizes) warn("a quantised op without a builtin computes in float32, and may differ by a step");
  const auto changes = [&](Value value) {
    return dequantizes ? hub::isQuantized(value) : hub::dtypeOf(value) == stored;
  };
  const Values operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    if (!changes(operand)) return operand;
    return dequantizes ? map(Fn::Dequantize, operand, type(DType::F32)) : cast(operand, *substitute);
  });
  Operation* twin = ir.clone(*op);
  twin->setOperands(operands);
  Values results(twin->getResults());
  for (Value& result : results) {
    if (!changes(result)) continue;
    const mlir::Type element = hub::elementTypeOf(result);
    result.setType(mlir::cast<mlir::TensorType>(result.getType()).clone(type(*substitute)));
    result = map(dequantizes ? Fn::Quantize : Fn::Cast, result, element);
  }
  return results;
}

void Lowering::warn(const std::string& message) {
  if (!warned_.insert(message).second) return;
  const llvm::StringRef node = hub::nodeName(location);
  warnings_.push_back(node.empty() ? message : format("{}, as at '{}'", message, node.str()));
}

} // namespace tensmith::exporter::lite
