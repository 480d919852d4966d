"""The objective of MMC's dual in n variables: max Σh(γ_i) s.t. diag γ ⪯ K⁻¹."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sdopt._base.arrays import Array
from sdopt.algorithms.interior_point.cones import Direction
from sdopt.algorithms.low_rank.objectives import CappedSum


@dataclass(frozen=True)
class MmcObjective:
    """h(γ) = γ on [0, C], and 2C - C²/γ beyond, with C = `cap`."""

    cap: float

    def value(self, gamma: Array) -> float:
        ratio = self.cap / np.maximum(gamma, self.cap)
        return float(gamma @ (ratio * (2 - ratio)))

    def prox(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        """argmax_g h(g) - g·lengths - (g - γ)²/2σ, and its rate of fall as `lengths` grow."""
        g, rate = CappedSum(self.cap).prox(gamma, lengths, sigma)
        soft = np.flatnonzero(g == self.cap)
        if soft.size:
            old, s, sigma = gamma[soft], lengths[soft], sigma[soft]
            # Newton's method rises monotonically to the root from this lower bound.
            root = np.maximum(self.cap, np.minimum(old, self.cap / np.sqrt(s + 1e-200)))
            for _ in range(100):
                slope = (self.cap / root) ** 2
                rate[soft] = response = 1 / (2 * slope / root + 1 / sigma)
                rise = response * (slope - s - (root - old) / sigma)
                root += rise
                if (rise <= 1e-7 * root).all():
                    break
            g[soft] = root
        return g, rate


@dataclass(frozen=True, eq=False)
class MarginTerm:
    """-Σh(γ_i) for the interior-point method, which would cycle where h's curvature jumps.

    h(γ) is the least of u²γ + 2Cδ over margins u = 1 - δ with δ ≥ 0. On the path, u·(γ + λ) = C
    and 2λδ = μ. A `Direction` holds the step in λ as its slack, and that in δ as its multiplier.
    """

    cap: float
    gamma: Array
    lam: Array
    delta: Array
    u: Array

    columns = None

    @classmethod
    def start(cls, cap: float, gamma: Array, mu: float) -> Self:
        """The point of the path at a γ ≤ C."""
        half = (cap - gamma + mu / 2) / 2
        lam = half + np.sqrt(half**2 + mu / 2 * gamma)
        return cls(cap, gamma, lam, mu / (2 * lam), cap / (gamma + lam))

    @property
    def value(self) -> float:
        return -MmcObjective(self.cap).value(self.gamma)

    @property
    def degree(self) -> int:
        return len(self.gamma)

    @cached_property
    def _linearised(self) -> tuple[Array, Array, Array]:
        """How δ grows: with γ, with a wanted change in λδ, and by itself."""
        total = self.gamma + self.lam
        pivot = total * self.delta + self.u * self.lam
        excess = self.u * total - self.cap
        return self.u * self.delta / pivot, self.u / pivot, excess * self.delta / pivot

    def _drift(self, centring: Array | None) -> tuple[Array, Array]:
        """The wanted change in λδ, and the step in δ if γ stays put."""
        _, response, own = self._linearised
        change = (0.0 if centring is None else centring) - self.lam * self.delta
        return change, own + response * change

    def complementarity(self, move: Direction | None = None, a: float = 0, b: float = 0) -> float:
        if move is None:
            return float(2 * self.lam @ self.delta)
        return float(2 * (self.lam + a * move.slack) @ (self.delta + b * move.multiplier))

    def force(self) -> Array:
        return -(self.u**2)

    def schur(self) -> Array:
        return np.diag(2 * self.u * self._linearised[0])

    def centring(self, target: float, predictor: Direction) -> Array:
        return target / 2 - predictor.slack * predictor.multiplier

    def load(self, centring: Array | None) -> Array:
        return self.u * (2 * self._drift(centring)[1] - self.u)

    def direction(self, dy: Array, centring: Array | None) -> Direction:
        change, drift = self._drift(centring)
        d_delta = drift + self._linearised[0] * dy
        return Direction((change - self.lam * d_delta) / self.delta, d_delta, dy)

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        of_margin = max(-(move.multiplier / self.delta).min(), (move.multiplier / self.u).max())
        return -(move.slack / self.lam).min(), of_margin

    def advanced(self, move: Direction, a: float, b: float) -> "MarginTerm":
        gamma, lam, step = self.gamma + a * move.dy, self.lam + a * move.slack, b * move.multiplier
        return MarginTerm(self.cap, gamma, lam, self.delta + step, self.u - step)
