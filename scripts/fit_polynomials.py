"""Fits the polynomials of src/emit/Transcendental.cpp, and prints their coefficients, highest power first."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


def minimax(points: Reals, values: Reals, weights: Reals, degree: int) -> tuple[Reals, float]:
    """Lawson's iteration: least squares, reweighted by the error until its largest value is smallest."""
    reach = np.abs(points).max()
    basis = np.vander(points / reach, degree + 1) * weights[:, None]
    emphasis = np.ones_like(points)
    for _ in range(500):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], values * weights * root, rcond=None)[0]
        error = np.abs(basis @ solution - values * weights)
        emphasis *= error + 1e-300
        emphasis /= emphasis.sum()
    return solution / reach ** np.arange(degree, -1, -1), float(error.max())


def report(name: str, low: float, high: float, degree: int, problem: Callable[[Reals], tuple[Reals, Reals]]) -> None:
    points = np.linspace(low, high, 4000)
    coefficients, error = minimax(points, *problem(points), degree)
    print(f"{name}: weighted error {error:.2g}\n  " + ", ".join(f"{np.float32(c):.9g}" for c in coefficients))


def normal_tail(a: Reals) -> tuple[Reals, Reals]:
    """The logarithm of the tail; its error matters less as the tail vanishes."""
    tail = np.array([math.erfc(x / math.sqrt(2)) / 2 for x in a])
    return np.log(tail), np.maximum(tail, 1e-5 * tail**0.06)


def erf_exponent(x: Reals) -> tuple[Reals, Reals]:
    """Weighted by the relative error of erf that it causes."""
    tail = np.array([math.erfc(point) for point in x])
    return np.log(tail) / x, tail * x / (1 - tail)


def main() -> None:
    half = math.log(2) / 2
    report("exp(r) = 1 + r p(r)", -half, half, 4, lambda r: (np.expm1(r) / r, np.abs(r) / np.exp(r)))
    report("expm1(r) = r + r^2 p(r)", -half, half, 4, lambda r: ((np.expm1(r) - r) / r**2, np.abs(r**2 / np.expm1(r))))
    report(
        "log1p(m) = m + m^2 p(m)",
        math.sqrt(0.5) - 1,
        math.sqrt(2) - 1,
        7,
        lambda m: ((np.log1p(m) - m) / m**2, np.abs(m**2 / np.log1p(m))),
    )
    report("normal tail(a) = exp(p(a))", 0, 13.25, 8, normal_tail)
    report("erf(x) = -expm1(x p(x))", 1e-4, 4, 8, erf_exponent)


if __name__ == "__main__":
    main()
