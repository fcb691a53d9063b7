// Writes one lowered hub function in StableHLO or MHLO.
//
// An op is either written as it is, or first expanded into plainer hub ops. Sizes that depend on free dimensions are
// computed by hub ops too, and all of those are written when their value is first asked for.
#pragma once

#include "dialects/stablehlo/Attributes.h"
#include "export/Expansions.h"

#include <llvm/ADT/ScopedHashTable.h>

namespace tensmith::exporter::xla {

using import::Size;
using import::Sizes;
using import::Values;
using Attributes = llvm::ArrayRef<mlir::NamedAttribute>;

class Writer {
public:
  Writer(mlir::func::FuncOp source, llvm::StringRef dialect);

  mlir::OwningOpRef<mlir::func::FuncOp> write();

  /// What stands for a hub value.
  mlir::Value operator[](mlir::Value source);
  Values operator[](mlir::ValueRange sources);

  /// `name` is that of a row (hlo::rowName).
  mlir::Operation* create(llvm::StringRef name, mlir::ValueRange operands, mlir::TypeRange results,
                          Attributes attributes = {}, unsigned regions = 0);
  mlir::Value make(llvm::StringRef name, mlir::ValueRange operands, mlir::Type result, Attributes attributes = {}) {
    return create(name, operands, result, attributes)->getResult(0);
  }
  mlir::Value compare(llvm::StringRef direction, mlir::Value a, mlir::Value b);
  /// The same elements under a type that knows more or less of their shape.
  mlir::Value fit(mlir::Value value, mlir::Type type);
  /// Broadcasts `value`, whose axes become `axes`, to the sizes that the hub computes.
  mlir::Value broadcast(mlir::Value value, ShapeRef axes, llvm::ArrayRef<Size> shape);
  /// Fills a region. `define` writes its ops, and returns its results.
  void fill(mlir::Region& region, mlir::TypeRange arguments, llvm::function_ref<Values(mlir::ValueRange)> define);
  /// Fills the region of a reduction or a scatter. Without a `kind`, it keeps the second element.
  void fillCombiner(mlir::Operation* op, std::optional<hub::Reduce> kind);
  /// The ops of a hub region for these arguments, and what it yields.
  Values inlineRegion(mlir::Region& source, mlir::ValueRange arguments);

  /// Builds hub ops before the one that is being written.
  import::Builder hub;
  const hlo::Spelling spelling;
  const bool hasFreeInputs;

private:
  void writeOp(mlir::Operation* op);
  mlir::Value writeConstant(hub::ConstantOp op);

  mlir::func::FuncOp source_;
  llvm::StringRef dialect_;
  mlir::OpBuilder ir_;
  mlir::Block* entry_ = nullptr;
  llvm::ScopedHashTable<mlir::Value, mlir::Value> written_;
  /// Constants stand at the start of the function, where every region sees them.
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants_;
};

/// Each gives what stands for the op's results, or nothing if the op is not of its family. All throw for a form that
/// StableHLO lacks.
Values writeSizeArithmetic(Writer& writer, mlir::Operation* op);
Values writeMap(Writer& writer, mlir::Operation* op);
Values writeLayout(Writer& writer, mlir::Operation* op);
Values writeLayer(Writer& writer, mlir::Operation* op);

/// The sizes to which the `shapes` broadcast, as NumPy has it.
Sizes broadcastSizes(import::Builder& builder, llvm::ArrayRef<Sizes> shapes);
/// A size as a formula sees it, and back.
import::Expression asExpression(import::Builder& builder, const Size& size);
Size asSize(import::Builder& builder, mlir::Value vector);

/// An attribute with its own copy of the elements, which is what other tools read.
mlir::DenseElementsAttr toDense(const Tensor& tensor, mlir::MLIRContext* context);

} // namespace tensmith::exporter::xla
