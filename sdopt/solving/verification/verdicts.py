"""From a back end's answer to a status that rests on our own figures."""

import math
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import dense
from sdopt._base.threads import blas_threads
from sdopt.solving.backend import Answer, Settings
from sdopt.solving.conic.answer import ConicAnswer
from sdopt.solving.conic.cvxpy_internals import compile_problem
from sdopt.solving.conic.rays import DESCENT, Proof
from sdopt.solving.conic.residuals import Residuals, measure
from sdopt.solving.lmi.cost import semidefinite_sides
from sdopt.solving.model import Model, RecordAnswer, Values, has_structure
from sdopt.solving.result import Status
from sdopt.solving.values import checked_values, is_finite, read_values, write_values
from sdopt.solving.verification.infeasibility import confirm

_NO_POINT = "It returned no finite values, so the bounds come from a default point"


@dataclass(frozen=True)
class Verdict:
    """The figures of a `Result`. `values` is the repaired point, where there is one.

    `value` is the objective at the point, where that differs from the bound on its side.

    `remark` is a sentence for the warning that any status but "optimal" brings, and `advice`
    replaces that status's usual remedy.
    """

    status: Status
    lower: float
    upper: float
    gap: float
    value: float | None = None
    certified: bool = False
    violation: float = 0.0
    values: Values | None = None
    remark: str = ""
    advice: str = ""
    dual_residual: float = 0.0

    @property
    def error(self) -> float:
        """How far the answer is from conclusive: its worst figure, or 0 for a proof."""
        if self.status in ("infeasible", "unbounded"):
            return 0.0
        return max(self.gap, self.violation, self.dual_residual)


def judge(problem: cp.Problem, answer: Answer, settings: Settings) -> Verdict:
    """What the answer is worth: by the record's certificate, or else by residuals."""
    if has_structure(problem):
        with blas_threads(problem.structure.work):
            return _judge_formulation(problem, answer, settings.tol)
    with blas_threads(max(semidefinite_sides(problem), default=0) ** 3):
        return _judge_composed(problem, answer, settings)


def _judge_formulation(f: Model, answer: Answer, tol: float) -> Verdict:
    """Certify the answer's point against the structure record."""
    remark = ""
    if isinstance(answer, RecordAnswer):
        certificate = answer.certificate or f.structure.certify(answer.point)
        remark = "" if answer.point else _NO_POINT
    else:
        given = read_values(f) if answer.values is None else answer.values
        values = checked_values(f, given)
        finite = {name: value for name, value in values.items() if is_finite(value)}
        certificate = f.structure.certify(f.to_point(finite))
        if not finite:
            remark = _NO_POINT
        elif answer.values is not None:
            remark = f"The bounds come from what it returned: {', '.join(finite)}"
    if answer.status == "unbounded" and certificate.lower == -math.inf:
        return _without_optimum(f, "unbounded")
    advice = ""
    if certificate.reducible_gap < certificate.gap / 2:
        remark, advice = "Rounding error allows no closer bounds", certificate.cause
    return Verdict(
        _status(certificate.gap <= tol, answer),
        certificate.lower,
        certificate.upper,
        certificate.gap,
        value=certificate.objectives[isinstance(f.objective, cp.Minimize)],
        certified=certificate.proven,
        values=f.from_point(certificate.point),
        remark=remark,
        advice=advice,
    )


def _judge_composed(problem: cp.Problem, answer: Answer, settings: Settings) -> Verdict:
    """Judge a model that has no certificate, by the residuals of its compiled programme."""
    if not problem.variables():
        return _judge_constant(problem)
    if answer.status in ("infeasible", "unbounded"):
        return _judge_claim(problem, answer, settings)
    if answer.values is not None:
        write_values(problem, checked_values(problem, answer.values))
    if not all(v.value is not None and is_finite(v.value) for v in problem.variables()):
        return _without_point(answer, "It left a variable without a finite value")
    if isinstance(answer, ConicAnswer) and not problem.is_mixed_integer():
        compiled = answer.compiled
        x, z = compiled.primal(answer.solution), compiled.dual(answer.solution)
        if x is not None and z is not None:
            residuals = measure(compiled.programme, x, z, settings.tol)
            return _judge_residuals(problem, answer, residuals, settings.tol)

    if problem.is_mixed_integer():
        cause, advice = "A mixed-integer model has no dual", f"Its own claim is {answer.status!r}."
    else:
        cause, advice = (
            "It gave no conic multipliers",
            "A CVXPY solver that does is judged in full.",
        )
    violation = _violation(problem)
    return Verdict(
        _status(False, answer),
        *_bounds(problem, _loss(problem), -math.inf),
        math.inf,
        violation=violation,
        remark=f"{cause}, so only the point's feasibility was checked (violation {violation:.1e})",
        advice=advice,
    )


