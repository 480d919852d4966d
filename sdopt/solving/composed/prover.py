"""Turns a solver's estimates into bounds on a composed model's optimum.

The upper bound is the objective of a point that is restored to feasibility in the remainder, and
that every piece accepts. The lower is the dual bound of `piece`: the multipliers are restored until
only links are left with a gradient, and that is the pieces' tilt. An estimate on the very edge of a
piece is mixed with a little of an *anchor*, a more central one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sdopt._base.arrays import EPS, Array, Mask
from sdopt._base.rounding import ROUNDING, rounding_error
from sdopt.algorithms.budget import Budget
from sdopt.solving.composed.split import Split
from sdopt.solving.conic.restoring import restore, restore_dual
from sdopt.solving.piece import Bound, Guess

_SHARES = 10.0 ** np.arange(-5, 1)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A point and multipliers of the scaled remainder, and a guess for each piece.

    `tilts` are the pieces' own, in the model's units. They are needed where pieces share links.
    """

    x: Array
    z: Array
    guesses: Sequence[Guess]
    tilts: Sequence[Array] | None = None

    def mixed(self, other: "Estimate", share: float) -> "Estimate":
        def mix(own: Array, theirs: Array) -> Array:
            return own + share * (theirs - own)

        guesses = [
            a
            if a.matrix is None or b.matrix is None
            else replace(a, matrix=mix(a.matrix, b.matrix))
            for a, b in zip(self.guesses, other.guesses, strict=True)
        ]
        return Estimate(mix(self.x, other.x), mix(self.z, other.z), guesses, self.tilts)


Anchor = Callable[[], Estimate | None]


@dataclass(frozen=True, eq=False)
class Side:
    """One bound: the estimate behind it, and the remainder's share followed by each piece's."""

    estimate: Estimate
    shares: Sequence[Bound]

    @property
    def value(self) -> float:
        return sum(part.value for part in self.shares)

    @property
    def rounding(self) -> float:
        return sum(part.rounding + EPS * abs(part.value) for part in self.shares)

    @property
    def proven(self) -> bool:
        return all(part.proven for part in self.shares)


