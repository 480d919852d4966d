"""Factors R with A⁻¹ = RRᵀ, in whose coordinates A - diag γ ⪰ 0 reads Rᵀ diag(γ) R ⪯ I.

That form survives a singular A, as from a disconnected graph or repeated points.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import EPS, Array, Matrix, squared_row_norms
from sdopt._base.panels import by_panels
from sdopt._base.rounding import rounding_error

LEADING = 16
"""How many generalised eigenvectors a `Spectrum` holds at most."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The largest generalised eigenvalues of (diag γ, A), descending, and their vectors."""

    values: Array
    vectors: Array

    @property
    def excess(self) -> float:
        """What γ must be divided by, to reach the boundary of diag γ ⪯ A."""
        return float(self.values[0]) if self.values[0] > 0 else np.inf

    def leading(self, least: float) -> Array:
        """The vectors whose eigenvalue is at least `least`, and the first in any case."""
        return self.vectors[:, : max(1, np.count_nonzero(self.values >= least))]


@dataclass(frozen=True, eq=False)
class Whitener:
    """R, and a diagonal matrix `noise` such that A ⪰ (RRᵀ)⁻¹ - noise despite rounding."""

    R: Array
    noise: Array | float = 0.0

    @property
    def relative_error(self) -> float:
        """The share of (RRᵀ)⁻¹ that may be rounding error, in any direction: 1 if A is singular."""
        share = np.sum(self.noise * squared_row_norms(self.R)) + 4 * rounding_error(len(self.R))
        return min(float(share), 1.0)

    def plus_gram(self, rows: Matrix) -> "Whitener":
        """The whitener of A + BᵀB, for B = `rows`."""
        if rows.shape[0] == 0:
            return self
        _, s, Ut = la.svd(rows @ self.R, full_matrices=False, lapack_driver="gesvd")
        return Whitener(self.R - (self.R @ Ut.T * (1 - 1 / np.hypot(1, s))) @ Ut, self.noise)

    def spectrum(self, gamma: Array, *, vectors: bool = True) -> Spectrum:
        """The spectrum of (diag γ, A), which is that of Rᵀdiag(γ)R."""
        scaled = np.sqrt(gamma)[:, None] * self.R
        # All of them, because LAPACK's routine for a subset fails on tight clusters.
        gram = scaled.T @ scaled
        if not vectors:
            return Spectrum(la.eigvalsh(gram, driver="ev")[::-1][:LEADING], self.R[:, :0])
        values, U = la.eigh(gram, driver="evd")
        return Spectrum(values[::-1][:LEADING], self.R @ U[:, ::-1][:, :LEADING])


def whiten(A: Array) -> Whitener:
    """The whitener of a positive semidefinite matrix."""
    noise = cholesky_noise(A)
    root, failed = la.lapack.dpotrf(A, lower=True, clean=True)
    lift = noise
    while failed:  # A is singular to working precision
        root, failed = la.lapack.dpotrf(A + np.diag(lift), lower=True, clean=True)
        noise, lift = noise + lift, 4 * lift
    return Whitener(la.lapack.dtrtri(root, lower=True, overwrite_c=True)[0].T, noise)


def cholesky_noise(A: Array) -> Array:
    """A diagonal matrix that outweighs the rounding of A's entries, and of its Cholesky factor.

    Both are relative to √(A_ii·A_jj), so a weakly held point is not charged for the others.
    """
    diagonal = np.maximum(A.diagonal(), EPS**2 * A.diagonal().max())
    root = np.sqrt(diagonal)
    sums = np.concatenate(by_panels(lambda rows: np.abs(A[rows]) @ (1 / root), len(A)))
    return np.asarray(rounding_error(len(A)) * diagonal + EPS * root * sums)
