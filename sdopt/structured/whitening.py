"""Factors R with A⁻¹ = RRᵀ, in whose coordinates A - diag γ ⪰ 0 reads Rᵀ diag(γ) R ⪯ I.

That form survives a singular A, as from a disconnected graph or repeated points.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array, Matrix

NOISE = 4e-16
"""Eigenvalues below this share of the largest cannot be told from zero."""

LEADING = 16
"""How many generalised eigenvectors a `Spectrum` holds at most."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The largest generalised eigenvalues of (diag γ, A), descending, and their vectors.

    γ·`feasible_scale` satisfies diag γ ⪯ A: surely if `proven`, else by an iterative estimate.
    """

    values: Array
    vectors: Array
    feasible_scale: float
    proven: bool = True

    def leading(self, least: float) -> Array:
        """The vectors whose eigenvalue is at least `least`, and the first in any case."""
        return self.vectors[:, : max(1, np.count_nonzero(self.values >= least))]


@dataclass(frozen=True, eq=False)
class Whitener:
    """R, and the share of A's least eigenvalue that rounding leaves certain (0 if singular)."""

    R: Array
    certain: float = 1.0

    def stiffened(self, rows: Matrix) -> "Whitener":
        """The whitener of A + BᵀB, for B = `rows`."""
        if rows.shape[0] == 0:
            return self
        _, s, Ut = la.svd(rows @ self.R, full_matrices=False, lapack_driver="gesvd")
        return Whitener(self.R - (self.R @ Ut.T * (1 - 1 / np.hypot(1, s))) @ Ut, self.certain)

    def spectrum(self, gamma: Array) -> Spectrum:
        """The spectrum of (diag γ, A), which is that of Rᵀdiag(γ)R."""
        scaled = np.sqrt(gamma)[:, None] * self.R
        # All of them, because LAPACK's routine for a subset fails on tight clusters.
        values, vectors = la.eigh(scaled.T @ scaled, driver="evd")
        scale = self.certain / values[-1] if values[-1] > 0 else 0.0
        return Spectrum(values[::-1][:LEADING], self.R @ vectors[:, ::-1][:, :LEADING], scale)


def whiten(A: Array) -> Whitener:
    """The whitener of a positive semidefinite matrix, by Cholesky where that is accurate."""
    root, failed = la.lapack.dpotrf(A, lower=True, clean=True)
    inverse_condition = 0.0 if failed else la.lapack.dpocon(root, la.norm(A, 1), "L")[0]
    if inverse_condition > 1e-7:
        return Whitener(la.lapack.dtrtri(root, lower=True)[0].T, 1 - NOISE / inverse_condition)
    values, vectors = la.eigh(A, driver="evd", check_finite=False)
    noise = NOISE * values[-1]
    values = np.maximum(values, noise)
    return Whitener(vectors / np.sqrt(values), 1 - noise / values[0])
