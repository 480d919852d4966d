"""What the low-rank method needs of diag γ ⪯ A(β): products, a preconditioner, and a test."""

from typing import Protocol

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array
from sdopt.kernels._factors import kernel_factor
from sdopt.structured.low_rank import Metric
from sdopt.structured.whitening import NOISE, Spectrum, Whitener, whiten

SHIFT = 1e-10
"""A preconditioner inverts A plus this share of its mean eigenvalue, since A may be singular."""


class Pencil(Metric, Protocol):
    """The pair (diag γ, A(β))."""

    @property
    def can_prove(self) -> bool:
        """Whether `admits` rests on a factorisation."""

    def admits(self, gamma: Array, beta: Array) -> bool:
        """Whether diag γ ⪯ A(β)."""

    def spectrum(self, gamma: Array, beta: Array, V: Array | None) -> Spectrum:
        """The leading generalised eigenpairs: dearer than `admits`, but they say what is wrong."""


class KernelPencil:
    """A is known by its inverse B, a kernel matrix that may be singular.

    A step along G·B has the image G, so A itself is never needed.
    """

    can_prove = True

    def __init__(self, B: Array) -> None:
        self._B = B
        self.compliance = B.diagonal()

    def precondition(self, G: Array) -> Array:
        return np.stack([G @ self._B, G])

    def images(self, stack: Array) -> Array:
        return stack[1:]

    def adapt(self, beta: Array) -> None:
        """There is one operator, so nothing moves."""

    def admits(self, gamma: Array, beta: Array) -> bool:
        support = np.flatnonzero(gamma)
        root = np.sqrt(gamma[support])
        slack = self._B[support][:, support] * root * -root[:, None]
        return _exceeds(slack, -1.0)

    def spectrum(self, gamma: Array, beta: Array, V: Array | None) -> Spectrum:
        return Whitener(kernel_factor(self._B, "K")).spectrum(gamma)


class DensePencil:
    """The A_k are dense matrices, stacked along the first axis."""

    can_prove = True

    def __init__(self, matrices: Array) -> None:
        self._matrices = matrices
        self._invert(np.full(len(matrices), 1 / len(matrices)))

    def precondition(self, G: Array) -> Array:
        step = G @ self._inverse
        # For one operator, the step's image is known without a product.
        return np.stack([step, G - self._shift * step]) if len(self._matrices) == 1 else step[None]

    def images(self, stack: Array) -> Array:
        return stack[1:] if len(self._matrices) == 1 else stack[0] @ self._matrices

    def adapt(self, beta: Array) -> None:
        if has_moved(beta, self._beta):
            self._invert(beta)

    def admits(self, gamma: Array, beta: Array) -> bool:
        A = self._mixture(beta)
        return _exceeds(A, gamma + NOISE * la.norm(A, np.inf))

    def spectrum(self, gamma: Array, beta: Array, V: Array | None) -> Spectrum:
        return whiten(self._mixture(beta)).spectrum(gamma)

    def _mixture(self, beta: Array) -> Array:
        return np.tensordot(beta, self._matrices, 1)

    def _invert(self, beta: Array) -> None:
        A = self._mixture(beta)
        self._beta, self._shift = beta, SHIFT * np.trace(A) / len(A)
        A[np.diag_indices_from(A)] += self._shift
        root = la.cholesky(A.T, lower=True, overwrite_a=True, check_finite=False)
        triangle = la.lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        self._inverse = np.ascontiguousarray(triangle + triangle.T)
        self._inverse[np.diag_indices_from(A)] /= 2
        self.compliance = self._inverse.diagonal()


def has_moved(beta: Array, old: Array) -> bool:
    """Whether a preconditioner made for the mixture `old` is due for renewal."""
    return bool(np.abs(beta - old).sum() > 0.5)


def _exceeds(matrix: Array, diagonal: Array | float) -> bool:
    """Whether matrix ≻ diag(diagonal), by Cholesky. The matrix is overwritten."""
    matrix[np.diag_indices_from(matrix)] -= diagonal
    return bool(la.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)[1] == 0)
