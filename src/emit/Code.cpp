#include "emit/Code.h"

#include "support/Elements.h"

#include "support/Error.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include <bit>

namespace tensmith::emit {
namespace {

namespace ll = mlir::LLVM;

constexpr int64_t kAdvanceTag = 100;
constexpr int64_t kSplatTag = 200;

llvm::SmallVector<mlir::Value> irOf(llvm::ArrayRef<Value> values) {
  return llvm::map_to_vector(values, [](const Value& value) { return value.ir; });
}

/// Bools lie in memory as bytes.
DType storedType(DType type) { return type == DType::Bool ? DType::U8 : type; }

} // namespace

Module::Module() {
  context.loadDialect<ll::LLVMDialect>();
  ir = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
}

//===--- Indices and pointers ---===//

Index::Index(const Value& variable)
    : variable(variable ? variable.code->convert(variable, variable.code->word) : variable) {}

Index operator+(const Index& a, const Index& b) {
  Index sum = a.variable ? a : b;
  if (a.variable && b.variable) sum.variable = a.variable.code->binary(Binary::Add, a.variable, b.variable);
  sum.constant = a.constant + b.constant;
  return sum;
}

Index operator*(const Index& a, int64_t factor) {
  Index product = a.constant * factor;
  if (!a.variable || factor == 0) return product;
  Code& code = *a.variable.code;
  product.variable = factor == 1 ? a.variable : code.binary(Binary::Mul, a.variable, code.integer(code.word, factor));
  return product;
}

std::pair<Index, Index> divide(const Index& index, int64_t divisor) {
  if (divisor == 1) return {index, 0};
  if (!index.variable) return {index.constant / divisor, index.constant % divisor};
  Code& code = *index.variable.code;
  const Value whole = code.valueOf(index);
  const DType positive = code.word == DType::I64 ? DType::U64 : DType::U32;
  const Index quotient = code.binary(Binary::Div, code.bitcast(whole, positive), code.integer(positive, divisor));
  return {quotient, Index(whole) + quotient * -divisor};
}

Indices delinearize(Index index, ShapeRef shape) {
  Indices coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (elementCount(shape.take_front(axis)) == 1)
      coordinates[axis] = index;
    else
      std::tie(index, coordinates[axis]) = divide(index, shape[axis]);
  }
  return coordinates;
}

Pointer Pointer::operator+(const Index& elements) const {
  return {code, elements.variable ? code->advance(base, storedType(type), elements.variable) : base, type,
          offset + elements.constant * sizeOf(type), readOnly};
}

mlir::Value Pointer::address() const {
  return offset == 0 ? base : code->advance(base, DType::U8, code->integer(code->word, offset));
}

Value Pointer::load(int64_t lanes, int64_t stride) const {
  if (stride == 0) lanes = 1;
  if (lanes > 1 && stride != 1) {
    Values scalars;
    for (int64_t lane = 0; lane < lanes; ++lane) scalars.push_back((*this + lane * stride).load());
    return code->fromLanes(scalars);
  }
  const DType stored = storedType(type);
  auto loaded = ll::LoadOp::create(code->ir_, code->location_, code->typeOf(stored, lanes), address(), sizeOf(stored));
  loaded.setInvariant(readOnly);
  return code->convert({code, loaded, stored, lanes}, type);
}

void Pointer::store(const Value& value, int64_t stride) const {
  if (value.lanes > 1 && stride != 1) {
    for (int32_t lane = 0; lane < value.lanes; ++lane) (*this + lane * stride).store(code->shuffle(value, value, lane));
    return;
  }
  const Value stored = code->convert(value, storedType(value.type));
  ll::StoreOp::create(code->ir_, code->location_, stored.ir, address(), sizeOf(stored.type));
}

void Pointer::prefetch() const {
  const auto flag = [&](int64_t value) { return code->integer(DType::I32, value).ir; };
  // A read of data, into the second-level cache.
  code->intrinsic("llvm.prefetch", DType::I32, 0, {address(), flag(0), flag(2), flag(1)});
}

Pointer Pointer::follow(DType pointee) const {
  return {code, ll::LoadOp::create(code->ir_, code->location_, code->pointerType(), address()), pointee};
}

void Pointer::storeAddress(const Pointer& pointer) const {
  ll::StoreOp::create(code->ir_, code->location_, pointer.address(), address());
}

//===--- Functions, types and constants ---===//

