#include "import/stablehlo/Importer.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/stablehlo/Attributes.h"
#include "dialects/stablehlo/Dialect.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/SaveAndRestore.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::xla {
namespace {

using hub::Fn;
using mlir::Operation;
using mlir::Value;
using mlir::ValueRange;
using mlir::quant::QuantizedType;

//===--- Quantised types ---===//

QuantizedType quantizationOf(mlir::Type type) {
  return mlir::dyn_cast<QuantizedType>(mlir::getElementTypeOrSelf(type));
}

/// The scale and the zero point, as floats that broadcast against a tensor of `rank`.
std::pair<Value, Value> gridOf(Builder& builder, QuantizedType type, int64_t rank) {
  const DType real = hub::dtypeOf(type.getExpressedType());
  if (const auto whole = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(type))
    return {builder.real(whole.getScale(), real), builder.integer(whole.getZeroPoint(), real)};
  const auto sliced = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(type);
  if (!sliced) unsupported("it has tensors of {}", type);
  const int64_t count = std::ssize(sliced.getScales());
  const auto aligned = [&](const Tensor& tensor) {
    return alignAxes(builder, builder.constant(tensor), sliced.getQuantizedDimension(), rank);
  };
  return {aligned(Tensor::ofReals(real, count, sliced.getScales())),
          aligned(Tensor::ofIntegers(real, count, sliced.getZeroPoints()))};
}

Value dequantize(Builder& builder, Value stored, QuantizedType type) {
  const auto [scale, zeroPoint] = gridOf(builder, type, hub::rankOf(stored));
  return builder.map(Fn::Mul, {builder.map(Fn::Sub, {builder.cast(stored, hub::dtypeOf(scale)), zeroPoint}), scale});
}

Value quantize(Builder& builder, Value real, QuantizedType type) {
  const auto [scale, zeroPoint] = gridOf(builder, type, hub::rankOf(real));
  const Value steps = builder.map(Fn::Add, {builder.map(Fn::Div, {real, scale}), zeroPoint});
  const Value held = builder.clamp(steps, static_cast<double>(type.getStorageTypeMin()),
                                   static_cast<double>(type.getStorageTypeMax()));
  return builder.cast(builder.map(Fn::RoundEven, held), hub::dtypeOf(type));
}

//===--- Nodes ---===//

class HloNode final : public Node {
public:
  HloNode(Operation* source, const Builder& builder, Values inputs, bool seesReals)
      : Node(source, builder.ir, std::move(inputs)), seesReals_(seesReals) {
    location = builder.location;
  }

private:
  mlir::DictionaryAttr readOptions() override { return hlo::flatAttributes(source()); }

  mlir::TensorType hubType(mlir::Type type) const override {
    const auto tensor = mlir::dyn_cast<mlir::TensorType>(type);
    if (!tensor) unsupported("it gives {}", type);
    if (const QuantizedType quantized = quantizationOf(type); quantized && seesReals_)
      return tensor.cloneWith(std::nullopt, quantized.getExpressedType());
    return mlir::cast<mlir::TensorType>(tensorTypesOf(type)[0]);
  }

  bool seesReals_;
};

/// An op is known by the name in its location, or else by its line.
mlir::Location nodeLocationOf(Operation* op) {
  std::string name;
  if (const auto named = op->getLoc()->findInstanceOf<mlir::NameLoc>())
    name = named.getName().str();
  else if (const auto place = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>())
    name = format("line {}", place.getLine());
  const auto target = op->getAttrOfType<mlir::StringAttr>("call_target_name");
  return hub::nodeLocation(op->getContext(), name, target ? target.getValue() : op->getName().getStringRef());
}

/// chlo.broadcast_add is an add whose operand of lower rank may name its axes.
const OpRow* rowFor(Operation* op, Builder& builder, Values& inputs) {
  llvm::StringRef name = hlo::rowName(op);
  if (!op->isRegistered() || !hlo::isHlo(op)) return nullptr;
  if (!name.consume_front("chlo.broadcast_")) return findRow(name);
  if (const mlir::Attribute axes = op->getAttr("broadcast_dimensions"); axes && inputs.size() == 2) {
    const int64_t rank = std::max(hub::rankOf(inputs[0]), hub::rankOf(inputs[1]));
    for (Value& input : inputs)
      if (hub::rankOf(input) < rank) input = alignAxes(builder, input, hlo::integersOf(axes), rank);
  }
  const OpRow* row = findRow(name);
  return row != nullptr ? row : findRow(("chlo." + name).str());
}

bool isScalar(mlir::Type type) {
  const auto tensor = mlir::dyn_cast<mlir::RankedTensorType>(type);
  return tensor && tensor.getRank() == 0;
}

/// Whether an op of a Computation hands on its scalar as it is.
bool keepsScalar(Operation* op) {
  return llvm::is_contained({"reshape", "broadcast", "broadcast_in_dim", "transpose"}, hlo::rowName(op)) &&
         isScalar(op->getOperand(0).getType()) && op->getOperand(0).getType() == op->getResult(0).getType();
}

} // namespace

