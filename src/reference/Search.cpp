// Searching and sorting: where, unique, top_k, sort and find.
#include "dialects/hub/SearchOps.h"
#include "reference/Evaluator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <vector>

namespace tensmith::reference {
namespace {

/// The elements at `positions`, counted in row-major order.
Tensor pick(const Tensor& input, ShapeRef shape, llvm::ArrayRef<int64_t> positions) {
  Tensor result(input.type(), shape);
  const int64_t size = sizeOf(input.type());
  for (const auto [index, position] : llvm::enumerate(positions))
    std::memcpy(result.data() + index * size, input.data() + position * size, size);
  return result;
}

/// An integer that orders as the float does. NaN is below every number, and the two zeros are equal.
int64_t sortKey(double value) {
  const auto magnitude = llvm::bit_cast<int64_t>(std::abs(value));
  if (std::isnan(value)) return INT64_MIN;
  return value < 0 ? -magnitude : magnitude;
}

/// For each element an integer that orders as it does.
std::vector<int64_t> sortKeys(const Tensor& input) {
  if (!isFloat(input.type())) {
    std::vector<int64_t> keys = input.toIntegers();
    if (input.type() == DType::U64)
      for (int64_t& key : keys) key ^= INT64_MIN;
    return keys;
  }
  std::vector<int64_t> keys(input.count());
  if (input.type() == DType::F32)
    llvm::transform(input.values<float>(), keys.begin(), sortKey);
  else
    llvm::transform(convert(input, DType::F64).values<double>(), keys.begin(), sortKey);
  return keys;
}

/// The positions of the `k` largest keys, from the largest down. Most keys cost one comparison: with the least of the
/// best k so far, which is brought up to date whenever there are 2 k candidates.
std::vector<int64_t> largest(llvm::ArrayRef<int64_t> keys, size_t k) {
  if (k == 0) return {};
  const auto before = [keys = keys.data()](int64_t a, int64_t b) {
    return keys[a] != keys[b] ? keys[a] > keys[b] : a < b;
  };
  std::vector<int64_t> best(k);
  std::iota(best.begin(), best.end(), 0);
  const auto narrow = [&] {
    std::nth_element(best.data(), &best[k - 1], best.data() + best.size(), before);
    best.resize(k);
    return keys[best.back()];
  };
  int64_t least = narrow();
  for (size_t position = k; position < keys.size(); ++position) {
    if (keys[position] <= least) continue;
    best.push_back(static_cast<int64_t>(position));
    if (best.size() == 2 * k) least = narrow();
  }
  narrow();
  llvm::sort(best, before);
  return best;
}

Tensor where(hub::WhereOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const Shape strides = denseStrides(input.shape());
  const auto isSet = [&](int64_t index) { return input.realAt(index) != 0; };
  const Tensor coordinates(DType::I64, {llvm::count_if(llvm::seq(input.count()), isSet), input.rank()});
  int64_t* next = coordinates.values<int64_t>().data();
  for (const int64_t index : llvm::seq(input.count()))
    if (isSet(index))
      for (const auto [stride, size] : llvm::zip(strides, input.shape())) *next++ = index / stride % size;
  return convert(coordinates, evaluation.resultType());
}

Tensors unique(hub::UniqueOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  std::map<int64_t, int64_t> seen;
  std::vector<int64_t> firsts;
  std::vector<int64_t> positions;
  for (const int64_t key : sortKeys(input)) {
    const auto [entry, isNew] = seen.try_emplace(key, std::ssize(firsts));
    if (isNew) firsts.push_back(std::ssize(positions));
    positions.push_back(entry->second);
  }
  return {pick(input, std::ssize(firsts), firsts),
          Tensor::ofIntegers(evaluation.resultType(1), input.shape(), positions)};
}

Tensors topK(hub::TopKOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const ShapeRef shape = evaluation.shapes[0];
  const int64_t length = input.shape().back();
  const int64_t k = shape.back();
  const std::vector<int64_t> keys = sortKeys(input);
  std::vector<int64_t> chosen;
  for (int64_t start = 0; start < input.count(); start += length)
    for (const int64_t position : largest(llvm::ArrayRef(keys).slice(start, length), k))
      chosen.push_back(start + position);
  const Tensor values = pick(input, shape, chosen);
  for (int64_t& position : chosen) position %= length;
  return {values, Tensor::ofIntegers(evaluation.resultType(1), shape, chosen)};
}

Tensor sort(hub::SortOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  std::vector<int64_t> order(input.count());
  std::iota(order.begin(), order.end(), 0);
  const auto sortBy = [&](const auto& keys) {
    llvm::stable_sort(order, [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
  };
  if (input.type() == DType::String)
    sortBy(input.values<std::string>());
  else
    sortBy(sortKeys(input));
  return Tensor::ofIntegers(evaluation.resultType(), input.shape(), order);
}

template <class T>
void findAll(llvm::ArrayRef<T> keys, llvm::ArrayRef<T> queries, llvm::MutableArrayRef<int32_t> positions) {
  for (auto [query, position] : llvm::zip(queries, positions)) {
    const T* found = std::lower_bound(keys.begin(), keys.end(), query);
    position = static_cast<int32_t>((found != keys.end() && *found == query ? found : keys.end()) - keys.begin());
  }
}

Tensor find(hub::FindOp op, const Evaluation& evaluation) {
  const Tensor keys = evaluation[op.getKeys()];
  const Tensor queries = evaluation[op.getQueries()];
  Tensor result = evaluation.newResult();
  if (keys.type() == DType::String)
    findAll<std::string>(keys.values<std::string>(), queries.values<std::string>(), result.values<int32_t>());
  else if (keys.type() == DType::I32)
    findAll<int32_t>(keys.values<int32_t>(), queries.values<int32_t>(), result.values<int32_t>());
  else if (keys.type() == DType::I64)
    findAll<int64_t>(keys.values<int64_t>(), queries.values<int64_t>(), result.values<int32_t>());
  else
    findAll<int64_t>(sortKeys(keys), sortKeys(queries), result.values<int32_t>());
  return result;
}

} // namespace

std::vector<Evaluator> searchEvaluators() {
  return {evaluator<where>(), evaluator<unique>(), evaluator<topK>(), evaluator<sort>(), evaluator<find>()};
}

} // namespace tensmith::reference
