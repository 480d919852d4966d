"""A loss's even part as a maximum of lines, hard or soft, and Newton's step on one row of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdopt._base.arrays import Array


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines a_k + e_k·g, and the softness τ of their maximum."""

    a: Array
    e: Array
    tau: float

    def at(self, g: Array) -> Array:
        """Each line at each score."""
        return self.a[:, None] + self.e[:, None] * g

    def maximum(self, g: Array) -> Array:
        """The even part itself, at each score."""
        if not self.tau:
            return np.asarray(self.at(g).max(axis=0))
        return np.asarray(self.tau * np.logaddexp.reduce(self.at(g) / self.tau))

    @cached_property
    def spread(self) -> Array:
        """S such that pᵀSp is the variance of e under p. Nothing cancels in that sum."""
        return np.asarray(np.subtract.outer(self.e, self.e) ** 2 / 2)

    @cached_property
    def ones(self) -> Array:
        """A product with it sums over the lines, several times as fast as `sum`."""
        return np.ones(len(self.e))

    def start(self, g: Array, margin: float) -> Array:
        """Centred shares π and slacks s, with ξ above the highest line by `margin`."""
        s = self.at(g).max(axis=0) + margin - self.at(g)
        return np.array([1 / s / (1 / s).sum(axis=0), s])


DOUBLE_HINGE = Lines(a=np.array([0.5, 0, 0]), e=np.array([0, 0.5, -0.5]), tau=0)
LOGISTIC = Lines(a=np.zeros(2), e=np.array([0.5, -0.5]), tau=1)


class Linearised:
    """How x = (π, s) answers a change in the scores g, and a wanted change in the products π·s."""

    def __init__(self, lines: Lines, x: Array, g: Array) -> None:
        self._pi, self._s = pi, s = x[0], x[1]
        self._soft = s + lines.tau if lines.tau else s
        self._total = total = lines.ones.dot
        d = pi / self._soft
        self._share = share = d / total(d)
        self._response = d * (lines.e[:, None] - lines.e.dot(share))
        self.curvature: Array = total(share * lines.spread.dot(d))

        # Each line implies a value of ξ. They differ by rounding, and by the curvature of τ·log π.
        xi = lines.at(g) + (s - lines.tau * np.log(pi) if lines.tau else s)
        self._correction, self._deficit = pi * (xi - xi[0]), 1 - total(pi)

    def drift(self, change: Array) -> Array:
        """The step in π if g stays put."""
        q: Array = (change + self._correction) / self._soft
        q += self._share * (self._deficit - self._total(q))
        return q

    def step(self, change: Array, drift: Array, dg: Array) -> Array:
        """The step in x."""
        dx = np.empty((2, *drift.shape))
        dpi = np.add(drift, self._response * dg, out=dx[0])
        np.divide(change - self._s * dpi, self._pi, out=dx[1])
        return dx
