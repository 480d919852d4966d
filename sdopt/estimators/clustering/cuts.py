"""Cuts of a weighted graph: the best threshold along a direction, and local search from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt.estimators.clustering.inputs import KnownPairs


@dataclass(frozen=True, eq=False)
class Cuts:
    """Rates a labelling y of ±1 by cut(y)/(the smaller side's mass)^power. Lower is better.

    With the degrees for masses and a power of 1, that is the conductance.

    Attributes
    ----------
    edges
        Sparse and symmetric, with no diagonal. Parting a dissimilar pair has a negative weight.
    uncut
        The cut when all labels are equal: the weight of the dissimilar pairs.
    counts
        How many points each node stands for.
    least
        The fewest points that a side may have.
    """

    edges: Matrix
    uncut: float
    masses: Array
    counts: Array
    least: int
    power: int = 1

    @classmethod
    def of(
        cls, weights: Matrix, known: KnownPairs, least: int, counts: Array | None = None
    ) -> Self:
        """Conductance, where a pair answered wrongly cuts `known.strength` mean degrees.

        With `counts` the nodes are groups of points, whose inner weight is on the diagonal.
        """
        edges = without_diagonal(weights)
        degrees = (edges if counts is None else weights).sum(axis=1)
        links, weight = known.links(len(degrees)), known.strength * degrees.mean()
        edges = edges - weight * without_diagonal(links.T @ links)
        # The small terms make the most even of several empty cuts the best.
        uncut = weight * np.sum(known.z < 0) + 1e-10 * degrees.sum()
        counts = np.ones(len(degrees)) if counts is None else counts
        return cls(edges, uncut, degrees + 1e-12 * degrees.mean(), counts, least)

    def rating(self, y: Array) -> float:
        return float(self._rate(self._cut(y), self.masses @ (y > 0), self.counts @ (y > 0)))

    def sweep(self, scores: Array) -> Array:
        """The best labelling among all thresholds on `scores`."""
        n, order = len(scores), np.argsort(scores, kind="stable")
        rank = np.empty(n, np.int32)
        rank[order] = np.arange(n)
        first, second, weights = rank[self._upper.row], rank[self._upper.col], self._upper.data
        # An edge is cut from the threshold that passes its earlier end until the later one.
        steps = np.bincount(np.minimum(first, second), weights, n)
        steps = steps - np.bincount(np.maximum(first, second), weights, n)
        cuts, masses = self.uncut + np.cumsum(steps), np.cumsum(self.masses[order])
        best = np.argmin(self._rate(cuts, masses, np.cumsum(self.counts[order]))[:-1])
        return np.where(rank > best, 1.0, -1.0)

    def improve(self, start: Array) -> Array:
        """Move single points across while that lowers the rating."""
        y, edges = start.copy(), self.edges
        while True:
            pull, cut = edges @ y, self._cut(y)
            mass, size = self.masses @ (y > 0), self.counts @ (y > 0)
            target = (1 - 1e-9) * self._rate(cut, mass, size)
            after = self._rate(cut + y * pull, mass - y * self.masses, size - y * self.counts)
            movers = np.flatnonzero(after < target)
            if not movers.size:
                return y
            for i in movers[np.argsort(after[movers])]:
                moved = (
                    cut + y[i] * pull[i],
                    mass - y[i] * self.masses[i],
                    size - y[i] * self.counts[i],
                )
                if (rating := self._rate(*moved)) < target:
                    (cut, mass, size), target, y[i] = moved, (1 - 1e-9) * rating, -y[i]
                    row = slice(edges.indptr[i], edges.indptr[i + 1])
                    pull[edges.indices[row]] += 2 * y[i] * edges.data[row]

    @cached_property
    def _upper(self) -> Matrix:
        return sp.triu(self.edges, format="coo")

    @cached_property
    def _total(self) -> float:
        return float(self.masses.sum())

    @cached_property
    def _points(self) -> float:
        return float(self.counts.sum())

    def _cut(self, y: Array) -> float:
        return float(self.uncut + (y > 0) @ (self.edges @ (y < 0)))

    def _rate(self, cut: Any, mass: Any, size: Any) -> Any:
        """The rating from the cut, and one side's mass and number of points."""
        smaller = np.maximum(np.minimum(mass, self._total - mass) / self._total, 1e-30)
        allowed = np.minimum(size, self._points - size) >= self.least
        return np.where(allowed, np.maximum(cut, 1e-300) / smaller**self.power, np.inf)


def without_diagonal(matrix: Matrix) -> Matrix:
    """A sparse copy with no loops."""
    table = sp.csr_array(matrix)
    return sp.csr_array(table - sp.diags_array(table.diagonal()))
