#include "export/tflite/Lowering.h"

#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "passes/Rewrite.h"
#include "reference/Interpreter.h"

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

/// The op that widens stored weights, if `value` comes from one.
hub::MapOp wideningOf(Value value) {
  auto map = value.getDefiningOp<hub::MapOp>();
  if (!map || !hub::isConstant(map.getOperand(0))) return {};
  const bool isHalf = map.getFn() == Fn::Cast && hub::dtypeOf(map.getOperand(0)) == DType::F16 && holds(value, kF32);
  return isHalf || map.getFn() == Fn::Dequantize ? map : hub::MapOp();
}

/// An absent tensor if the op does not follow from constants, or is better left to the run.
Tensor foldedValueOf(Operation* op) {
  const Value result = op->getResult(0);
  if (const std::optional<Shape> entries = hub::knownEntries(result);
      entries && isStatic(*entries) && !llvm::is_contained(*entries, kFree + 1))
    return Tensor::ofIntegers(hub::dtypeOf(result), hub::shapeOf(result), *entries);
  if (!llvm::all_of(op->getOperands(), hub::isConstant) || !reference::canEvaluate(op) || wideningOf(result)) return {};
  constexpr int64_t kSmallCount = 256;
  int64_t allowed = kSmallCount;
  for (const Value operand : op->getOperands()) allowed += elementCount(hub::shapeOf(operand));
  if (elementCount(hub::shapeOf(result)) > allowed && !mlir::isa<hub::PadOp>(op)) return {};
  try {
    return reference::evaluate(op, llvm::map_to_vector(op->getOperands(), hub::constantOf)).front();
  } catch (const Error&) {
    // It may be in a branch that no run takes.
    return {};
  }
}

/// Null if it cannot be folded.
Value folded(Operation* op, hub::Builder& builder) {
  if (const Tensor known = foldedValueOf(op)) return builder.constant(known, hub::elementTypeOf(op->getResult(0)));
  if (!mlir::isa<hub::ReshapeOp, hub::TransposeOp, hub::SliceOp, hub::ConcatOp, hub::PadOp>(op)) return {};
  hub::MapOp widening = wideningOf(op->getOperand(0));
  if (!widening) return {};
  const Value weights = widening.getOperand(0);
  Value moved;
  if (auto transpose = mlir::dyn_cast<hub::TransposeOp>(op)) {
    moved = builder.transpose(weights, transpose.getPermutation());
  } else {
    const mlir::Type narrow = hub::elementTypeOf(weights);
    if (mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(narrow)) return {};
    Values operands(op->getOperands());
    for (Value& operand : operands)
      if (hub::elementTypeOf(operand) == hub::elementTypeOf(widening)) {
        if (!wideningOf(operand) || hub::elementTypeOf(wideningOf(operand).getOperand(0)) != narrow) return {};
        operand = wideningOf(operand).getOperand(0);
      }
    moved = builder.ir.clone(*op)->getResult(0);
    moved.getDefiningOp()->setOperands(operands);
    moved.setType(mlir::cast<mlir::TensorType>(moved.getType()).clone(narrow));
  }
  const Tensor known = foldedValueOf(moved.getDefiningOp());
  return known ? passes::withOperands(builder, widening, builder.constant(known, hub::elementTypeOf(moved))) : Value();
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

} // namespace

bool holds(Value value, Types types) {
  const DType type = hub::dtypeOf(value);
  if (!hub::isQuantized(value) || sizeOf(type) > 2) return (types & bitOf(type)) != 0;
  return (types & (type == DType::I8 ? kQ8 : type == DType::U8 ? kQU8 : kQ16)) != 0;
}

void foldConstants(mlir::Block::iterator first, mlir::Block::iterator end) {
  for (Operation& op : llvm::make_range(first, end)) {
    if (mlir::isa<hub::WhileOp, hub::IfOp>(op))
      for (mlir::Region& region : op.getRegions()) foldConstants(region.front().begin(), region.front().end());
    if (!mlir::isa<hub::HubDialect>(op.getDialect()) || op.getNumResults() != 1 || op.getNumOperands() == 0 ||
        op.getNumRegions() != 0 || op.use_empty() || !mlir::isMemoryEffectFree(&op))
      continue;
    if (!hub::hasStaticShape(op.getResult(0))) continue;
    hub::Builder builder(&op);
    if (const Value constant = folded(&op, builder)) op.getResult(0).replaceAllUsesWith(constant);
  }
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
  for (Operation* op = block.back().getPrevNode(); op != nullptr;) {
    Operation* const before = op->getPrevNode();
    if (mlir::isOpTriviallyDead(op)) {
      std::exchange(op, before)->erase();
      continue;
    }
    if (mlir::isa<hub::WhileOp, hub::IfOp>(op))
      for (mlir::Region& region : op->getRegions()) lower(region.front());
    if (!mlir::isa<hub::HubDialect>(op->getDialect()) || mlir::isa<hub::ConstantOp, hub::WhileOp, hub::IfOp>(op)) {
      op = before;
      continue;
    }
    const auto firstMade = [&] { return before != nullptr ? std::next(before->getIterator()) : block.begin(); };
    moveTo(op);
    try {
      op->replaceAllUsesWith(apply(op));
    } catch (const Error& error) {
      refusals.add(op, error.what());
      while (op->getPrevNode() != before && op->getPrevNode()->use_empty()) op->getPrevNode()->erase();
      op = before;
      continue;
    }
    foldConstants(firstMade(), op->getIterator());
    std::exchange(op, op->getPrevNode())->erase();
  }
}

void Refusals::add(Operation* op, const std::string& reason) {
  const llvm::StringRef kind = hub::nodeKind(op->getLoc());
  nodes_[reason][kind.empty() ? op->getName().getStringRef() : kind].insert(hub::nodeName(op->getLoc()));
}

void Refusals::raise(const tfl::Runtime& runtime) const {
  if (nodes_.empty()) return;
  size_t count = 0;
  std::vector<std::string> groups;
  for (const auto& [reason, kinds] : nodes_) {
    std::vector<std::string> parts;
    for (const auto& [kind, names] : kinds) {
      count += names.size();
      const std::string more = names.size() > 1 ? format(" and {} more", names.size() - 1) : "";
      parts.push_back(names.back().empty() ? kind.str() : format("{} ('{}'{})", kind.str(), names.back().str(), more));
    }
    groups.push_back(llvm::join(parts, ", ") + ": " + reason);
  }
  fail("{} {} be written for {}: {}", count, count == 1 ? "op cannot" : "ops cannot", runtime.describe(),
       llvm::join(groups, ". "));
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
  constexpr int kMostOpsFollowed = 64;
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
  if (followed.empty() && !mlir::isa<hub::ShapeOfOp, hub::ArgReduceOp>(op)) return cast(sizes, DType::I32);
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
