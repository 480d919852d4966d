"""From a back end's answer to a status that rests on our own figures."""

import math
from dataclasses import dataclass

import cvxpy as cp

from sdopt.formulations.formulation import Formulation, Values
from sdopt.formulations.result import Status
from sdopt.solving import snapshots
from sdopt.solving.backend import Answer
from sdopt.solving.structured_backend import CertifiedAnswer


@dataclass(frozen=True)
class Verdict:
    """The figures of a `Result`. `values` is the repaired point, where there is one."""

    status: Status
    lower: float
    upper: float
    gap: float
    certified: bool = False
    violation: float = 0.0
    values: Values | None = None


def judge_formulation(f: Formulation, answer: Answer, tol: float) -> Verdict:
    """Certify the answer's point against the structure record."""
    if isinstance(answer, CertifiedAnswer):
        certificate = answer.certificate
    else:
        given = snapshots.read_values(f) if answer.values is None else answer.values
        values = snapshots.checked_values(f, given)
        finite = {name: value for name, value in values.items() if snapshots.is_finite(value)}
        certificate = f.structure.certify(f._to_point(finite))
    if answer.status == "unbounded" and certificate.lower == -math.inf:
        return _without_optimum(f, "unbounded")
    return Verdict(
        _status(certificate.gap <= tol, answer),
        certificate.lower,
        certificate.upper,
        certificate.gap,
        certified=certificate.proven,
        values=f._from_point(certificate.point),
    )


def judge_composed(problem: cp.Problem, answer: Answer, tol: float) -> Verdict:
    """Judge a model that has no certificate."""
    if answer.status in ("infeasible", "unbounded"):
        return _without_optimum(problem, answer.status)
    if answer.values is not None:
        snapshots.write_values(problem, snapshots.checked_values(problem, answer.values))
    value = float(problem.objective.value)
    return Verdict(_status(False, answer), value, value, math.inf)


def _status(within_tolerance: bool, answer: Answer) -> Status:
    if within_tolerance:
        return "optimal"
    return "limit" if answer.status == "limit" else "inaccurate"


def _without_optimum(problem: cp.Problem, status: Status) -> Verdict:
    minimises = isinstance(problem.objective, cp.Minimize)
    value = math.inf if minimises == (status == "infeasible") else -math.inf
    return Verdict(status, value, value, math.inf)
