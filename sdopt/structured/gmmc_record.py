"""The record of GMMC and of kernel learning, and its certificate.

    dual     max Σγ_i   s.t.  A(β) - diag γ ⪰ 0,  0 ≤ γ ≤ C_δ,  β on the simplex
    primal   min max_β tr(A(β)M) + C_δ Σ(1 - M_ii)₊,  M ⪰ 0

with A(β) = Σβ_i A_i + BᵀB + C_e·eeᵀ. GMMC is the case of one operator.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array, Matrix, dense, squared_row_norms
from sdopt._base.memory import require_memory
from sdopt.kernels._factors import clipped_factor
from sdopt.structured.certificate import Certificate, Point
from sdopt.structured.operators import InverseOperator, Operator
from sdopt.structured.whitening import Whitener, whiten

_LARGEST_NULL_SPACE = 16


@dataclass(frozen=True, eq=False)
class GmmcRecord:
    """A point of it has "gamma", "beta", and "V" with M = VVᵀ.

    Attributes
    ----------
    operators
        The A_i.
    links
        B, sparse: a row √weight·(e_i - z·e_j) for each known pair.
    C_e, C_delta
        The weight of the class balance, and the bound on γ.
    """

    operators: tuple[Operator, ...]
    links: Matrix
    C_e: float
    C_delta: float

    @property
    def n(self) -> int:
        return int(self.links.shape[1])

    @property
    def uniform(self) -> Array:
        return np.full(len(self.operators), 1 / len(self.operators))

    @cached_property
    def trace(self) -> float:
        """The operators' mean trace: the scale of the problem."""
        return float(np.mean([operator.matrix.trace() for operator in self.operators]))

    @property
    def floor(self) -> float:
        """The least denominator of the gap. It is 0 where the optimum cannot be."""
        definite = isinstance(self.operators[0], InverseOperator) and self.C_e > 0
        return 0.0 if definite else 1e-6 * self.trace

    def matrix(self, beta: Array, C_e: float) -> Array:
        """A(β) as a dense array, with the given weight on eeᵀ."""
        A = dense(self.links.T @ self.links) + C_e
        for weight, operator in zip(beta, self.operators, strict=True):
            A += weight * dense(operator.matrix)
        return A

    def energies(self, V: Array) -> Array:
        """tr(A(β)VVᵀ) at each corner of the simplex."""
        shared = np.sum((self.links @ V) ** 2) + self.C_e * np.sum(V.sum(axis=0) ** 2)
        return np.array([operator.energy(V) + shared for operator in self.operators])

    def whitener(self, beta: Array) -> Whitener:
        """R with A(β)⁻¹ = RRᵀ."""
        n, operator = self.n, self.operators[0]
        require_memory(48 * n**2, f"A dense factor of side {n}", "Use fewer points.")
        if isinstance(operator, InverseOperator) and self.C_e > 0:
            # The operator is the pseudo-inverse of H(K + ridge·I)H, so Q is never needed.
            centred = operator.root - operator.root.mean(axis=0)
            balance = np.full(n, 1 / (n * math.sqrt(self.C_e)))
            return Whitener(np.column_stack([centred, balance])).stiffened(self.links)
        # A large C_e would drown the operators in rounding, so most of it is added afterwards.
        mild = min(self.C_e, self.trace / n**2)
        rest = np.full((int(mild < self.C_e), n), math.sqrt(self.C_e - mild))
        return whiten(self.matrix(beta, mild)).stiffened(rest)

    def certify(self, point: Point) -> Certificate:
        beta = np.maximum(point.get("beta", self.uniform), 0.0)
        beta = beta / beta.sum() if beta.any() else self.uniform
        gamma = point["gamma"] if "gamma" in point else self._stationary_gamma(point, beta)
        gamma = np.clip(gamma, 0.0, self.C_delta)

        # γ is feasible once divided by the largest generalised eigenvalue of (diag γ, A).
        whitener = self.whitener(beta)
        scaled = np.sqrt(gamma)[:, None] * whitener.R
        side = scaled.shape[1]
        wanted = 1 if "V" in point else min(side, _LARGEST_NULL_SPACE)
        values, vectors = la.eigh(scaled.T @ scaled, subset_by_index=(side - wanted, side - 1))
        if values[-1] > 0:
            gamma = np.minimum(gamma * (whitener.certain / values[-1]), self.C_delta)

        V = point.get("V")
        if V is None:
            V = self._complementary_factor(
                whitener.R @ vectors[:, values >= 0.999 * values[-1]], gamma
            )
        upper, V = self.repair_factor(V)
        repaired = {"gamma": gamma, "beta": beta, "V": V}
        return Certificate(float(gamma.sum()), upper, self.floor, point=repaired)

    def repair_factor(self, V: Array) -> tuple[float, Array]:
        """The upper bound and its factor: V rescaled as a whole, or with its short rows raised."""
        if not V.any():
            V = np.resize([1.0, -1.0], (self.n, 1))
        lengths = squared_row_norms(V)
        raised = V / np.sqrt(np.where(lengths > 0, np.minimum(lengths, 1.0), 1.0))[:, None]
        raised[lengths == 0, 0] = 1.0
        energy = self.energies(V).max()
        scale = _best_scale(energy, lengths, self.C_delta)
        if math.isfinite(self.C_delta):
            rescaled = scale * energy + self.C_delta * np.maximum(1 - scale * lengths, 0.0).sum()
        else:
            rescaled = scale * energy if lengths.min() > 0 else math.inf
        upper = float(self.energies(raised).max())
        return (float(rescaled), math.sqrt(scale) * V) if rescaled <= upper else (upper, raised)

    def _stationary_gamma(self, point: Point, beta: Array) -> Array:
        """The γ that best satisfies AV = diag(γ)V."""
        if "V" not in point:
            return np.ones(self.n)
        V = point["V"]
        products = np.einsum("ij,ij->i", self.matrix(beta, self.C_e) @ V, V)
        return np.asarray(products / np.maximum(squared_row_norms(V), 1e-12))

    def _complementary_factor(self, N: Array, gamma: Array) -> Array:
        """M = NWNᵀ in the LMI's null space N, with M_ii ≈ 1 wherever γ_i is off its bounds."""
        freedom = np.minimum(gamma, self.C_delta - gamma)
        products = np.einsum("ij,ik->ijk", N, N).reshape(self.n, -1)
        W = la.lstsq(freedom[:, None] * products, freedom)[0]
        return N @ clipped_factor(W.reshape(N.shape[1], -1))


def _best_scale(energy: float, lengths: Array, C_delta: float) -> float:
    """The s ≥ 0 that minimises s·energy + C_δ Σ(1 - s·lengths_i)₊."""
    ascending = np.sort(lengths[lengths > 0])
    # The slope turns negative at the kink where the short rows together outweigh the energy.
    kink = np.searchsorted(np.cumsum(ascending), energy / C_delta, side="right")
    return float(1 / ascending[kink]) if kink < len(ascending) else 0.0
