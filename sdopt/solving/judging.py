"""From a back end's answer to a status that rests on our own figures."""

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np

from sdopt._base.threads import blas_threads
from sdopt.solving.backend import Answer, Settings
from sdopt.solving.component import mark_of
from sdopt.solving.composed.foreign import certificate_of
from sdopt.solving.conic.answer import ConicAnswer
from sdopt.solving.conic.cvxpy_internals import compile_problem
from sdopt.solving.conic.rays import DESCENT, Proof
from sdopt.solving.conic.residuals import measure
from sdopt.solving.lmi.cost import require_room_to_compile, semidefinite_sides
from sdopt.solving.model import Model, RecordAnswer, has_structure
from sdopt.solving.values import (
    by_id,
    checked_values,
    is_finite,
    keyed_parts,
    read_values,
    write_values,
)
from sdopt.solving.verification.as_written import FEASIBLE, violation
from sdopt.solving.verification.infeasibility import confirm
from sdopt.solving.verification.verdict import (
    ITERATIVE,
    ROUNDING_PREVAILS,
    JudgedAnswer,
    Verdict,
    bounds_of,
    sign_of,
    status_of,
    without_optimum,
    without_point,
)

_SLIP = 1e-2
_NO_POINT = "It returned no finite values, so the bounds come from a default point"
_TOO_LARGE = "The model is too large for a proof, so its status rests on residuals"
_NO_PROOF = "No feasible point and multipliers were found that prove the bounds"


def judge(
    problem: cp.Problem, answer: Answer, settings: Settings, *, slip: float = _SLIP
) -> Verdict:
    """What the answer is worth: by a certificate if one can be had, or else by residuals.

    A point that violates an added constraint by more than the share `slip`, and gains by it, is
    wrong and not merely inexact. It is reported as it is. Any other is repaired.
    """
    if isinstance(answer, JudgedAnswer):
        return answer.verdict
    if has_structure(problem):
        with blas_threads(problem.component.structure.work):
            return _judge_formulation(problem, answer, settings.tol)
    with blas_threads(max(semidefinite_sides(problem), default=0) ** 3):
        return _judge_composed(problem, answer, settings, slip)


def _judge_formulation(f: Model, answer: Answer, tol: float) -> Verdict:
    """Certify the answer's point against the structure record."""
    remark = ""
    if isinstance(answer, RecordAnswer):
        certificate = answer.certificate or f.component.structure.certify(answer.point)
        remark = "" if answer.point else _NO_POINT
    else:
        given = read_values(f) if answer.values is None else answer.values
        values = checked_values(f, given)
        finite = {name: value for name, value in values.items() if is_finite(value)}
        certificate = f.component.structure.certify(f.component.to_point(finite))
        if not finite:
            remark = _NO_POINT
        elif answer.values is not None:
            remark = f"The bounds come from what it returned: {', '.join(finite)}"
    if answer.status == "unbounded" and certificate.lower == -math.inf:
        return without_optimum(f, "unbounded")
    advice = ""
    if certificate.gap <= tol:
        remark = "" if certificate.proven else ITERATIVE
    elif certificate.reducible_gap < certificate.gap / 2:
        remark, advice = ROUNDING_PREVAILS, certificate.cause
    return Verdict(
        status_of(certificate.gap <= tol, answer.status),
        certificate.lower,
        certificate.upper,
        certificate.gap,
        value=certificate.objectives[isinstance(f.objective, cp.Minimize)],
        certified=certificate.proven,
        held=by_id(f.parts, f.component.from_point(certificate.point)),
        remark=remark,
        advice=advice,
    )


