"""Models of a risk for Newton's method in a larger model. Few of its rows reach any solver.

The squared loss is its own quadratic model. The logistic loss has a sequence of them. The double
hinge is smoothed and then screened, as in its own solver. With few rows, or where a sequence is
slow, the model is the loss itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sdopt._base.arrays import Array, Mask
from sdopt.formulations.sd.lines import DOUBLE_HINGE, Lines
from sdopt.formulations.sd.local_model import RiskModel
from sdopt.formulations.sd.record import BagRecord
from sdopt.formulations.sd.rows import BagRows, weighted_gram
from sdopt.formulations.sd.solvers.screening import (
    few,
    smooth_hessian,
    smooth_slope,
    to_kink,
    worth_screening,
)

_MOST_NEWTON_STEPS, _MOST_SMOOTHING_STEPS, _MOST_SCREENINGS = 12, 30, 6
_SHRINK = 4


@dataclass(eq=False)
class Squared:
    """The base of the others, which start from its minimiser."""

    rows: BagRows
    lam: Array
    weight: float
    rounds: int = field(default=0, init=False)

    def model(self, x: Array | None, gain: float, allowance: float) -> RiskModel:
        return self._quadratic(np.zeros(len(self.rows.c)), 0.5, self.rows.gram / 2, is_exact=True)

    def slopes(self, g: Array) -> Array:
        return g / 2

    def derivative(self, x: Array, dx: Array) -> Callable[[float], float]:
        rows = self.rows
        g, dg = rows.scores(x), rows.F @ dx
        weighted = rows.c * dg
        constant, rate = self.lam @ (x * dx) - rows.reward(dx, dg), self.lam @ dx**2
        return lambda t: (
            self.weight * float(constant + rate * t + weighted @ self.slopes(g + t * dg))
        )

    def _quadratic(
        self, slope: Array, curvature: Array | float, H: Array, *, is_exact: bool = False
    ) -> RiskModel:
        """The model whose slopes are `slope` + `curvature`·g."""
        b = self.rows.pull(slope + curvature * self.rows.offset)
        return RiskModel(self.rows, self.lam, self.weight, b, slope, is_exact, 1.0, H, curvature)

    def _whole(self, lines: Lines) -> RiskModel:
        """The loss itself. Targets beyond ±1 pay for pushing scores out, as far as 1/λ allows."""
        rows, zero = self.rows, np.zeros(len(self.rows.c))
        stretch = rows.column_norms**2 / np.where(self.lam > 0, self.lam, np.inf)
        reach = 1 + np.abs(rows.offset).max() + rows.excess * np.quantile(stretch, 0.9)
        return RiskModel(
            rows,
            self.lam,
            self.weight,
            rows.pull(zero),
            zero,
            True,
            reach,
            None,
            0.0,
            lines,
            slice(None),
        )


@dataclass(eq=False)
class Logistic(Squared):
    """Newton's method; but at huge scores E is a kink, which the interior-point method handles."""

    lines: Lines = field(kw_only=True)

    def slopes(self, g: Array) -> Array:
        return np.tanh(g / 2) / 2

    def model(self, x: Array | None, gain: float, allowance: float) -> RiskModel:
        rows, self.rounds = self.rows, self.rounds + 1
        if not worth_screening(*rows.F.shape) or self.rounds > _MOST_NEWTON_STEPS:
            return self._whole(self.lines)
        if x is None:
            return self._quadratic(np.zeros(len(rows.c)), 0.25, rows.gram / 4)
        slope = self.slopes(g := rows.scores(x))
        if 16 * (curvature := 1 / 4 - slope**2).sum() < len(x):
            return self._whole(self.lines)
        return self._quadratic(
            slope - curvature * g, curvature, weighted_gram(rows.F, rows.c * curvature)
        )


class DoubleHinge(Squared):
    """Each kink is rounded off over a width μ, which shrinks until few rows are left near one."""

    _mu, _least, _error, _screenings = 1e-14, 0, 0.0, 0
    _free: Mask | None = None
    _fixed: Array

    def slopes(self, g: Array) -> Array:
        return smooth_slope(g, self._mu)

    def model(self, x: Array | None, gain: float, allowance: float) -> RiskModel:
        rows, self.rounds = self.rows, self.rounds + 1
        n, r = rows.F.shape
        if not worth_screening(n, r) or self.rounds > _MOST_SMOOTHING_STEPS:
            return self._whole(DOUBLE_HINGE)
        if x is None:
            return self._quadratic(np.zeros(n), 0.5, rows.gram / 2)
        distance = to_kink(g := rows.scores(x))
        if self._free is not None:
            return self._screened(g, distance)
        if not self._least:
            self._least = n // 4
        elif gain <= self.weight * self._error:
            near = int(np.count_nonzero(distance <= self._mu))
            if near <= few(r) or self.weight * self._error < 100 * allowance:
                self._free, self._fixed = np.zeros(n, bool), self.slopes(g)
                return self._screened(g, distance)
            self._mu, self._least = self._mu / _SHRINK, max(near // (2 * _SHRINK), few(r) // 4)
        # Where the scores grow, the band would empty and leave the Hessian singular.
        self._mu = mu = max(self._mu, np.partition(distance, self._least)[self._least])
        band, slope = np.flatnonzero(distance <= mu), self.slopes(g)
        self._error, H = mu * rows.c[band].sum() / 24, smooth_hessian(rows, g, band, mu)
        return RiskModel(
            rows, self.lam, self.weight, rows.pull(slope) + H @ x, slope, False, 1.0, H
        )

    def _screened(self, g: Array, distance: Array) -> RiskModel:
        """The rows near a kink or on its wrong side, with all others fixed at their slopes."""
        assert self._free is not None
        rows, fixed, band = self.rows, self._fixed, 2 * self._mu * 1.5**self._screenings
        self._screenings += 1
        if self._screenings > _MOST_SCREENINGS:
            return self._whole(DOUBLE_HINGE)
        self._free |= (distance <= band) | (smooth_slope(g, self._mu / 1e6) != fixed)
        b, exact = rows.pull(np.where(self._free, 0, fixed)), np.flatnonzero(self._free)
        return RiskModel(rows, self.lam, self.weight, b, fixed, True, band, exact=exact)


def approximation_of(risk: BagRecord, lam: Array, weight: float) -> Squared:
    """The sequence that suits the record's loss."""
    if risk.lines is None:
        return Squared(risk.rows, lam, weight)
    if risk.lines.tau:
        return Logistic(risk.rows, lam, weight, lines=risk.lines)
    return DoubleHinge(risk.rows, lam, weight)
