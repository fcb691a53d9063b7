#include "export/stablehlo/Writer.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/stablehlo/Dialect.h"

namespace tensmith::exporter::xla {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::ValueRange;

/// MLIR prints more bools than this as bits, which its releases pack in different ways.
constexpr int64_t kMostPrintedBools = 100;

void checkType(Value value) {
  if (hub::dtypeOf(value) == DType::String) fail("StableHLO has no strings");
  if (!hub::hasRank(value)) fail("StableHLO needs the rank of every tensor; give the inputs' shapes with --shape");
}

Values fitAll(Writer& writer, Values values, mlir::TypeRange types) {
  for (auto [value, type] : llvm::zip(values, types)) value = writer.fit(value, type);
  return values;
}

Values writeLoop(Writer& writer, hub::WhileOp op) {
  const auto types = llvm::to_vector(op.getBody().getArgumentTypes());
  Operation* loop = writer.create("while", fitAll(writer, writer[op.getInitial()], types), types, {}, 2);
  writer.fill(loop->getRegion(0), types, [&](ValueRange now) {
    const Value test = writer.inlineRegion(op.getCondition(), now)[0];
    const auto scalar = mlir::RankedTensorType::get({}, hub::elementTypeOf(test));
    return Values{test.getType() == scalar ? test : writer.make("reshape", test, scalar)};
  });
  writer.fill(loop->getRegion(1), types,
              [&](ValueRange now) { return fitAll(writer, writer.inlineRegion(op.getBody(), now), types); });
  return loop->getResults();
}

Values writeBranch(Writer& writer, hub::IfOp op) {
  Operation* branch =
      writer.create("if", writer[writer.hub.reshape(op.getCondition(), {})], op.getResultTypes(), {}, 2);
  for (unsigned side = 0; side < 2; ++side)
    writer.fill(branch->getRegion(side), {}, [&](ValueRange) {
      return fitAll(writer, writer.inlineRegion(op->getRegion(side), {}), op.getResultTypes());
    });
  return branch->getResults();
}

Values writeControl(Writer& writer, Operation* op) {
  if (auto loop = mlir::dyn_cast<hub::WhileOp>(op)) return writeLoop(writer, loop);
  if (auto branch = mlir::dyn_cast<hub::IfOp>(op)) return writeBranch(writer, branch);
  return {};
}

} // namespace

Writer::Writer(mlir::func::FuncOp source, llvm::StringRef dialect)
    : hub(source), spelling(source.getContext(), dialect),
      hasFreeInputs(!llvm::all_of(source.getArguments(), [](mlir::Value input) { return hub::hasStaticShape(input); })),
      source_(source), dialect_(dialect), ir_(source.getContext()) {}

mlir::OwningOpRef<mlir::func::FuncOp> Writer::write() {
  llvm::for_each(source_.getArguments(), checkType);
  mlir::OwningOpRef<mlir::func::FuncOp> function = source_.cloneWithoutRegions();
  entry_ = function->addEntryBlock();
  ir_.setInsertionPointToEnd(entry_);
  const Values results = inlineRegion(source_.getBody(), entry_->getArguments());
  mlir::func::ReturnOp::create(ir_, source_.getLoc(), results);
  return function;
}

Values Writer::inlineRegion(mlir::Region& source, ValueRange arguments) {
  const llvm::ScopedHashTableScope<Value, Value> scope(written_);
  for (auto [argument, value] : llvm::zip(source.getArguments(), arguments))
    written_.insert(argument, fit(value, argument.getType()));
  for (Operation& op : source.front().without_terminator())
    if (!mlir::isa<hub::ConstantOp>(op)) writeOp(&op);
  return (*this)[source.front().back().getOperands()];
}

void Writer::writeOp(Operation* op) {
  const mlir::OpBuilder::InsertionGuard guard(hub.ir);
  const mlir::Location outer = std::exchange(hub.location, op->getLoc());
  hub.ir.setInsertionPoint(op);
  hub::atNode(op, [&] {
    llvm::for_each(op->getResults(), checkType);
    Values results;
    if (const Value wide = withWideSums(hub, op)) results = {(*this)[wide]};
    for (const auto family : {writeSizeArithmetic, writeMap, writeLayout, writeLayer, writeControl})
      if (results.empty()) results = family(*this, op);
    if (results.empty()) fail("StableHLO has no op for {}", op->getName().getStringRef());
    for (auto [source, result] : llvm::zip(op->getResults(), results))
      written_.insert(source, fit(result, source.getType()));
  });
  hub.location = outer;
}

Value Writer::writeConstant(hub::ConstantOp op) {
  if (const Value known = constants_.lookup(op.getValue())) return known;
  hub::atNode(op, [&] { checkType(op); });
  const mlir::OpBuilder::InsertionGuard guard(ir_);
  ir_.setInsertionPointToStart(entry_);
  Tensor tensor = hub::toTensor(op.getValue());
  if (tensor.type() == DType::Bool && tensor.count() > kMostPrintedBools)
    tensor = tensor.reinterpreted(DType::I8, tensor.shape());
  const mlir::DenseElementsAttr value = toDense(tensor, op.getContext());
  return constants_[op.getValue()] = fit(make("constant", {}, value.getType(), {{"value", value}}), op.getType());
}

