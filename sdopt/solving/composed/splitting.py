"""The route for large matrix inequalities: Douglas-Rachford splitting, in the form of ADMM.

With tilts y and steps σ, each round takes

    x = argmin φ(x) + yᵀx + ½Σ(x - u)²/σ        inexactly, by each piece's own iteration
    u = argmin R(u) - yᵀu + ½Σ(u - x)²/σ        on the remainder alone
    y = y + (x - u)/σ

with x over-relaxed. So u is always feasible in the remainder, and y is its slope there. A link on
which the remainder has only bounds and a linear cost is left to its piece, which is faster.
Each piece keeps a margin, at the cost of a part of the tolerance, so that u passes its proof.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.solving.composed.coupling import Coupling
from sdopt.solving.composed.prover import Estimate, Prover
from sdopt.solving.composed.split import Split
from sdopt.solving.result import Result
from sdopt.solving.values import start_from

METHOD = "splitting"

_RELAXATION = 1.5
_BALANCE_EVERY = 5
_ROUNDS_AT_FULL_RANK, _PATIENCE = 25, 100
_MOST_REFUSALS = 6
_DIVERGENCE = 1e20
_FIRST_SHARE, _LARGEST_SHARE = 0.4, 0.95
"""Of the tolerance, to be spent on the margin that the pieces keep."""


class Splitting:
    """The state of the method: each piece's iteration and tilt, and the remainder's x and z."""

    def __init__(self, split: Split, warm_start: Result | None) -> None:
        self._split, self._coupling = split, Coupling(split)
        members = [m for m in split.model.members if m.claim and m.claim.piece]
        starts = [start_from(warm_start, member.component, member.parts) for member in members]
        z = None if warm_start is None else split.multipliers_from(warm_start)
        self._boxes = [self._coupling.box(k, z) for k in range(len(split.pieces))]
        self._iterations = [
            piece.iteration(box, start)
            for piece, box, start in zip(split.pieces, self._boxes, starts, strict=True)
        ]
        self._first_factor = 1.0 if any(starts) else None  # a warm start has stiffened already
        self._tilts = [iteration.tilt for iteration in self._iterations]
        self._centres = [iteration.x for iteration in self._iterations]

    def narrow(self, prover: Prover) -> None:
        """Narrow the prover's bounds until they are settled, or the method stalls.

        Raises `FloatingPointError` or `LinAlgError` if it diverges.
        """
        budget = prover.budget
        lower, upper = self._split.programme.bounds
        if (lower > upper).any() or not self._couple(1.0, 1e-4):
            return
        self._iterate(prover)
        if not prover.is_settled:
            prover.offer(self._estimate())
        if not prover.is_settled:
            next(filter(prover.offer_point, self._retreats(budget)), None)
        prover.anchor = cache(lambda: next(islice(self._retreats(budget), 1, None), None))

    def _retreats(self, budget: Budget) -> Iterator[Estimate]:
        """Points of the remainder that are ever deeper inside the pieces."""
        steps = [1e-6 * iteration.steps for iteration in self._iterations]  # so it merely projects
        for inside in zip(*(each.retreats(budget) for each in self._iterations), strict=False):
            if found := self._coupling.nearest(inside, steps, 1e-9):
                yield replace(self._estimate(), x=found[0])

    def _iterate(self, prover: Prover) -> None:
        split, budget, iterations = self._split, prover.budget, self._iterations
        demand, halved, since, refusals, factor, error = 1.0, np.inf, 0, 0, self._first_factor, 1.0
        earlier, share = (self._centres, self._tilts), _FIRST_SHARE
        for count in budget.paced(range(1, 10**9)):
            if budget.spent or since > _PATIENCE or refusals > _MOST_REFUSALS:
                return
            value = split.scaled.unit * split.programme.objective(self._x) + sum(
                i.value for i in iterations
            )
            scale, before = split.scale(value, value, budget.tol), self._centres
            slack = share * budget.tol * scale / len(iterations)
            for iteration, centre, tilt in zip(iterations, self._centres, self._tilts, strict=True):
                iteration.advance(centre, tilt, factor, slack, budget)
            if not self._couple(_RELAXATION, np.clip(1e-2 * error, 1e-7 * budget.tol, 1e-5)):
                return
            error = (
                sum(
                    np.sum(((each.x - u) ** 2 + (u - old) ** 2) / each.steps) + each.error
                    for each, u, old in zip(iterations, self._centres, before, strict=True)
                )
                / scale
            )
            budget.step(METHOD, value=value, gap=error)
            if count % _BALANCE_EVERY == 0:
                factor, earlier = self._balance(*earlier), (self._centres, self._tilts)
            if not error < _DIVERGENCE:
                raise FloatingPointError("splitting has diverged")
            halved, since = (error, 0) if error < halved / 4 else (halved, since + 1)

            demand = min(1.2 * demand, 1.0)  # the error may be down to noise, and fall no further
            feasible = error <= demand * budget.tol and all(
                iteration.seems_feasible(u)
                for iteration, u in zip(iterations, self._centres, strict=True)
            )
            refused = False
            if feasible:
                refused = not prover.offer_multipliers(estimate := self._estimate())
                if value - prover.lower <= budget.tol * scale:
                    refused = not prover.offer_point(estimate)
                if prover.is_settled:
                    return
                demand, refusals = error / budget.tol / 3, refusals + refused
            if refused or (since and since % _ROUNDS_AT_FULL_RANK == 0):
                widened = [iteration.widen(budget, refused=refused) for iteration in iterations]
                if any(widened):
                    demand, halved, since = 1.0, np.inf, 0
                elif refused:  # then the factorisation's own rounding has used the margin up
                    largest = _LARGEST_SHARE / max(iteration.margins for iteration in iterations)
                    demand, share = demand / 100, (share + largest) / 2

    def _couple(self, relaxation: float, tol: float) -> bool:
        """The remainder's half of a round. False if it has no solution."""
        steps, targets = [iteration.steps for iteration in self._iterations], []
        for iteration, box, u, tilt in zip(
            self._iterations, self._boxes, self._centres, self._tilts, strict=True
        ):
            relaxed = u + relaxation * (iteration.x - u) + iteration.steps * tilt
            targets.append(np.where(box.alone, iteration.x, relaxed))
        if (found := self._coupling.nearest(targets, steps, tol)) is None:
            return False
        self._x, self._z = found
        self._centres = self._split.read(self._x)
        self._tilts = [
            np.where(box.alone, box.cost, (target - u) / step)
            for box, target, u, step in zip(self._boxes, targets, self._centres, steps, strict=True)
        ]
        return True

    def _balance(self, centres: Sequence[Array], tilts: Sequence[Array]) -> float | None:
        """The factor on σ for each round, that would make u and y move alike in its metric."""
        steps = np.concatenate([iteration.steps for iteration in self._iterations])
        moved = np.concatenate(self._centres) - np.concatenate(centres)
        turned = np.concatenate(self._tilts) - np.concatenate(tilts)
        if not (turning := np.sum(turned**2 * steps)):
            return None
        moving = np.sum((moved**2 / steps)[~np.concatenate([box.alone for box in self._boxes])])
        return float(np.clip((moving / turning) ** (0.25 / _BALANCE_EVERY), 0.8, 2.0))

    def _estimate(self) -> Estimate:
        z = self._coupling.priced(self._x, self._z, self._iterations)
        return Estimate(
            self._x, z, [iteration.guess() for iteration in self._iterations], self._tilts
        )