def _judge_residuals(problem: cp.Problem, answer: Answer, found: Residuals, tol: float) -> Verdict:
    # The model's own objective is reported. Its epigraph's differs if a residual hides in an atom.
    loss = _loss(problem)
    loss = loss if math.isfinite(loss) else found.primal_objective
    gap = max(found.gap, abs(loss - found.dual_objective) / found.scale)
    return Verdict(
        _status(max(gap, found.worst) <= tol, answer),
        *_bounds(problem, loss, found.dual_objective),
        gap,
        violation=found.primal,
        dual_residual=found.dual,
        remark=f"The dual residual is {found.dual:.1e}" if found.dual > tol else "",
    )


def _judge_claim(problem: cp.Problem, answer: Answer, settings: Settings) -> Verdict:
    """Accept "infeasible" or "unbounded" only with a certificate."""
    if isinstance(answer, ConicAnswer):
        offered = Proof(answer.compiled.dual(answer.solution), answer.solution.attr.get(DESCENT))
        proof = confirm(answer.compiled.programme, offered, settings)
    else:
        proof = confirm(compile_problem(problem).programme, Proof(), settings)
    if proof is None or (proof.status == "unbounded" and problem.is_mixed_integer()):
        return _without_point(answer, "")
    return _without_optimum(problem, proof.status)


def _judge_constant(problem: cp.Problem) -> Verdict:
    if not all(constraint.value() for constraint in problem.constraints):
        return _without_optimum(problem, "infeasible")
    return Verdict("optimal", *_bounds(problem, _loss(problem), _loss(problem)), 0.0)


def _loss(problem: cp.Problem) -> float:
    """The objective at the variables' values, with the sign of a minimisation."""
    with np.errstate(all="ignore"):
        value = float(np.real(problem.objective.value))
    return value if isinstance(problem.objective, cp.Minimize) else -value


def _bounds(problem: cp.Problem, primal: float, dual: float) -> tuple[float, float]:
    """`lower` and `upper` from the objectives of the minimisation."""
    return (dual, primal) if isinstance(problem.objective, cp.Minimize) else (-primal, -dual)


def _violation(problem: cp.Problem) -> float:
    """The largest violation of the model's own constraints, relative to the size of their sides."""

    def relative(constraint: cp.Constraint) -> float:
        size = max(np.abs(dense(side.value)).max(initial=1.0) for side in constraint.args)
        return float(np.max(constraint.violation(), initial=0.0) / size)

    shares = [relative(constraint) for constraint in problem.constraints]
    for variable in problem.variables():  # signs, bounds and integrality
        moved = np.abs(dense(variable.project(variable.value) - variable.value)).max()
        shares.append(moved / np.abs(dense(variable.value)).max(initial=1.0))
    return float(max(shares))


def _without_point(answer: Answer, remark: str) -> Verdict:
    status = _status(False, answer)
    return Verdict(status, -math.inf, math.inf, math.inf, violation=math.inf, remark=remark)


def _status(within_tolerance: bool, answer: Answer) -> Status:
    if within_tolerance:
        return "optimal"
    return "limit" if answer.status == "limit" else "inaccurate"


def _without_optimum(problem: cp.Problem, status: Status) -> Verdict:
    minimises = isinstance(problem.objective, cp.Minimize)
    value = math.inf if minimises == (status == "infeasible") else -math.inf
    return Verdict(status, value, value, math.inf)
