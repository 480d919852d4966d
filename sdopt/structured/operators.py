"""The quadratic forms that GMMC minimises: a graph Laplacian, or the inverse of a kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from sdopt._base.arrays import Array, Matrix, read_only, squared_row_norms
from sdopt.kernels._laplacians import scale_symmetrically


@dataclass(frozen=True, eq=False)
class GraphOperator:
    """A Laplacian L, dense or sparse; or diag(r)·L·diag(r) with r = `normalizer`."""

    laplacian: Matrix
    normalizer: Array | None = None

    @cached_property
    def matrix(self) -> Matrix:
        if self.normalizer is None:
            return self.laplacian
        return read_only(scale_symmetrically(self.laplacian, self.normalizer))

    def energy(self, V: Array) -> float:
        """tr(VᵀLV)."""
        L = self.laplacian
        U = V if self.normalizer is None else self.normalizer[:, None] * V
        energy = float(np.vdot(U, L @ U))
        if energy > 1e-6 * (L.diagonal() @ squared_row_norms(U)):
            return energy
        # That sum has cancelled, but ½ΣK_ij‖u_i - u_j‖² has no negative terms.
        if not sp.issparse(L):
            return float(-np.vdot(L, cdist(U, U, "sqeuclidean")) / 2)
        edges = sp.triu(L, 1, format="coo")
        return float(sum(-edges.data @ (u[edges.row] - u[edges.col]) ** 2 for u in U.T))


@dataclass(frozen=True, eq=False)
class InverseOperator:
    """Q - QeeᵀQ/(eᵀQe) with Q = (K + ridge·I)⁻¹: the margin term with the bias eliminated.

    It is held as the Cholesky factor G of K + ridge·I, which loses half as many digits as Q.
    """

    root: Array

    @classmethod
    def of(cls, K: Array, ridge: float) -> Self:
        root, failed = la.lapack.dpotrf(K + ridge * np.eye(len(K)), lower=True, clean=True)
        if failed or la.lapack.dpocon(root, la.norm(K, 1) + ridge, "L")[0] < 1e-15:
            raise ValueError(
                f"K + ridge·I is singular to working precision at ridge = {ridge:g}. Pass a ridge "
                f"of at least {1e-8 * np.trace(K) / len(K):.0e}, or None for the default."
            )
        return cls(read_only(root))

    @cached_property
    def inverse(self) -> Array:
        """Q."""
        triangle = la.lapack.dpotri(self.root, lower=True)[0]
        return np.asarray(read_only(triangle + np.tril(triangle, -1).T))

    @cached_property
    def matrix(self) -> Array:
        Qe = self.inverse.sum(axis=1)
        return np.asarray(read_only(self.inverse - np.outer(Qe, Qe) / Qe.sum()))

    def bias(self, V: Array) -> Array:
        """For each column z of V, the λ that minimises (z + λe)ᵀQ(z + λe)."""
        Qe = la.cho_solve((self.root, True), np.ones(len(V)), check_finite=False)
        return np.asarray(-(Qe @ V) / Qe.sum())

    def energy(self, V: Array) -> float:
        """tr(VᵀAV) for this operator's matrix A."""
        whitened = la.solve_triangular(self.root, V + self.bias(V), lower=True, check_finite=False)
        return float(np.vdot(whitened, whitened))


Operator: TypeAlias = GraphOperator | InverseOperator
