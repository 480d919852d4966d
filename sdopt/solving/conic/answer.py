"""A CVXPY solver's answer, in the terms of the programme that it was given."""

from dataclasses import dataclass

import cvxpy as cp

from sdopt.solving.backend import Answer
from sdopt.solving.conic.cvxpy_internals import Compiled, Solution
from sdopt.solving.result import Status

STATUSES: dict[str, Status] = {
    cp.OPTIMAL: "optimal",
    cp.OPTIMAL_INACCURATE: "inaccurate",
    cp.USER_LIMIT: "limit",
    cp.INFEASIBLE: "infeasible",
    cp.INFEASIBLE_INACCURATE: "infeasible",
    cp.settings.INFEASIBLE_OR_UNBOUNDED: "infeasible",  # the check of the claim tells which
    cp.UNBOUNDED: "unbounded",
    cp.UNBOUNDED_INACCURATE: "unbounded",
}


@dataclass(frozen=True, kw_only=True)
class ConicAnswer(Answer):
    """An answer with the compiled programme, from which its residuals can be recomputed."""

    compiled: Compiled
    solution: Solution

    def store(self, problem: cp.Problem) -> None:
        """Leave the solution, if there is one, in the problem's variables and constraints."""
        if self.solution.status in STATUSES:
            self.compiled.store(self.solution, problem)
