"""The pencil of large sparse graphs. eeᵀ is applied as an operator, and nothing is n × n.

A graph from low-dimensional data has small separators, so a sparse factorisation is affordable: it
preconditions, and it proves feasibility by counting pivots. From high-dimensional data the factor
would fill in, but the graph is well connected: its diagonal preconditions well enough, and
feasibility rests on an iterative test.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import lobpcg, splu

from sdopt._base.arrays import Array, Matrix
from sdopt._base.memory import fits
from sdopt.kernels._spectrum import hop_counts
from sdopt.structured.pencils import SHIFT, has_moved
from sdopt.structured.whitening import LEADING, NOISE, Spectrum

_SMALL_SEPARATOR = 1200
_MOST_RESTARTS, _MOST_CG_STEPS = 200, 3000
_CHANCE_OF_A_MISS = 1e-6
_MARGINS = (1e-7, 1e-5, 1e-3, 1e-1)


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
        self._follow(np.full(len(laplacians), 1 / len(laplacians)))

    def precondition(self, G: Array) -> Array:
        self._inverse = self._inverse or self._invert()
        return self._inverse(G)[None]

    def images(self, stack: Array) -> Array:
        return np.array([self._times(part, stack[0]) for part in self._parts])

    def adapt(self, beta: Array) -> None:
        if has_moved(beta, self._beta):
            self._follow(beta)

    def admits(self, gamma: Array, beta: Array) -> bool:
        S = self._mixture(beta)
        if not self.can_prove:
            return self._seems_definite(S - sp.diags_array(gamma))
        self._inverse = None  # its factor is as large as the next, and is seldom needed again
        try:
            factor = _factor(S - sp.diags_array(gamma + 2 * NOISE * S.diagonal()))
        except RuntimeError:  # exactly singular
            return False
        if not np.array_equal(factor.perm_r, factor.perm_c):
            return False
        # By Sylvester's law the pivots give the inertia. eeᵀ can lift one negative eigenvalue.
        negative = np.count_nonzero(factor.U.diagonal() <= 0)
        lifted = 1 + self._C_e * factor.solve(np.ones(self._n)).sum() < 0
        return bool(negative == 0 or (negative == 1 and lifted))

    def spectrum(self, gamma: Array, beta: Array, V: Array | None) -> Spectrum:
        self.adapt(beta)
        values, vectors = self._eigenpairs(gamma, beta, V)
        scales = [(1 - margin) / values[0] for margin in _MARGINS] if values[0] > 0 else [0.0]
        if not self.can_prove:
            return Spectrum(values, vectors, scales[0], proven=False)
        scale = next((s for s in scales if self.admits(s * gamma, beta)), 0.0)
        return Spectrum(values, vectors, scale)

    def _times(self, S: Matrix, W: Array) -> Array:
        # Row by row, because one vector stays in the cache where several do not.
        return np.array([S @ w + self._C_e * w.sum() for w in W])

    def _mixture(self, beta: Array) -> Matrix:
        return sum(weight * part for weight, part in zip(beta, self._parts, strict=True) if weight)

    def _follow(self, beta: Array) -> None:
        diagonal = beta @ [part.diagonal() for part in self._parts]
        self._beta, self._shift = beta, SHIFT * diagonal.mean()
        self.compliance = 1 / (diagonal + self._shift)
        self._inverse = None

    def _invert(self) -> Callable[[Array], Array]:
        """The preconditioner. eeᵀ enters it by Sherman and Morrison's formula."""
        compliance, factor = self.compliance, None
        if self.can_prove:
            factor = _factor(self._mixture(self._beta) + self._shift * sp.eye_array(self._n))

        def solve(G: Array) -> Array:
            return np.asarray(G * compliance if factor is None else factor.solve(G.T).T)

        response = solve(np.ones((1, self._n)))[0]
        correction = self._C_e * response / (1 + self._C_e * response.sum())
        return lambda G: (step := solve(G)) - np.outer(step.sum(axis=1), correction)

    def _seems_definite(self, S: Matrix) -> bool:
        """Whether conjugate gradients on S + C_e·eeᵀ wear a random residual down, curving upwards.

        Such steps cannot shrink the residual's part along an eigenvector of negative eigenvalue.
        That part starts as a standard normal number, which is below ε with a chance of about ε.
        """
        rng = np.random.default_rng(0)
        residual = rng.standard_normal((1, self._n)) / np.sqrt(self.compliance)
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

    def _eigenpairs(self, gamma: Array, beta: Array, V: Array | None) -> tuple[Array, Array]:
        """LOBPCG from V and two random vectors, until the top value settles."""
        S, n = self._mixture(beta), self._n
        X = self.precondition(np.random.default_rng(0).standard_normal((2, n)))[0].T
        if V is not None and V.any():
            strengths, rotation = la.eigh(V.T @ V)
            X = np.hstack([V @ rotation[:, strengths > 1e-6 * strengths[-1]][:, -LEADING:], X])
        previous = None
        for _ in range(_MOST_RESTARTS):
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # it warns of each early stop
                    values, X = lobpcg(
                        lambda X: gamma[:, None] * X,
                        la.qr(X, mode="economic")[0],
                        B=lambda X: self._times(S, np.ascontiguousarray(X.T)).T,
                        M=lambda X: self.precondition(X.T)[0].T,
                        tol=1e-12 * np.sqrt(S.diagonal().mean()),
                        maxiter=10,
                    )
            except ValueError:  # A is singular to working precision
                break
            if previous is not None and _has_settled(values, previous):
                return values, X
            previous = values
        # An estimate that never settled will do only where a factorisation is to confirm it.
        return (previous if self.can_prove and previous is not None else np.full(1, np.inf)), X


def _has_settled(values: Array, previous: Array) -> bool:
    """Whether no Ritz value, rising ten times as far again, would pass the top one."""
    return bool((values + 10 * (values - previous) <= values[0] * (1 + 1e-7)).all())


def _factor(S: Matrix) -> Any:
    """LDLᵀ in SuperLU's clothing: a symmetric ordering, and pivots from the diagonal alone."""
    return splu(S.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
