"""The pencil of large sparse graphs. eeᵀ is applied as an operator, and nothing is n × n.

A graph from low-dimensional data has small separators, so a sparse factorisation is affordable: it
preconditions, and it proves feasibility by counting pivots. From high-dimensional data the factor
would fill in, but the graph is well connected: its diagonal preconditions well enough, and
feasibility rests on an iterative test.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from sdopt._base.arrays import Array, Matrix
from sdopt._base.memory import fits
from sdopt._base.rounding import rounding_error
from sdopt.algorithms.low_rank.pencils import SHIFT, has_moved
from sdopt.kernels.spectrum import hop_counts

_SMALL_SEPARATOR = 1200
_MOST_CG_STEPS = 3000
_CHANCE_OF_A_MISS = 1e-6


class SparsePencil:
    """A_k = L_k + `guidance` + C_e·eeᵀ."""

    _inverse: Callable[[Array], Array] | None  # made on first use

    def __init__(self, laplacians: Sequence[Matrix], guidance: Matrix, C_e: float) -> None:
        self._parts = [sp.csr_array(L + guidance) for L in laplacians]
        for part in self._parts:  # products are bound by memory, and narrow indices take less
            if part.nnz < 2**31:
                part.indices, part.indptr = sp.safely_cast_index_arrays(part, np.int32)
        self._C_e = C_e
        self._n = n = guidance.shape[0]
        # The widest level of a breadth-first search is a separator, whose factor is dense.
        hops = hop_counts(sp.csr_array(sum(laplacians)))
        separator = np.bincount(hops[np.isfinite(hops)].astype(int)).max()
        separator += np.count_nonzero(guidance.diagonal())
        fill = 30 * max(part.nnz for part in self._parts) + 3 * float(separator) ** 2
        self.can_prove = bool(
            separator <= max(_SMALL_SEPARATOR, 10 * np.sqrt(n)) and fits(24 * fill)
        )
        self._noise = rounding_error(separator)
        self._follow(np.full(len(laplacians), 1 / len(laplacians)), 0.0)

    def precondition(self, G: Array) -> Array:
        self._inverse = self._inverse or self._invert()
        return self._inverse(G)[None]

    def images(self, stack: Array) -> Array:
        return np.array([self._times(part, stack[0]) for part in self._parts])

    def refresh(self, W: Array, images: Array) -> tuple[Array, Array]:
        return W, images

    def adopt(self, W: Array, gamma: Array) -> Array:
        return W[None]

    def adapt(self, beta: Array, shift: float) -> None:
        if has_moved(beta, shift, self._beta, self._shift):
            self._follow(beta, shift)

    def is_feasible(self, gamma: Array, beta: Array) -> bool:
        S = self._mixture(beta)
        if not self.can_prove:
            return self._seems_definite(S - sp.diags_array(gamma))
        self._inverse = None  # its factor is as large as the next, and is seldom needed again
        try:
            factor = _factor(S - sp.diags_array(gamma + self._noise * S.diagonal()))
        except RuntimeError:  # exactly singular
            return False
        if not np.array_equal(factor.perm_r, factor.perm_c):
            return False
        # By Sylvester's law the pivots give the inertia. eeᵀ can lift one negative eigenvalue.
        negative = np.count_nonzero(factor.U.diagonal() <= 0)
        lifted = 1 + self._C_e * factor.solve(np.ones(self._n)).sum() < 0
        return bool(negative == 0 or (negative == 1 and lifted))

    def _times(self, S: Matrix, W: Array) -> Array:
        # Row by row, because one vector stays in the cache where several do not.
        return np.array([S @ w + self._C_e * w.sum() for w in W])

    def _mixture(self, beta: Array) -> Matrix:
        return sum(weight * part for weight, part in zip(beta, self._parts, strict=True) if weight)

    def _follow(self, beta: Array, shift: float) -> None:
        diagonal = beta @ [part.diagonal() for part in self._parts]
        self._beta, self._shift = beta, max(shift, SHIFT * diagonal.mean())
        self.inverse_diagonal = 1 / (diagonal + self._shift)
        self._inverse = None

    def _invert(self) -> Callable[[Array], Array]:
        """The preconditioner. eeᵀ enters it by Sherman and Morrison's formula."""
        inverse_diagonal, factor = self.inverse_diagonal, None
        if self.can_prove:
            factor = _factor(self._mixture(self._beta) + self._shift * sp.eye_array(self._n))

        def solve(G: Array) -> Array:
            return np.asarray(G * inverse_diagonal if factor is None else factor.solve(G.T).T)

        response = solve(np.ones((1, self._n)))[0]
        correction = self._C_e * response / (1 + self._C_e * response.sum())
        return lambda G: (step := solve(G)) - np.outer(step.sum(axis=1), correction)

    def _seems_definite(self, S: Matrix) -> bool:
        """Whether conjugate gradients on S + C_e·eeᵀ wear a random residual down, curving upwards.

        Such steps cannot shrink the residual's part along an eigenvector of negative eigenvalue.
        That part starts as a standard normal number, which is below ε with a chance of about ε.
        """
        rng = np.random.default_rng(0)
        residual = rng.standard_normal((1, self._n)) / np.sqrt(self.inverse_diagonal)
        residual += np.sqrt(self._C_e) * rng.standard_normal()
        direction, size = np.zeros_like(residual), np.inf
        for _ in range(_MOST_CG_STEPS):
            steepest = self.precondition(residual)[0]
            previous, size = size, np.vdot(residual, steepest)
            if 0 <= size < _CHANCE_OF_A_MISS**2:
                return True
            direction = steepest + size / previous * direction
            image = self._times(S, direction)
            if not min(size, curvature := np.vdot(direction, image)) > 0:
                break
            residual -= size / curvature * image
        return False


def _factor(S: Matrix) -> Any:
    """LDLᵀ in SuperLU's clothing: a symmetric ordering, and pivots from the diagonal alone."""
    return splu(S.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
