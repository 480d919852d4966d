"""The objective of MMC's dual in n variables: max Σh(γ_i) s.t. diag γ ⪯ K⁻¹."""

from dataclasses import dataclass

import numpy as np

from sdopt._base.arrays import Array
from sdopt.algorithms.low_rank.objectives import CappedSum


@dataclass(frozen=True)
class MmcObjective:
    """h(γ) = γ on [0, C], and 2C - C²/γ beyond, with C = `cap`."""

    cap: float

    def value(self, gamma: Array) -> float:
        ratio = self.cap / np.maximum(gamma, self.cap)
        return float(gamma @ (ratio * (2 - ratio)))

    def expand(self, y: Array) -> tuple[float, Array, Array]:
        """-Σh as an objective for the interior-point method."""
        ratio = self.cap / np.maximum(y, self.cap)
        curvature = np.where(y > self.cap, 2 * ratio**2 / y, 0.0)
        return -self.value(y), -(ratio**2), curvature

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
