// Solvers and factorisations for batches of matrices, computed in double precision.
#include "reference/Routine.h"
#include "reference/routines/Matrix.h"

namespace tensmith::reference {
namespace {

/// The operands and results of a call, one item of the batch at a time.
template <class T>
class Batch {
public:
  Batch(const Call& call, unsigned resultCount) : call(call) {
    for (const Tensor& operand : call.operands()) operands_.push_back(convert(operand, dtypeFor<T>()));
    for (unsigned index = 0; index < resultCount; ++index)
      results_.emplace_back(dtypeFor<T>(), call.resultShape(index));
  }

  Tensors run(void (*step)(Batch&)) {
    const bool isEmpty = llvm::all_of(results_, [](const Tensor& result) { return result.count() == 0; });
    const int64_t count = isEmpty ? 0 : elementCount(call[0].shape().drop_back(2));
    for (item_ = 0; item_ < count; ++item_) step(*this);
    return results_;
  }

  Matrix<T> operator[](size_t operand) const {
    const Tensor& tensor = operands_[operand];
    Matrix<T> matrix(tensor.shape().drop_back().back(), tensor.shape().back());
    llvm::copy(tensor.values<T>().slice(item_ * matrix.values.size(), matrix.values.size()), matrix.values.begin());
    return matrix;
  }

  /// The first operand, or its adjoint if the option of that name is set.
  Matrix<T> system() const { return call.flag("adjoint") ? (*this)[0].adjoint() : (*this)[0]; }

  template <class Number>
  void set(size_t result, const std::vector<Number>& values) {
    llvm::copy(values, results_[result].values<T>().begin() + item_ * values.size());
  }
  void set(size_t result, const Matrix<T>& matrix) { set(result, matrix.values); }
  void set(size_t result, T value) { results_[result].values<T>()[item_] = value; }

