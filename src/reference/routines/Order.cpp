// The routines that sort, search or merge elements of any type.
#include "reference/Routine.h"

namespace tensmith::reference {
namespace {

/// Compares the elements of two tensors of one type. NaN is above every number, and the two zeros are equal.
class Comparer {
public:
  Comparer(const Tensor& left, const Tensor& right) : left_(widened(left)), right_(widened(right)) {}
  explicit Comparer(const Tensor& tensor) : left_(widened(tensor)), right_(left_) {}

  /// Row `a` of the left tensor against row `b` of the right one, where a row has `width` elements.
  std::weak_ordering operator()(int64_t a, int64_t b, int64_t width = 1) const {
    switch (left_.type()) {
    case DType::String: return rows<std::string>(a, b, width);
    case DType::F64: return rows<double>(a, b, width);
    case DType::C128: return rows<double>(a, b, 2 * width);
    case DType::U64: return rows<uint64_t>(a, b, width);
    default: return rows<int64_t>(a, b, width);
    }
  }

private:
  static Tensor widened(const Tensor& tensor) {
    const DType type = tensor.type();
    if (type == DType::String || type == DType::U64) return tensor;
    return convert(tensor, isComplex(type) ? DType::C128 : (isFloat(type) ? DType::F64 : DType::I64));
  }

  template <class T>
  std::weak_ordering rows(int64_t a, int64_t b, int64_t width) const {
    const T* x = reinterpret_cast<const T*>(left_.data()) + a * width;
    const T* y = reinterpret_cast<const T*>(right_.data()) + b * width;
    for (const T* end = x + width; x != end; ++x, ++y) {
      if constexpr (std::is_floating_point_v<T>)
        if (std::isnan(*x) != std::isnan(*y)) return std::isnan(*x) <=> std::isnan(*y);
      if (*x < *y) return std::weak_ordering::less;
      if (*y < *x) return std::weak_ordering::greater;
    }
    return std::weak_ordering::equivalent;
  }

  Tensor left_, right_;
};

/// `count` positions from `start`, ascending by `compare` and then by position.
std::vector<int64_t> sortedPositions(int64_t start, int64_t count,
                                     llvm::function_ref<std::weak_ordering(int64_t, int64_t)> compare) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), start);
  llvm::sort(order, [&](int64_t a, int64_t b) {
    const std::weak_ordering found = compare(a, b);
    return std::is_eq(found) ? a < b : std::is_lt(found);
  });
  return order;
}

/// The rows of a tensor along its first axis.
class Rows {
public:
  explicit Rows(const Tensor& tensor)
      : compare_(tensor), count_(tensor.shape()[0]), width_(elementCount(tensor.shape().drop_front())) {}

  bool equal(int64_t a, int64_t b) const { return std::is_eq(compare_(a, b, width_)); }
  std::vector<int64_t> order() const {
    return sortedPositions(0, count_, [&](int64_t a, int64_t b) { return compare_(a, b, width_); });
  }

private:
  Comparer compare_;
  int64_t count_, width_;
};

Tensors sortOrder(const Call& call) {
  const std::vector<Comparer> keys(call.operands().begin(), call.operands().end());
  const auto compare = [&](int64_t a, int64_t b) {
    for (const Comparer& key : keys)
      if (const std::weak_ordering found = key(a, b); std::is_neq(found)) return found;
    return std::weak_ordering::equivalent;
  };
  const int64_t length = call[0].shape().back();
  std::vector<int64_t> positions;
  for (int64_t start = 0; start < call[0].count(); start += length)
    for (const int64_t position : sortedPositions(start, length, compare)) positions.push_back(position - start);
  return {vectorOf(positions)};
}

template <bool Upper>
Tensors bound(const Call& call) {
  const Comparer compare(call[0], call[1]);
  const int64_t length = call[0].shape()[1];
  const Tensor result(DType::I64, call[1].shape());
  for (auto [query, found] : llvm::enumerate(result.values<int64_t>())) {
    const int64_t start = query / call[1].shape()[1] * length;
    for (int64_t end = length; found < end;) {
      const int64_t middle = (found + end) / 2;
      const std::weak_ordering order = compare(start + middle, query);
      if (Upper ? std::is_lteq(order) : std::is_lt(order))
        found = middle + 1;
      else
        end = middle;
    }
  }
  return {result};
}

Tensors distinctRows(const Call& call) {
  const Rows rows(call[0]);
  const std::vector<int64_t> order = rows.order();
  // Each row first points to the earliest that equals it.
  std::vector<int64_t> kinds(order.size());
  for (size_t i = 0; i < order.size(); ++i)
    kinds[order[i]] = i > 0 && rows.equal(order[i - 1], order[i]) ? kinds[order[i - 1]] : order[i];
  std::vector<int64_t> firsts;
  for (int64_t row = 0; row < std::ssize(kinds); ++row) {
    const bool isFirst = kinds[row] == row;
    kinds[row] = isFirst ? std::ssize(firsts) : kinds[kinds[row]];
    if (isFirst) firsts.push_back(row);
  }
  return {vectorOf(firsts), vectorOf(kinds)};
}

Tensors sortEntries(const Call& call) {
  const Rows keys(call[0]);
  const Rows values(call[1]);
  std::vector<int64_t> kept;
  for (const int64_t entry : keys.order()) {
    if (!kept.empty() && keys.equal(kept.back(), entry)) {
      if (call.flag("strict") && !values.equal(kept.back(), entry))
        fail("the key {} is given two different values", call[0].type() == DType::String
                                                             ? excerpt(call.strings(0)[entry])
                                                             : llvm::itostr(call[0].integerAt(entry)));
      kept.pop_back();
    }
    kept.push_back(entry);
  }
  return {takeRows(call[0], kept), takeRows(call[1], kept)};
}

Tensors sparseReorder(const Call& call) {
  const std::vector<int64_t> order = Rows(call[0]).order();
  return {takeRows(call[0], order), takeRows(call[1], order)};
}

constexpr Definition kDefinitions[] = {
    {"DistinctRows", distinctRows}, {"LowerBound", bound<false>},     {"SortEntries", sortEntries},
    {"SortOrder", sortOrder},       {"SparseReorder", sparseReorder}, {"UpperBound", bound<true>},
};

} // namespace

Definitions orderRoutines() { return kDefinitions; }

} // namespace tensmith::reference
