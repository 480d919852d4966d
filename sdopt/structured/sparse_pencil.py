"""The pencil of large sparse graphs. eeᵀ is applied as an operator, and nothing is n × n.

A graph from low-dimensional data has small separators, so a sparse factorisation is affordable: it
preconditions, and it proves feasibility by counting pivots. From high-dimensional data the factor
would fill in, but the graph is well connected: its diagonal preconditions well enough, and
feasibility rests on an iterative eigenvalue estimate.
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
_MOST_RESTARTS = 200
_MARGINS = (1e-7, 1e-5, 1e-3, 1e-1)


class SparsePencil:
    """A_k = L_k + `guidance` + C_e·eeᵀ."""

    def __init__(self, laplacians: Sequence[Matrix], guidance: Matrix, C_e: float) -> None:
        self._parts = [sp.csr_array(L + guidance) for L in laplacians]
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
        self._prepare(np.full(len(laplacians), 1 / len(laplacians)))

    def precondition(self, G: Array) -> Array:
        step = self._solve(G)
        return np.asarray(step - np.outer(step.sum(axis=1), self._correction))[None]

    def images(self, stack: Array) -> Array:
        return np.array([self._times(part, stack[0]) for part in self._parts])

    def adapt(self, beta: Array) -> None:
        if has_moved(beta, self._beta):
            self._prepare(beta)

    def admits(self, gamma: Array, beta: Array, V: Array) -> bool:
        if not self.can_prove:
            return bool(self._eigenpairs(gamma, beta, V, ceiling=1.0)[0][0] <= 1)
        S = self._mixture(beta)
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
        scale = next((s for s in scales if self.admits(s * gamma, beta, vectors)), 0.0)
        return Spectrum(values, vectors, scale)

    def _times(self, S: Matrix, W: Array) -> Array:
        # Row by row, because one vector stays in the cache where several do not.
        return np.array([S @ w + self._C_e * w.sum() for w in W])

    def _mixture(self, beta: Array) -> Matrix:
        return sum(weight * part for weight, part in zip(beta, self._parts, strict=True) if weight)

    def _prepare(self, beta: Array) -> None:
        S = self._mixture(beta)
        diagonal = S.diagonal()
        shift = SHIFT * diagonal.mean()
        self.compliance = compliance = 1 / (diagonal + shift)
        self._solve: Callable[[Array], Array] = lambda G: G * compliance
        if self.can_prove:
            factor = _factor(S + shift * sp.eye_array(self._n))
            self._solve = lambda G: factor.solve(G.T).T
        response = self._solve(np.ones((1, self._n)))[0]  # for Sherman and Morrison's formula
        self._beta, self._correction = beta, self._C_e * response / (1 + self._C_e * response.sum())

    def _eigenpairs(
        self, gamma: Array, beta: Array, V: Array | None, ceiling: float = np.inf
    ) -> tuple[Array, Array]:
        """LOBPCG from V and two random vectors, until the top value settles or passes `ceiling`."""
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
            if values[0] > ceiling or (
                previous is not None and _has_settled(values, previous, ceiling)
            ):
                return values, X
            previous = values
        # An estimate that never settled will do only where a factorisation is to confirm it.
        return (previous if self.can_prove and previous is not None else np.full(1, np.inf)), X


def _has_settled(values: Array, previous: Array, ceiling: float) -> bool:
    """Whether no Ritz value, rising ten times as far again, would pass the top or the ceiling."""
    limit = ceiling if np.isfinite(ceiling) else values[0] * (1 + 1e-7)
    return bool((values + 10 * (values - previous) <= limit).all())


def _factor(S: Matrix) -> Any:
    """LDLᵀ in SuperLU's clothing: a symmetric ordering, and pivots from the diagonal alone."""
    return splu(S.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
