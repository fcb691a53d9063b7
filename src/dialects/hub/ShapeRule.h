// How a shape rule is written. Each family of ops has a file with a table of rules; Shapes.cpp lists the tables.
#pragma once

#include "dialects/hub/Shapes.h"
#include "dialects/hub/Types.h"

#include <optional>

namespace tensmith::hub {

/// A shape, or nullopt if not even the rank is known.
using MaybeShape = std::optional<Shape>;
using ResultShapes = llvm::SmallVector<MaybeShape, 1>;

/// The most elements that a size operand has: a pair for each axis.
inline constexpr int64_t kMaxEntries = 2 * kMaxRank;

/// What is known of an op's operands: from their types and definitions, or in the interpreter from their tensors.
class Operands {
public:
  /// `tensors` is empty, or holds one for each operand.
  explicit Operands(mlir::Operation* op, llvm::ArrayRef<Tensor> tensors = {}) : op_(op), tensors_(tensors) {}

  MaybeShape shape(mlir::Value operand) const;
  llvm::SmallVector<MaybeShape> shapes() const;
  /// The shape of an operand that must have this rank; all kFree if it is unranked. `role` is like "the filter".
  Shape shape(mlir::Value operand, int64_t rank, llvm::StringRef role) const;
  /// The value of an operand, or an absent tensor.
  Tensor value(mlir::Value operand) const;
  /// The elements of a small integer operand, each kFree if it is not known; nullopt if not even their number is.
  MaybeShape entries(mlir::Value operand, llvm::StringRef role) const;
  /// Likewise, for an operand that must have `count` elements.
  Shape entries(mlir::Value operand, int64_t count, llvm::StringRef role) const;

private:
  Tensor given(mlir::Value operand) const;

  mlir::Operation* op_;
  llvm::ArrayRef<Tensor> tensors_;
};

struct ShapeRule {
  mlir::TypeID op;
  /// Checks operands, attributes and element types (by `fail`), and gives the shape of each result. A size that depends
  /// on data is kFree, even in the interpreter.
  ResultShapes (*apply)(mlir::Operation* op, const Operands& operands);
  /// A bit for each operand whose value, and not only its shape, decides the shape of a result.
  unsigned sizeOperands;
};

/// The row for `Rule`: a function of (SomeOp, const Operands&) that returns MaybeShape, or ResultShapes for several.
template <auto Rule>
ShapeRule shapeRule(unsigned sizeOperands = 0) {
  using Op = typename llvm::function_traits<decltype(Rule)>::template arg_t<0>;
  const auto apply = [](mlir::Operation* op, const Operands& operands) {
    return ResultShapes{Rule(mlir::cast<Op>(op), operands)};
  };
  return {mlir::TypeID::get<Op>(), apply, sizeOperands};
}

/// The elements of an integer tensor, where one that equals kFree is raised by one.
Shape entriesOf(const Tensor& tensor);
MaybeShape shapeIfRanked(mlir::Value value);
/// The more exact of two sizes that must agree. The message is "`what` differ: a and b".
int64_t mergeSizes(int64_t a, int64_t b, llvm::StringRef what);
/// NumPy's broadcast of two shapes.
Shape broadcastShapes(ShapeRef a, ShapeRef b);
void checkAxis(int64_t axis, size_t rank);
/// Quantised types may differ in their parameters, but not in what they store.
void checkSameElements(mlir::Value a, mlir::Value b, llvm::StringRef what);
/// The shape of the first operand of an op that only moves its elements to the result, after checking their types.
MaybeShape inputShape(mlir::Operation* op, const Operands& operands);
void checkIntegers(mlir::Value value, llvm::StringRef role);
/// Checks that the element type is in one of the classes of `domain`, which holds bits of hub::Domain.
void checkDomain(mlir::Value value, unsigned domain, llvm::StringRef role);
void checkElementType(mlir::Value value, DType type, llvm::StringRef role);
void checkOneElement(const MaybeShape& shape, llvm::StringRef role);

std::vector<ShapeRule> arithmeticShapeRules();
std::vector<ShapeRule> contractionShapeRules();
std::vector<ShapeRule> layoutShapeRules();
std::vector<ShapeRule> indexingShapeRules();
std::vector<ShapeRule> recurrentShapeRules();
std::vector<ShapeRule> routineShapeRules();
std::vector<ShapeRule> searchShapeRules();
std::vector<ShapeRule> structureShapeRules();

/// What ShapeRule::sizeOperands tells of other ops.
bool isSizeOfRoutine(mlir::OpOperand& operand);

} // namespace tensmith::hub
