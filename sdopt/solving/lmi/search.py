"""Follows the method's path to an optimum, or else to a certificate that there is none."""

import math
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.interior_point.path import Iterate, while_progressing
from sdopt.solving.conic import rays
from sdopt.solving.conic.cones import svec
from sdopt.solving.conic.cvxpy_internals import Outcome
from sdopt.solving.conic.dualising import matrix_variables
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.conic.residuals import Residuals, measure, objective_unit
from sdopt.solving.lmi.form import LmiForm

_METHOD = "interior point"
_RESTARTS = (1e4, 1e8, 1e12, 1e16)
_RAY_ACCURACY = 1e-11


@dataclass(frozen=True, eq=False)
class _Candidate:
    x: Array
    z: Array
    residuals: Residuals


def search(form: LmiForm, budget: Budget) -> Outcome:
    """Solve to `budget.tol`. A path that stalls far from optimal is diagnosed, then restarted.

    The usual cause of a stall is an optimum far larger than the start, so each restart is bolder.
    """
    programme, tol = form.original, budget.tol
    best = _follow(form, budget, tol, 1.0)
    if best.residuals.worst > math.sqrt(tol) and not budget.spent:
        oracle = lmi_oracle(budget)
        if (proof := rays.find_proof(programme, tol, oracle, hints=(best.x, best.z))) is not None:
            status = cp.INFEASIBLE if proof.status == "infeasible" else cp.UNBOUNDED
            return Outcome(status, None, proof.z, {rays.DESCENT: proof.descent})
    latest = best
    for start_scale in _RESTARTS:
        if _error(best) <= 10 * tol or budget.spent:
            break
        earlier, latest = latest, _follow(form, budget, tol, start_scale)
        best = min(latest, best, key=_error)
        if latest.residuals.scale < 2 * earlier.residuals.scale:  # the start was not the trouble
            break

    status = cp.USER_LIMIT if budget.spent else cp.OPTIMAL_INACCURATE
    attributes = {cp.settings.EXTRA_STATS: best.residuals}
    return Outcome(cp.OPTIMAL if _error(best) <= tol else status, best.x, best.z, attributes)


def lmi_oracle(budget: Budget) -> rays.Oracle:
    """The oracle for linear, second-order and semidefinite cones."""

    def feasibility(programme: ConicProgramme) -> tuple[Array, Array]:
        with budget.observed_by(None):
            found = _follow(LmiForm.of(_elastic(programme)), budget, _RAY_ACCURACY, 1.0)
        return found.x[:-1], np.delete(found.z, programme.cones.linear)

    return feasibility


def _elastic(programme: ConicProgramme) -> ConicProgramme:
    """Minimise t ≥ 0, the amount by which the constraints must give way. This has an optimum."""
    cones, b = programme.cones, programme.b
    widths = np.sqrt(programme.A.multiply(programme.A).sum(axis=1))
    give = np.where(widths > 0, widths, 1.0)
    give[: cones.zero] = -b[: cones.zero] / (np.abs(b / give)[: cones.zero].max(initial=0.0) or 1.0)
    start = cones.linear
    for size in cones.soc:
        rows = slice(start, start := start + size)
        give[rows] = (np.arange(size) == 0) * (widths[rows].max() or 1.0)
    for side, rows in cones.blocks():
        give[rows] = svec(np.eye(side)) * (widths[rows].max() or 1.0)
    give[matrix_variables(programme)] = 0.0  # they never conflict, and so can still be dualised

    m = len(programme.c)
    A = sp.hstack([programme.A, sp.csr_array(-give[:, None])], format="csr")
    c = np.append(np.zeros(m), 1.0)
    A = sp.vstack([A[: cones.linear], sp.csr_array([-c]), A[cones.linear :]], format="csr")
    b, cones = np.insert(b, cones.linear, 0.0), replace(cones, nonneg=cones.nonneg + 1)
    return ConicProgramme(sp.csr_array((m + 1, m + 1)), c, 0.0, A, b, cones)


def _follow(form: LmiForm, budget: Budget, tol: float, start_scale: float) -> _Candidate:
    """The best point of one path. Residuals are recomputed only where they may pass."""
    programme, offset = form.original, form.programme.offset
    unit, sign = objective_unit(programme), 1 if form.dual is None else -1

    def candidate(iterate: Iterate) -> _Candidate:
        x, z = form.point(iterate)
        return _Candidate(x, z, measure(programme, x, z, tol))

    best = None
    path = budget.paced(while_progressing(form.path(start_scale)), form.flops)
    for steps, iterate in enumerate(path):
        size = max(abs(iterate.value + offset), unit)
        if steps:
            value, gap = sign * (iterate.value + offset), iterate.complementarity / size
            budget.step(_METHOD, value=value, gap=gap)
        if iterate.complementarity <= max(tol, 1e-7) * size:
            found = candidate(iterate)
            best = found if best is None else min(best, found, key=_error)
            if _error(best) <= tol or iterate.complementarity <= 1e-10 * tol * size:
                return best
        if budget.spent:
            break
    last = candidate(iterate)
    return best if best is not None and _error(best) < min(_error(last), 1e-3) else last


def _error(candidate: _Candidate) -> float:
    return candidate.residuals.worst
