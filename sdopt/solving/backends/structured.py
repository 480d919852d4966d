"""The back end that runs a formulation's own fast algorithm."""

from dataclasses import dataclass, field

import cvxpy as cp

from sdopt._base.threads import blas_threads
from sdopt.formulations.formulation import Formulation
from sdopt.solving.result import Status
from sdopt.solving.backend import Answer, Settings
from sdopt.solving.errors import SolverUnavailable
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Certificate


@dataclass(frozen=True)
class CertifiedAnswer(Answer):
    """An answer whose point has been through the record's `certify` already."""

    certificate: Certificate = field(kw_only=True)


class StructuredBackend:
    """Works on the structure record, and never calls CVXPY's compiler."""

    name = "structured"

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        if not has_structure(problem):
            raise SolverUnavailable(
                "The structured solver takes only a formulation as its factory returned it, with "
                "plain variables; this model is composed. Use solver='auto'."
            )
        if settings.options:
            raise ValueError(
                f"The structured solver has no options, but got {', '.join(settings.options)}. "
                "Use tol, time_limit and max_iter."
            )
        budget = Budget(settings.tol, settings.time_limit, settings.max_iter, settings.verbose)
        with blas_threads(problem.structure.work):
            run = problem._solve_structured(budget)
        shortfall: Status = "limit" if budget.spent else "inaccurate"
        return CertifiedAnswer(
            status="optimal" if run.certificate.gap <= settings.tol else shortfall,
            method=run.method,
            iterations=budget.iterations,
            certificate=run.certificate,
        )


def has_structure(problem: cp.Problem) -> bool:
    """Whether a structure record describes the whole of this problem."""
    return isinstance(problem, Formulation) and not problem.composed
