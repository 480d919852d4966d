"""One interior-point method for the double hinge and the logistic loss.

Both have an even part of the form E(g) = max over the simplex of Σ π_k (a_k + e_k·g - τ·log π_k):
a maximum of lines for τ = 0, and a soft maximum for τ = 1. The optimum is where, in each row,

    s_k = ξ - a_k - e_k·g + τ·log π_k ≥ 0,    π_k ≥ 0,    π_k·s_k = 0,    Σ π_k = 1,

and the slopes v = Σ π_k e_k give λw = b - Fᵀ(c∘v), with b = Fᵀ(c∘t)/2. Mehrotra's predictor and
corrector follow the path π_k·s_k = μ. Everything but w is eliminated row by row, so that a step
factors one r × r matrix, λI + FᵀWF.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.formulations.sd.lines import Linearised, Lines
from sdopt.formulations.sd.record import Bounds
from sdopt.formulations.sd.rows import BagRows, LinearSolver, reweighted_solver

_METHOD = "interior point"
_MOST_STEPS = 200
_STEPS_PAST_ROUNDING = 8
_TO_BOUNDARY = 0.995
_CORRECTORS = 2


class PathPoint(NamedTuple):
    """A point near the path. `slack` is Σ c·π·s, which is the gap once `pull` equals λw."""

    w: Array
    slope: Array
    g: Array
    pull: Array
    slack: float


def interior_point(lines: Lines, bounds: Bounds, budget: Budget, start: Array | None = None) -> str:
    """Narrow `bounds` until the gap closes, a limit is reached, or rounding stops progress."""
    rows, lam = bounds.record.rows, bounds.record.lam
    b = rows.pull(np.zeros_like(rows.c))
    for w, margin, steps in _starts(rows, b, lam, start):
        path = row_path(lines, rows.F, rows.c, b, rows.offset, lam, w, margin)
        for _ in range(steps):
            if bounds.finished(budget):
                return _METHOD
            if (point := next(path, None)) is None:  # another start would end in the same place
                return _METHOD
            bounds.offer(point.w, point.slope, point.g, point.pull)
            bounds.step(budget, _METHOD)
    return _METHOD


def _starts(
    rows: BagRows, b: Array, lam: float, w: Array | None
) -> Iterator[tuple[Array, float, int]]:
    """(w, margin, steps allowed) for each attempt, from the boldest to the safest.

    Where a target exceeds 1 in size, the risk pays for pushing that score out, and the optimal
    scores can be of the order of 1/λ. A margin below their size crawls, and each power of ten
    above it costs a step.
    """
    least = 1 + np.abs(rows.offset).max()
    if w is not None and w.any() and lam > 0:
        size = float(rows.c @ np.abs(rows.F @ w))
        stretch = max(
            1.0, float(b @ w - size / 2) / (lam * float(w @ w))
        )  # the best along this ray
        yield stretch * w, max(least, stretch * size) / 7, 25
    origin, reach = np.zeros_like(b), 1 / lam if lam > 0 else 0
    large_feature = np.sort(rows.column_norms)[int(0.9 * len(b))]
    yield origin, least + reach * rows.excess * large_feature**2, 60
    yield origin, least + reach * np.abs(rows.F @ b).max(), _MOST_STEPS


def row_path(
    lines: Lines, F: Array, c: Array, b: Array, offset: Array, lam: float, w: Array, margin: float
) -> Iterator[PathPoint]:
    """Iterates that minimise Σ c·E(Fw + offset) - bᵀw + λ/2 ‖w‖², until rounding error prevails.

    They start at `w`, with ξ above the highest line by `margin`: a guess at how far scores move.
    """
    g = F @ w + offset
    x = lines.start(g, margin)  # π and s, which move together
    pull = b - (c * (lines.e @ x[0])) @ F
    products, count = x[0] * x[1], len(lines.e) * c.sum()
    slack, spare = (products @ c).sum(), _STEPS_PAST_ROUNDING
    solver = reweighted_solver(F, lam)
    for _ in range(_MOST_STEPS):
        newton = _newton_system(lines, F, c, solver, x, g, pull - lam * w)
        _, dx = newton(-products)
        mu = ((_products(x, dx, _length(x, dx, 1.0)) @ c).sum() / slack) ** 3 * slack / count
        change = mu - products - dx[0] * dx[1]
        dw, dx = newton(change)
        length = _length(x, dx, _TO_BOUNDARY)
        for _ in range(_CORRECTORS):
            if length > 0.9:
                break
            # Gondzio's corrector: recentre the products that stand in the way of a longer step.
            trial = _products(x, dx, min(1.0, length + 0.2))
            change += np.maximum(np.minimum(np.maximum(trial, mu / 10), 10 * mu) - trial, -10 * mu)
            other = newton(change)
            if (longer := _length(x, other[1], _TO_BOUNDARY)) < 1.01 * length:
                break
            (dw, dx), length = other, longer
        w, x = w + length * dw, x + length * dx

        g, slope, products = F @ w + offset, lines.e @ x[0], x[0] * x[1]
        pull, slack = b - (c * slope) @ F, (products @ c).sum()
        yield PathPoint(w, slope, g, pull, slack)
        spare -= not slack > 1e-15 * (1 + lam * (w @ w))
        if spare == 0:
            return


def _newton_system(
    lines: Lines,
    F: Array,
    c: Array,
    solver: Callable[[Array], LinearSolver],
    x: Array,
    g: Array,
    descent: Array,
) -> Callable[[Array], tuple[Array, Array]]:
    """The map from a wanted change in the products π·s to Newton's step in w and in (π, s)."""
    rows = Linearised(lines, x, g)
    solve = solver(c * rows.curvature)

    def step(change: Array) -> tuple[Array, Array]:
        q = rows.drift(change)
        dw = solve(descent - (c * lines.e.dot(q)) @ F)
        return dw, rows.step(change, q, F @ dw)

    return step


def _length(x: Array, dx: Array, fraction: float) -> float:
    """A full step, or `fraction` of the way to where an entry of x would reach zero."""
    return fraction / max(fraction, -float((dx / x).min()))


def _products(x: Array, dx: Array, length: float) -> Array:
    """π·s after a step."""
    moved = x + length * dx
    return np.asarray(moved[0] * moved[1])
