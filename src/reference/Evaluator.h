// How the interpreter's definition of an op is written. Each family of ops has a file with a table of evaluators;
// Interpreter.cpp lists the tables.
#pragma once

#include "dialects/hub/CoreOps.h"
#include "reference/Interpreter.h"

namespace tensmith::reference {

/// One evaluation of an op, whose shape rule has accepted the operands.
struct Evaluation {
  mlir::Operation* op;
  llvm::ArrayRef<Tensor> operands;
  /// Of the results; kFree where a size depends on data.
  llvm::ArrayRef<Shape> shapes;

  /// The tensor of an operand; an absent one for an optional operand that was left out.
  Tensor operator[](mlir::Value operand) const;
  DType resultType(unsigned index = 0) const;
  /// Zeros of the result's type and shape.
  Tensor newResult(unsigned index = 0) const { return {resultType(index), shapes[index]}; }
};

struct Evaluator {
  mlir::TypeID op;
  Tensors (*apply)(const Evaluation& evaluation);
};

/// The row for `Define`: a function of (SomeOp, const Evaluation&) that returns a Tensor, or Tensors for several.
template <auto Define>
Evaluator evaluator() {
  using Op = typename llvm::function_traits<decltype(Define)>::template arg_t<0>;
  return {mlir::TypeID::get<Op>(),
          [](const Evaluation& evaluation) { return Tensors{Define(mlir::cast<Op>(evaluation.op), evaluation)}; }};
}

/// Fn::Cast. Returns `tensor` itself if it has that type.
Tensor convert(const Tensor& tensor, DType type);

std::vector<Evaluator> elementwiseEvaluators();
std::vector<Evaluator> reductionEvaluators();
std::vector<Evaluator> contractionEvaluators();
std::vector<Evaluator> resizeEvaluators();
std::vector<Evaluator> layoutEvaluators();
std::vector<Evaluator> indexingEvaluators();
std::vector<Evaluator> searchEvaluators();
std::vector<Evaluator> suppressionEvaluators();
std::vector<Evaluator> fourierEvaluators();
std::vector<Evaluator> randomEvaluators();
std::vector<Evaluator> routineEvaluators();

} // namespace tensmith::reference