Code::Code(mlir::ModuleOp module, const Target& target, llvm::StringRef name, llvm::StringRef parameters, bool exported)
    : target(target), word(target.pointerBytes == 8 ? DType::I64 : DType::I32), module_(module),
      ir_(mlir::OpBuilder::atBlockEnd(module.getBody())), location_(module.getLoc()) {
  llvm::SmallVector<mlir::Type> types;
  for (const char letter : parameters) types.push_back(letter == 'p' ? pointerType() : typeOf(word, 1));
  const mlir::Type result = exported ? mlir::Type(ir_.getI32Type()) : ll::LLVMVoidType::get(ir_.getContext());
  auto function = ll::LLVMFuncOp::create(ir_, location_, name, ll::LLVMFunctionType::get(result, types),
                                         exported ? ll::Linkage::External : ll::Linkage::Internal);
  function.setNoUnwind(true);
  entry_ = function.addEntryBlock(ir_);
  enter(entry_);
}

Pointer Code::pointerParameter(unsigned index, DType pointee) { return {this, entry_->getArgument(index), pointee}; }
Value Code::integerParameter(unsigned index) { return {this, entry_->getArgument(index), word}; }

void Code::leave(const Value& status) {
  ll::ReturnOp::create(ir_, location_, status ? mlir::ValueRange(status.ir) : mlir::ValueRange());
}

mlir::Type Code::typeOf(DType type, int64_t lanes) {
  mlir::Type element = ir_.getIntegerType(type == DType::Bool ? 1 : 8 * sizeOf(type));
  if (type == DType::F32) element = ir_.getF32Type();
  if (type == DType::F64) element = ir_.getF64Type();
  return lanes == 1 ? element : mlir::VectorType::get({lanes}, element);
}

mlir::Type Code::pointerType() { return ll::LLVMPointerType::get(ir_.getContext()); }

Value Code::constant(DType type, int64_t lanes, mlir::TypedAttr element) {
  mlir::TypedAttr attribute = element;
  if (lanes > 1) attribute = mlir::DenseElementsAttr::get(mlir::cast<mlir::ShapedType>(typeOf(type, lanes)), element);
  mlir::Value& known = constants_[attribute];
  if (!known) {
    mlir::OpBuilder top = mlir::OpBuilder::atBlockBegin(entry_);
    known = ll::ConstantOp::create(top, location_, attribute.getType(), attribute);
  }
  return {this, known, type, lanes};
}

Value Code::integer(DType type, int64_t value, int64_t lanes) {
  if (isFloat(type) && !isHalf(type)) return real(type, static_cast<double>(value), lanes);
  const mlir::Type element = typeOf(type, 1);
  const llvm::APInt bits = llvm::APInt(64, value).trunc(element.getIntOrFloatBitWidth());
  return constant(type, lanes, ir_.getIntegerAttr(element, bits));
}

Value Code::real(DType type, double value, int64_t lanes) {
  if (!isFloat(type)) return integer(type, static_cast<int64_t>(value), lanes);
  return constant(type, lanes, ir_.getFloatAttr(typeOf(type, 1), value));
}

Value Code::fromBits(DType type, int64_t bits) {
  if (type == DType::F32) return real(type, std::bit_cast<float>(static_cast<uint32_t>(bits)));
  return type == DType::F64 ? real(type, std::bit_cast<double>(bits)) : integer(type, bits);
}

Value Code::valueOf(const Index& index) {
  if (!index.variable) return integer(word, index.constant);
  return index.constant == 0 ? index.variable : binary(Binary::Add, index.variable, integer(word, index.constant));
}

Pointer Code::stack(DType type, int64_t count) {
  const mlir::Value size = integer(word, count).ir;
  mlir::OpBuilder top(ir_.getContext());
  top.setInsertionPointAfterValue(size);
  return {this, ll::AllocaOp::create(top, location_, pointerType(), typeOf(type, 1), size, target.vectorBytes), type};
}

Pointer Code::table(llvm::ArrayRef<int64_t> values) {
  const auto count = static_cast<int64_t>(values.size());
  mlir::OpBuilder top = mlir::OpBuilder::atBlockBegin(module_.getBody());
  const mlir::Type element = typeOf(word, 1);
  const auto words =
      llvm::map_to_vector(values, [&](int64_t value) { return llvm::APInt(64, value).trunc(8 * sizeOf(word)); });
  const auto content = mlir::DenseElementsAttr::get(mlir::RankedTensorType::get({count}, element), words);
  const std::string name = format("table{}", module_.getBody()->getOperations().size());
  ll::GlobalOp::create(top, location_, ll::LLVMArrayType::get(element, count), true, ll::Linkage::Private, name,
                       content);
  return function(name).as(word);
}

