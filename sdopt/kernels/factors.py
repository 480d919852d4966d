"""Factors L with K = LLᵀ."""

import math
import warnings

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import EPS, Array
from sdopt.kernels.symmetric import ROUNDING

_LARGEST_REPAIR = 0.01  # as a share of the largest eigenvalue


def kernel_uncertainty(K: Array) -> float:
    """The norm of the rounding error in a kernel matrix, and in a factor of it.

    An entry is an inner product, so it is uncertain by a few units of rounding of √(K_ii·K_jj).
    """
    return 3 * EPS * float(np.trace(K))


def semidefinite(K: Array, name: str) -> Array:
    """A symmetric K itself; or without its negative eigenvalues, if rounding explains those."""
    lifted = K.copy()
    lifted[np.diag_indices_from(K)] += kernel_uncertainty(K)
    if not la.lapack.dpotrf(lifted.T, lower=True, overwrite_a=True, clean=False)[1]:
        return K
    values, vectors = la.eigh(K, driver="evd", check_finite=False)
    if values[0] < -ROUNDING * values[-1]:
        _require_rounded(K, values, name)
    L = _positive_part(values, vectors)
    return L @ L.T


def _require_rounded(K: Array, values: Array, name: str) -> None:
    """Warn of negative eigenvalues that come from saving K with few digits; refuse any others."""
    if -values[0] > min(len(K) * _last_place(K) / 2, _LARGEST_REPAIR * values[-1]):
        raise ValueError(
            f"{name} is not positive semidefinite: its eigenvalues run from {values[0]:.3g} to "
            f"{values[-1]:.3g}. Use a true kernel such as sdopt.kernels.rbf; for a graph or "
            "other affinities, use gmmc with operator='laplacian'."
        )
    warnings.warn(
        f"{name} seems to have been saved with few digits, which made it indefinite. Its negative "
        f"eigenvalues, down to {values[0]:.2g} beside a largest of {values[-1]:.3g}, are set to "
        "zero. Save more digits to avoid this repair.",
        stacklevel=6,
    )


def _last_place(K: Array) -> float:
    """The unit of the largest entries' last digit, or 0 if K has more than six digits."""
    entries = np.abs(K[: 1 + 10_000 // len(K)])
    entries = entries[entries > 1e-30]
    mantissas = entries / 10 ** np.floor(np.log10(entries))
    for digits in range(1, 7):
        shifted = mantissas * 10 ** (digits - 1)
        if np.allclose(shifted, np.round(shifted), rtol=2e-7, atol=0):  # float32 may have held K
            return float(10.0 ** (math.ceil(math.log10(np.abs(K).max())) - digits))
    return 0.0


def centred(K: Array) -> Array:
    """HKH with H = I - eeᵀ/n, in the place of K."""
    for _ in range(2):  # the second pass removes the rounding error of the first one's means
        means = K.mean(axis=0)
        K -= np.add.outer(means, means) - means.mean()
    return K


def kernel_factor(K: Array) -> tuple[Array, float]:
    """L with as many columns as the rank of a semidefinite K, and the norm of what is left."""
    # Pivoted Cholesky is ten times as fast as eigenvectors, but is upset by noise in K.
    tolerance = np.sqrt(len(K)) * EPS * K.diagonal().max()
    triangle, pivots, rank, _ = la.lapack.dpstrf(K, tol=tolerance, lower=True)
    L = np.tril(triangle[:, :rank])[np.argsort(pivots)]
    rest = pivots[rank:] - 1
    remainder = K[np.ix_(rest, rest)] - L[rest] @ L[rest].T
    if np.abs(remainder).max(initial=0.0) <= 4 * len(K) * EPS * K.diagonal().max():
        return np.asarray(L), float(la.norm(remainder))
    values, vectors = la.eigh(K, driver="evd", check_finite=False)
    return _positive_part(values, vectors), float(max(-values[0], EPS * values[-1]))


def clipped_factor(M: Array) -> Array:
    """A factor of the nearest positive semidefinite matrix to M."""
    return _positive_part(*la.eigh((M + M.T) / 2, driver="evd"))


def _positive_part(values: Array, vectors: Array) -> Array:
    kept = values > EPS * max(values[-1], 0.0)
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]))
