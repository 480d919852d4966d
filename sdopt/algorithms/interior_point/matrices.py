"""Dense symmetric matrices, straight through LAPACK.

At a side of 30, SciPy's checks take several times as long as the arithmetic. Arrays are in C order
here, so LAPACK is handed their transposes, which spares it a copy.
"""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from sdopt._base.arrays import Array

SHORTEST_STEP = 1e-7
_LENGTHS = (1.12, 1.0, 0.99, 0.975, 0.95, 0.92, 0.88, 0.83, 0.77, 0.7, 0.62, 0.53, 0.43, 0.32, 0.2)


def symmetric_part(matrix: Array) -> Array:
    """(M + Mᵀ)/2, of one matrix or of each in a stack."""
    total = matrix + matrix.mT
    total *= 0.5
    return total


def cholesky(matrix: Array) -> Array:
    """The upper triangular R with RᵀR = `matrix`. Raises `LinAlgError` if there is none."""
    lower, failed = lapack.dpotrf(matrix.T, lower=True)
    if failed or not lower[-1, -1] > 0:  # OpenBLAS lets NaN through
        raise LinAlgError("the matrix is not positive definite")
    return np.asarray(lower.T)


def triangular_inverse(R: Array) -> Array:
    """R⁻¹, for an upper triangular R."""
    return np.asarray(lapack.dtrtri(R.T, lower=True)[0].T)


def times_triangle(rows: Array, R: Array, *, transposed: bool = False) -> Array:
    """rows·R or rows·Rᵀ, for an upper triangular R."""
    return np.asarray(blas.dtrmm(1.0, R.T, rows.T, lower=True, trans_a=transposed).T)


def longest_step(at: Callable[[float], Array]) -> float:
    """Nearly the longest step a for which the new array `at(a)` is positive definite.

    The four factorisations of a bisection cost less than one eigenvalue, and cannot overshoot.
    """

    def is_inside(length: float) -> bool:
        return not lapack.dpotrf(at(scale * length).T, 1, 0, 1)[1]  # lower, uncleaned, in place

    scale = 1.0
    while (found := bisect_left(_LENGTHS, True, key=is_inside)) == len(_LENGTHS):
        if (scale := scale * _LENGTHS[-1]) < SHORTEST_STEP:
            return scale
    return scale * _LENGTHS[found]
