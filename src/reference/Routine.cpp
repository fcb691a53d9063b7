#include "reference/Routine.h"

#include "dialects/hub/RoutineOps.h"
#include "reference/Strided.h"

namespace tensmith::reference {
namespace {

Tensors routine(hub::RoutineOp op, const Evaluation& evaluation) {
  static const auto definitions = [] {
    llvm::StringMap<const Definition*> byName;
    for (const auto family : {
             audioRoutines,
             csvRoutines,
             ctcRoutines,
             exampleRoutines,
             fourierRoutines,
             hashRoutines,
             imageRoutines,
             matrixRoutines,
             orderRoutines,
             randomRoutines,
             setRoutines,
             sparseRoutines,
             stringRoutines,
             suppressionRoutines,
             unicodeRoutines,
         })
      for (const Definition& definition : family()) byName[definition.name] = &definition;
    return byName;
  }();
  const Definition* definition = definitions.lookup(op.getRoutine());
  if (definition == nullptr) fail("the routine '{}' has no definition", op.getRoutine());
  Tensors results = definition->apply(Call(evaluation, op.getOptions()));
  for (auto [index, result, shape] : llvm::enumerate(results, evaluation.shapes))
    result = convert(isStatic(shape) ? result.reshaped(shape) : result, evaluation.resultType(index));
  return results;
}

} // namespace

std::vector<Evaluator> routineEvaluators() { return {evaluator<routine>()}; }

Tensor takeRows(const Tensor& tensor, llvm::ArrayRef<int64_t> rows) {
  Shape shape(tensor.shape());
  shape[0] = std::ssize(rows);
  const int64_t width = elementCount(tensor.shape().drop_front());
  Tensor result(tensor.type(), shape);
  for (int64_t index = 0; index < shape[0]; ++index) copyRun(tensor, rows[index] * width, result, index * width, width);
  return result;
}

std::vector<int64_t> checkedSplits(const Tensor& splits, int64_t count) {
  std::vector<int64_t> starts = splits.toIntegers();
  if (starts.empty()) fail("the splits need at least one entry");
  if (starts.front() != 0 || starts.back() != count)
    fail("the splits must run from 0 to {}, but run from {} to {}", count, starts.front(), starts.back());
  if (const auto fall = std::is_sorted_until(starts.begin(), starts.end()); fall != starts.end())
    fail("the splits must ascend, but {} follows {}", fall[0], fall[-1]);
  return starts;
}

Tensors sparseRows(llvm::ArrayRef<int64_t> splits, const Tensor& values) {
  const int64_t rows = std::ssize(splits) - 1;
  const Tensor indices(DType::I64, {splits.back(), 2});
  int64_t* next = indices.values<int64_t>().data();
  int64_t width = 0;
  for (int64_t row = 0; row < rows; ++row) {
    width = std::max(width, splits[row + 1] - splits[row]);
    for (int64_t column = 0; column < splits[row + 1] - splits[row]; ++column) {
      *next++ = row;
      *next++ = column;
    }
  }
  return {indices, values, Tensor::of<int64_t>(2, {rows, width})};
}

std::string excerpt(llvm::StringRef text) {
  constexpr size_t kLongest = 60;
  std::string escaped;
  llvm::raw_string_ostream(escaped).write_escaped(text.take_front(kLongest), /*UseHexEscapes=*/true);
  return "'" + escaped + (text.size() > kLongest ? "...'" : "'");
}

} // namespace tensmith::reference
