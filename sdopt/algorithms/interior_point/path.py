"""A primal-dual interior-point method for the programmes of `programme`.

Mehrotra's predictor-corrector with the HKM direction, from a feasible or an infeasible start.
`central_path` only yields iterates: the caller decides what is good enough.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array, Matrix, dense
from sdopt.algorithms.interior_point.cones import Direction, LinearCone, SemidefiniteCone
from sdopt.algorithms.interior_point.programme import LmiProgramme

Cone: TypeAlias = LinearCone | SemidefiniteCone

_MAX_STEPS = 200
_SHORTEST_STEP = 1e-7


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point y with the multipliers of Gy ≤ h (`linear.z`), the blocks and Ey = d (`v`)."""

    programme: LmiProgramme
    y: Array
    v: Array
    linear: LinearCone
    blocks: Sequence[SemidefiniteCone]

    @property
    def cones(self) -> list[Cone]:
        return [self.linear, *self.blocks]

    @cached_property
    def expansion(self) -> tuple[float, Array, Matrix | None]:
        return self.programme.objective.expand(self.y)

    @property
    def value(self) -> float:
        return self.expansion[0]

    @property
    def complementarity(self) -> float:
        """The duality gap, if both the point and the multipliers are feasible."""
        return sum(cone.complementarity() for cone in self.cones)

    @cached_property
    def stationarity(self) -> Array:
        """The gradient of the Lagrangian, which vanishes when the multipliers are feasible."""
        gradient = self.expansion[1] + sum(cone.force() for cone in self.cones)
        return gradient if self.programme.E is None else gradient + self.programme.E.T @ self.v


def central_path(
    programme: LmiProgramme, y: Array, mu: float, shift: float = 0.0
) -> Iterator[Iterate]:
    """Yield the start and then each iterate, until rounding stops all progress.

    The start is perfectly centred, with each slack × multiplier equal to `mu`. With `shift` = 0,
    y must satisfy the inequalities strictly; otherwise the slacks start at `shift` or more.
    """
    point = Iterate(
        programme,
        y,
        np.zeros(0 if programme.E is None else programme.E.shape[0]),
        LinearCone.start(programme.G, programme.h, y, mu, shift),
        [SemidefiniteCone.start(block, y, mu, shift) for block in programme.blocks],
    )
    yield point
    for _ in range(_MAX_STEPS):
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                point = _step(point)
        except (la.LinAlgError, FloatingPointError, ValueError):  # ValueError: NaN met in SciPy
            return
        yield point


def _step(point: Iterate) -> Iterate:
    cones = point.cones
    _, gradient, hessian = point.expansion
    newton = _newton_solver(point, hessian)

    def direction(centrings: Sequence[Array | None]) -> tuple[Array, Array, list[Direction]]:
        load = sum(cone.load(c) for cone, c in zip(cones, centrings, strict=True))
        dy, v = newton(-gradient - load)
        return dy, v, [cone.direction(dy, c) for cone, c in zip(cones, centrings, strict=True)]

    def step_lengths(moves: Sequence[Direction], fraction: float) -> tuple[float, float]:
        shrinkages = [cone.shrinkage(move) for cone, move in zip(cones, moves, strict=True)]
        a, b = fraction / np.maximum(np.max(shrinkages, axis=0), fraction)
        # With curvature in f, only equal steps reduce the stationarity residual.
        return (a, b) if hessian is None else (min(a, b), min(a, b))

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

    while max(a, b) > _SHORTEST_STEP:
        try:
            stepped = zip(point.blocks, moves[1:], strict=True)
            blocks = [cone.advanced(move, a, b) for cone, move in stepped]
        except la.LinAlgError:  # the estimate of the longest step was too hopeful
            a, b = 0.8 * a, 0.8 * b
            continue
        linear = point.linear.advanced(moves[0], a, b)
        return Iterate(
            point.programme, point.y + a * dy, point.v + b * (v - point.v), linear, blocks
        )
    raise la.LinAlgError("no step stays inside the cones")


def _newton_solver(
    point: Iterate, hessian: Matrix | None
) -> Callable[[Array], tuple[Array, Array]]:
    """Factor [H Eᵀ; E 0] once, and return the map from a right-hand side to (dy, new v)."""
    H = point.linear.schur()
    for block in point.blocks:
        H += block.schur()
    if hessian is not None:
        H += dense(hessian)
    programme = point.programme
    if programme.E is None:
        solve = _positive_solver(H)
        return lambda rhs: (solve(rhs), point.v)

    # Adding EᵀE makes H definite where only the equalities pin a variable down.
    E, miss = dense(programme.E), programme.d - programme.E @ point.y
    stiffness = np.where(E != 0, H.diagonal(), np.inf).min(axis=1)
    weights = np.where(np.isfinite(stiffness) & (stiffness > 0), stiffness, 1.0)
    weights /= np.maximum(np.einsum("ij,ij->i", E, E), np.finfo(float).eps)
    solve = _positive_solver(H + E.T @ (weights[:, None] * E))
    responses = solve(E.T)
    solve_multipliers = _positive_solver(E @ responses)

    def newton(rhs: Array) -> tuple[Array, Array]:
        free = solve(rhs - E.T @ (point.v - weights * miss))
        dv = solve_multipliers(E @ free - miss)
        return free - responses @ dv, point.v + dv

    return newton


def _positive_solver(H: Array) -> Callable[[Array], Array]:
    """Solve with a matrix that is positive definite but for rounding or redundancy."""
    diagonal = np.where(H.diagonal() > 0, H.diagonal(), 1.0)
    for damping in (0.0, 1e-14, 1e-12, 1e-10, 1e-8):
        try:
            factor = la.cho_factor(H + np.diag(damping * diagonal), lower=True, overwrite_a=True)
            break
        except la.LinAlgError:
            continue
    else:
        raise la.LinAlgError("the Schur complement is not positive definite")

    def solve(rhs: Array) -> Array:
        x = la.cho_solve(factor, rhs, check_finite=False)
        return np.asarray(x + la.cho_solve(factor, rhs - H @ x, check_finite=False))

    return solve