def _judge_composed(
    problem: cp.Problem, answer: Answer, settings: Settings, slip: float
) -> Verdict:
    if not problem.variables():
        return _judge_constant(problem)
    if answer.status in ("infeasible", "unbounded"):
        return _judge_claim(problem, answer, settings)
    if answer.values is not None:
        write_values(problem, by_id(keyed_parts(problem), checked_values(problem, answer.values)))
    if not all(v.value is not None and is_finite(v.value) for v in problem.variables()):
        return without_point(answer.status, "It left a variable without a finite value")

    broken = violation(problem.constraints, problem.variables())
    loss = _loss(problem)
    unproved = Verdict(
        status_of(False, answer.status),
        *bounds_of(problem, loss if broken.share <= FEASIBLE else math.inf, -math.inf),
        math.inf,
        value=sign_of(problem) * loss if math.isfinite(loss) else None,
        violation=broken.share,
    )
    if problem.is_mixed_integer():
        remark = "A mixed-integer model has no dual, so only the point's feasibility was checked"
        advice = f"Its own claim is {answer.status!r}."
        return replace(unproved, remark=_joined(remark, broken.remark), advice=advice)
    added = broken
    if broken.share > (slip := max(slip, settings.tol)):
        added = violation([c for c in problem.constraints if not mark_of(c)], problem.variables())
    proved, is_thorough = certificate_of(problem, answer, settings)
    if proved is None:
        remark = _joined(broken.remark, _NO_PROOF)
        return _by_residuals(
            problem, answer, replace(unproved, remark=remark), settings.tol, is_thorough
        )
    gain = abs(proved.value - sign_of(problem) * loss) if proved.value is not None else 0.0
    if added.share > slip and gain > max(
        100 * settings.tol * abs(loss), proved.upper - proved.lower
    ):
        return replace(unproved, remark=added.remark)
    if proved.status != "optimal" and broken.remark:
        return replace(proved, remark=_joined(f"{broken.remark}, so it was moved", proved.remark))
    return proved


def _by_residuals(
    problem: cp.Problem, answer: Answer, unproved: Verdict, tol: float, is_thorough: bool
) -> Verdict:
    """Without a proof, small residuals make an answer optimal only where none could be sought."""
    if not isinstance(answer, ConicAnswer):
        return unproved
    x, z = answer.compiled.primal(answer.solution), answer.compiled.dual(answer.solution)
    if x is None or z is None:
        return unproved
    found = measure(answer.compiled.programme, x, z, tol)
    # The model's own objective is reported. Its epigraph's differs if a residual hides in an atom.
    loss = _loss(problem)
    loss = loss if math.isfinite(loss) else found.primal_objective
    gap = max(found.gap, abs(loss - found.dual_objective) / found.scale)
    passes = max(gap, found.worst, unproved.violation) <= tol and not is_thorough
    return Verdict(
        status_of(passes, answer.status),
        *bounds_of(problem, loss, found.dual_objective),
        gap,
        violation=max(found.primal, unproved.violation),
        dual_residual=found.dual,
        remark=_TOO_LARGE if passes else unproved.remark,
    )


def _judge_claim(problem: cp.Problem, answer: Answer, settings: Settings) -> Verdict:
    """Accept "infeasible" or "unbounded" only with a certificate."""
    if isinstance(answer, ConicAnswer):
        offered = Proof(answer.compiled.dual(answer.solution), answer.solution.attr.get(DESCENT))
        proof = confirm(answer.compiled.programme, offered, settings)
    else:
        require_room_to_compile(problem)
        proof = confirm(compile_problem(problem).programme, Proof(), settings)
    if proof is None or (proof.status == "unbounded" and problem.is_mixed_integer()):
        return without_point(answer.status, "")
    return without_optimum(problem, proof.status)


def _judge_constant(problem: cp.Problem) -> Verdict:
    if not all(constraint.value() for constraint in problem.constraints):
        return without_optimum(problem, "infeasible")
    return Verdict(
        "optimal", *bounds_of(problem, _loss(problem), _loss(problem)), 0.0, certified=True
    )


def _loss(problem: cp.Problem) -> float:
    """The objective at the variables' values, with the sign of a minimisation."""
    with np.errstate(all="ignore"):
        return sign_of(problem) * float(np.real(problem.objective.value))


def _joined(*sentences: str) -> str:
    return ". ".join(filter(None, sentences))
