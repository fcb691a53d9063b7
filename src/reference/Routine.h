// How the interpreter's definition of a routine (dialects/hub/Routines.h) is written. Each family has a table of
// definitions, and Routine.cpp lists the tables.
#pragma once

#include "dialects/hub/Routines.h"
#include "reference/Evaluator.h"
#include "support/Error.h"
#include "support/Memory.h"

namespace tensmith::reference {

/// One call, whose operands fit the routine's prototype.
class Call : public hub::RoutineOptions {
public:
  Call(const Evaluation& evaluation, mlir::DictionaryAttr options) : RoutineOptions(options), evaluation_(evaluation) {}

  llvm::ArrayRef<Tensor> operands() const { return evaluation_.operands; }
  const Tensor& operator[](size_t index) const { return evaluation_.operands[index]; }
  llvm::ArrayRef<std::string> strings(size_t index) const { return (*this)[index].values<std::string>(); }

  DType resultType(unsigned index = 0) const { return evaluation_.resultType(index); }
  /// kFree where a size depends on data.
  ShapeRef resultShape(unsigned index = 0) const { return evaluation_.shapes[index]; }
  Tensor newResult(unsigned index = 0) const { return evaluation_.newResult(index); }

private:
  const Evaluation& evaluation_;
};

struct Definition {
  llvm::StringLiteral name;
  /// Numbers are converted to the type of their result afterwards, and a result whose shape is known is given it.
  Tensors (*apply)(const Call& call);
};

using Definitions = llvm::ArrayRef<Definition>;

Definitions audioRoutines();
Definitions csvRoutines();
Definitions ctcRoutines();
Definitions exampleRoutines();
Definitions fourierRoutines();
Definitions hashRoutines();
Definitions imageRoutines();
Definitions matrixRoutines();
Definitions orderRoutines();
Definitions randomRoutines();
Definitions setRoutines();
Definitions sparseRoutines();
Definitions stringRoutines();
Definitions suppressionRoutines();
Definitions unicodeRoutines();

template <class T>
Tensor vectorOf(const std::vector<T>& values) {
  return Tensor::of<T>(std::ssize(values), values);
}

/// Throws unless there is memory for an array of this shape. It is for those whose size a number in the model decides.
template <class T>
void weigh(ShapeRef shape) {
  requireMemory(elementCount(shape) * static_cast<int64_t>(sizeof(T)), "working memory");
}

/// `function` of each string of the first operand.
template <class Function>
Tensors mapStrings(const Call& call, Function function) {
  using Result = decltype(function(std::string()));
  const Tensor result(dtypeFor<Result>(), call[0].shape());
  llvm::transform(call.strings(0), result.values<Result>().begin(), function);
  return {result};
}

/// The given positions of the first axis.
Tensor takeRows(const Tensor& tensor, llvm::ArrayRef<int64_t> rows);
/// Where each row of a ragged tensor of `count` values starts, and where the last ends. Throws unless they ascend from
/// 0 to `count`.
std::vector<int64_t> checkedSplits(const Tensor& splits, int64_t count);
/// The indices, values and dense shape of a sparse matrix whose rows are those of a ragged one.
Tensors sparseRows(llvm::ArrayRef<int64_t> splits, const Tensor& values);
/// A user's string in a message: in quotes, escaped, and cut short if it is long.
std::string excerpt(llvm::StringRef text);

} // namespace tensmith::reference
