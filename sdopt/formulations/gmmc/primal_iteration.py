"""The proximal step of tr(AM) over M ⪰ 0, in some entries of M, by the low-rank method."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point
from sdopt.algorithms.low_rank.entrywise import EntrywiseLagrangian, Intervals
from sdopt.algorithms.low_rank.pencils import Pencil
from sdopt.solving.conic.matrix_link import MatrixLink
from sdopt.solving.piece import Box, Guess

_COLUMNS, _MORE_COLUMNS, _MOST_COLUMNS = 14, 10, 100
_LARGEST_MARGIN = 1e-3


class EnergyIteration:
    """M is VVᵀ + lift·I, and A counts for (1 - margin) of its weight.

    So both M and its multiplier keep some room, and pass a factorisation with nearby entries.
    """

    margins = 2

    def __init__(
        self,
        pencil: Pencil,
        A: Array,
        weight: float,
        link: MatrixLink,
        box: Box,
        start: Point | None,
    ) -> None:
        """`A` includes its weight; the pencil does not."""
        self._A, self._weight, self._link, self._box = A, weight, link, box
        self._method = EntrywiseLagrangian(pencil, link.i, link.j, box.rows, _COLUMNS, start)
        if start and box.earlier:
            tilt, prices = box.earlier
            self._method.resume(-np.append(tilt - box.rows.T @ prices, prices) / weight)
        self._is_diagonal, self._lift, self._margin = link.i == link.j, 0.0, 0.0
        self._publish(self._method.multipliers[0])

    def advance(
        self, centre: Array, tilt: Array, factor: float | None, slack: float, budget: Budget
    ) -> None:
        box = self._box
        self._lift = min(slack / self._A.trace(), _LARGEST_MARGIN)
        self._margin = min(slack / max(self.value, 1e-300), _LARGEST_MARGIN)
        weight, lifted = self._weight * (1 - self._margin), self._lift * self._is_diagonal
        lower, upper = (
            np.append(np.where(box.alone, own, centre) - lifted, rows - box.rows @ lifted)
            for own, rows in ((box.lower, box.least), (box.upper, box.most))
        )
        gamma, links = self._method.multipliers[0].copy(), len(centre)
        gamma[:links] = np.where(box.alone, gamma[:links], -tilt / weight)
        cost = np.append(box.cost / weight, np.zeros(len(box.most)))
        # The other half of the splitting speaks of steps in the entries, which are the reciprocals.
        coupled = np.append(~box.alone, np.zeros(len(box.most), bool))
        self._method.advance(
            gamma, Intervals(lower, upper, cost), 1 / (factor or 0.5), coupled, budget
        )
        self._publish(gamma)

    def _publish(self, before: Array) -> None:
        method, box, weight = self._method, self._box, self._weight * (1 - self._margin)
        (gamma, sigma), links = method.multipliers, len(box.alone)
        self._entries = method.quantities[:links] + self._lift * self._is_diagonal
        # An entry whose bound has a price is reported as on that bound.
        price = weight * gamma[:links] + box.cost
        pressed = np.where(price > 0, box.lower, box.upper)
        is_pressed = box.alone & (np.abs(price) > 1e-12 * np.abs(box.cost)) & np.isfinite(pressed)
        self.x = np.where(is_pressed, pressed, self._entries)
        self.prices, self.steps = -weight * gamma[links:], 1 / (weight * sigma[:links])
        self.tilt = box.rows.T @ self.prices - weight * gamma[:links]
        self.value = float(self._weight * np.vdot(*method.factors) + self._lift * self._A.trace())
        self._misses = np.abs(gamma - before) / sigma
        self.error = weight * float(sigma @ self._misses**2)

    def seems_feasible(self, x: Array) -> bool:
        misses = np.abs(x - self._entries) * np.where(self._is_diagonal, 1, 2)
        worst = max(self._link.matrix(misses).sum(axis=0).max(), self._misses.max())
        return bool(worst <= 1.5 * self._lift)

    def guess(self) -> Guess:
        V = self._method.factors[0]
        return Guess(V @ V.T + self._lift * np.eye(len(V)))

    def widen(self, budget: Budget, *, refused: bool) -> bool:
        V = self._method.factors[0]
        strengths = np.linalg.eigvalsh(V.T @ V)
        if V.shape[1] >= _MOST_COLUMNS or not (refused or strengths[0] > 1e-4 * strengths.mean()):
            return False
        values, vectors = la.eigh(self._A + self._link.matrix(self.tilt), driver="evd")
        if values[0] < 0:
            self._method.increase_rank(vectors[:, values < 0][:, :_MORE_COLUMNS])
        return bool(values[0] < 0)

    def retreats(self, budget: Budget) -> Iterator[Array]:
        """Each adds more to M's diagonal, which `guess` then does too."""
        for _ in range(4):
            more = 30 * max(self._lift, self._misses.max() / 10)
            self._lift += more
            self._entries = self._entries + more * self._is_diagonal
            yield self._entries