Pointer Code::function(llvm::StringRef name) {
  return {this, ll::AddressOfOp::create(ir_, location_, pointerType(), name)};
}

//===--- Instructions ---===//

mlir::Value Code::shared(int64_t tag, mlir::Value a, mlir::Value b, llvm::function_ref<mlir::Value()> make) {
  const Key key(tag, a, b);
  if (const mlir::Value known = shared_.lookup(key)) return known;
  const mlir::Value made = make();
  sharedOrder_.push_back(key);
  return shared_[key] = made;
}

void Code::scoped(llvm::function_ref<void()> body) {
  const size_t outer = sharedOrder_.size();
  body();
  for (; sharedOrder_.size() > outer; sharedOrder_.pop_back()) shared_.erase(sharedOrder_.back());
}

mlir::Value Code::advance(mlir::Value base, DType type, const Value& elements) {
  return shared(kAdvanceTag + sizeOf(type), base, elements.ir, [&] {
    return ll::GEPOp::create(ir_, location_, pointerType(), typeOf(type, 1), base, mlir::ValueRange(elements.ir));
  });
}

void Code::unify(llvm::ArrayRef<Value*> values) {
  int64_t lanes = 1;
  for (const Value* value : values) lanes = std::max(lanes, value->lanes);
  for (Value* value : values) *value = splat(*value, lanes);
}

Value Code::binary(Binary op, Value a, Value b) {
  unify({&a, &b});
  const bool real = isFloat(a.type);
  const bool sign = isSigned(a.type);
  const auto make = [&]<class Op>() -> mlir::Value { return Op::create(ir_, location_, a.ir, b.ir); };
  const auto pick = [&]<class First, class Second>(bool first) {
    return first ? make.operator()<First>() : make.operator()<Second>();
  };
  a.ir = shared(2 * static_cast<int64_t>(op) + (sign ? 1 : 0), a.ir, b.ir, [&] {
    switch (op) {
    case Binary::Add: return pick.operator()<ll::FAddOp, ll::AddOp>(real);
    case Binary::Sub: return pick.operator()<ll::FSubOp, ll::SubOp>(real);
    case Binary::Mul: return pick.operator()<ll::FMulOp, ll::MulOp>(real);
    case Binary::Div: return real ? make.operator()<ll::FDivOp>() : pick.operator()<ll::SDivOp, ll::UDivOp>(sign);
    case Binary::Rem: return real ? make.operator()<ll::FRemOp>() : pick.operator()<ll::SRemOp, ll::URemOp>(sign);
    case Binary::And: return make.operator()<ll::AndOp>();
    case Binary::Or: return make.operator()<ll::OrOp>();
    case Binary::Xor: return make.operator()<ll::XOrOp>();
    case Binary::ShiftLeft: return make.operator()<ll::ShlOp>();
    default: return pick.operator()<ll::AShrOp, ll::LShrOp>(sign);
    }
  });
  return a;
}

Value Code::negate(const Value& value) {
  if (!isFloat(value.type)) return binary(Binary::Sub, integer(value.type, 0), value);
  return {this, ll::FNegOp::create(ir_, location_, value.ir), value.type, value.lanes};
}

Value Code::compare(Relation relation, Value a, Value b) {
  using F = ll::FCmpPredicate;
  using I = ll::ICmpPredicate;
  constexpr std::array kFloat = {F::oeq, F::une, F::olt, F::ole, F::uno};
  constexpr std::array kSigned = {I::eq, I::ne, I::slt, I::sle};
  constexpr std::array kUnsigned = {I::eq, I::ne, I::ult, I::ule};
  unify({&a, &b});
  const auto which = static_cast<size_t>(relation);
  if (isFloat(a.type))
    return {this, ll::FCmpOp::create(ir_, location_, kFloat[which], a.ir, b.ir), DType::Bool, a.lanes};
  const I predicate = (isSigned(a.type) ? kSigned : kUnsigned)[which];
  return {this, ll::ICmpOp::create(ir_, location_, predicate, a.ir, b.ir), DType::Bool, a.lanes};
}

Value Code::select(Value condition, Value a, Value b) {
  unify({&condition, &a, &b});
  return {this, ll::SelectOp::create(ir_, location_, condition.ir, a.ir, b.ir), a.type, a.lanes};
}

