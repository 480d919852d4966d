"""The objectives Σh(γ_i) that the low-rank method maximises, with h concave."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sdopt._base.arrays import Array


class SeparableObjective(Protocol):
    """Σh(γ_i) over γ ≥ 0, where h(γ) = γ up to `cap`."""

    @property
    def cap(self) -> float: ...

    def value(self, gamma: Array) -> float:
        """Σh(γ_i)."""

    def prox(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        """argmax_g h(g) - g·lengths - (g - γ)²/2σ, and its rate of fall as `lengths` grow."""


@dataclass(frozen=True)
class CappedSum:
    """h(γ) = γ on [0, cap]."""

    cap: float

    def value(self, gamma: Array) -> float:
        return float(np.minimum(gamma, self.cap).sum())

    def prox(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        free = gamma + sigma * (1 - lengths)
        g = np.minimum(np.maximum(free, 0.0), self.cap)
        return g, sigma * (g == free)
