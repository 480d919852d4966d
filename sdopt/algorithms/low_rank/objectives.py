"""The concave reward h(γ) that a multiplier earns in each dual: max Σh(γ_i) s.t. diag γ ⪯ A."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix


@dataclass(frozen=True)
class GmmcMargin:
    """h(γ) = γ on [0, C]."""

    C: float

    def reward(self, gamma: Array) -> float:
        return float(np.minimum(gamma, self.C).sum())

    def update(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        """argmax_g h(g) - g·lengths - (g - γ)²/2σ, and its rate of fall as `lengths` grow."""
        free = gamma + sigma * (1 - lengths)
        g = np.minimum(np.maximum(free, 0.0), self.C)
        return g, sigma * (g == free)


@dataclass(frozen=True)
class MmcMargin:
    """h(γ) = γ on [0, C], and 2C - C²/γ beyond."""

    C: float

    def reward(self, gamma: Array) -> float:
        ratio = self.C / np.maximum(gamma, self.C)
        return float(gamma @ (ratio * (2 - ratio)))

    def expand(self, y: Array) -> tuple[float, Array, Matrix]:
        """-Σh as an objective for the interior-point engine."""
        ratio = self.C / np.maximum(y, self.C)
        curvature = np.where(y > self.C, 2 * ratio**2 / y, 0.0)
        return -self.reward(y), -(ratio**2), sp.diags_array(curvature)

    def update(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        """argmax_g h(g) - g·lengths - (g - γ)²/2σ, and its rate of fall as `lengths` grow."""
        g, rate = GmmcMargin(self.C).update(gamma, lengths, sigma)
        soft = np.flatnonzero(g == self.C)
        if soft.size:
            old, s, sigma = gamma[soft], lengths[soft], sigma[soft]
            # Newton's method rises monotonically to the root from this lower bound.
            root = np.maximum(self.C, np.minimum(old, self.C / np.sqrt(s + 1e-200)))
            for _ in range(100):
                slope = (self.C / root) ** 2
                rate[soft] = response = 1 / (2 * slope / root + 1 / sigma)
                rise = response * (slope - s - (root - old) / sigma)
                root += rise
                if (rise <= 1e-7 * root).all():
                    break
            g[soft] = root
        return g, rate


Margin: TypeAlias = GmmcMargin | MmcMargin
