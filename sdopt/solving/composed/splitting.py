"""The route for large matrix inequalities: Douglas-Rachford splitting, in the form of ADMM.

With tilts y and steps σ, each round takes

    x = argmin φ(x) + yᵀx + ½Σ(x - u)²/σ        inexactly, by each piece's own iteration
    u = argmin R(u) - yᵀu + ½Σ(u - x)²/σ        on the remainder alone
    y = y + (x - u)/σ

with x over-relaxed. So u is always feasible in the remainder, and y is its slope there. A link on
which the remainder has only bounds and a linear cost is left to its piece, which is faster.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point
from sdopt.solving.composed.prover import Estimate, Prover
from sdopt.solving.composed.split import Split
from sdopt.solving.conic.definitions import Substituted
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.conic.proximal import Proximal
from sdopt.solving.piece import Box

METHOD = "splitting"

_RELAXATION = 1.5
_BALANCE_EVERY = 5
_ROUNDS_AT_FULL_RANK, _PATIENCE = 25, 100
_MOST_REFUSALS = 6


class _Coupling:
    """The remainder's half of a round. Its vectors are in the model's units, on all columns."""

    def __init__(self, split: Split) -> None:
        self._split, programme, cones = split, split.programme, split.programme.cones
        rows, columns, _ = programme.bounding_rows
        m = len(programme.c)
        others = np.bincount(programme.A.indices, minlength=m) - np.bincount(columns, minlength=m)
        readers = np.bincount(np.concatenate(split.columns), minlength=m)
        self.alone = (readers == 1) & (others == 0) & (programme.P.diagonal() == 0)
        self._rows = np.delete(np.arange(len(programme.b)), own := rows[self.alone[columns]])
        self._kept, lost = np.flatnonzero(~self.alone), np.count_nonzero(own < cones.zero)
        cones = replace(cones, zero=cones.zero - lost, nonneg=cones.nonneg - len(own) + lost)
        kept = self._kept
        P, A = programme.P[kept][:, kept], programme.A[self._rows][:, kept]
        rest = ConicProgramme(P, programme.c[kept], 0.0, A, programme.b[self._rows], cones)
        self._substituted = Substituted.of(rest, np.flatnonzero(split.is_link[kept]))
        self._solved = kept[self._substituted.kept]
        self._proximal = Proximal(self._substituted.programme, split.is_link[self._solved])

    def box(self, columns: Array) -> Box:
        programme, scaled = self._split.programme, self._split.scaled
        lower, upper = (scaled.sizes[columns] * side[columns] for side in programme.bounds)
        return Box(
            lower,
            upper,
            scaled.unit * programme.c[columns] / scaled.sizes[columns],
            self.alone[columns],
        )

    def nearest(
        self, targets: Sequence[Array], steps: Sequence[Array], tol: float
    ) -> tuple[Array, Array] | None:
        """The scaled x and z that minimise R + ½Σ(links - target)²/step; None if there are none."""
        split, scaled = self._split, self._split.scaled
        w, q, x = np.zeros((3, len(scaled.sizes)))
        for columns, target, step in zip(split.columns, targets, steps, strict=True):
            sizes = scaled.sizes[columns]
            w[columns] += (weight := sizes**2 / (step * scaled.unit))
            q[columns] -= weight * target / sizes
            x[columns] = target / sizes
        found = self._proximal.solve(w[self._solved], q[self._solved], tol)
        if found.status in ("infeasible", "unbounded"):
            return None
        z = np.zeros(len(split.programme.b))
        x[self._kept], z[self._rows] = self._substituted.recover(found.x, found.z)
        return np.clip(x, *split.programme.bounds), z

    def priced(self, x: Array, z: Array, tilts: Sequence[Array]) -> Array:
        """z, with the multipliers of the bounds that the pieces took over."""
        split, scaled = self._split, self._split.scaled
        imbalance, (lower, upper) = split.programme.c.copy(), split.programme.bounds
        for columns, tilt in zip(split.columns, tilts, strict=True):
            imbalance[columns] -= tilt * scaled.sizes[columns] / scaled.unit
        pressed = np.isclose(x, np.where(imbalance > 0, lower, upper), rtol=1e-12, atol=0)
        return split.programme.absorbing(z, imbalance * (self.alone & pressed))


class Splitting:
    """The state of the method: each piece's iteration and tilt, and the remainder's x and z."""

    def __init__(self, split: Split, starts: Sequence[Point | None]) -> None:
        self._split, self._coupling = split, _Coupling(split)
        self._boxes = [self._coupling.box(columns) for columns in split.columns]
        self._iterations = [
            piece.iteration(box, start)
            for piece, box, start in zip(split.pieces, self._boxes, starts, strict=True)
        ]
        self._tilts = [iteration.tilt for iteration in self._iterations]
        self._centres = [iteration.x for iteration in self._iterations]

    def narrow(self, prover: Prover) -> None:
        """Narrow the prover's bounds until they are settled, or the method stalls."""
        budget = prover.budget
        if not self._couple(1.0, 1e-4):
            return
        with suppress(FloatingPointError, la.LinAlgError):
            self._iterate(prover)
        if not prover.is_settled:
            prover.offer(self._estimate())
        if not prover.primal:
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
        demand, halved, since, refusals, factor, error = 1.0, np.inf, 0, 0, 2.0, 1.0
        earlier = self._centres, self._tilts
        for count in budget.paced(range(1, 10**9)):
            if budget.spent or since > _PATIENCE or refusals > _MOST_REFUSALS:
                return
            value = split.scaled.unit * split.programme.objective(self._x) + sum(
                i.value for i in iterations
            )
            scale, before = split.scale(value, value, budget.tol), self._centres
            slack = 0.4 * budget.tol * scale / len(iterations)
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                for iteration, centre, tilt in zip(
                    iterations, self._centres, self._tilts, strict=True
                ):
                    iteration.advance(centre, tilt, factor, slack, budget)
            if not self._couple(_RELAXATION, np.clip(1e-2 * error, 1e-4 * budget.tol, 1e-5)):
                return
            error = (
                sum(
                    np.sum(((each.x - u) ** 2 + (u - old) ** 2) / each.steps)
                    for each, u, old in zip(iterations, self._centres, before, strict=True)
                )
                / scale
            )
            budget.step(
                METHOD,
                value=value,
                error=error,
                factor=factor,
                sigma=np.median(iterations[0].steps),
                inner=iterations[0]._method.steps,
            )
            if count % _BALANCE_EVERY == 0:
                factor, earlier = self._balance(*earlier), (self._centres, self._tilts)
            halved, since = (error, 0) if error < halved / 4 else (halved, since + 1)

            feasible = error <= demand * budget.tol and all(
                iteration.seems_feasible(u)
                for iteration, u in zip(iterations, self._centres, strict=True)
            )
            refused = False
            if feasible:
                prover.offer_multipliers(estimate := self._estimate())
                if value - prover.lower <= 0.95 * budget.tol * scale:
                    refused = not prover.offer_point(estimate)
                if prover.is_settled:
                    return
                demand, refusals = error / budget.tol / 2, refusals + refused
            if refused or (since and since % _ROUNDS_AT_FULL_RANK == 0):
                if any([iteration.widen(budget, refused=refused) for iteration in iterations]):
                    demand, halved, since = 1.0, np.inf, 0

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

    def _balance(self, centres: Sequence[Array], tilts: Sequence[Array]) -> float:
        """The factor on σ for each round, that would make u and y move alike in its metric."""
        u, y, steps = map(
            np.concatenate, (self._centres, self._tilts, [i.steps for i in self._iterations])
        )
        moved, turned = u - np.concatenate(centres), y - np.concatenate(tilts)
        ratio = (np.sum(moved**2 / steps) + 1e-300) / (np.sum(turned**2 * steps) + 1e-300)
        return float(np.clip(ratio ** (0.25 / _BALANCE_EVERY), 0.8, 2.0))

    def _estimate(self) -> Estimate:
        z = self._coupling.priced(
            self._x, self._z, [iteration.tilt for iteration in self._iterations]
        )
        return Estimate(
            self._x, z, [iteration.guess() for iteration in self._iterations], self._tilts
        )
