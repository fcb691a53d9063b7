// One TensorFlow op while it is imported.
#pragma once

#include "import/Expression.h"
#include "import/Node.h"

namespace tensmith::import::flow {

class Importer;

/// Its options are the op's attributes, with the defaults of those that were left out. The qint types are plain
/// integers.
class Node final : public import::Node {
public:
  /// `importer` is null for an op that stands alone, such as a Flex op in a TFLite model.
  Node(Importer* importer, mlir::Operation* source, const mlir::OpBuilder& ir, Values inputs)
      : import::Node(source, ir, std::move(inputs)), importer_(importer) {}

  /// Throws Unsupported if there is none.
  Importer& importer() const;
  /// "Conv2D".
  llvm::StringRef kind() const { return source()->getName().stripDialect(); }

  /// The input as a scalar. Throws unless it has one element.
  mlir::Value scalarInput(size_t index);
  /// An input that holds one axis of a tensor of `rank`, which may count from the end.
  int64_t axisInput(size_t index, int64_t rank) const { return normalizeAxis(knownInteger(index), rank); }
  /// An attribute that is a shape, with kFree for unknown sizes; nullopt if it is missing or has no rank.
  std::optional<Shape> shapeOption(llvm::StringRef name);
  /// Whether `data_format` puts the channels before the spatial axes.
  bool hasChannelsFirst();

  /// An input for a formula of several steps, which computes with 16-bit floats in f32.
  Expression operand(size_t index = 0);
  /// Sets the results to the values, each cast to the type of its own.
  void setRounded(llvm::ArrayRef<mlir::Value> values);
  void setRounded(const Expression& value) { setRounded(llvm::ArrayRef<mlir::Value>{value}); }

private:
  mlir::DictionaryAttr readOptions() override;
  mlir::TensorType hubType(mlir::Type type) const override;

  Importer* importer_;
};

/// The type that stands for a tf one in the hub. Strings become the hub's, the qint types plain integers, references
/// what they refer to, and a resource or a variant an i32 scalar.
mlir::TensorType hubTypeOf(mlir::Type type);

} // namespace tensmith::import::flow
