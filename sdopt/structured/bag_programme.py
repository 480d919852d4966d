"""What the three programmes on pairs of bags share: their primal, their dual, their certificate.

A loss with ℓ(g) - ℓ(-g) = -g is ℓ(g) = E(g) - g/2 for an even convex function E. With the rows
F, c, t and offset o of `BagRows`, and g = Fw + o, Eq. 7 of Feng et al. and its dual are::

    P(w) = Σ c_i (E(g_i) - t_i g_i/2) + λ/2 ‖w‖²
    D(v) = Σ c_i ((v_i - t_i/2) o_i - E*(v_i)) - ‖Fᵀ(c∘(t/2 - v))‖²/(2λ)

where E* is the conjugate of E. D(v) ≤ P(w) for all v and w, with equality where each v_i is a
slope of E at g_i and λw = Fᵀ(c∘(t/2 - v)). A point holds "w", and v as "slope".
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sdopt._base.arrays import EPS, Array
from sdopt._base.memory import require_memory
from sdopt.structured.bag_rows import BagRows
from sdopt.structured.budget import Budget
from sdopt.structured.certificate import Certificate, Point, Run, relative_gap

_FLOOR = 1.0  # the optimum crosses zero along the λ path
_TIGHT_GAP = 1e-10
_WORK_VECTORS = 50


@dataclass(frozen=True, eq=False)
class BagProgramme(ABC):
    """A programme on pairs of bags: its `rows`, its λ, and the loss that a subclass defines."""

    rows: BagRows
    lam: float

    largest_slope: ClassVar[float] = 0.5

    @staticmethod
    @abstractmethod
    def even_part(g: Array) -> Array:
        """E(g) = (ℓ(g) + ℓ(-g))/2."""

    @staticmethod
    @abstractmethod
    def conjugate(slope: Array) -> Array:
        """E*(v), for |v| ≤ `largest_slope`."""

    @abstractmethod
    def _minimise(self, bounds: "Bounds", budget: Budget, start: Array | None) -> str:
        """Narrow `bounds`, given that F has independent columns; return the method's name."""

    def primal(self, w: Array, g: Array | None = None) -> float:
        """P(w). Pass the scores g if they are at hand."""
        rows = self.rows
        g = rows.scores(w) if g is None else g
        return float(rows.c @ (self.even_part(g) - rows.t * g / 2) + self.lam / 2 * (w @ w))

    def dual(self, slope: Array, w: Array, pull: Array | None = None) -> float:
        """D(v), where `pull` = Fᵀ(c∘(t/2 - v)) may be at hand.

        That product is known only to within its rounding error, which 1/λ can magnify without
        limit. So of the vectors within that error, the one nearest to λw is taken: the bound is
        exact for features that differ from F's by a relative (r + 16)·2⁻⁵².
        """
        rows = self.rows
        pull = rows.pull(slope) if pull is None else pull
        size = math.sqrt(rows.c @ (np.abs(rows.t) / 2 + np.abs(slope)) ** 2)
        error = (len(w) + 16) * EPS * size * rows.column_norms
        pull = np.minimum(np.maximum(self.lam * w, pull - error), pull + error)
        value = float(rows.c @ ((slope - rows.t / 2) * rows.offset - self.conjugate(slope)))
        if self.lam == 0:
            return -math.inf if pull.any() else value
        return value - float(pull @ pull) / (2 * self.lam)

    def solve(self, budget: Budget, start: Array | None = None) -> Run:
        """Run the fast algorithm, from the weights `start` if given, such as a nearby λ's."""
        n, V = len(self.rows.c), self.rows.directions
        require_memory(8 * _WORK_VECTORS * n, f"Solving for {n:,} bags", "Use fewer pairs.")
        inner = self if V is None else replace(self, rows=self.rows.reduced)
        if V is not None and start is not None:
            start = V.T @ start
        bounds = Bounds(inner)
        with np.errstate(all="ignore"):  # a trial point that overflows is simply not kept
            method = inner._minimise(bounds, budget, start)
            if bounds.lower == -math.inf:  # a limit came before the first step
                bounds.offer(bounds.w, bounds.slope)
            if V is not None:
                w, slope, bounds = V @ bounds.w, bounds.slope, Bounds(self)
                bounds.offer(w, slope)
        return Run(bounds.certificate(), method)

    def certify(self, point: Point) -> Certificate:
        """Bound the optimum from above by the point's w, or by w = 0 if that is of no use.

        Unless the point's own slopes close the gap to 1e-6, the fast algorithm finds better ones.
        The gap then measures how far w is from optimal, and not how noisy a solver's duals were.

        Raises
        ------
        ValueError
            If λ = 0 and the programme is unbounded.
        """
        n, r = self.rows.F.shape
        w = np.array(point.get("w", np.zeros(r)), dtype=float)
        slope = np.nan_to_num(np.asarray(point.get("slope", np.zeros(n)), dtype=float))
        bounds = Bounds(self)
        with np.errstate(all="ignore"):
            if not math.isfinite(upper := self.primal(w)):
                w = np.zeros(r)
                upper = self.primal(w)
            bounds.offer(w, slope)
        promising = bounds.w is w  # it beats w = 0
        bounds.w, bounds.upper = w, upper
        if bounds.gap > (Budget.tol if "slope" in point else _TIGHT_GAP):
            found = self.solve(Budget(_TIGHT_GAP), w if promising else None).certificate
            if found.lower > bounds.lower:
                bounds.lower, bounds.slope = found.lower, found.point["slope"]
        return bounds.certificate()

    def falls_without_end(self, change: Array) -> bool:
        """Whether the risk goes to -∞ as the scores move ever further along `change`."""
        rise = self.largest_slope * (self.rows.c @ np.abs(change))
        return bool((self.rows.c * self.rows.t) @ change / 2 > rise * (1 + 1e-9))