  const Call& call;

private:
  Tensors operands_, results_;
  int64_t item_ = 0;
};

/// Solves in place, reading only one triangle of `matrix`.
template <class T>
void substitute(const Matrix<T>& matrix, Matrix<T>& x, bool lower, bool unitDiagonal = false) {
  const int64_t size = matrix.rows;
  for (int64_t step = 0; step < size; ++step) {
    const int64_t i = lower ? step : size - 1 - step;
    for (int64_t k = lower ? 0 : i + 1; k < (lower ? i : size); ++k)
      for (int64_t j = 0; j < x.columns; ++j) x(i, j) -= matrix(i, k) * x(k, j);
    if (!unitDiagonal)
      for (int64_t j = 0; j < x.columns; ++j) x(i, j) /= matrix(i, i);
  }
}

template <class T>
LuFactors<T> invertibleFactors(const Matrix<T>& matrix) {
  LuFactors<T> lu(matrix);
  if (lu.singular) fail("the {}x{} matrix is not invertible", matrix.rows, matrix.columns);
  return lu;
}

template <class T>
Matrix<T> solved(const Matrix<T>& matrix, const Matrix<T>& rhs) {
  const LuFactors<T> lu = invertibleFactors(matrix);
  Matrix<T> x(rhs.rows, rhs.columns);
  for (int64_t i = 0; i < x.rows; ++i)
    for (int64_t j = 0; j < x.columns; ++j) x(i, j) = rhs(lu.order[i], j);
  substitute(lu.factors, x, /*lower=*/true, /*unitDiagonal=*/true);
  substitute(lu.factors, x, /*lower=*/false);
  return x;
}

constexpr auto kSolve = []<class T>(Batch<T>& batch) { batch.set(0, solved(batch.system(), batch[1])); };

constexpr auto kInverse = []<class T>(Batch<T>& batch) {
  const Matrix<T> matrix = batch.system();
  batch.set(0, solved(matrix, Matrix<T>(matrix.rows, matrix.rows, 1)));
};

// The iteration of Denman and Beavers, towards the root and its inverse. It converges quadratically if there is a
// principal root, so a step of 1e-9 leaves no error but that of rounding.
constexpr auto kSquareRoot = []<class T>(Batch<T>& batch) {
  constexpr int kMaxSteps = 200;
  Matrix<T> root = batch[0];
  const Matrix<T> identity(root.rows, root.rows, 1);
  Matrix<T> inverse = identity;
  for (int step = 0; step < kMaxSteps; ++step) {
    const Matrix<T> otherRoot = solved(inverse, identity);
    const Matrix<T> otherInverse = solved(root, identity);
    double change = 0;
    double size = 0;
    for (size_t at = 0; at < root.values.size(); ++at) {
      change += std::abs(root.values[at] - otherRoot.values[at]);
      size += std::abs(root.values[at]);
      root.values[at] = (root.values[at] + otherRoot.values[at]) / 2.0;
      inverse.values[at] = (inverse.values[at] + otherInverse.values[at]) / 2.0;
    }
    if (change <= 1e-9 * size) return batch.set(0, root);
  }
  batch.set(0, std::vector<T>(root.values.size(), NAN));
};

constexpr auto kTriangularSolve = []<class T>(Batch<T>& batch) {
  Matrix<T> x = batch[1];
  substitute(batch.system(), x, batch.call.flag("lower") != batch.call.flag("adjoint"));
  batch.set(0, x);
};

// The rows of the operand lie above, on and below the diagonal. An exchange of rows fills a second upper diagonal.
constexpr auto kTridiagonalSolve = []<class T>(Batch<T>& batch) {
  const Matrix<T> bands = batch[0];
  const int64_t size = bands.columns;
  Matrix<T> x = batch[1];
  Matrix<T> upper(size, 3);
  upper(0, 0) = bands(1, 0);
  upper(0, 1) = bands(0, 0);
  for (int64_t i = 1; i < size; ++i) {
    for (int64_t k = 0; k < 3; ++k) upper(i, k) = bands(2 - k, i);
    if (std::abs(upper(i, 0)) > std::abs(upper(i - 1, 0))) {
      upper.swapRows(i - 1, i);
      x.swapRows(i - 1, i);
    }
    const T multiple = upper(i, 0) / upper(i - 1, 0);
    for (int64_t k = 0; k < 3; ++k) upper(i, k) = k < 2 ? upper(i, k + 1) - multiple * upper(i - 1, k + 1) : T(0);
    for (int64_t j = 0; j < x.columns; ++j) x(i, j) -= multiple * x(i - 1, j);
  }
  bool singular = false;
  for (int64_t i = size - 1; i >= 0; --i) {
    singular |= upper(i, 0) == T(0);
    for (int64_t j = 0; j < x.columns; ++j) {
      for (int64_t k = 1; k < std::min<int64_t>(3, size - i); ++k) x(i, j) -= upper(i, k) * x(i + k, j);
      x(i, j) /= upper(i, 0);
    }
  }
  if (singular) llvm::fill(x.values, T(NAN));
  batch.set(0, x);
};

// x = V diagonal(s / (s^2 + regulariser)) U* b. Without a regulariser, singular values at the level of rounding count
// as zero, which gives the solution of least norm.
constexpr auto kLeastSquares = []<class T>(Batch<T>& batch) {
  const Spectrum<T> svd = Spectrum<T>::singular(batch[0], /*full=*/false);
  const bool fast = batch.call.flag("fast");
  const double regularizer = fast ? batch.call[2].realAt(0) : 0;
  if (regularizer < 0) fail("the regulariser must not be negative, but is {}", regularizer);
  const bool isDouble = batch.call[0].type() == DType::F64 || batch.call[0].type() == DType::C128;
  const double noise = (isDouble || fast ? 0x1p-52 : 0x1p-23) * static_cast<double>(svd.values.size());
  Matrix<T> x = svd.left.adjoint() * batch[1];
  for (int64_t i = 0; i < x.rows; ++i) {
    const double s = svd.values[i];
    const double gain = s <= noise * svd.values[0] ? 0 : s / (s * s + regularizer);
    for (int64_t j = 0; j < x.columns; ++j) x(i, j) *= gain;
  }
  batch.set(0, svd.right * x);
};

constexpr auto kCholesky = []<class T>(Batch<T>& batch) {
  const Matrix<T> matrix = batch[0];
  Matrix<T> lower(matrix.rows, matrix.rows);
  bool definite = true;
  for (int64_t i = 0; i < matrix.rows; ++i)
    for (int64_t j = 0; j <= i; ++j) {
      T rest = matrix(i, j);
      for (int64_t k = 0; k < j; ++k) rest -= lower(i, k) * conjugate(lower(j, k));
      if (j == i) definite &= std::real(rest) > 0;
      lower(i, j) = j < i ? rest / lower(j, j) : T(std::sqrt(std::real(rest)));
    }
  if (!definite)
    for (int64_t i = 0; i < matrix.rows; ++i) std::fill_n(&lower(i, 0), i + 1, T(NAN));
  batch.set(0, lower);
};

/// The phase and the logarithm of the magnitude; the product itself may overflow on its way.
template <class T>
std::pair<T, double> logDeterminant(const Matrix<T>& matrix) {
  const LuFactors<T> lu(matrix);
  if (lu.singular) return {0, -INFINITY};
  std::pair<T, double> result{lu.sign, 0};
  for (int64_t i = 0; i < matrix.rows; ++i) {
    result.first *= lu.factors(i, i) / std::abs(lu.factors(i, i));
    result.second += std::log(std::abs(lu.factors(i, i)));
  }
  return result;
}

constexpr auto kDeterminant = []<class T>(Batch<T>& batch) {
  const auto [phase, logarithm] = logDeterminant(batch[0]);
  batch.set(0, phase * std::exp(logarithm));
};

constexpr auto kLogDeterminant = []<class T>(Batch<T>& batch) {
  const auto [phase, logarithm] = logDeterminant(batch[0]);
  batch.set(0, phase);
  batch.set(1, T(logarithm));
};

constexpr auto kLu = []<class T>(Batch<T>& batch) {
  const LuFactors<T> lu = invertibleFactors(batch[0]);
  batch.set(0, lu.factors);
  batch.set(1, lu.order);
};

constexpr auto kQr = []<class T>(Batch<T>& batch) {
  const QrFactors<T> factors(batch[0], batch.call.flag("full_matrices"), /*pivots=*/false);
  batch.set(0, factors.q);
  batch.set(1, factors.r);
};

constexpr auto kSvd = []<class T>(Batch<T>& batch) {
  const Spectrum<T> svd = Spectrum<T>::singular(batch[0], batch.call.flag("full_matrices"));
  batch.set(0, svd.values);
  batch.set(1, svd.left);
  batch.set(2, svd.right);
};

constexpr auto kEigenvectors = []<class T>(Batch<T>& batch) {
  const Spectrum<T> spectrum = Spectrum<T>::hermitian(batch[0]);
  batch.set(0, spectrum.values);
  batch.set(1, spectrum.right);
};

template <auto Step, unsigned Results = 1>
Tensors forEachMatrix(const Call& call) {
  if (isComplex(call[0].type())) return Batch<Complex>(call, Results).run(Step);
  return Batch<double>(call, Results).run(Step);
}

constexpr Definition kDefinitions[] = {
    {"Cholesky", forEachMatrix<kCholesky>},
    {"LogMatrixDeterminant", forEachMatrix<kLogDeterminant, 2>},
    {"Lu", forEachMatrix<kLu, 2>},
    {"MatrixDeterminant", forEachMatrix<kDeterminant>},
    {"MatrixInverse", forEachMatrix<kInverse>},
    {"MatrixSolve", forEachMatrix<kSolve>},
    {"MatrixSolveLs", forEachMatrix<kLeastSquares>},
    {"MatrixSquareRoot", forEachMatrix<kSquareRoot>},
    {"MatrixTriangularSolve", forEachMatrix<kTriangularSolve>},
    {"Qr", forEachMatrix<kQr, 2>},
    {"SelfAdjointEigV2", forEachMatrix<kEigenvectors, 2>},
    {"Svd", forEachMatrix<kSvd, 3>},
    {"TridiagonalSolve", forEachMatrix<kTridiagonalSolve>},
};

} // namespace

Definitions matrixRoutines() { return kDefinitions; }

} // namespace tensmith::reference
