// One TFLite op while it is imported: its operands as hub values, its options, and a builder for what replaces it.
#pragma once

#include "dialects/hub/Builder.h"
#include "dialects/hub/Types.h"
#include "support/Error.h"

namespace tensmith::import::lite {

class Importer;

using Values = llvm::SmallVector<mlir::Value>;

/// Thrown for a valid op that cannot be imported in this form. The op becomes a hub.opaque with that reason.
class Unsupported : public Error {
public:
  using Error::Error;
};

template <class... Arguments>
[[noreturn]] void unsupported(const char* pattern, Arguments&&... arguments) {
  throw Unsupported(tensmith::format(pattern, std::forward<Arguments>(arguments)...));
}

/// The counts of inputs and results already fit the op's row in dialects/tfl/OpTable.cpp; for a custom op, an index
/// past the end throws. Errors need not name the node.
class Node : public hub::Builder {
public:
  /// An absent input is null.
  Node(Importer& importer, mlir::Operation* source, const mlir::OpBuilder& ir, Values inputs);

  Importer& importer() const { return importer_; }
  mlir::Operation* source() const { return source_; }

  size_t inputCount() const { return inputs_.size(); }
  /// Throws if the input is absent. A variable tensor gives its present value; a resource is an i32 scalar.
  mlir::Value input(size_t index = 0) const;
  /// The same, but throws unless the input has this rank.
  mlir::Value inputOfRank(size_t index, int64_t rank) const;
  /// Null if the input is absent or past the end.
  mlir::Value optionalInput(size_t index) const;
  /// All inputs, none of which may be absent.
  Values inputs() const;
  /// The input as plain integers, even where the file gives it a scale. Throws for other types.
  mlir::Value integerInput(size_t index);
  /// The same, as a constant if it follows from constants and fixed shapes.
  mlir::Value sizeInput(size_t index);
  /// The value of an input that follows from constants and fixed shapes. Throws Unsupported for any other.
  Tensor knownInput(size_t index) const;
  Shape knownIntegers(size_t index) const;
  int64_t knownInteger(size_t index) const;
  /// Stores `value` in the variable tensor that is input `index`. Does nothing if that input is not a variable.
  void assignInput(size_t index, mlir::Value value);

  /// The value of a resource tensor that stands for `name`, and the name for which an input stands.
  mlir::Value handle(llvm::StringRef name);
  std::string resourceInput(size_t index) const;
  /// A name that only this op has, for state of its own.
  std::string ownName() const;
  /// State that all signatures share. It starts as zeros of `type`, unless it is assigned before it is read.
  mlir::Value readVariable(llvm::StringRef name, mlir::Type type);
  void assignVariable(llvm::StringRef name, mlir::Value value);

  size_t resultCount() const { return source_->getNumResults(); }
  /// The element type that the file gives a result.
  mlir::Type element(size_t index = 0) const;
  /// The type that the file gives a result. Its shape may be stale.
  mlir::TensorType declaredType(size_t index = 0) const;
  /// The element types of the op's intermediate tensors.
  llvm::SmallVector<mlir::Type> intermediates() const;
  /// Each value must have the element type of its result, or store the same integers.
  void setResults(mlir::ValueRange values);
  void setResult(mlir::Value value) { setResults(value); }
  const Values& results() const { return results_; }

  /// Options have the names in dialects/tfl/Options.fbs; those of a custom op are the keys of its flexbuffer map.
  /// An option that is missing and has no `fallback` is an error.
  int64_t intOption(llvm::StringRef name, std::optional<int64_t> fallback = {});
  double floatOption(llvm::StringRef name, std::optional<double> fallback = {});
  bool boolOption(llvm::StringRef name, std::optional<bool> fallback = {}) { return intOption(name, fallback) != 0; }
  /// A string, or the name of an enumerator such as "RELU6". Empty if missing.
  llvm::StringRef textOption(llvm::StringRef name);
  /// A vector of integers. Empty if missing.
  Shape listOption(llvm::StringRef name);
  /// The raw options of a custom op.
  llvm::ArrayRef<uint8_t> customBytes() const;
  /// Those of a custom op that stores a struct of `count` 32-bit integers, or more.
  Shape customWords(size_t count) const;
  /// The options `padding`, `stride_h`, `dilation_h_factor` and so on, for the axes that `letters` names.
  hub::WindowOptions window(llvm::StringRef letters = "hw");

  /// Like make, for an op with a result of each of `elements`.
  template <class Op, class... Arguments>
  Op makeAll(llvm::ArrayRef<mlir::Type> elements, Arguments&&... arguments) {
    llvm::SmallVector<mlir::Type> types;
    for (const mlir::Type element : elements) types.push_back(mlir::UnrankedTensorType::get(element));
    Op op = Op::create(ir, location, mlir::TypeRange(types), std::forward<Arguments>(arguments)...);
    hub::inferResultShapes(op);
    return op;
  }
  /// Applies the op's `fused_activation_function`; the element type stays.
  mlir::Value activate(mlir::Value value);
  /// `value` held within the bounds, which may be infinite. The result's `element` defaults to that of `value`.
  mlir::Value clamp(mlir::Value value, double low, double high, mlir::Type element = {});
  /// A scalar of any element type that holds zero, which is the zero point if it is quantised.
  mlir::Value zero(mlir::Type element);
  /// The stored integers of a quantised value, or any other value as it is.
  mlir::Value stored(mlir::Value value);
  /// The same integers under another element type. Throws if that stores others.
  mlir::Value retype(mlir::Value value, mlir::Type element, llvm::StringRef role);
  /// Fills an empty region. `define` builds its ops with this node, and returns what it yields.
  void fillRegion(mlir::Region& region, mlir::TypeRange arguments, llvm::function_ref<Values(mlir::ValueRange)> define);
  /// A hub.composite with the op's name and options. `define` builds its region with this node, from its arguments.
  Values composite(mlir::ValueRange inputs, llvm::function_ref<Values(mlir::ValueRange)> define);
  /// A composite of all inputs with one result. `define` sees floats where the op has quantised types.
  mlir::Value realComposite(llvm::function_ref<mlir::Value(mlir::ValueRange)> define);

  /// Null if it is missing.
  mlir::Attribute option(llvm::StringRef name) { return options().get(name); }
  mlir::DictionaryAttr options();

private:
  Importer& importer_;
  mlir::Operation* source_;
  Values inputs_;
  Values results_;
  mlir::DictionaryAttr options_;
};

/// An axis that may count from the end, as one that does not. Throws if it is outside `rank`.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// What a TFLite struct of options means by its `padding` field.
hub::Padding paddingOfWord(int64_t word);

} // namespace tensmith::import::lite
