// One TFLite op while it is imported.
#pragma once

#include "import/Node.h"

namespace tensmith::import::lite {

class Importer;

/// The counts of inputs and results already fit the op's row in dialects/tfl/OpTable.cpp; for a custom op, an index
/// past the end throws. A variable tensor gives its present value, and a resource is an i32 scalar. Options have the
/// names in dialects/tfl/Options.fbs; those of a custom op are the keys of its flexbuffer map.
class Node final : public import::Node {
public:
  Node(Importer& importer, mlir::Operation* source, const mlir::OpBuilder& ir, Values inputs);

  Importer& importer() const { return importer_; }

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

  /// The element types of the op's intermediate tensors.
  llvm::SmallVector<mlir::Type> intermediates() const;

  /// The raw options of a custom op.
  llvm::ArrayRef<uint8_t> customBytes() const;
  /// Those of a custom op that stores a struct of `count` 32-bit integers, or more.
  Shape customWords(size_t count) const;
  /// The options `padding`, `stride_h`, `dilation_h_factor` and so on, for the axes that `letters` names.
  hub::WindowOptions window(llvm::StringRef letters = "hw");

  /// Applies the op's `fused_activation_function`; the element type stays.
  mlir::Value activate(mlir::Value value);
  using Builder::composite;
  /// A hub.composite with the op's name and options.
  Values composite(mlir::ValueRange inputs, Definition define);
  /// A composite of all inputs with one result. `define` sees floats where the op has quantised types.
  mlir::Value realComposite(llvm::function_ref<mlir::Value(mlir::ValueRange)> define);

private:
  mlir::DictionaryAttr readOptions() override;
  mlir::TensorType hubType(mlir::Type type) const override;

  Importer& importer_;
};

/// What a TFLite struct of options means by its `padding` field.
hub::Padding paddingOfWord(int64_t word);

} // namespace tensmith::import::lite
