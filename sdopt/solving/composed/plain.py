"""The route for a formulation with added constraints: its plain optimum, if that meets them."""

from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import EPS
from sdopt.algorithms.budget import Budget, rescaled
from sdopt.algorithms.certificate import Point, UnboundedError
from sdopt.solving.composed.recognition import Member, Recognised
from sdopt.solving.result import Gram, Status
from sdopt.solving.values import by_id, write_values
from sdopt.solving.verification.as_written import FEASIBLE, violation
from sdopt.solving.verification.verdict import (
    ITERATIVE,
    ROUNDING_PREVAILS,
    Verdict,
    sign_of,
    status_of,
    without_point,
)

METHOD = "plain optimum"


def applies(model: Recognised) -> bool:
    """Whether the model is one formulation's objective and variables, with further constraints."""
    if (lone := model.lone_member()) is None:
        return False
    own = {id(part) for part in lone[0].component.unknowns.values()}
    return all(id(variable) in own for variable in model.problem.variables())


def has_additions(model: Recognised) -> bool:
    """Whether a model that it `applies` to has any further constraints."""
    return bool(_added(model, model.members[0]))


def by_plain_optimum(model: Recognised, budget: Budget, start: Point | None) -> Verdict:
    """The plain certificate holds for the model if its point is feasible there."""
    lone = model.lone_member()
    assert lone is not None
    (member, weight, constant), problem = lone, model.problem
    own_sign, sign = next(iter(member.component.own_weights.values())), sign_of(problem)
    observer = rescaled(budget.observer, sign * weight * own_sign, sign * constant)
    try:
        with budget.observed_by(observer):
            certificate = member.component.solve(budget, start).certificate
    except UnboundedError:
        return without_point("inaccurate", "The formulation alone is unbounded")
    values = member.component.from_point(certificate.point)
    values = {k: _times(weight, v) if k in member.constraints else v for k, v in values.items()}
    added = _added(model, member)
    held = {**by_id(member.parts, values), **{c.id: _zero_duals(c) for c in added}}
    write_values(problem, held)
    claim: Status = "limit" if budget.spent else "inaccurate"
    if (broken := violation(added, problem.variables())).share > FEASIBLE:
        return without_point(claim, broken.remark)

    def scaled(value: float) -> float:
        return sign * (weight * own_sign * value + constant)

    lower, upper = sorted([scaled(certificate.lower), scaled(certificate.upper)])
    slip = 2 * EPS * (max(abs(lower), abs(upper)) + abs(constant)) * (weight != 1 or constant != 0)
    lower, upper = lower - slip, upper + slip
    gap = (upper - lower) / max(abs(lower), abs(upper), weight * certificate.floor, 1e-300)
    rounded = gap > budget.tol and certificate.reducible_gap < certificate.gap / 2
    return Verdict(
        status_of(gap <= budget.tol, claim),
        lower,
        upper,
        gap,
        value=scaled(certificate.objectives[own_sign > 0]),
        certified=certificate.proven,
        violation=broken.share,
        held=held,
        remark=ROUNDING_PREVAILS if rounded else "" if certificate.proven else ITERATIVE,
        advice=certificate.cause if rounded else "",
    )


def _added(model: Recognised, member: Member) -> list[cp.Constraint]:
    own = {id(constraint) for constraint in member.constraints.values()}
    return [constraint for constraint in model.problem.constraints if id(constraint) not in own]


def _times(weight: float, dual: Any) -> Any:
    return Gram(np.sqrt(weight) * dual.factor) if isinstance(dual, Gram) else weight * dual


def _zero_duals(constraint: cp.Constraint) -> Any:
    zeros = [np.zeros(dual.shape) for dual in constraint.dual_variables]
    return zeros[0] if len(zeros) == 1 else zeros
