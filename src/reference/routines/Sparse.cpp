// The routines on sparse and ragged tensors that gathers and scatters cannot express.
#include "reference/Routine.h"
#include "reference/Strided.h"

#include <llvm/Support/CheckedArithmetic.h>

namespace tensmith::reference {
namespace {

/// The shape of a sparse tensor is not bounded by memory.
int64_t denseCount(ShapeRef shape) {
  std::optional<int64_t> count = 1;
  for (const int64_t size : shape) count = count && size >= 0 ? llvm::checkedMul(*count, size) : std::nullopt;
  if (!count) fail("{} is not the shape of a sparse tensor", toString(shape));
  return *count;
}

Tensors reshape(const Call& call) {
  const std::vector<int64_t> from = call[1].toIntegers();
  std::vector<int64_t> to = call[2].toIntegers();
  const int64_t count = denseCount(from);
  if (const auto open = llvm::find(to, -1); open != to.end()) {
    *open = 1;
    *open = count / std::max<int64_t>(denseCount(to), 1);
  }
  if (denseCount(to) != count)
    fail("a sparse tensor of shape {} cannot take the shape {}", toString(from), toString(call[2].toIntegers()));
  const Tensor result = call.newResult();
  const int64_t* source = call[0].values<int64_t>().data();
  for (int64_t entry = 0; entry < result.shape()[0]; ++entry) {
    int64_t offset = 0;
    for (const int64_t size : from) {
      if (*source < 0 || *source >= size) fail("the index {} is outside the shape {}", *source, toString(from));
      offset = offset * size + *source++;
    }
    for (size_t axis = to.size(); axis-- > 0; offset /= to[axis])
      result.values<int64_t>()[entry * to.size() + axis] = offset % to[axis];
  }
  return {result, vectorOf(to)};
}

Tensors fillEmptyRows(const Call& call) {
  const int64_t count = call[1].count();
  const int64_t rank = call[2].count();
  if (rank == 0) fail("a sparse scalar has no rows");
  const Tensor isEmpty(DType::Bool, call[2].integerAt(0));
  const int64_t rows = isEmpty.count();
  weigh<int64_t>({2, rows});
  std::vector<int64_t> sizes(rows);
  for (int64_t entry = 0; entry < count; ++entry) {
    const int64_t row = call[0].integerAt(entry * rank);
    if (row < 0 || row >= rows) fail("the row {} is not one of {}", row, rows);
    ++sizes[row];
  }
  const Tensor indices(DType::I64, {count + llvm::count(sizes, 0), rank});
  const Tensor values(call[1].type(), indices.shape()[0]);
  std::vector<int64_t> next(rows);
  for (int64_t row = 0, start = 0; row < rows; start += std::max<int64_t>(sizes[row++], 1)) {
    next[row] = start;
    if (sizes[row] > 0) continue;
    isEmpty.values<bool>()[row] = true;
    indices.values<int64_t>()[start * rank] = row;
    copyRun(call[3], 0, values, start, 1);
  }
  std::vector<int64_t> places(count);
  for (int64_t entry = 0; entry < count; ++entry) {
    places[entry] = next[call[0].integerAt(entry * rank)]++;
    copyRun(call[0], entry * rank, indices, places[entry] * rank, rank);
    copyRun(call[1], entry, values, places[entry], 1);
  }
  return {indices, values, isEmpty, vectorOf(places)};
}

/// Values step in their own type.
template <class T>
Tensors rangesOf(const Call& call) {
  const Tensors bounds = {convert(call[0], dtypeFor<T>()), convert(call[1], dtypeFor<T>()),
                          convert(call[2], dtypeFor<T>())};
  const auto at = [&](size_t operand, int64_t row) { return bounds[operand].values<T>()[row]; };
  std::vector<int64_t> splits{0};
  for (int64_t row = 0; row < call[0].count(); ++row) {
    if (at(2, row) == 0) fail("the step of range {} is 0", row);
    using Quotient = std::conditional_t<std::is_integral_v<T>, long double, T>;
    const Quotient count = std::ceil((static_cast<Quotient>(at(1, row)) - at(0, row)) / at(2, row));
    if (!(count < kMaxTensorBytes)) fail("range {} is past the limit of {} values", row, kMaxTensorBytes);
    splits.push_back(splits.back() + static_cast<int64_t>(std::max<Quotient>(count, 0)));
  }
  const Tensor result(dtypeFor<T>(), splits.back());
  const llvm::MutableArrayRef<T> values = result.values<T>();
  for (int64_t row = 0; row < call[0].count(); ++row)
    for (int64_t index = splits[row]; index < splits[row + 1]; ++index)
      values[index] = index == splits[row] ? at(0, row) : values[index - 1] + at(2, row);
  return {vectorOf(splits), result};
}

Tensors raggedRange(const Call& call) {
  if (isInteger(call[0].type())) return rangesOf<int64_t>(call);
  return call[0].type() == DType::F64 ? rangesOf<double>(call) : rangesOf<float>(call);
}

Tensors rowIds(const Call& call) {
  const std::vector<int64_t> splits = checkedSplits(call[0], call[1].integerAt(0));
  weigh<int64_t>(splits.back());
  std::vector<int64_t> rows;
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) rows.resize(splits[row + 1], row);
  return {vectorOf(rows)};
}

constexpr Definition kDefinitions[] = {
    {"RaggedRange", raggedRange},
    {"RowIds", rowIds},
    {"SparseFillEmptyRows", fillEmptyRows},
    {"SparseReshape", reshape},
};

} // namespace

Definitions sparseRoutines() { return kDefinitions; }

} // namespace tensmith::reference
