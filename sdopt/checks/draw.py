"""The source of a check's inputs.

Every input is made from whole numbers. `sdopt verify` takes them from a seeded generator and the
tests take them from Hypothesis, so one statement of an identity serves both.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from sdopt._base.arrays import Array, Indices

T = TypeVar("T")

_GRID = 1200  # has many divisors, so that kinks such as g = ±1 are hit exactly


@dataclass(frozen=True)
class Draw:
    """Generated inputs. Each must be valid whatever `source` returns, all zeros included."""

    source: Callable[[int, int], Sequence[int] | Indices]
    """Given (count, bound), that many whole numbers from 0 to bound - 1."""

    @classmethod
    def seeded(cls, *seed: int) -> Self:
        rng = np.random.default_rng(seed)
        return cls(lambda count, bound: rng.integers(bound, size=count))

    def indices(self, bound: int, *shape: int) -> Indices:
        return np.array(self.source(math.prod(shape), bound), dtype=np.intp).reshape(shape)

    def choice(self, options: Sequence[T]) -> T:
        return options[int(self.indices(len(options)))]

    def numbers(self, low: float, high: float, *shape: int) -> Array:
        return low + (high - low) * self.indices(_GRID + 1, *shape) / _GRID

    def number(self, low: float, high: float) -> float:
        return float(self.numbers(low, high))

    def signs(self, n: int) -> Array:
        """±1, with both present."""
        return np.append([1.0, -1.0], 1.0 - 2 * self.indices(2, n - 2))

    def order(self, n: int) -> Indices:
        """A permutation. All zeros give the reversal, which moves something."""
        return np.argsort(self.indices(n, n), kind="stable")[::-1]

    def distribution(self, n: int) -> Array:
        """n probabilities, any but one of which may be 0."""
        weights = self.indices(10, n).astype(float)
        weights[self.choice(range(n))] += 1
        return np.asarray(weights / weights.sum())
