// How a hub op becomes TFLite builtins. Each family of ops has a file with a table of rules.
#pragma once

#include "dialects/hub/Constants.h"
#include "dialects/tfl/Versions.h"
#include "export/Backwards.h"
#include "export/tflite/Options.h"
#include "import/Layout.h"

namespace tensmith::exporter::lite {

using hub::Fn;
using import::Size;
using import::Sizes;
using import::unsupported;
using import::Values;
using mlir::Value;

/// A set of element types, as bits.
using Types = uint32_t;

constexpr Types bitOf(DType type) { return Types{1} << static_cast<int>(type); }

inline constexpr Types kF32 = bitOf(DType::F32), kI32 = bitOf(DType::I32), kI64 = bitOf(DType::I64),
                       kBool = bitOf(DType::Bool), kString = bitOf(DType::String), kI8 = bitOf(DType::I8),
                       kU8 = bitOf(DType::U8), kI16 = bitOf(DType::I16);
/// Quantised int8, uint8 and int16.
inline constexpr Types kQ8 = 1 << 20, kQU8 = 1 << 21, kQ16 = 1 << 22, kQuantized = kQ8 | kQU8 | kQ16;
inline constexpr Types kNumbers = kF32 | kI32 | kI64;
/// What the kernels that only move elements have in common.
inline constexpr Types kMovable = kNumbers | kI8 | kU8 | kI16 | kQuantized;
inline constexpr Types kAnyType = ~Types{0};

bool holds(Value value, Types types);
/// Whether the integers are computed from shapes and constants alone, so that i32 holds them.
bool followsFromShapes(Value integers);

/// The value of an option of a builtin.
struct Option {
  llvm::StringRef name;
  std::variant<int64_t, bool, float, llvm::StringRef, mlir::Attribute> value;
};

class Lowering : public import::Builder {
public:
  Lowering(mlir::ModuleOp module, const TfliteOptions& options, std::vector<std::string>& warnings);

  /// Ops that cannot be lowered stay, and are added to `refusals`.
  void lower(mlir::Block& block);

  /// Builds before `op`, on its behalf.
  void moveTo(mlir::Operation* op);
  /// The op `name`, such as "CONV_2D". A null operand is absent, and options that are left out have their defaults.
  Values builtins(llvm::StringRef name, llvm::ArrayRef<Value> operands, mlir::TypeRange results,
                  llvm::ArrayRef<Option> given = {});
  Value builtin(llvm::StringRef name, llvm::ArrayRef<Value> operands, mlir::Type result,
                llvm::ArrayRef<Option> given = {}) {
    return builtins(name, operands, result, given).front();
  }
  /// A RESHAPE that changes at most the quantisation.
  Value copy(Value input, mlir::Type element = {});

  /// A vector of i32, in which numbers past its range saturate.
  Value words(ShapeRef values);
  /// Sizes or positions as i32, computed in i32 from the start where they follow from shapes.
  Value narrowed(Value sizes);
  Value words(llvm::ArrayRef<Size> sizes) { return narrowed(import::toVector(*this, sizes)); }

  /// The op in a type among `accepted` that holds the values of `subject`, with casts around it.
  Values inOtherType(mlir::Operation* op, Value subject, Types accepted);
  /// A Flex or custom op for a TensorFlow op, if the options allow one. Else it throws Unsupported, for that `reason`.
  Values foreign(llvm::StringRef name, mlir::DictionaryAttr attributes, mlir::Operation* op, llvm::StringRef reason);

  /// Once for each message, with the first node that it concerns.
  void warn(const std::string& message);

  const TfliteOptions& options;
  const tfl::Runtime runtime;
  Refusals refusals;

private:
  Values apply(mlir::Operation* op);
  Value narrowed(Value sizes, int& budget);

  std::vector<std::string>& warnings_;
  llvm::StringSet<> warned_;
};

struct Rule {
  mlir::TypeID op;
  /// Those of the first operand that it takes. Any other is converted first.
  Types accepted;
  Values (*apply)(Lowering& lowering, mlir::Operation* op);
};

/// The row for a function of (Lowering&, SomeOp) that returns what replaces the op: a Value, or Values.
template <auto Lower>
Rule rule(Types accepted = kAnyType) {
  using Op = typename llvm::function_traits<decltype(Lower)>::template arg_t<1>;
  return {mlir::TypeID::get<Op>(), accepted,
          [](Lowering& lowering, mlir::Operation* op) { return Values{Lower(lowering, mlir::cast<Op>(op))}; }};
}

std::vector<Rule> elementwiseRules();
std::vector<Rule> indexingRules();
std::vector<Rule> layerRules();
std::vector<Rule> layoutRules();
std::vector<Rule> recurrentRules();
std::vector<Rule> reductionRules();
std::vector<Rule> structureRules();

/// A reshape with several free dimensions as SQUEEZE and EXPAND_DIMS, which need no sizes; null if it does more.
Value withOtherUnitAxes(Lowering& lowering, hub::ReshapeOp op);

/// The positions that sort the last axis; equal values keep their order.
Value ascendingOrder(Lowering& lowering, Value input, mlir::Type element);

bool isTensorFlowOp(llvm::StringRef name);
/// The custom options of the Flex op for TensorFlow's op `name`, which has the operands and results of `op`.
std::string flexOptions(llvm::StringRef name, mlir::DictionaryAttr attributes, mlir::Operation* op);

/// The function by simpler ones; null if there is no such formula.
Value formulaFor(import::Builder& builder, hub::MapOp op);

} // namespace tensmith::exporter::lite
