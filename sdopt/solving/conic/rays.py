"""Certificates that a programme has no optimum: how to check one, and how to look for one.

A certificate is accepted if it is exact for coefficients that each differ from the model's by a
share `tol` of themselves. So a penalty that is merely small never passes for an absent one.
Its error must also be far too small to explain its effect: a model with no interior, as with
M ⪰ 0 and Me = 0, is that close to an infeasible one and still has an optimum.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import EPS, Array, Matrix
from sdopt.solving.conic.clarabel import run_clarabel
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.conic.residuals import violation
from sdopt.solving.result import Status

Oracle: TypeAlias = Callable[[ConicProgramme], tuple[Array, Array]]
"""Given a programme, a point that may be feasible and multipliers that may show that none is."""

DESCENT = "descent"
"""Where in a `Solution`'s attributes a solver may leave a feasible point and a ray from it."""

_LEAST_TOLERANCE = 1e-7
_EXPLAINED = 1e-2
_NOISE_LEVELS = (0.0, 1e-12, 1e-9, 1e-7, 1e-5, 1e-3)


@dataclass(frozen=True, eq=False)
class Proof:
    """Multipliers that rule out every point, or a feasible point and a descent ray from it."""

    z: Array | None = None
    descent: tuple[Array, Array] | None = None

    @property
    def status(self) -> Status:
        return "infeasible" if self.descent is None else "unbounded"

    def holds(self, programme: ConicProgramme, tol: float) -> bool:
        tol = max(tol, _LEAST_TOLERANCE)
        if self.descent is None:
            return self.z is not None and _proves_infeasible(programme, self.z, tol)
        point, ray = self.descent
        return _is_descent_ray(programme, ray, tol) and violation(programme, point) <= tol


def find_proof(
    programme: ConicProgramme, tol: float, oracle: Oracle, hints: tuple[Array, Array] | None = None
) -> Proof | None:
    """A proof that holds, from the x and z at which a solver gave up or else from the oracle."""

    def candidates() -> Iterator[Proof]:
        if hints is not None:
            yield Proof(hints[1])
        point, z = oracle(programme)
        yield Proof(z)
        if hints is not None:
            yield Proof(descent=(point, hints[0]))
        if programme.c.any():
            yield Proof(descent=(point, oracle(_recession(programme))[0]))

    return next((proof for proof in candidates() if proof.holds(programme, tol)), None)


def clarabel_oracle(time_limit: float | None) -> Oracle:
    """The oracle for any cones."""

    def feasibility(programme: ConicProgramme) -> tuple[Array, Array]:
        if not len(programme.b):
            return np.zeros_like(programme.c), programme.b
        found = run_clarabel(programme.without_objective(), time_limit, 1e-11, tol_infeas_rel=1e-11)
        return found.x, found.z

    return feasibility


def _proves_infeasible(programme: ConicProgramme, z: Array, tol: float) -> bool:
    """Whether z ∈ K* has Aᵀz = 0 and bᵀz < 0, once its noise is removed."""
    for candidate in _without_noise(z):
        ray = programme.cones.move_inside(candidate, dual=True)
        ray[(candidate == 0) & (np.abs(ray) <= 100 * EPS * np.abs(ray).max())] = 0.0
        ray = programme.absorbing(ray, programme.A.T @ ray)
        terms, error = programme.absolute.T @ np.abs(ray), np.abs(programme.A.T @ ray)
        share = np.max(error / np.where(terms > 0, terms, 1.0))
        # bᵀz cancels heavily on an ill-conditioned LMI, so a more exact z may show less of it.
        if (
            share <= tol
            and _is_negative(programme.b, ray, float(np.clip(1e3 * share, 1e-3 * tol, tol)))
            and _outweighs(programme.b, ray, programme.absolute, error + EPS * terms)
        ):
            return True
    return False


def _is_descent_ray(programme: ConicProgramme, x: Array, tol: float) -> bool:
    """Whether x has -Ax ∈ K, Px = 0 and cᵀx < 0, once its noise is removed."""
    for ray in _without_noise(x):
        flat = (np.abs(programme.P @ ray) <= 1e-3 * tol * (abs(programme.P) @ np.abs(ray))).all()
        if flat and _is_negative(programme.c, ray, tol):
            slack, terms = (
                -(programme.A @ ray),
                programme.cones.shared(programme.absolute @ np.abs(ray)),
            )
            shortfall = np.abs(programme.cones.move_inside(slack) - slack)
            rounding = EPS * _block_terms(programme, terms)
            if (shortfall <= tol * terms + 100 * rounding).all() and _outweighs(
                programme.c, ray, programme.absolute.T, shortfall + rounding
            ):
                return True
    return False


def _recession(programme: ConicProgramme) -> ConicProgramme:
    """The constraints on a descent ray: cᵀx = -1, Px = 0 and -Ax ∈ K, with c and P normalised."""
    curved = programme.P.diagonal() > 0
    flat = sp.diags_array(1 / programme.P.diagonal()[curved]) @ programme.P[curved]
    slope = sp.csr_array([programme.c / np.abs(programme.c).max()])
    A = sp.vstack([slope, flat, programme.A], format="csr")
    cones = replace(programme.cones, zero=programme.cones.zero + 1 + flat.shape[0])
    b = np.append(-1.0, np.zeros(A.shape[0] - 1))
    return replace(programme.without_objective(), A=A, b=b, cones=cones)


def _without_noise(vector: Array) -> Iterator[Array]:
    """The vector at unit size, with more and more of its small entries set to zero."""
    largest, kept = np.abs(vector).max(initial=0.0), -1
    for level in _NOISE_LEVELS if 0 < largest < np.inf else ():
        keep = np.abs(vector) > level * largest
        if kept != (kept := keep.sum()):
            yield np.where(keep, vector / largest, 0.0)


def _is_negative(coefficients: Array, ray: Array, tol: float) -> bool:
    return bool(coefficients @ ray < -tol * (np.abs(coefficients) @ np.abs(ray)))


def _outweighs(gains: Array, ray: Array, absolute: Matrix, error: Array) -> bool:
    """Whether gainsᵀray dwarfs the error's effect, at a point of the size that `gains` suggests."""
    weights = np.abs(ray) * (gains != 0)
    widths = absolute @ np.ones(absolute.shape[1])
    size = np.abs(gains) @ weights / (widths @ weights or np.inf)
    return bool(size * error.sum() <= _EXPLAINED * abs(gains @ ray))


def _block_terms(programme: ConicProgramme, terms: Array) -> Array:
    """The largest term of each semidefinite block, whose rounding reaches all of its entries."""
    largest = np.zeros_like(terms)
    for _, rows in programme.cones.blocks():
        largest[rows] = terms[rows].max()
    return largest
