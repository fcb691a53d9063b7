// Dense matrices of double or Complex, and their factorisations.
#pragma once

#include "reference/Elements.h"

#include <optional>
#include <vector>

namespace tensmith::reference {

inline double conjugate(double x) { return x; }
inline Complex conjugate(Complex x) { return std::conj(x); }

template <class T>
struct Matrix {
  /// Zeros, with `diagonal` on the diagonal.
  Matrix(int64_t rows, int64_t columns, T diagonal = 0);

  T& operator()(int64_t row, int64_t column) { return values[row * columns + column]; }
  T operator()(int64_t row, int64_t column) const { return values[row * columns + column]; }

  Matrix adjoint() const;
  Matrix operator*(const Matrix& other) const;
  /// The top left corner.
  Matrix corner(int64_t height, int64_t width) const;
  void swapRows(int64_t a, int64_t b);
  void swapColumns(int64_t a, int64_t b);

  int64_t rows, columns;
  std::vector<T> values;
};

/// Gaussian elimination with partial pivoting: row i of L U is row order[i] of the matrix.
template <class T>
struct LuFactors {
  explicit LuFactors(Matrix<T> matrix);

  /// L, without its unit diagonal, and U.
  Matrix<T> factors;
  std::vector<int64_t> order;
  /// Of the permutation.
  double sign = 1;
  bool singular = false;
};

/// Householder's reflections: column j of Q R is column order[j] of the matrix.
template <class T>
struct QrFactors {
  /// Q is square if `full`. Without `pivots`, the columns keep their order.
  QrFactors(Matrix<T> matrix, bool full, bool pivots);

  Matrix<T> q, r;
  std::vector<int64_t> order;
};

/// A matrix as left * diagonal(values) * adjoint(right), by Jacobi's rotations.
template <class T>
struct Spectrum {
  /// The singular values, descending. Both factors are square if `full`.
  static Spectrum singular(const Matrix<T>& matrix, bool full);
  /// The eigenvalues, ascending, of the Hermitian matrix that the lower triangle gives.
  static Spectrum hermitian(Matrix<T> matrix);

  Matrix<T> left, right;
  std::vector<double> values;
};

} // namespace tensmith::reference