Value Code::convert(const Value& value, DType type, bool fits) {
  const DType from = value.type;
  if (from == type) return value;
  if (type == DType::Bool) return compare(Relation::NotEqual, value, integer(from, 0));
  const mlir::Type result = typeOf(type, value.lanes);
  const auto make = [&]<class Op>() {
    return Value{this, Op::create(ir_, location_, result, value.ir), type, value.lanes};
  };
  if (isFloat(from) && isFloat(type))
    return type == DType::F64 ? make.operator()<ll::FPExtOp>() : make.operator()<ll::FPTruncOp>();
  if (isFloat(from)) return isSigned(type) ? make.operator()<ll::FPToSIOp>() : make.operator()<ll::FPToUIOp>();
  if (isFloat(type)) return isSigned(from) ? make.operator()<ll::SIToFPOp>() : make.operator()<ll::UIToFPOp>();
  if (result == value.ir.getType()) return {this, value.ir, type, value.lanes};
  if (sizeOf(type) < sizeOf(from)) {
    const auto promise = isSigned(type) ? ll::IntegerOverflowFlags::nsw : ll::IntegerOverflowFlags::nuw;
    const auto flags = fits ? promise : ll::IntegerOverflowFlags::none;
    return {this, ll::TruncOp::create(ir_, location_, result, value.ir, flags), type, value.lanes};
  }
  return isSigned(from) ? make.operator()<ll::SExtOp>() : make.operator()<ll::ZExtOp>();
}

Value Code::bitcast(const Value& value, DType type) {
  const int64_t lanes = value.lanes * sizeOf(value.type) / sizeOf(type);
  const mlir::Type result = typeOf(type, lanes);
  if (result == value.ir.getType()) return {this, value.ir, type, lanes};
  return {this, ll::BitcastOp::create(ir_, location_, result, value.ir), type, lanes};
}

Value Code::splat(const Value& value, int64_t lanes) {
  if (value.lanes == lanes) return value;
  if (auto known = value.ir.getDefiningOp<ll::ConstantOp>())
    return constant(value.type, lanes, mlir::cast<mlir::TypedAttr>(known.getValue()));
  const mlir::Value vector = shared(kSplatTag + lanes, value.ir, {}, [&] {
    const mlir::Value zeros = integer(value.type, 0, lanes).ir;
    const mlir::Value first = ll::InsertElementOp::create(ir_, location_, zeros, value.ir, integer(DType::I32, 0).ir);
    return ll::ShuffleVectorOp::create(ir_, location_, first, zeros, llvm::SmallVector<int32_t>(lanes, 0));
  });
  return {this, vector, value.type, lanes};
}

Value Code::shuffle(const Value& a, const Value& b, llvm::ArrayRef<int32_t> picks) {
  if (a.lanes == 1) return fromLanes(llvm::map_to_vector(picks, [&](int32_t pick) { return pick == 1 ? b : a; }));
  if (picks.size() == 1) {
    const mlir::Value lane = integer(DType::I32, picks[0] % a.lanes).ir;
    return {this, ll::ExtractElementOp::create(ir_, location_, picks[0] < a.lanes ? a.ir : b.ir, lane), a.type};
  }
  return {this, ll::ShuffleVectorOp::create(ir_, location_, a.ir, b.ir, picks), a.type,
          static_cast<int64_t>(picks.size())};
}

Value Code::fromLanes(llvm::ArrayRef<Value> scalars) {
  if (scalars.size() == 1) return scalars.front();
  Value vector = integer(scalars.front().type, 0, static_cast<int64_t>(scalars.size()));
  for (int64_t lane = 0; lane < vector.lanes; ++lane)
    vector.ir = ll::InsertElementOp::create(ir_, location_, vector.ir, scalars[lane].ir, integer(DType::I32, lane).ir);
  return vector;
}

Value Code::intrinsic(llvm::StringRef name, DType type, int64_t lanes, llvm::ArrayRef<mlir::Value> arguments) {
  const mlir::StringAttr symbol = ir_.getStringAttr(name);
  if (lanes == 0) {
    ll::CallIntrinsicOp::create(ir_, location_, symbol, mlir::ValueRange(arguments));
    return {};
  }
  auto call = ll::CallIntrinsicOp::create(ir_, location_, typeOf(type, lanes), symbol, mlir::ValueRange(arguments));
  return {this, call->getResult(0), type, lanes};
}

