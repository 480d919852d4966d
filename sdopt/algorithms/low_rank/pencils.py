"""What the low-rank method needs of diag γ ⪯ A(β): products, a preconditioner, and a test."""

from typing import Protocol

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array
from sdopt._base.rounding import rounding_error
from sdopt.algorithms.low_rank.whitening import cholesky_noise

SHIFT = 1e-10
"""A preconditioner inverts A plus at least this share of its mean eigenvalue: A may be singular."""


class Pencil(Protocol):
    """The pair (diag γ, A(β)), with an approximation to the inverse of A(β)."""

    @property
    def inverse_diagonal(self) -> Array:
        """About the diagonal of A⁻¹: how far each row of V gives way to a force on it."""

    @property
    def can_prove(self) -> bool:
        """Whether `is_feasible` rests on a factorisation."""

    def precondition(self, G: Array) -> Array:
        """A stack whose first layer is about G·A⁻¹. `images` understands the others."""

    def images(self, stack: Array) -> Array:
        """The first layer times each A_k."""

    def adopt(self, W: Array, gamma: Array) -> Array:
        """A stack for about W, which has WA ≈ W·diag γ."""

    def adapt(self, beta: Array, shift: float) -> None:
        """Precondition by A(β) + shift·I from now on, if that differs enough to matter."""

    def is_feasible(self, gamma: Array, beta: Array) -> bool:
        """Whether diag γ ⪯ A(β), with room for the test's own rounding."""


class KernelPencil:
    """A is known by its inverse B, a kernel matrix that may be singular.

    A step along G·B has the image G, so A itself is never needed.
    """

    can_prove = True

    def __init__(self, B: Array) -> None:
        self._B = B
        self.inverse_diagonal = B.diagonal()

    def precondition(self, G: Array) -> Array:
        return np.stack([G @ self._B, G])

    def images(self, stack: Array) -> Array:
        return stack[1:]

    def adopt(self, W: Array, gamma: Array) -> Array:
        return self.precondition(W * gamma)

    def adapt(self, beta: Array, shift: float) -> None:
        """B is the only preconditioner whose image is known."""

    def is_feasible(self, gamma: Array, beta: Array) -> bool:
        support = np.flatnonzero(gamma)
        root = np.sqrt(gamma[support])
        slack = self._B[support][:, support] * root * -root[:, None]
        return _exceeds(slack, 4 * rounding_error(len(slack)) - 1)


class DensePencil:
    """The A_k are dense matrices, stacked along the first axis."""

    can_prove = True

    def __init__(self, matrices: Array) -> None:
        self._matrices = matrices
        self._invert(np.full(len(matrices), 1 / len(matrices)), 0.0)

    def precondition(self, G: Array) -> Array:
        step = G @ self._inverse
        # For one operator, the step's image is known without a product.
        return np.stack([step, G - self._shift * step]) if len(self._matrices) == 1 else step[None]

    def images(self, stack: Array) -> Array:
        return stack[1:] if len(self._matrices) == 1 else stack[0] @ self._matrices

    def adopt(self, W: Array, gamma: Array) -> Array:
        return np.stack([W, W @ self._matrices[0]]) if len(self._matrices) == 1 else W[None]

    def adapt(self, beta: Array, shift: float) -> None:
        if has_moved(beta, shift, self._beta, self._shift):
            self._invert(beta, shift)

    def is_feasible(self, gamma: Array, beta: Array) -> bool:
        A = self._mixture(beta)
        return _exceeds(A, gamma + cholesky_noise(A))

    def _mixture(self, beta: Array) -> Array:
        return np.tensordot(beta, self._matrices, 1)

    def _invert(self, beta: Array, shift: float) -> None:
        A = self._mixture(beta)
        self._beta, self._shift = beta, max(shift, SHIFT * np.trace(A) / len(A))
        A[np.diag_indices_from(A)] += self._shift
        root = la.cholesky(A.T, lower=True, overwrite_a=True, check_finite=False)
        triangle = la.lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        self._inverse = np.ascontiguousarray(triangle + triangle.T)
        self._inverse[np.diag_indices_from(A)] /= 2
        self.inverse_diagonal = self._inverse.diagonal()


def has_moved(beta: Array, shift: float, old_beta: Array, old_shift: float) -> bool:
    """Whether a preconditioner is due for renewal.

    Ratios count, not differences: a small weight on a connected graph may be all that keeps a
    mixture of disconnected ones definite.
    """
    ratios = (beta + 0.02) / (old_beta + 0.02)
    return bool(ratios.max() > 4 * ratios.min() or shift > 4 * old_shift)


def _exceeds(matrix: Array, diagonal: Array | float) -> bool:
    """Whether matrix ≻ diag(diagonal), by Cholesky. The matrix is overwritten."""
    matrix[np.diag_indices_from(matrix)] -= diagonal
    return bool(la.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)[1] == 0)