Value Writer::operator[](Value source) {
  if (auto constant = source.getDefiningOp<hub::ConstantOp>()) return writeConstant(constant);
  if (written_.count(source) == 0) writeOp(source.getDefiningOp());
  return written_.lookup(source);
}

Values Writer::operator[](ValueRange sources) {
  return llvm::map_to_vector(sources, [&](Value source) { return (*this)[source]; });
}

Operation* Writer::create(llvm::StringRef name, ValueRange operands, mlir::TypeRange results, Attributes attributes,
                          unsigned regions) {
  mlir::OperationState state(hub.location, name.contains('.') ? name.str() : (dialect_ + "." + name).str(), operands,
                             results, attributes);
  for (; regions > 0; --regions) state.addRegion();
  return ir_.create(state);
}

Value Writer::compare(llvm::StringRef direction, Value a, Value b) {
  // Where XLA works out shapes, it takes integers for unsigned unless it is told.
  const DType type = hub::dtypeOf(a);
  const llvm::StringRef order = isSigned(type) ? "SIGNED" : isFloat(type) || isComplex(type) ? "FLOAT" : "UNSIGNED";
  return make("compare", {a, b}, mlir::RankedTensorType::get(hub::shapeOf(a), ir_.getI1Type()),
              {{"comparison_direction", spelling.enumerator("comparison_direction", direction)},
               {"compare_type", spelling.enumerator("comparison_type", order)}});
}

Value Writer::fit(Value value, mlir::Type type) {
  return value.getType() == type ? value : make("convert", value, type);
}

Value Writer::broadcast(Value value, ShapeRef axes, llvm::ArrayRef<Size> shape) {
  const Shape numbers = llvm::map_to_vector<6>(shape, std::mem_fn(&Size::number));
  const auto type = mlir::RankedTensorType::get(numbers, hub::elementTypeOf(value));
  const mlir::NamedAttribute list("broadcast_dimensions", spelling.list(axes));
  if (isStatic(numbers) && hub::hasStaticShape(value))
    return type == value.getType() ? value : make("broadcast_in_dim", value, type, list);
  return make("dynamic_broadcast_in_dim", {value, (*this)[import::toVector(hub, shape)]}, type, list);
}

void Writer::fill(mlir::Region& region, mlir::TypeRange arguments, llvm::function_ref<Values(ValueRange)> define) {
  const mlir::OpBuilder::InsertionGuard guard(ir_);
  mlir::Block* block =
      ir_.createBlock(&region, {}, arguments, llvm::SmallVector<mlir::Location>(arguments.size(), hub.location));
  const Values results = define(block->getArguments());
  create("return", results, {});
}

void Writer::fillCombiner(Operation* op, std::optional<hub::Reduce> kind) {
  const mlir::Type scalar = mlir::RankedTensorType::get({}, hub::elementTypeOf(op->getResult(0)));
  const bool bools = hub::dtypeOf(scalar) == DType::Bool;
  llvm::StringRef name = bools ? "or" : "add";
  if (kind == hub::Reduce::Product) name = bools ? "and" : "multiply";
  if (kind == hub::Reduce::Max) name = bools ? "or" : "maximum";
  if (kind == hub::Reduce::Min) name = bools ? "and" : "minimum";
  fill(op->getRegion(0), {scalar, scalar},
       [&](ValueRange pair) { return Values{kind ? make(name, pair, scalar) : pair[1]}; });
}

import::Expression asExpression(import::Builder& builder, const Size& size) { return {builder, size.vector(builder)}; }

Size asSize(import::Builder& builder, Value vector) {
  const Tensor known = import::evaluateKnown(vector);
  return known ? Size(known.integerAt(0)) : Size(builder, vector);
}

Sizes broadcastSizes(import::Builder& builder, llvm::ArrayRef<Sizes> shapes) {
  Sizes result;
  for (const Sizes& shape : shapes) {
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (auto [total, size] : llvm::zip(llvm::reverse(result), llvm::reverse(shape))) {
      if (total.number() == 1 || (size.known() && size.number() != 1))
        total = size;
      else if (!total.known() && !size.known())
        total = {builder, select(equal(asExpression(builder, total), 1), asExpression(builder, size),
                                 asExpression(builder, total))};
    }
  }
  return result;
}

mlir::DenseElementsAttr toDense(const Tensor& tensor, mlir::MLIRContext* context) {
  if (tensor.type() == DType::String) fail("StableHLO has no strings");
  const auto type = mlir::RankedTensorType::get(tensor.shape(), hub::typeFor(tensor.type(), context));
  if (tensor.type() == DType::Bool)
    return mlir::DenseElementsAttr::get(type, llvm::ArrayRef<bool>(tensor.values<bool>()));
  return mlir::DenseElementsAttr::getFromRawBuffer(
      type, {reinterpret_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.byteSize())});
}

} // namespace tensmith::exporter::xla