class Prover:
    """Keeps the best bounds so far, in the model's units.

    Attributes
    ----------
    latest, anchor
        The last estimate, as it was offered, and what finds its anchor.
    is_thorough
        False once a bound was missed because a restoration was too large to try.
    """

    def __init__(self, split: Split, budget: Budget) -> None:
        self.split, self.budget = split, budget
        self.primal: Side | None = None
        self.dual: Side | None = None
        self.latest: Estimate | None = None
        self.anchor: Anchor = lambda: None
        self.is_thorough = True

    @property
    def upper(self) -> float:
        return self.primal.value + self.primal.rounding if self.primal else math.inf

    @property
    def lower(self) -> float:
        return self.dual.value - self.dual.rounding if self.dual else -math.inf

    @property
    def gap(self) -> float:
        if not (self.primal and self.dual):
            return math.inf
        return abs(self.upper - self.lower) / self.split.scale(
            self.lower, self.upper, self.budget.tol
        )

    @property
    def is_settled(self) -> bool:
        """Whether to stop: the gap is within the tolerance, or only rounding keeps it from that."""
        if not (self.primal and self.dual):
            return False
        reducible, tol = self.primal.value - self.dual.value, self.budget.tol
        return self.gap <= tol or reducible <= tol / 10 * self.split.scale(
            self.lower, self.upper, tol
        )

    def offer(self, estimate: Estimate, anchor: Anchor = lambda: None) -> None:
        """Keep either bound of the estimate, if it is an improvement."""
        self.anchor = anchor
        self.offer_multipliers(estimate)
        self.offer_point(estimate)

    def offer_point(self, estimate: Estimate) -> bool:
        """Seek an upper bound at a feasible point near the estimate's. True if there is one."""
        self.latest = estimate
        with np.errstate(all="ignore"):
            side = next(filter(None, map(self._upper, self._near(estimate, self._restored))), None)
        if side and side.value + side.rounding < self.upper:
            self.primal = side
        return side is not None

    def offer_multipliers(self, estimate: Estimate) -> bool:
        """Seek a lower bound at feasible multipliers near the estimate's. True if there is one."""
        split, x = self.split, estimate.x
        with np.errstate(all="ignore"):
            candidates = self._near(estimate, partial(self._balanced, ~split.is_link))
            sides = [next(filter(None, map(self._lower, candidates)), None)]
            # Where the pieces are slack, their tilts are noise, and it is best to have none.
            worth = np.abs(split.programme.gradient(x, estimate.z) * x)[split.is_link].sum()
            if split.pieces and worth <= self.budget.tol * abs(split.programme.objective(x)):
                untilted = self._balanced(np.ones(len(x), bool), estimate)
                sides.append(self._lower(untilted) if untilted else None)
        for side in filter(None, sides):
            if side.value - side.rounding > self.lower:
                self.dual = side
        return any(sides)

    def _near(
        self, estimate: Estimate, mend: Callable[[Estimate], Estimate | None]
    ) -> Iterator[Estimate]:
        """The estimate once mended, then with more and more of the anchor."""
        if mended := mend(estimate):
            yield mended
        if (centre := self.anchor()) and (centre := mend(centre)):
            for share in _SHARES:
                if mixed := mend((mended or estimate).mixed(centre, share)):
                    yield mixed

    def _restored(self, estimate: Estimate) -> Estimate | None:
        restored = restore(self.split.programme, estimate.x, self._seconds)
        if restored.violation <= ROUNDING:
            return replace(estimate, x=restored.x)
        self.is_thorough &= restored.is_thorough
        return None

    def _balanced(self, columns: Mask, estimate: Estimate) -> Estimate | None:
        split = self.split
        x, z, restored = restore_dual(
            split.programme, estimate.x, estimate.z, columns, self._seconds
        )
        if restored.violation <= ROUNDING:
            return replace(estimate, x=x, z=z)
        self.is_thorough &= restored.is_thorough
        return None

    @property
    def _seconds(self) -> float | None:
        """Restoring may take a tenth of the limit more, since without it there is no bound."""
        left, limit = self.budget.left, self.budget.time_limit
        return None if left is None or limit is None else max(left, 0.0) + limit / 10

    def _upper(self, estimate: Estimate) -> Side | None:
        split, x, z = self.split, estimate.x, estimate.z
        programme, unit = split.programme, split.scaled.unit
        slack = programme.b - programme.A @ x
        shortfall = np.abs(programme.cones.move_inside(slack) - slack)
        error = np.abs(z) @ (
            shortfall + EPS * (np.abs(programme.b) + programme.absolute @ np.abs(x))
        )
        error += rounding_error(len(x)) * _objective_terms(split, x)
        parts = [Bound(unit * programme.objective(x), float(unit * error))]
        for piece, links, guess in zip(split.pieces, split.read(x), estimate.guesses, strict=True):
            if (part := piece.upper(links, guess)) is None:
                return None
            parts.append(part)
        return Side(estimate, parts)

    def _lower(self, estimate: Estimate) -> Side | None:
        split, x, z = self.split, estimate.x, estimate.z
        programme, unit = split.programme, split.scaled.unit
        gradient = programme.gradient(x, z)
        value = programme.offset - programme.b @ z - x @ (programme.P @ x) / 2
        # What is left of the other columns' gradient is rounding, and is charged at twice x.
        error = 2 * np.abs(gradient * x)[~split.is_link].sum()
        terms = np.abs(z) @ (np.abs(programme.b) + programme.absolute @ np.abs(x))
        error += rounding_error(len(z)) * (terms + _objective_terms(split, x))
        parts = [Bound(float(unit * value), float(unit * error))]
        tilts = _shared_out(split, unit * gradient / split.scaled.sizes, estimate.tilts)
        each = zip(split.pieces, tilts, split.read(x), estimate.guesses, strict=True)
        for piece, tilt, links, guess in each:
            if (part := piece.lower(tilt, links, guess)) is None:
                return None
            parts.append(part)
        return Side(estimate, parts)


def _objective_terms(split: Split, x: Array) -> float:
    programme, size = split.programme, np.abs(x)
    return float(
        np.abs(programme.c) @ size + size @ (abs(programme.P) @ size) + abs(programme.offset)
    )


def _shared_out(split: Split, total: Array, own: Sequence[Array] | None) -> list[Array]:
    """Tilts that add up to `total`. Pieces that share a link divide what their own leave over."""
    own = own or [np.zeros(len(columns)) for columns in split.columns]
    left, claims = total.copy(), np.zeros(len(total))
    for columns, tilt in zip(split.columns, own, strict=True):
        np.subtract.at(left, columns, tilt)
        np.add.at(claims, columns, np.abs(tilt) + 1e-200)
    return [
        np.where(share == 1, total[columns], tilt + share * left[columns])
        for columns, tilt in zip(split.columns, own, strict=True)
        for share in [(np.abs(tilt) + 1e-200) / claims[columns]]
    ]
