"""A quadratic plus some rows of a loss, as a term of the general interior-point method."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.algorithms.interior_point.cones import Direction
from sdopt.formulations.sd.lines import DOUBLE_HINGE, Linearised, Lines
from sdopt.formulations.sd.rows import BagRows, weighted_gram
from sdopt.solving.piece import Guess


@dataclass(frozen=True, eq=False)
class RiskModel:
    """weight·(½xᵀ(H + diag λ)x - bᵀx + Σ c·E(g) over the `exact` rows).

    The slopes of the other rows are taken as `slope` + `curvature`·g.
    """

    rows: BagRows
    lam: Array
    weight: float
    b: Array
    slope: Array
    is_exact: bool
    reach: float = 1.0
    H: Array | None = None
    curvature: Array | float = 0.0
    lines: Lines = DOUBLE_HINGE
    exact: Indices | slice = field(default_factory=lambda: slice(0))

    @property
    def is_final(self) -> bool:
        return self.is_exact and isinstance(self.exact, slice)

    @property
    def force(self) -> float:
        share = 1.0 if self.H is not None else self.rows.c[self.exact].sum()
        return float(self.weight * share / np.sqrt(len(self.lam)))

    def term(
        self, columns: Indices, sizes: Array, unit: float, y: Array, mu: float, boldness: float
    ) -> "RiskTerm":
        rows, share, w = self.rows, self.weight / unit, sizes * y[columns]
        F, c = rows.F[self.exact], share * rows.c[self.exact]
        g = F @ w + rows.offset[self.exact]
        x = self.lines.start(g, len(self.lines.e) * (reach := boldness * self.reach))
        return RiskTerm(self, columns, sizes, len(y), share, reach / mu, F, c, w, g, x)


@dataclass(frozen=True, eq=False)
class RiskTerm:
    """Its state is the links w, the exact rows' scores g, and their shares and slacks x.

    On the path, each product of share and slack is `emphasis` times μ.
    A `Direction` holds the steps in w and g as its slack, and that in x as its multiplier.
    """

    model: RiskModel
    columns: Indices
    sizes: Array
    width: int
    share: float
    emphasis: float
    F: Array
    c: Array
    w: Array
    g: Array
    x: Array

    @cached_property
    def _linearised(self) -> Linearised:
        return Linearised(self.model.lines, self.x, self.g)

    @cached_property
    def _gradient(self) -> Array:
        """Of the quadratic."""
        model = self.model
        bend = 0.0 if model.H is None else model.H @ self.w
        return self.share * (bend + model.lam * self.w - model.b)

    def _force(self, pi: Array) -> Array:
        force = np.zeros(self.width)
        rows = (self.c * (self.model.lines.e @ pi)) @ self.F
        force[self.columns] = self.sizes * (self._gradient + rows)
        return force

    def _change(self, centring: Array | None) -> Array:
        return np.asarray((0.0 if centring is None else centring) - self.x[0] * self.x[1])

    @property
    def value(self) -> float:
        quadratic = self.w @ (self._gradient - self.share * self.model.b) / 2
        return float(quadratic + self.c @ self.model.lines.maximum(self.g))

    @property
    def degree(self) -> float:
        return float(self.emphasis * self.x.shape[1] * self.c.sum())

    def complementarity(self, move: Direction | None = None, a: float = 0, b: float = 0) -> float:
        pi, s = self.x if move is None else self.x + a * move.multiplier
        return float(((pi * s) @ self.c).sum())

    def force(self) -> Array:
        return self._force(self.x[0])

    def schur(self) -> Array:
        H = weighted_gram(self.F, self.c * self._linearised.curvature)
        if self.model.H is not None:
            H += self.share * self.model.H
        H.flat[:: len(H) + 1] += self.share * self.model.lam
        H *= self.sizes
        H *= self.sizes[:, None]
        return H

    def centring(self, target: float, predictor: Direction) -> Array:
        return np.asarray(
            self.emphasis * target - predictor.multiplier[0] * predictor.multiplier[1]
        )

    def load(self, centring: Array | None) -> Array:
        return self._force(self.x[0] + self._linearised.drift(self._change(centring)))

    def direction(self, dy: Array, centring: Array | None) -> Direction:
        rows, change, dw = self._linearised, self._change(centring), self.sizes * dy[self.columns]
        dg = self.F @ dw
        return Direction(np.append(dw, dg), rows.step(change, rows.drift(change), dg))

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        return (most := float((-move.multiplier / self.x).max(initial=0.0))), most

    def advanced(self, move: Direction, a: float, b: float) -> Self:
        dw, dg = move.slack[: len(self.w)], move.slack[len(self.w) :]
        return replace(self, w=self.w + a * dw, g=self.g + a * dg, x=self.x + a * move.multiplier)

    def guess(self) -> Guess:
        model = self.model
        slope = model.slope + model.curvature * model.rows.scores(self.w)
        slope[model.exact] = model.lines.e @ self.x[0]
        return Guess(hint={"slope": slope})
