"""`Verdict`: what an answer is worth, by figures that are computed here."""

import math
from dataclasses import dataclass

import cvxpy as cp

from sdopt.solving.backend import Answer
from sdopt.solving.result import Status
from sdopt.solving.values import Held

ITERATIVE = "A bound rests on an iterative test of definiteness, and not on a factorisation"
ROUNDING_PREVAILS = "Rounding error allows no closer bounds"


@dataclass(frozen=True)
class Verdict:
    """The figures of a `Result`. `held` is the repaired point, where there is one.

    `value` is the objective at the point, where that differs from the bound on its side.

    `remark` is a sentence for the result, and for the warning that any status but "optimal"
    brings. `advice` replaces that status's usual remedy.
    """

    status: Status
    lower: float
    upper: float
    gap: float
    value: float | None = None
    certified: bool = False
    violation: float = 0.0
    held: Held | None = None
    remark: str = ""
    advice: str = ""
    dual_residual: float = 0.0

    @property
    def error(self) -> float:
        """How far the answer is from conclusive: its worst figure, or 0 for a proof."""
        if self.status in ("infeasible", "unbounded"):
            return 0.0
        return max(self.gap, self.violation, self.dual_residual)


@dataclass(frozen=True, kw_only=True)
class JudgedAnswer(Answer):
    """The answer of one of our own routes, which prove their bounds as they go."""

    verdict: Verdict


def status_of(within_tolerance: bool, claim: Status) -> Status:
    """Our status for a point, given the back end's own."""
    if within_tolerance:
        return "optimal"
    return "limit" if claim == "limit" else "inaccurate"


def sign_of(problem: cp.Problem) -> float:
    """What its objective is multiplied by, to be one that is minimised."""
    return 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0


def bounds_of(problem: cp.Problem, primal: float, dual: float) -> tuple[float, float]:
    """`lower` and `upper` from the objectives of the minimisation."""
    return (dual, primal) if sign_of(problem) > 0 else (-primal, -dual)


def without_point(claim: Status, remark: str) -> Verdict:
    """For an answer that holds nothing of use."""
    status = status_of(False, claim)
    return Verdict(status, -math.inf, math.inf, math.inf, violation=math.inf, remark=remark)


def without_optimum(problem: cp.Problem, status: Status) -> Verdict:
    """For a model that is proved to be infeasible or unbounded."""
    value = math.inf * sign_of(problem) * (1 if status == "infeasible" else -1)
    return Verdict(status, value, value, math.inf)
