"""The route through a general conic solver, on the remainder joined with the pieces' forms."""

import math
from collections.abc import Callable

import numpy as np

from sdopt.algorithms.budget import Budget
from sdopt.solving.backend import Settings
from sdopt.solving.composed.joint import Joint
from sdopt.solving.composed.prover import Estimate, Prover
from sdopt.solving.conic import rays
from sdopt.solving.conic.answer import STATUSES
from sdopt.solving.conic.clarabel import Found, run_clarabel
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.lmi.form import LmiForm
from sdopt.solving.lmi.search import search
from sdopt.solving.result import Status
from sdopt.solving.verification.infeasibility import confirm

ConicSolver = Callable[[float, Budget], Found]
"""Solves one programme to a tolerance, and counts its steps."""

_TIGHTENINGS = (1e-1, 1e-4)


def by_conic_solver(joint: Joint, solver: ConicSolver, prover: Prover) -> Status | None:
    """Narrow the prover's bounds; or return the status of a model that is proved to have none."""
    budget = prover.budget

    def anchor() -> Estimate | None:
        found = None if budget.spent else solver(min(math.sqrt(budget.tol), 1e-2), budget)
        return joint.estimate(found.x, found.z) if found and found.status == "optimal" else None

    for share in _TIGHTENINGS:
        found = solver(share * budget.tol, budget)
        if found.status in ("infeasible", "unbounded"):
            settings = Settings(budget.tol, budget.left)
            proof = confirm(joint.programme, rays.Proof(found.z, found.descent), settings)
            return proof and proof.status
        prover.offer(joint.estimate(found.x, found.z), anchor)
        if prover.is_settled or budget.spent or found.status != "optimal":
            break
    return None


def clarabel_solver(programme: ConicProgramme) -> ConicSolver:
    """Its own test is laxer than a certificate, so it is asked for a tenth of the tolerance."""

    def solver(tol: float, budget: Budget) -> Found:
        steps = 200 if budget.max_iter is None else max(budget.max_iter - budget.iterations, 1)
        found = run_clarabel(
            programme, budget.left, tol=tol / 10, max_iter=steps, verbose=budget.verbose
        )
        budget.iterations += found.iterations
        return found

    return solver


def lmi_solver(form: LmiForm) -> ConicSolver:
    """The interior-point method for few variables and large blocks."""

    def solver(tol: float, budget: Budget) -> Found:
        with budget.aiming_at(tol):
            outcome = search(form, budget)
        m, rows = form.original.A.shape[::-1]
        x, z = (
            np.zeros(m) if outcome.x is None else outcome.x,
            np.zeros(rows) if outcome.z is None else outcome.z,
        )
        return Found(STATUSES[outcome.status], x, z, 0, outcome.attributes.get(rays.DESCENT))

    return solver
