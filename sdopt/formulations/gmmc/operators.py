"""The quadratic forms that GMMC minimises: a graph Laplacian, or the inverse of a kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from sdopt._base.arrays import Array, Matrix, read_only, squared_row_norms
from sdopt._base.panels import by_panels, mirror_upper, times_transpose
from sdopt._base.rounding import rounding_error
from sdopt._base.threads import blas_threads
from sdopt.kernels.factors import kernel_uncertainty
from sdopt.kernels.laplacians import scale_symmetrically


@dataclass(frozen=True, eq=False)
class GraphOperator:
    """A Laplacian L, dense or sparse; or diag(r)·L·diag(r) with r = `normalizer`."""

    laplacian: Matrix
    normalizer: Array | None = None

    uncertainty = 0.0  # a relative error in the weights is only a relative one in the optimum

    @cached_property
    def matrix(self) -> Matrix:
        if self.normalizer is None:
            return self.laplacian
        return read_only(scale_symmetrically(self.laplacian, self.normalizer))

    def energy(self, V: Array) -> tuple[float, float]:
        """tr(VᵀLV), and its rounding error."""
        L, rounding = self.laplacian, rounding_error(V.size)
        U = V if self.normalizer is None else self.normalizer[:, None] * V
        LU = L @ U if sp.issparse(L) else times_transpose(U.T, L).T
        energy, terms = float(np.vdot(U, LU)), float(L.diagonal() @ squared_row_norms(U))
        if energy > 1e-5 * terms:
            return energy, 2 * rounding_error(len(V)) * terms + rounding * energy
        # That sum has cancelled, but ½ΣK_ij‖u_i - u_j‖² has no negative terms.
        if sp.issparse(L):
            edges = sp.triu(L, 1, format="coo")
            energy = float(sum(-edges.data @ (u[edges.row] - u[edges.col]) ** 2 for u in U.T))
        else:
            energy = float(-np.vdot(L, cdist(U, U, "sqeuclidean")) / 2)
        return energy, 4 * rounding * energy


@dataclass(frozen=True, eq=False)
class InverseOperator:
    """Q - QeeᵀQ/(eᵀQe) with Q = (K + ridge·I)⁻¹: the margin term with the bias eliminated.

    Attributes
    ----------
    root
        The Cholesky factor of K + ridge·I, which loses half as many digits as Q.
    uncertainty
        The norm of the error in K + ridge·I, its own and the factor's.
    least
        An estimate of the least eigenvalue of K + ridge·I, from below.
    ridge
        As it was given, for display.
    kernel
        K + ridge·I. An operator from an old pickle has only the factor.
    """

    root: Array
    uncertainty: float
    least: float
    ridge: float = np.nan
    kernel: Array | None = None

    @classmethod
    def of(cls, K: Array, ridge: float) -> Self:
        """The operator of a positive semidefinite K, which it takes over."""
        mean = np.trace(K) / len(K)
        K[np.diag_indices_from(K)] += ridge
        norm, uncertainty = la.lapack.dlange("1", K.T), kernel_uncertainty(K)
        root, failed = la.lapack.dpotrf(K.T, lower=True, clean=True)
        if failed or (inverse_condition := la.lapack.dpocon(root, norm, "L")[0]) < 1e-15:
            raise ValueError(
                f"K + ridge·I is singular to working precision at ridge = {ridge:g}. Pass a ridge "
                f"of at least {1e-8 * mean:.0e}, or None for the default."
            )
        least = max(ridge, inverse_condition * norm)
        return cls(read_only(root), uncertainty, least, ridge, read_only(K))

    @cached_property
    def inverse(self) -> Array:
        """Q."""
        with blas_threads(len(self.root) ** 3):
            triangle = la.lapack.dpotri(self.root, lower=True)[0]
        return np.asarray(read_only(mirror_upper(triangle.T)))

    @cached_property
    def matrix(self) -> Array:
        Qe = self.inverse.sum(axis=1)
        return np.asarray(read_only(self.inverse - np.outer(Qe, Qe) / Qe.sum()))

    def centred(self, constant: float) -> Array:
        """H(K + ridge·I)H, the pseudo-inverse of `matrix`, with a constant added to each entry."""
        K, B = np.asarray(self.kernel), np.empty(self.root.shape)
        halves = (means := K.mean(axis=1)) - (means.mean() + constant) / 2
        by_panels(lambda rows: np.subtract(K[rows], halves[rows, None] + halves, B[rows]), len(K))
        return B

    def bias(self, V: Array) -> Array:
        """For each column z of V, the λ that minimises (z + λe)ᵀQ(z + λe)."""
        Qe = la.cho_solve((self.root, True), np.ones(len(V)), check_finite=False)
        return np.asarray(-(Qe @ V) / Qe.sum())

    def energy(self, V: Array) -> tuple[float, float]:
        """tr(VᵀAV) for this operator's matrix A, and how much more it may be for the true K."""
        whitened = la.solve_triangular(self.root, V + self.bias(V), lower=True, check_finite=False)
        energy = float(np.vdot(whitened, whitened))
        if self.least <= 2 * self.uncertainty:
            return energy, np.inf
        AV = la.solve_triangular(self.root, whitened, lower=True, trans="T", check_finite=False)
        change = self.uncertainty * np.vdot(AV, AV) / (1 - 2 * self.uncertainty / self.least)
        return energy, float(change + rounding_error(V.size) * energy)


Operator: TypeAlias = GraphOperator | InverseOperator
