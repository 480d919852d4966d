"""A primal-dual interior-point method for the programmes of `programme`.

Mehrotra's predictor-corrector with the HKM direction, from a feasible or an infeasible start.
`central_path` only yields iterates: the caller decides what is good enough.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array, Matrix
from sdopt.algorithms.interior_point.cones import (
    Cone,
    Direction,
    LinearCone,
    SemidefiniteCone,
    Term,
)
from sdopt.algorithms.interior_point.matrices import SHORTEST_STEP
from sdopt.algorithms.interior_point.newton import NewtonSystem
from sdopt.algorithms.interior_point.programme import LmiProgramme
from sdopt.algorithms.interior_point.second_order import SecondOrderCone

_MAX_STEPS = 200
_PROGRESS = ((10, 0.9), (30, 0.5))
"""A path has stalled when so many steps do not bring its error down to this share."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point y with the multipliers of Gy ≤ h (`linear.z`), the blocks and Ey = d (`v`)."""

    programme: LmiProgramme
    y: Array
    v: Array
    linear: LinearCone
    second_order: Sequence[SecondOrderCone]
    blocks: Sequence[SemidefiniteCone]
    terms: Sequence[Term]

    @property
    def cones(self) -> list[Cone]:
        return [self.linear, *self.second_order, *self.blocks, *self.terms]

    @cached_property
    def expansion(self) -> tuple[float, Array, Matrix | None]:
        return self.programme.objective.expand(self.y)

    @property
    def value(self) -> float:
        return self.expansion[0] + sum(term.value for term in self.terms)

    @cached_property
    def complementarity(self) -> float:
        """The duality gap, if both the point and the multipliers are feasible."""
        return sum(cone.complementarity() for cone in self.cones)

    @cached_property
    def stationarity(self) -> Array:
        """The gradient of the Lagrangian, which vanishes when the multipliers are feasible."""
        gradient = self.expansion[1] + sum(cone.force() for cone in self.cones)
        return gradient if self.programme.E is None else gradient + self.programme.E.T @ self.v


def central_path(
    programme: LmiProgramme,
    y: Array,
    mu: float,
    shift: float = 0.0,
    terms: Sequence[Term] = (),
    system: NewtonSystem | None = None,
) -> Iterator[Iterate]:
    """Yield the start and then each iterate, until rounding stops all progress.

    The start is centred, with each slack × multiplier equal to `mu`, and slacks of `shift` or more.
    With `shift` = 0, y must satisfy the inequalities strictly, and the linear ones give up some
    centrality for feasible multipliers, which saves a fifth of the steps.
    `terms` are parts of the objective that keep a state of their own, as cones do. A `system`
    must be given if their variables are in no block.
    """
    G, h, sizes = programme.G, programme.h, np.array(programme.second_order, np.intp)
    k = len(h) - sizes.sum()
    point = Iterate(
        programme,
        y,
        np.zeros(0 if programme.E is None else programme.E.shape[0]),
        LinearCone.start(programme.linear_rows, h[:k], y, mu, shift),
        [SecondOrderCone.start(sizes, G[k:], h[k:], y, mu, shift)] if len(sizes) else [],
        [SemidefiniteCone.start(block, y, mu, shift) for block in programme.blocks],
        terms,
    )
    if not shift:
        point = replace(point, linear=point.linear.relaxed(point.stationarity))
    yield point
    system = system or NewtonSystem.of(programme, point.expansion[2], ())
    for _ in range(_MAX_STEPS):
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                point = _step(point, system)
        except (la.LinAlgError, FloatingPointError, ValueError):  # ValueError: NaN met in SciPy
            return
        yield point


def while_progressing(path: Iterator[Iterate]) -> Iterator[Iterate]:
    """The path, until the worst of its three errors has stopped falling or its point explodes."""
    history: list[float] = []
    for iterate in path:
        infeasibility = np.abs(iterate.linear.residual).max()
        errors = np.array(
            [iterate.complementarity, infeasibility, np.abs(iterate.stationarity).max()]
        )
        if not history:
            first = np.where(errors > 1e-9 * errors[0] / iterate.linear.s.max(), errors, np.inf)
            first[:2] = errors[:2]
        history.append((errors / first).max())
        if not history[-1] < 1e30:
            return
        yield iterate
        if any(
            len(history) > steps and history[-1] > share * max(history[-1 - steps : -1])
            for steps, share in _PROGRESS
        ):
            return


def _step(point: Iterate, system: NewtonSystem) -> Iterate:
    cones = point.cones
    _, gradient, hessian = point.expansion
    newton = system.factor(cones, hessian, point.y, point.v)

    def direction(centrings: Sequence[Any]) -> tuple[Array, Array, list[Direction]]:
        load = sum(cone.load(c) for cone, c in zip(cones, centrings, strict=True))
        dy, v = newton(-gradient - load)
        return dy, v, [cone.direction(dy, c) for cone, c in zip(cones, centrings, strict=True)]

    def step_lengths(moves: Sequence[Direction], fraction: float) -> tuple[float, float]:
        shrinkages = [cone.shrinkage(move) for cone, move in zip(cones, moves, strict=True)]
        a, b = (fraction / max(fraction, *side) for side in zip(*shrinkages, strict=True))
        # With curvature in f, only equal steps reduce the stationarity residual.
        return (a, b) if hessian is None and not point.terms else (min(a, b), min(a, b))

    *_, predictors = direction([None] * len(cones))
    a, b = step_lengths(predictors, 1.0)
    predicted = list(zip(cones, predictors, strict=True))
    gap = point.complementarity
    reduction = sum(cone.complementarity(move, a, b) for cone, move in predicted) / gap
    # Short predictor steps mean poor centrality: centre more, and keep further from the boundary.
    sigma = min(max(reduction, 0.0), 1.0) ** max(1.0, 3 * min(a, b) ** 2)
    target = sigma * gap / sum(cone.degree for cone in cones)
    dy, v, moves = direction([cone.centring(target, move) for cone, move in predicted])
    a, b = step_lengths(moves, 0.9 + 0.09 * min(a, b))

    def advanced(group: Sequence[Any]) -> list[Any]:
        return [cone.advanced(moves[cones.index(cone)], a, b) for cone in group]

    while max(a, b) > SHORTEST_STEP:
        try:
            blocks = advanced(point.blocks)
        except la.LinAlgError:  # rounding has eaten the margin
            a, b = 0.8 * a, 0.8 * b
            continue
        return Iterate(
            point.programme,
            point.y + a * dy,
            point.v + b * (v - point.v),
            point.linear.advanced(moves[0], a, b),
            advanced(point.second_order),
            blocks,
            advanced(point.terms),
        )
    raise la.LinAlgError("no step stays inside the cones")
