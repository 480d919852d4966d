"""The proximal step of diag γ ⪯ A(β), by rounds of the low-rank method."""

from collections.abc import Iterator

import numpy as np

from sdopt._base.arrays import Array, squared_row_norms
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point
from sdopt.algorithms.low_rank.coupled import CoupledLagrangian
from sdopt.algorithms.low_rank.eigenpairs import leading_eigenpairs, ritz_pairs
from sdopt.algorithms.low_rank.objectives import CappedSum
from sdopt.algorithms.low_rank.pencils import Pencil
from sdopt.algorithms.low_rank.search import dimensions, has_full_column_rank
from sdopt.algorithms.low_rank.whitening import Spectrum
from sdopt.solving.piece import Box, Guess

_LARGEST_MARGIN = 1e-2


class LmiIteration:
    """It keeps (1 + margin)·γ within the inequality, so that a nearby γ passes a factorisation.

    Its multiplier is M = weight·VVᵀ, so that the rows of V have a length near 1.
    """

    value = error = 0.0
    prices, margins = np.zeros(0), 1

    def __init__(
        self, pencil: Pencil, box: Box, weight: float, start: Point | None, *, sparse: bool
    ) -> None:
        self._pencil, self._weight, self._margin = pencil, weight, 0.0
        self._n = n = len(pencil.inverse_diagonal)
        self._least = np.where(box.alone, np.maximum(box.lower, 0.0), 0.0)[:n]
        self._cap = np.where(box.alone, box.upper, np.inf)[:n]
        if start:
            start = {**start, "V": start["V"] / np.sqrt(weight)}
        self._alone = box.alone[:n]
        self._links = len(box.alone)
        capped = CappedSum(np.maximum(box.upper[:n], 0.0))
        self._method = CoupledLagrangian(pencil, capped, *dimensions(sparse=sparse), start)
        self._state = self._method.progress()
        self._publish(self._method.penalties)
        # The price of γ ≥ 0 must stay with this half, or an outlier's long row is held rigid.
        is_free = self.x[:n] > 1e-3 * self.x[:n].mean()
        known = np.where(is_free, self.tilt[:n], np.maximum(self.tilt[:n], -weight))
        self.tilt[:n] = known if start else -weight

    def advance(
        self, centre: Array, tilt: Array, factor: float | None, slack: float, budget: Budget
    ) -> None:
        n, energy = self._n, self._weight * np.vdot(self._state.V, self._state.AV)
        self._margin = min(slack / max(energy, 1e-300), _LARGEST_MARGIN)
        stretch, gains = 1 + self._margin, -tilt / self._weight
        objective = CappedSum(stretch * self._cap, gains[:n], stretch * self._least)
        gamma, beta = self._unpacked(centre)
        self._state, steps = self._method.advance(
            (stretch * gamma, beta), objective, gains[n:], factor or 2.0, self._alone, budget
        )
        self._publish(steps)

    def _unpacked(self, x: Array) -> tuple[Array, Array]:
        return x[: self._n], x[self._n :] if self._links > self._n else np.ones(1)

    def _publish(self, steps: tuple[Array, Array]) -> None:
        state, links = self._state, self._links
        self.x = np.append(state.gamma / (1 + self._margin), state.beta)[:links]
        self.tilt = self._weight * np.append(-squared_row_norms(state.V), state.energies)[:links]
        self.steps = np.concatenate(steps)[:links] / self._weight

    def seems_feasible(self, x: Array) -> bool:
        gamma, beta = self._unpacked(x)
        W, AW = self._state.V.T, self._method.images(beta)
        return bool(ritz_pairs(W, AW, gamma)[0].max(initial=0.0) <= 1 - self._margin / 4)

    def guess(self) -> Guess:
        return Guess(hint={"V": np.sqrt(self._weight) * self._state.V})

    def widen(self, budget: Budget, *, refused: bool) -> bool:
        state = self._state
        if not (refused or has_full_column_rank(state)):
            return False
        if (spectrum := self._violations(budget)).values[0] <= max(state.excess, 1.0) * (
            1 + self._margin / 4
        ):
            return False
        self._method.increase_rank(spectrum.leading(state.excess))
        return True

    def retreats(self, budget: Budget) -> Iterator[Array]:
        gamma = self._state.gamma / max(self._violations(budget).values[0], 1.0)
        for share in (1 - max(2 * self._margin, 1e-3 * budget.spent), 0.98, 0.7, 0.0):
            yield np.append(share * gamma, self._state.beta)[: self._links]

    def _violations(self, budget: Budget) -> Spectrum:
        state = self._state
        return leading_eigenpairs(
            self._pencil, state.gamma, state.beta, (state.V, state.AV), budget
        )
