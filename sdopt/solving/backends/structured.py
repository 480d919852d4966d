"""The back end that runs a formulation's own fast algorithm."""

import cvxpy as cp

from sdopt._base.threads import blas_threads
from sdopt.solving.backend import Answer, Settings, budget_of
from sdopt.solving.composed.fixed_diagonal import fixed_diagonal
from sdopt.solving.errors import SolverUnavailable
from sdopt.solving.model import RecordAnswer, has_structure
from sdopt.solving.result import Status
from sdopt.solving.values import start_from


class StructuredBackend:
    """Works on the structure record, and never calls CVXPY's compiler."""

    name = "structured"

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        if settings.options:
            raise ValueError(
                f"The structured solver has no options, but got {', '.join(settings.options)}. "
                "Give tol, time_limit and max_iter to solve itself."
            )
        if not has_structure(problem):
            if low_rank := fixed_diagonal(problem):
                return low_rank.solve(problem, settings)
            raise SolverUnavailable(
                "The structured solver takes only a formulation as its factory returned it, with "
                "plain variables, or an SDP with only a fixed diagonal; this model is composed. "
                "Use solver='auto'."
            )
        budget = budget_of(settings)
        start = start_from(settings.warm_start, problem.component, problem.parts)
        with blas_threads(problem.component.structure.work):
            run = problem.component.solve(budget, start)
        shortfall: Status = "limit" if budget.spent else "inaccurate"
        return RecordAnswer(
            status="optimal" if run.certificate.gap <= settings.tol else shortfall,
            method=run.method,
            iterations=budget.iterations,
            point=run.certificate.point,
            certificate=run.certificate,
        )