llvm::SmallVector<mlir::Type> tensorTypesOf(mlir::TypeRange types) {
  llvm::SmallVector<mlir::Type> tensors;
  for (const mlir::Type type : types) {
    if (const auto tuple = mlir::dyn_cast<mlir::TupleType>(type)) {
      tensors.append(tensorTypesOf(tuple.getTypes()));
    } else if (const auto tensor = mlir::dyn_cast<mlir::TensorType>(type)) {
      const mlir::Type element = hub::typeFor(hub::dtypeOf(tensor), type.getContext());
      if (tensor.hasRank() && tensor.getRank() > kMaxRank)
        fail("a rank of {} is past the limit of {}", tensor.getRank(), kMaxRank);
      tensors.push_back(tensor.hasRank() ? mlir::Type(mlir::RankedTensorType::get(tensor.getShape(), element))
                                         : mlir::UnrankedTensorType::get(element));
    } else if (const auto other = mlir::dyn_cast<mlir::OpaqueType>(type); !other || other.getTypeData() != "token") {
      fail("values of the type {} are not supported", type);
    }
  }
  return tensors;
}

//===--- Values ---===//

Values Importer::valuesOf(ValueRange sources) {
  Values values;
  for (const Value source : sources) {
    const auto found = scopes_.back().find(source);
    if (found == scopes_.back().end()) fail("it uses a value before its definition");
    values.append(found->second);
  }
  return values;
}

void Importer::define(ValueRange sources, ValueRange values) {
  const auto types = tensorTypesOf(sources.getTypes());
  if (types.size() != values.size()) fail("{} tensors are declared, but there are {}", types.size(), values.size());
  for (auto [declared, found] : llvm::zip(types, values.getTypes()))
    if (hub::dtypeOf(declared) != hub::dtypeOf(found) ||
        (!isLifted_ && mlir::failed(mlir::verifyCompatibleShape(declared, found))))
      fail("a value is declared as {}, but is {}", declared, found);
  for (const Value source : sources) {
    const size_t count = tensorTypesOf(source.getType()).size();
    scopes_.back()[source] = values.take_front(count);
    values = values.drop_front(count);
  }
}

//===--- Structure ---===//

Values Importer::inlineFunction(mlir::func::FuncOp function, Builder& builder, ValueRange arguments) {
  if (!function.getBody().hasOneBlock()) fail("the function '{}' must have a body of one block", function.getName());
  if (scopes_.empty()) budget_.admit(function, [&](Operation* op) { return hub::calleesOf(op, symbols_); });
  hub::checkCallDepth(scopes_.size());
  scopes_.emplace_back();
  const llvm::scope_exit leave([&] { scopes_.pop_back(); });
  return importRegion(function.getBody(), builder, arguments);
}

Values Importer::importRegion(mlir::Region& region, Builder& builder, ValueRange arguments) {
  define(region.getArguments(), arguments);
  for (Operation& op : region.front().without_terminator()) {
    Builder own(builder.ir, isLifted_ ? builder.location : nodeLocationOf(&op));
    try {
      budget_.spend();
      define(op.getResults(), importOp(&op, own, valuesOf(op.getOperands())));
    } catch (const hub::NodeError&) {
      throw;
    } catch (const Error& error) {
      if (isLifted_) throw;
      throw hub::NodeError(tensmith::format("node '{}' ({}): {}", hub::nodeName(own.location),
                                            hub::nodeKind(own.location), error.what()));
    }
  }
  return valuesOf(region.front().back().getOperands());
}

