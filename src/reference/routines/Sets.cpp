// Routines that pair the rows of two sparse tensors, and take each as a set or as a sequence.
#include "reference/Routine.h"

#include <llvm/ADT/edit_distance.h>

#include <map>

namespace tensmith::reference {
namespace {

/// The values of both tensors at each index of their leading axes. The first four operands are their indices and
/// values.
template <class T>
std::map<Shape, std::array<std::vector<T>, 2>> pairedRows(const Call& call) {
  const int64_t rank = call[0].shape()[1];
  if (rank < 2) fail("the sparse tensors need at least 2 axes, but have {}", rank);
  std::map<Shape, std::array<std::vector<T>, 2>> rows;
  for (const size_t side : {0, 1}) {
    const llvm::ArrayRef<int64_t> indices = call[2 * side].values<int64_t>();
    const Tensor& given = call[2 * side + 1];
    const Tensor values = given.type() == dtypeFor<T>() ? given : convert(given, dtypeFor<T>());
    for (const auto [entry, value] : llvm::enumerate(values.values<T>()))
      rows[Shape(indices.slice(entry * rank, rank - 1))][side].push_back(value);
  }
  return rows;
}

template <class T>
Tensors combineSetsOf(const Call& call) {
  const size_t operation = call.choice("set_operation", {"a-b", "b-a", "intersection", "union"});
  std::vector<int64_t> indices;
  std::vector<T> values;
  for (const auto& [index, row] : pairedRows<T>(call)) {
    // A bit for each side that has the value.
    std::map<T, size_t> owners;
    for (const size_t side : {0, 1})
      for (const T& value : row[side]) owners[value] |= side + 1;
    int64_t column = 0;
    for (const auto& [value, sides] : owners) {
      if (operation != 3 && sides != operation + 1) continue;
      llvm::append_range(indices, index);
      indices.push_back(column++);
      values.push_back(value);
    }
  }
  return {Tensor::of<int64_t>({std::ssize(values), call[0].shape()[1]}, indices), vectorOf(values)};
}

Tensors combineSets(const Call& call) {
  return call[1].type() == DType::String ? combineSetsOf<std::string>(call) : combineSetsOf<int64_t>(call);
}

template <class T>
Tensors editDistancesOf(const Call& call) {
  const Tensor result = call.newResult();
  for (const auto& [index, row] : pairedRows<T>(call)) {
    const auto isInside = [](int64_t position, int64_t size) { return position >= 0 && position < size; };
    if (!std::ranges::equal(index, result.shape(), isInside))
      fail("the index {} is outside the shape {}", toString(index), toString(result.shape()));
    int64_t offset = 0;
    for (const auto [position, size] : llvm::zip(index, result.shape())) offset = offset * size + position;
    const auto edits = static_cast<float>(
        llvm::ComputeMappedEditDistance(llvm::ArrayRef(row[0]), llvm::ArrayRef(row[1]), std::identity()));
    result.values<float>()[offset] = call.flag("normalize") ? edits / static_cast<float>(row[1].size()) : edits;
  }
  return {result};
}

Tensors editDistances(const Call& call) {
  if (call[1].type() == DType::String) return editDistancesOf<std::string>(call);
  return isInteger(call[1].type()) ? editDistancesOf<int64_t>(call) : editDistancesOf<double>(call);
}

constexpr Definition kDefinitions[] = {{"CombineSets", combineSets}, {"EditDistances", editDistances}};

} // namespace

Definitions setRoutines() { return kDefinitions; }

} // namespace tensmith::reference
