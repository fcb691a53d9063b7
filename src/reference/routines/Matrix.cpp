// Where a factor's signs are a matter of choice, QR and the SVD of small real matrices choose as TensorFlow does.
#include "reference/routines/Matrix.h"

#include "reference/Routine.h"

#include <numeric>

namespace tensmith::reference {
namespace {

constexpr double kPrecision = 2 * std::numeric_limits<double>::epsilon();
/// Convergence is quadratic, so this is only reached through rounding.
constexpr int kMaxSweeps = 64;

std::vector<int64_t> firstIntegers(int64_t count) {
  std::vector<int64_t> integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

template <class T>
double squaredNormBelow(const Matrix<T>& matrix, int64_t firstRow, int64_t column) {
  double sum = 0;
  for (int64_t row = firstRow; row < matrix.rows; ++row) sum += std::norm(matrix(row, column));
  return sum;
}

/// Multiplies the last rows of `matrix` by I - factor v v*.
template <class T>
void reflect(Matrix<T>& matrix, const std::vector<T>& v, T factor) {
  const int64_t first = matrix.rows - std::ssize(v);
  std::vector<T> dots(matrix.columns);
  for (int64_t row = first; row < matrix.rows; ++row)
    for (int64_t column = 0; column < matrix.columns; ++column)
      dots[column] += conjugate(v[row - first]) * matrix(row, column);
  for (int64_t row = first; row < matrix.rows; ++row)
    for (int64_t column = 0; column < matrix.columns; ++column)
      matrix(row, column) -= factor * v[row - first] * dots[column];
}

/// x / |x|, or 1 for zero.
template <class T>
T phaseOf(T x) {
  return x == T(0) ? T(1) : x / std::abs(x);
}

/// The unitary matrix [[a, b], [c, d]].
template <class T>
struct Rotation {
  T a, b, c, d;

  Rotation adjoint() const { return {conjugate(a), conjugate(c), conjugate(b), conjugate(d)}; }
};

/// The smaller rotation J for which J* [[x, y], [y, z]] J is diagonal.
template <class T>
Rotation<T> diagonalizer(double x, double y, double z) {
  if (y == 0) return {1, 0, 0, 1};
  const double cotangent = (x - z) / (2 * y);
  const double tangent = std::copysign(1.0, cotangent) / (std::abs(cotangent) + std::hypot(cotangent, 1.0));
  const double cosine = 1 / std::hypot(tangent, 1.0);
  return {cosine, -tangent * cosine, tangent * cosine, cosine};
}

/// Rotates a square matrix towards a diagonal one, while left * core * adjoint(right) stays what it was.
template <class T>
class Jacobi {
public:
  Jacobi(Matrix<T> left, Matrix<T> core, Matrix<T> right)
      : left_(std::move(left)), core_(std::move(core)), right_(std::move(right)) {}

  Spectrum<T> singular() {
    sweep(&Jacobi::clearPair);
    std::vector<double> values;
    for (int64_t i = 0; i < core_.rows; ++i) {
      values.push_back(std::abs(core_(i, i)));
      for (int64_t row = 0; row < left_.rows; ++row) left_(row, i) *= phaseOf(core_(i, i));
    }
    return sorted(std::move(values), -1);
  }

  Spectrum<T> hermitian() {
    sweep(&Jacobi::clearHermitianPair);
    std::vector<double> values(core_.rows);
    for (int64_t i = 0; i < core_.rows; ++i) values[i] = std::real(core_(i, i));
    return sorted(std::move(values), 1);
  }

private:
  void sweep(void (Jacobi::*clear)()) {
    if (!llvm::all_of(core_.values, [](T x) { return std::isfinite(std::abs(x)); })) {
      for (Matrix<T>* matrix : {&left_, &core_, &right_}) llvm::fill(matrix->values, T(NAN));
      return;
    }
    double largest = 0;
    for (const T x : core_.values) largest = std::max(largest, std::abs(x));
    bool changed = true;
    for (int sweeps = 0; changed && sweeps < kMaxSweeps; ++sweeps) {
      changed = false;
      for (p_ = 1; p_ < core_.rows; ++p_)
        for (q_ = 0; q_ < p_; ++q_) {
          if (std::max(std::abs(core_(p_, q_)), std::abs(core_(q_, p_))) <= kPrecision * largest) continue;
          (this->*clear)();
          core_(p_, q_) = core_(q_, p_) = 0;
          changed = true;
        }
    }
  }

  /// Makes the block real, then symmetric, then diagonal.
  void clearPair() {
    if constexpr (std::is_same_v<T, Complex>) {
      if (const double norm = std::hypot(std::abs(core_(p_, p_)), std::abs(core_(q_, p_))); norm != 0) {
        const T c = core_(p_, p_) / norm;
        const T s = core_(q_, p_) / norm;
        rotateLeft({conjugate(c), conjugate(s), -s, c});
      }
      rotateRight({1, 0, 0, conjugate(phaseOf(core_(p_, q_)))});
      rotateLeft({1, 0, 0, conjugate(phaseOf(core_(q_, q_)))});
    }
    const double trace = real(p_, p_) + real(q_, q_);
    if (const double skew = real(q_, p_) - real(p_, q_); skew != 0) {
      const double norm = std::hypot(trace, skew);
      rotateLeft({trace / norm, skew / norm, -skew / norm, trace / norm});
    }
    rotateBoth(diagonalizer<T>(real(p_, p_), real(p_, q_), real(q_, q_)));
  }

  void clearHermitianPair() {
    if constexpr (std::is_same_v<T, Complex>) rotateBoth({1, 0, 0, conjugate(phaseOf(core_(p_, q_)))});
    rotateBoth(diagonalizer<T>(real(p_, p_), real(p_, q_), real(q_, q_)));
  }

  double real(int64_t row, int64_t column) const { return std::real(core_(row, column)); }

  void rotateColumns(Matrix<T>& matrix, const Rotation<T>& g) const {
    for (int64_t row = 0; row < matrix.rows; ++row) {
      const T x = matrix(row, p_);
      const T y = matrix(row, q_);
      matrix(row, p_) = x * g.a + y * g.c;
      matrix(row, q_) = x * g.b + y * g.d;
    }
  }

  void rotateLeft(const Rotation<T>& g) {
    for (int64_t column = 0; column < core_.columns; ++column) {
      const T x = core_(p_, column);
      const T y = core_(q_, column);
      core_(p_, column) = g.a * x + g.b * y;
      core_(q_, column) = g.c * x + g.d * y;
    }
    rotateColumns(left_, g.adjoint());
  }

  void rotateRight(const Rotation<T>& g) {
    rotateColumns(core_, g);
    rotateColumns(right_, g);
  }

  void rotateBoth(const Rotation<T>& g) {
    rotateLeft(g.adjoint());
    rotateRight(g);
  }

  Spectrum<T> sorted(std::vector<double> values, double direction) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      int64_t next = i;
      for (int64_t j = i; j < std::ssize(values); ++j)
        if (direction * values[j] < direction * values[next]) next = j;
      std::swap(values[i], values[next]);
      left_.swapColumns(i, next);
      right_.swapColumns(i, next);
    }
    return {std::move(left_), std::move(right_), std::move(values)};
  }