Values Importer::importOp(Operation* op, Builder& builder, const Values& inputs) {
  const llvm::StringRef name = op->isRegistered() ? hlo::rowName(op) : "";
  if (name == "func.call" || name == "composite") {
    const auto symbol = op->getAttrOfType<mlir::FlatSymbolRefAttr>(name == "composite" ? "decomposition" : "callee");
    const auto callee = symbols_.lookup<mlir::func::FuncOp>(symbol.getValue());
    if (!callee) fail("there is no function '{}'", symbol.getValue());
    return inlineFunction(callee, builder, inputs);
  }
  if (name == "constant" || name == "chlo.constant") return importConstant(op, builder);
  if (llvm::is_contained({"tuple", "optimization_barrier", "create_token", "after_all"}, name)) return inputs;
  if (name == "get_tuple_element") {
    const auto tuple = mlir::dyn_cast<mlir::TupleType>(op->getOperand(0).getType());
    const uint64_t index = op->getAttrOfType<mlir::IntegerAttr>("index").getValue().getZExtValue();
    if (!tuple || index >= tuple.size()) fail("{} has no element {}", op->getOperand(0).getType(), index);
    return Values(llvm::ArrayRef(inputs).slice(tensorTypesOf(tuple.getTypes().take_front(index)).size(),
                                               tensorTypesOf(tuple.getType(index)).size()));
  }
  if (isLifted_) return !name.empty() && keepsScalar(op) ? inputs : importLeaf(op, builder, inputs);
  if (name == "while") return importLoop(op, builder, inputs);
  if (name == "if" || name == "case") {
    if (inputs.size() != 1) fail("it must choose by one tensor, but has {}", inputs.size());
    if (name == "case") return importBranches(op, builder, builder.cast(inputs[0], DType::U32), 0, op->getNumRegions());
    return importBranch(
        builder, inputs[0], [&](ValueRange) { return importRegion(op->getRegion(0), builder, {}); },
        [&](ValueRange) { return importRegion(op->getRegion(1), builder, {}); });
  }
  std::string reason;
  try {
    return importLeaf(op, builder, inputs);
  } catch (const Unsupported& error) {
    reason = error.what();
  }
  const mlir::StringAttr cause = reason.empty() ? nullptr : builder.ir.getStringAttr(reason);
  return hub::OpaqueOp::create(builder.ir, builder.location, tensorTypesOf(op->getResultTypes()), inputs,
                               op->getName().getIdentifier(), cause)
      .getResults();
}

Values Importer::importLeaf(Operation* op, Builder& builder, Values inputs) {
  const OpRow* row = rowFor(op, builder, inputs);
  const bool isBitcast = row != nullptr && row->name == "bitcast_convert" && isScalar(op->getResult(0).getType());
  if (isLifted_ && (row == nullptr || (row->kind != Kind::Elementwise && !isBitcast)))
    unsupported("its region holds {}, which is not elementwise", op->getName().getStringRef());
  if (row == nullptr) unsupported("");
  if (inputs.size() != op->getNumOperands() || !llvm::all_of(op->getResultTypes(), llvm::IsaPred<mlir::TensorType>))
    unsupported("it takes or gives a tuple or a token");
  if (!llvm::all_of(inputs, hub::hasRank)) unsupported("the rank of an input is not known");
  const bool seesReals = row->kind != Kind::Layout;
  for (auto [input, type] : llvm::zip(inputs, op->getOperandTypes()))
    if (seesReals && quantizationOf(type)) input = dequantize(builder, input, quantizationOf(type));
  const auto regions =
      llvm::map_to_vector(op->getRegions(), [&](mlir::Region& region) { return computationOf(region); });
  HloNode node(op, builder, inputs, seesReals);
  Values results = row->import(node, regions);
  for (auto [result, type] : llvm::zip(results, op->getResultTypes()))
    if (seesReals && quantizationOf(type)) result = quantize(builder, result, quantizationOf(type));
  return results;
}

