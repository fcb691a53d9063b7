// One op of an edge dialect while it is imported: its operands as hub values, its options, and a builder for what
// replaces it. Each source format derives its own kind of node.
#pragma once

#include "import/Builder.h"

namespace tensmith::import {

/// Thrown where an op needs the value of a tensor, such as an axis, that is known only at run time.
class UnknownValue : public Unsupported {
public:
  UnknownValue(const std::string& message, mlir::Value value) : Unsupported(message), value(value) {}

  mlir::Value value;
};

/// Errors need not name the node.
class Node : public Builder {
public:
  /// An absent input is null.
  Node(mlir::Operation* source, const mlir::OpBuilder& ir, Values inputs);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  mlir::Operation* source() const { return source_; }

  size_t inputCount() const { return inputs_.size(); }
  /// Throws if the input is absent.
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
  /// The value of an input that follows from constants and fixed shapes. Throws UnknownValue for any other.
  Tensor knownInput(size_t index) const;
  Shape knownIntegers(size_t index) const;
  int64_t knownInteger(size_t index) const;

  size_t resultCount() const { return source_->getNumResults(); }
  /// The type that the file gives a result. Its shape may be stale or unknown.
  mlir::TensorType declaredType(size_t index = 0) const;
  /// The element type that the file gives a result.
  mlir::Type element(size_t index = 0) const { return declaredType(index).getElementType(); }
  DType resultType(size_t index = 0) const { return hub::dtypeOf(element(index)); }
  /// Each value must have the element type of its result, or store the same integers.
  void setResults(mlir::ValueRange values);
  void setResult(mlir::Value value) { setResults(value); }
  const Values& results() const { return results_; }

  mlir::DictionaryAttr options();
  /// Null if it is missing.
  mlir::Attribute option(llvm::StringRef name) { return options().get(name); }
  /// An option that is missing and has no `fallback` is an error.
  int64_t intOption(llvm::StringRef name, std::optional<int64_t> fallback = {});
  double floatOption(llvm::StringRef name, std::optional<double> fallback = {});
  bool boolOption(llvm::StringRef name, std::optional<bool> fallback = {}) { return intOption(name, fallback) != 0; }
  /// A string, or the name of an enumerator such as "RELU6". Empty if missing.
  llvm::StringRef textOption(llvm::StringRef name);
  /// Lists are empty if missing.
  Shape listOption(llvm::StringRef name);
  llvm::SmallVector<float> floatsOption(llvm::StringRef name);

private:
  virtual mlir::DictionaryAttr readOptions() = 0;
  /// The type that stands in the hub for that of a source tensor.
  virtual mlir::TensorType hubType(mlir::Type type) const = 0;

  mlir::Operation* source_;
  Values inputs_;
  Values results_;
  mlir::DictionaryAttr options_;
};

/// How an op reaches the hub: by a function of its own format's nodes, or by one that formats share (Common.h).
template <class OwnNode>
class Row {
public:
  constexpr Row(llvm::StringLiteral name, void (*own)(OwnNode&)) : name(name), own_(own) {}
  constexpr Row(llvm::StringLiteral name, void (*common)(Node&)) : name(name), common_(common) {}

  void import(OwnNode& node) const { own_ != nullptr ? own_(node) : common_(node); }

  llvm::StringLiteral name;

private:
  void (*own_)(OwnNode&) = nullptr;
  void (*common_)(Node&) = nullptr;
};

} // namespace tensmith::import