  Matrix<T> left_, core_, right_;
  /// The rows and columns of the present block.
  int64_t p_ = 0, q_ = 0;
};

} // namespace

template <class T>
Matrix<T>::Matrix(int64_t rows, int64_t columns, T diagonal) : rows(rows), columns(columns) {
  weigh<T>({rows, columns});
  values.resize(rows * columns);
  for (int64_t i = 0; i < std::min(rows, columns); ++i) (*this)(i, i) = diagonal;
}

template <class T>
Matrix<T> Matrix<T>::adjoint() const {
  Matrix result(columns, rows);
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j) result(j, i) = conjugate((*this)(i, j));
  return result;
}

template <class T>
Matrix<T> Matrix<T>::operator*(const Matrix& other) const {
  Matrix result(rows, other.columns);
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t k = 0; k < columns; ++k)
      for (int64_t j = 0; j < other.columns; ++j) result(i, j) += (*this)(i, k) * other(k, j);
  return result;
}

template <class T>
Matrix<T> Matrix<T>::corner(int64_t height, int64_t width) const {
  Matrix result(height, width);
  for (int64_t i = 0; i < height; ++i)
    for (int64_t j = 0; j < width; ++j) result(i, j) = (*this)(i, j);
  return result;
}

template <class T>
void Matrix<T>::swapRows(int64_t a, int64_t b) {
  for (int64_t j = 0; j < columns; ++j) std::swap((*this)(a, j), (*this)(b, j));
}

