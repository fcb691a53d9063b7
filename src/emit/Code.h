// A thin builder for MLIR's LLVM dialect, so that an emitter reads like the loop nest that it makes.
#pragma once

#include "support/DType.h"
#include "support/Shape.h"
#include "target/Target.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>

namespace tensmith::emit {

class Code;

/// A scalar (one lane) or a vector. Where the two meet, the scalar is broadcast.
struct Value {
  Code* code = nullptr;
  mlir::Value ir;
  DType type = DType::I64;
  int64_t lanes = 1;

  explicit operator bool() const { return code != nullptr; }
};

using Values = llvm::SmallVector<Value, 16>;

/// A non-negative position or a signed offset: a constant, plus perhaps a part known at run time. Keeping the constant
/// apart lets the addresses of a whole tile share one register.
struct Index {
  Value variable;
  int64_t constant = 0;

  Index(int64_t constant = 0) : constant(constant) {} // NOLINT(google-explicit-constructor)
  Index(const Value& variable);                       // NOLINT(google-explicit-constructor)
};

using Indices = llvm::SmallVector<Index, 6>;

Index operator+(const Index& a, const Index& b);
Index operator*(const Index& a, int64_t factor);
/// Quotient and remainder.
std::pair<Index, Index> divide(const Index& index, int64_t divisor);
/// The coordinates of the row-major position `index` in `shape`.
Indices delinearize(Index index, ShapeRef shape);

struct Pointer {
  Code* code = nullptr;
  mlir::Value base;
  DType type = DType::U8;
  /// In bytes.
  int64_t offset = 0;
  /// Whether the function never writes what is loaded through it, so that loads can be shared across stores.
  bool readOnly = false;

  Pointer operator+(const Index& elements) const;
  Pointer as(DType other) const { return {code, base, other, offset, readOnly}; }
  Pointer unchanging() const { return {code, base, type, offset, true}; }
  /// Lane i is at i * stride. A stride of 0 gives a scalar.
  Value load(int64_t lanes = 1, int64_t stride = 1) const;
  void store(const Value& value, int64_t stride = 1) const;
  void prefetch() const;
  /// The address itself, and the address that is stored here.
  mlir::Value address() const;
  Pointer follow(DType pointee = DType::U8) const;
  void storeAddress(const Pointer& pointer) const;
};

/// The binary instructions. Each picks its signed, unsigned or floating form from the type.
enum class Binary : uint8_t { Add, Sub, Mul, Div, Rem, And, Or, Xor, ShiftLeft, ShiftRight };
/// All are false if a float is NaN, except NotEqual and Unordered.
enum class Relation : uint8_t { Equal, NotEqual, Less, LessEqual, Unordered };

/// The body of one function.
class Code {
public:
  /// `parameters` spells their types: 'p' for a pointer and 'i' for a word. An exported function returns an i32.
  Code(mlir::ModuleOp module, const Target& target, llvm::StringRef name, llvm::StringRef parameters, bool exported);

  const Target& target;
  /// The signed integer that is as wide as a pointer. Every Index has this type.
  const DType word;

  Pointer pointerParameter(unsigned index, DType pointee = DType::U8);
  Value integerParameter(unsigned index);
  /// Ends the current block; `status` is for exported functions.
  void leave(const Value& status = {});

  Value integer(DType type, int64_t value, int64_t lanes = 1);
  Value real(DType type, double value, int64_t lanes = 1);
  /// A constant of any type from the bits that it has in memory.
  Value fromBits(DType type, int64_t bits);
  Value valueOf(const Index& index);
  /// Uninitialised memory that lasts as long as the call.
  Pointer stack(DType type, int64_t count);
  /// Constant words.
  Pointer table(llvm::ArrayRef<int64_t> values);
  Pointer function(llvm::StringRef name);

  Value binary(Binary op, Value a, Value b);
  Value negate(const Value& value);
  Value compare(Relation relation, Value a, Value b);
  Value select(Value condition, Value a, Value b);
  /// As a static_cast of each lane, so a float must fit the integer type.
  /// `fits` promises that an integer does too, which makes narrowing cheaper.
  Value convert(const Value& value, DType type, bool fits = false);
  /// The same bits, in as many lanes as they fill.
  Value bitcast(const Value& value, DType type);
  Value splat(const Value& value, int64_t lanes);
  /// Lanes picked from `a` followed by `b`, which are alike; -1 picks anything.
  Value shuffle(const Value& a, const Value& b, llvm::ArrayRef<int32_t> picks);
  Value fromLanes(llvm::ArrayRef<Value> scalars);
  /// Calls an LLVM intrinsic, or a function of libm. `lanes` of 0 means no result.
  Value intrinsic(llvm::StringRef name, DType type, int64_t lanes, llvm::ArrayRef<mlir::Value> arguments);
  Value library(llvm::StringRef name, llvm::ArrayRef<Value> arguments);
  /// Calls a function without a result: one that is linked in later, or one of the module.
  void callOutside(llvm::StringRef name, llvm::ArrayRef<mlir::Value> arguments);
  void call(llvm::StringRef name, llvm::ArrayRef<mlir::Value> arguments);
  void call(const Pointer& callee, llvm::ArrayRef<mlir::Value> arguments);

  /// Runs `body` for begin <= i < end, handing `carried` from one iteration to the next.
  Values loop(const Index& begin, const Index& end, Values carried, llvm::function_ref<Values(Index, Values)> body);
  void loop(const Index& begin, const Index& end, llvm::function_ref<void(Index)> body);
  void branch(const Value& condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise = {});

  /// Unstructured control flow.
  mlir::Block* newBlock();
  void enter(mlir::Block* block);
  void jump(mlir::Block* block);
  void jump(const Value& condition, mlir::Block* then, mlir::Block* otherwise);
  /// Stops reusing the instructions made so far, for a block that they may not dominate.
  void forget() { shared_.clear(); }

private:
  friend struct Pointer;

  mlir::Type typeOf(DType type, int64_t lanes);
  mlir::Type pointerType();
  void declare(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);
  Value constant(DType type, int64_t lanes, mlir::TypedAttr element);
  void unify(llvm::ArrayRef<Value*> values);
  mlir::Value advance(mlir::Value base, DType type, const Value& elements);
  /// Makes a pure instruction once in the current block, or finds it in one that dominates it.
  mlir::Value shared(int64_t tag, mlir::Value a, mlir::Value b, llvm::function_ref<mlir::Value()> make);
  /// Runs `body`, and then forgets what it shared.
  void scoped(llvm::function_ref<void()> body);

  using Key = std::tuple<int64_t, mlir::Value, mlir::Value>;

  mlir::ModuleOp module_;
  mlir::OpBuilder ir_;
  mlir::Location location_;
  mlir::Block* entry_ = nullptr;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants_;
  llvm::DenseMap<Key, mlir::Value> shared_;
  std::vector<Key> sharedOrder_;
};

/// A new module in a context of its own that knows the LLVM dialect.
struct Module {
  Module();

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> ir;
};

} // namespace tensmith::emit
