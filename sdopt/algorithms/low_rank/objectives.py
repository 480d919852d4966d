"""The objectives Σh(γ_i) that the low-rank method maximises, with h concave."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sdopt._base.arrays import Array


class SeparableObjective(Protocol):
    """Σh(γ_i) over γ ≥ 0, where h(γ) = γ up to `cap`."""

    @property
    def cap(self) -> float | Array: ...

    def value(self, gamma: Array) -> float:
        """Σh(γ_i)."""

    def prox(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        """argmax_g h(g) - g·lengths - (g - γ)²/2σ, and its rate of fall as `lengths` grow."""


@dataclass(frozen=True, eq=False)
class CappedSum:
    """h(γ) = gain·γ on [least, cap]. Each may differ from point to point."""

    cap: float | Array
    gain: float | Array = 1.0
    least: float | Array = 0.0

    def value(self, gamma: Array) -> float:
        return float((self.gain * np.minimum(gamma, self.cap)).sum())

    def prox(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        free = gamma + sigma * (self.gain - lengths)
        g = np.minimum(np.maximum(free, self.least), self.cap)
        return g, sigma * (g == free)
