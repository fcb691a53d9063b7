// Reductions, running sums and softmax. Floats accumulate in f64.
#include "reference/Elements.h"
#include "reference/Evaluator.h"
#include "reference/Strided.h"

namespace tensmith::reference {
namespace {

using hub::Reduce;

Tensor reduce(hub::ReduceOp op, const Evaluation& evaluation) {
  const Tensor input = withAxesLast(evaluation[op.getInput()], op.getAxes());
  const int64_t length = elementCount(input.shape().take_back(op.getAxes().size()));
  const Reduce kind = op.getKind();
  return visitWide(input.type(), [&]<class T>() {
    const Tensor rows = convert(input, dtypeFor<T>());
    const Tensor result(dtypeFor<T>(), evaluation.shapes[0]);
    for (auto [row, value] : llvm::enumerate(result.values<T>())) {
      T total = identity<T>(kind, input.type());
      for (const T x : rows.values<T>().slice(row * length, length)) total = combine(kind, total, x);
      value = kind == Reduce::Mean ? mean(total, length) : total;
    }
    return convert(result, evaluation.resultType());
  });
}

Tensor argReduce(hub::ArgReduceOp op, const Evaluation& evaluation) {
  const Tensor input = withAxesLast(evaluation[op.getInput()], op.getAxis());
  const int64_t length = input.shape().back();
  const bool greatest = op.getKind() == Reduce::Max;
  const Tensor result(DType::I64, evaluation.shapes[0]);
  visitWide(input.type(), [&]<class T>() {
    if constexpr (std::is_arithmetic_v<T>) {
      const Tensor rows = convert(input, dtypeFor<T>());
      for (auto [row, best] : llvm::enumerate(result.values<int64_t>())) {
        const llvm::ArrayRef<T> x = rows.values<T>().slice(row * length, length);
        for (int64_t i = 1; i < length; ++i)
          if (greatest ? x[i] > x[best] : x[i] < x[best]) best = i;
      }
    }
  });
  return convert(result, evaluation.resultType());
}

Tensor cumulate(hub::CumulateOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const int64_t length = input.shape()[op.getAxis()];
  const int64_t inner = elementCount(input.shape().drop_front(op.getAxis() + 1));
  const Reduce kind = op.getKind();
  const bool reverse = op.getReverse();
  const bool exclusive = op.getExclusive();
  return visitWide(input.type(), [&]<class T>() {
    const Tensor result = convert(input, dtypeFor<T>()).clone();
    for (int64_t block = 0; block < result.count(); block += length * inner)
      for (int64_t lane = 0; lane < inner; ++lane) {
        T* line = result.values<T>().data() + block + lane;
        T total = identity<T>(kind, input.type());
        for (int64_t i = 0; i < length; ++i) {
          T& x = line[(reverse ? length - 1 - i : i) * inner];
          const T before = std::exchange(total, combine(kind, total, x));
          x = exclusive ? before : total;
        }
      }
    return convert(result, input.type());
  });
}

Tensor softmax(hub::SoftmaxOp op, const Evaluation& evaluation) {
  const Tensor result = convert(evaluation[op.getInput()], DType::F64).clone();
  const int64_t length = result.shape().back();
  const double beta = op.getBeta().convertToFloat();
  const bool logarithm = op.getLogarithm();
  for (int64_t at = 0; at < result.count(); at += length) {
    const llvm::MutableArrayRef<double> row = result.values<double>().slice(at, length);
    for (double& x : row) x *= beta;
    const double greatest = *llvm::max_element(row);
    double sum = 0;
    for (const double x : row) sum += std::exp(x - greatest);
    for (double& x : row) x = logarithm ? x - greatest - std::log(sum) : std::exp(x - greatest) / sum;
  }
  return convert(result, evaluation.resultType());
}

} // namespace

std::vector<Evaluator> reductionEvaluators() {
  return {evaluator<reduce>(), evaluator<argReduce>(), evaluator<cumulate>(), evaluator<softmax>()};
}

} // namespace tensmith::reference