template <class T>
void Matrix<T>::swapColumns(int64_t a, int64_t b) {
  for (int64_t i = 0; i < rows; ++i) std::swap((*this)(i, a), (*this)(i, b));
}

template <class T>
LuFactors<T>::LuFactors(Matrix<T> matrix) : factors(std::move(matrix)), order(firstIntegers(factors.rows)) {
  const int64_t size = factors.rows;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k; i < size; ++i)
      if (std::abs(factors(i, k)) > std::abs(factors(pivot, k))) pivot = i;
    if (factors(pivot, k) == T(0)) {
      singular = true;
      continue;
    }
    factors.swapRows(k, pivot);
    std::swap(order[k], order[pivot]);
    if (pivot != k) sign = -sign;
    for (int64_t i = k + 1; i < size; ++i) {
      const T multiple = factors(i, k) /= factors(k, k);
      for (int64_t j = k + 1; j < size; ++j) factors(i, j) -= multiple * factors(k, j);
    }
  }
}

template <class T>
QrFactors<T>::QrFactors(Matrix<T> matrix, bool full, bool pivots)
    : q(matrix.rows, full ? matrix.rows : std::min(matrix.rows, matrix.columns), 1), r(std::move(matrix)),
      order(firstIntegers(r.columns)) {
  std::vector<std::pair<std::vector<T>, T>> reflections;
  for (int64_t k = 0; k < std::min(r.rows, r.columns); ++k) {
    if (pivots) {
      std::vector<double> norms;
      for (int64_t j = k; j < r.columns; ++j) norms.push_back(squaredNormBelow(r, k, j));
      const int64_t longest = k + (llvm::max_element(norms) - norms.begin());
      r.swapColumns(k, longest);
      std::swap(order[k], order[longest]);
    }
    const T head = r(k, k);
    const double tail = squaredNormBelow(r, k + 1, k);
    if (tail == 0 && std::imag(head) == 0) continue;
    // The column becomes (length, 0, ...), with the sign that avoids cancellation.
    const double length = std::sqrt(std::norm(head) + tail) * (std::real(head) >= 0 ? -1 : 1);
    std::vector<T> v{1};
    for (int64_t i = k + 1; i < r.rows; ++i) v.push_back(r(i, k) / (head - length));
    const T factor = (length - head) / length;
    reflect(r, v, conjugate(factor));
    for (int64_t i = k; i < r.rows; ++i) r(i, k) = i == k ? length : 0;
    reflections.emplace_back(std::move(v), factor);
  }
  for (const auto& [v, factor] : llvm::reverse(reflections)) reflect(q, v, factor);
  r = r.corner(q.columns, r.columns);
}

template <class T>
Spectrum<T> Spectrum<T>::singular(const Matrix<T>& matrix, bool full) {
  const int64_t size = std::min(matrix.rows, matrix.columns);
  if (matrix.rows == matrix.columns) return Jacobi<T>({size, size, 1}, matrix, {size, size, 1}).singular();
  const bool tall = matrix.rows > matrix.columns;
  const QrFactors<T> factors(tall ? matrix : matrix.adjoint(), full, /*pivots=*/true);
  Matrix<T> permutation(size, size);
  for (int64_t j = 0; j < size; ++j) permutation(factors.order[j], j) = 1;
  const Matrix<T> core = factors.r.corner(size, size);
  return (tall ? Jacobi<T>(factors.q, core, permutation) : Jacobi<T>(permutation, core.adjoint(), factors.q))
      .singular();
}

template <class T>
Spectrum<T> Spectrum<T>::hermitian(Matrix<T> matrix) {
  const int64_t size = matrix.rows;
  for (int64_t i = 0; i < size; ++i) {
    matrix(i, i) = std::real(matrix(i, i));
    for (int64_t j = 0; j < i; ++j) matrix(j, i) = conjugate(matrix(i, j));
  }
  return Jacobi<T>({size, size, 1}, std::move(matrix), {size, size, 1}).hermitian();
}

template struct Matrix<double>;
template struct Matrix<Complex>;
template struct LuFactors<double>;
template struct LuFactors<Complex>;
template struct QrFactors<double>;
template struct QrFactors<Complex>;
template struct Spectrum<double>;
template struct Spectrum<Complex>;

} // namespace tensmith::reference