class Bounds:
    """The best primal and the best dual point seen so far."""

    def __init__(self, programme: BagProgramme) -> None:
        n, r = programme.rows.F.shape
        self.programme = programme
        self.w: Array = np.zeros(r)
        self.slope: Array = np.zeros(n)
        self.upper = programme.primal(self.w, programme.rows.offset)
        self.lower = -math.inf

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper, _FLOOR)

    @property
    def scale(self) -> float:
        """The size of the objective, against which the gap is measured."""
        return max(abs(self.upper), _FLOOR)

    def offer(
        self, w: Array, slope: Array, g: Array | None = None, pull: Array | None = None
    ) -> None:
        """Keep w, or the slopes, if they improve their bound. `g` and `pull` save two products."""
        programme = self.programme
        g = programme.rows.scores(w) if g is None else g
        if programme.lam == 0 and programme.falls_without_end(g - programme.rows.offset):
            raise ValueError(
                "With lam = 0 this programme is unbounded: its risk falls without end along a "
                "direction of w. Use lam > 0, or bound w with a constraint through sdopt.compose."
            )
        if -math.inf < (upper := programme.primal(w, g)) < self.upper:
            self.upper, self.w = upper, w
        if np.abs(slope).max() > programme.largest_slope:
            slope, pull = slope.clip(-programme.largest_slope, programme.largest_slope), None
        if math.inf > (lower := programme.dual(slope, w, pull)) > self.lower:
            self.lower, self.slope = lower, slope

    def step(self, budget: Budget, method: str) -> None:
        """Count one step of `method`, and show the bounds if asked to."""
        budget.step(method, lower=self.lower, upper=self.upper, gap=self.gap)

    def finished(self, budget: Budget) -> bool:
        """Whether the gap is closed or a limit is reached."""
        return self.gap <= budget.tol or budget.spent

    def certificate(self) -> Certificate:
        point = {"w": self.w, "slope": self.slope}
        return Certificate(self.lower, self.upper, _FLOOR, point=point)