void Code::declare(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments) {
  if (module_.lookupSymbol(name) != nullptr) return;
  mlir::OpBuilder top = mlir::OpBuilder::atBlockBegin(module_.getBody());
  ll::LLVMFuncOp::create(top, location_, name,
                         ll::LLVMFunctionType::get(result, llvm::to_vector(arguments.getTypes())));
}

Value Code::library(llvm::StringRef name, llvm::ArrayRef<Value> arguments) {
  const mlir::Type real = arguments.front().ir.getType();
  declare(name, real, irOf(arguments));
  return {this, ll::CallOp::create(ir_, location_, real, name, irOf(arguments)).getResult(), arguments.front().type};
}

void Code::callOutside(llvm::StringRef name, llvm::ArrayRef<mlir::Value> arguments) {
  declare(name, ll::LLVMVoidType::get(ir_.getContext()), arguments);
  call(name, arguments);
}

void Code::call(llvm::StringRef name, llvm::ArrayRef<mlir::Value> arguments) {
  ll::CallOp::create(ir_, location_, mlir::TypeRange(), name, mlir::ValueRange(arguments));
}

void Code::call(const Pointer& callee, llvm::ArrayRef<mlir::Value> arguments) {
  const auto parameters = llvm::to_vector(mlir::ValueRange(arguments).getTypes());
  llvm::SmallVector<mlir::Value> operands = {callee.address()};
  llvm::append_range(operands, arguments);
  ll::CallOp::create(ir_, location_, ll::LLVMFunctionType::get(ll::LLVMVoidType::get(ir_.getContext()), parameters),
                     operands);
}

//===--- Control flow ---===//

mlir::Block* Code::newBlock() { return &entry_->getParent()->emplaceBlock(); }

void Code::enter(mlir::Block* block) {
  // Blocks lie in the order in which they are filled.
  mlir::Region::BlockListType& blocks = entry_->getParent()->getBlocks();
  if (block != &blocks.back()) blocks.splice(blocks.end(), blocks, block->getIterator());
  ir_.setInsertionPointToEnd(block);
}

void Code::jump(mlir::Block* block) { ll::BrOp::create(ir_, location_, block); }

void Code::jump(const Value& condition, mlir::Block* then, mlir::Block* otherwise) {
  ll::CondBrOp::create(ir_, location_, condition.ir, then, otherwise);
}

Values Code::loop(const Index& begin, const Index& end, Values carried,
                  llvm::function_ref<Values(Index, Values)> body) {
  const bool counted = !begin.variable && !end.variable;
  if (counted && end.constant - begin.constant <= 1)
    return end.constant > begin.constant ? body(begin, carried) : carried;
  const Value last = valueOf(end);
  mlir::Block* iteration = newBlock();
  mlir::Block* after = newBlock();
  const auto argumentsOf = [&](mlir::Block* block) {
    Values arguments = carried;
    for (Value& argument : arguments) argument.ir = block->addArgument(argument.ir.getType(), location_);
    return arguments;
  };
  const auto next = [&](const Value& index, const Values& values, bool certain) {
    llvm::SmallVector<mlir::Value> arguments = irOf(values);
    arguments.push_back(index.ir);
    if (certain)
      ll::BrOp::create(ir_, location_, arguments, iteration);
    else
      ll::CondBrOp::create(ir_, location_, compare(Relation::Less, index, last).ir, iteration, arguments, after,
                           irOf(values));
  };
  next(valueOf(begin), carried, counted);
  enter(iteration);
  scoped([&] {
    const Values arguments = argumentsOf(iteration);
    const Index index = Value{this, iteration->addArgument(typeOf(word, 1), location_), word};
    const Values results = body(index, arguments);
    next(valueOf(index + 1), results, false);
  });
  enter(after);
  return argumentsOf(after);
}

void Code::loop(const Index& begin, const Index& end, llvm::function_ref<void(Index)> body) {
  loop(begin, end, {}, [&](const Index& index, const Values& none) {
    body(index);
    return none;
  });
}

void Code::branch(const Value& condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise) {
  mlir::Block* taken = newBlock();
  mlir::Block* after = newBlock();
  mlir::Block* skipped = otherwise ? newBlock() : after;
  jump(condition, taken, skipped);
  for (const auto& [block, body] : {std::pair(taken, then), std::pair(skipped, otherwise)}) {
    if (!body) continue;
    enter(block);
    scoped(body);
    jump(after);
  }
  enter(after);
}

} // namespace tensmith::emit