Values Importer::importConstant(Operation* op, Builder& builder) {
  const auto value = op->getAttrOfType<mlir::ElementsAttr>("value");
  const ShapeRef shape = value.getShapedType().getShape();
  const DType type = hub::dtypeOf(op->getResult(0));
  elementCount(shape);
  auto dense = mlir::dyn_cast<mlir::DenseIntOrFPElementsAttr>(value);
  if (dense && dense.isSplat() && !shape.empty()) {
    const Tensor element = hub::toTensor(dense.resizeSplat(dense.getType().clone(ShapeRef())));
    return {builder.broadcast(builder.constant(element.reinterpreted(type, {})), shape)};
  }
  // A function's weights are shared by all its calls.
  mlir::ElementsAttr& stored = weights_[value];
  if (!stored || hub::dtypeOf(stored.getType()) != type)
    stored = hub::toAttribute(hub::toTensor(value).reinterpreted(type, shape), op->getContext());
  return {hub::ConstantOp::create(builder.ir, builder.location, stored.getType(), stored)};
}

Computation Importer::computationOf(mlir::Region& region) {
  const auto isQuantized = [](mlir::Type type) { return static_cast<bool>(quantizationOf(type)); };
  const auto declared = llvm::to_vector(region.getArgumentTypes());
  if (!llvm::all_of(declared, isScalar)) unsupported("its region takes more than scalars");
  Computation computation{tensorTypesOf(declared)};
  for (auto [type, source] : llvm::zip(computation.argumentTypes, declared))
    if (isQuantized(source)) type = mlir::RankedTensorType::get({}, quantizationOf(source).getExpressedType());
  computation.build = [this, &region, declared](Builder& builder, ValueRange given) {
    const llvm::SaveAndRestore lifted(isLifted_, true);
    Values arguments(given);
    for (auto [argument, type] : llvm::zip(arguments, declared))
      if (quantizationOf(type)) argument = quantize(builder, argument, quantizationOf(type));
    Values results = importRegion(region, builder, arguments);
    for (auto [result, type] : llvm::zip(results, region.front().back().getOperandTypes()))
      if (quantizationOf(type)) result = dequantize(builder, result, quantizationOf(type));
    return results;
  };
  return computation;
}

//===--- Control flow ---===//

Values Importer::importLoop(Operation* op, Builder& builder, const Values& inputs) {
  // The regions take the declared types, which may be wider than those of the first values.
  const auto types = tensorTypesOf(op->getOperandTypes());
  std::array<mlir::Region, 2> regions;
  for (auto [region, source] : llvm::zip(regions, op->getRegions()))
    builder.fillRegion(region, types, [&](ValueRange now) { return importRegion(source, builder, now); });
  auto loop = hub::WhileOp::create(builder.ir, builder.location, types, inputs);
  for (auto [own, region] : llvm::zip(loop->getRegions(), regions)) own.takeBody(region);
  hub::inferResultShapes(loop);
  return loop.getResults();
}

Values Importer::importBranch(Builder& builder, Value condition, Builder::Definition yes, Builder::Definition no) {
  std::array<mlir::Region, 2> regions;
  builder.fillRegion(regions[0], {}, yes);
  builder.fillRegion(regions[1], {}, no);
  auto branch = hub::IfOp::create(builder.ir, builder.location, regions[0].front().back().getOperandTypes(), condition);
  for (auto [own, region] : llvm::zip(branch->getRegions(), regions)) own.takeBody(region);
  hub::inferResultShapes(branch);
  return branch.getResults();
}

Values Importer::importBranches(Operation* op, Builder& builder, Value index, unsigned first, unsigned end) {
  if (end - first == 1) return importRegion(op->getRegion(first), builder, {});
  const unsigned middle = (first + end) / 2;
  return importBranch(
      builder, builder.map(Fn::Less, {index, builder.integer(middle, DType::U32)}),
      [&](ValueRange) { return importBranches(op, builder, index, first, middle); },
      [&](ValueRange) { return importBranches(op, builder, index, middle, end); });
}

} // namespace tensmith::import::xla
