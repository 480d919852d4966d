"""MMC's kernel: centred, factored, and deformed by what is known about pairs.

Known pairs add weight·‖Bf‖² to the SVM's ‖w‖², where f = Lw holds its outputs at the points. That
sum is the norm of another kernel (Sindhwani, Niyogi and Belkin, 2005),

    L(I + weight·LᵀBᵀBL)⁻¹Lᵀ = (I + weight·KBᵀB)⁻¹K,

so the guided programme is plain MMC of that one, with the same solvers and certificate.
"""

from dataclasses import dataclass, field
from typing import Self

import cvxpy as cp
import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array, Matrix, read_only
from sdopt._base.threads import blas_threads
from sdopt.formulations.arguments import Weight, as_weight, current
from sdopt.formulations.kernel_checks import checked_kernel
from sdopt.kernels.factors import centred, kernel_factor, kernel_uncertainty

PAIR_STRENGTH = 0.5
"""The default weight of a pair, in units of n/tr K."""


@dataclass(frozen=True, eq=False)
class Factor:
    """L, and the norm of the difference between LLᵀ and the kernel matrix that it stands for."""

    L: Array
    uncertainty: float

    @classmethod
    def of(cls, K: object, center: bool) -> Self:
        matrix = checked_kernel(K)
        size, uncertainty = np.trace(matrix), kernel_uncertainty(matrix)
        if center and np.trace(centred(matrix)) <= 1e-14 * size:
            raise ValueError(
                "K is constant to working precision, so nothing is left after centring: the "
                "points are all equal, or the kernel is far too wide."
            )
        with blas_threads(len(matrix) ** 3):
            L, left_out = kernel_factor(matrix)
        return cls(read_only(L), uncertainty + left_out)

    def deformed(self, links: Matrix, weight: float) -> "Factor":
        """The factor of (I + weight·KBᵀB)⁻¹K, for B = `links`."""
        if not (weight and links.nnz):
            return self
        G, (n, rank) = weight * (links.T @ links), self.L.shape
        with blas_threads(n**3):
            root = la.cholesky(np.eye(rank) + self.L.T @ (G @ self.L), lower=True)
            L = la.solve_triangular(root, self.L.T, lower=True).T
            # An error E in K becomes TETᵀ, with T = (I + KG)⁻¹ = I - LLᵀG.
            growth = 1 + la.norm(L @ (G[np.unique(links.indices)] @ L).T, 2)
        return Factor(read_only(L), self.uncertainty * growth**2)


@dataclass(eq=False)
class GuidedKernel:
    """A kernel with known pairs, whose weight may be a parameter."""

    plain: Factor
    links: Matrix
    weight: Weight
    _latest: tuple[float, Factor] | None = field(default=None, init=False)

    @classmethod
    def of(cls, plain: Factor, links: Matrix, weight: Weight | None) -> Self:
        default = PAIR_STRENGTH * len(plain.L) / np.vdot(plain.L, plain.L)
        weight = as_weight(default if weight is None else weight, "pair_weight", zero=True)
        return cls(plain, links, weight)

    @property
    def factor(self) -> Factor:
        """The factor at the weight's current value."""
        weight = current(self.weight, "pair_weight", zero=True)
        if self._latest is None or self._latest[0] != weight:
            self._latest = weight, self.plain.deformed(self.links, weight)
        return self._latest[1]

    def expression(self) -> Array | cp.Expression:
        """The matrix for CVXPY. It is not affine in the weight, so a callback follows that."""
        if isinstance(self.weight, float):
            return self._matrix()
        return cp.CallbackParam(self._matrix, (len(self.plain.L),) * 2, name="K")

    def _matrix(self) -> Array:
        L = self.factor.L
        with blas_threads(len(L) ** 3):
            return L @ L.T
