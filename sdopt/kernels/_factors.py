"""Factors L with K = LLᵀ."""

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import EPS, Array
from sdopt.kernels._symmetric import ROUNDING


def kernel_factor(K: Array, name: str) -> Array:
    """A factor of a symmetric kernel matrix with as many columns as its rank.

    Negative eigenvalues that rounding explains are dropped; larger ones are refused.
    """
    # Pivoted Cholesky is ten times as fast as eigenvectors, but blind to indefiniteness.
    triangle, pivots, rank, _ = la.lapack.dpstrf(K, lower=True)
    L = np.tril(triangle[:, :rank])[np.argsort(pivots)]
    rest = pivots[rank:] - 1
    remainder = K[np.ix_(rest, rest)] - L[rest] @ L[rest].T
    if np.abs(remainder).max(initial=0.0) <= 4 * len(K) * EPS * K.diagonal().max():
        return np.asarray(L)
    values, vectors = la.eigh(K, driver="evd", check_finite=False)
    if values[0] < -ROUNDING * values[-1]:
        raise ValueError(
            f"{name} is not positive semidefinite: its eigenvalues run from {values[0]:.3g} to "
            f"{values[-1]:.3g}. Use a true kernel such as sdopt.kernels.rbf; for a graph or "
            "other affinities, use gmmc with operator='laplacian'."
        )
    return _positive_part(values, vectors)


def clipped_factor(M: Array) -> Array:
    """A factor of the nearest positive semidefinite matrix to M."""
    return _positive_part(*la.eigh((M + M.T) / 2, driver="evd"))


def _positive_part(values: Array, vectors: Array) -> Array:
    kept = values > EPS * max(values[-1], 0.0)
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]))
