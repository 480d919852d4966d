"""The route through a general conic solver, on the remainder joined with the pieces' forms."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from sdopt.algorithms.budget import Budget, rescaled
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

ConicSolver = Callable[[ConicProgramme, float, Budget], Found]
"""Solves a programme to a tolerance, and counts its steps."""

_TIGHTENINGS = (1e-1, 1e-4)
_MARGINS = ((1e-4, 1e-4), (1e-4, 0.0), (1e-7, 1e-7))
"""How far inside their cones an anchor's slacks are, and its semidefinite multipliers."""


def by_conic_solver(joint: Joint, solver: ConicSolver, prover: Prover) -> Status | None:
    """Narrow the prover's bounds; or return the status of a model that is proved to have none."""
    budget, anchor = prover.budget, cache(lambda: _anchor(joint, solver, prover.budget))
    for share in _TIGHTENINGS:
        with budget.observed_by(rescaled(budget.observer, joint.split.scaled.unit)):
            found = solver(joint.programme, share * budget.tol, budget)
        if found.status in ("infeasible", "unbounded"):
            settings = Settings(budget.tol, budget.left)
            proof = confirm(joint.programme, rays.Proof(found.z, found.descent), settings)
            return proof.status if proof else None
        prover.offer(joint.estimate(found.x, found.z), anchor)
        if prover.is_settled or budget.spent or found.status != "optimal":
            break
    return None


def _anchor(joint: Joint, solver: ConicSolver, budget: Budget) -> Estimate | None:
    """A near-optimal estimate that is well inside every curved cone."""
    programme, axis = joint.programme, joint.programme.cones.axis()
    semidefinite = np.zeros(len(axis))
    for _, rows in programme.cones.blocks():
        semidefinite[rows] = axis[rows]
    for primal, dual in _MARGINS:
        if budget.spent:
            break
        c = programme.c + dual * (programme.A.T @ semidefinite)
        inner = replace(programme, b=programme.b - primal * axis, c=c)
        with budget.observed_by(None):
            found = solver(inner, primal / 100, budget)
        if found.status == "optimal":
            return joint.estimate(found.x, found.z + dual * semidefinite)
    return None


def clarabel_solver(programme: ConicProgramme, tol: float, budget: Budget) -> Found:
    """Its own test is laxer than a certificate, so it is asked for a tenth of the tolerance."""
    steps = 200 if budget.max_iter is None else max(budget.max_iter - budget.iterations, 1)

    def on_step(info: Any) -> bool:
        if info.iterations:
            value = info.cost_primal + programme.offset
            budget.step("interior point", value=value, gap=info.gap_rel)
        return budget.spent

    return run_clarabel(programme, budget.left, tol / 10, on_step=on_step, max_iter=steps)


def lmi_solver(known: LmiForm) -> ConicSolver:
    """The interior-point method, given its analysis of the joint programme."""

    def solver(programme: ConicProgramme, tol: float, budget: Budget) -> Found:
        with budget.aiming_at(tol):
            outcome = search(
                known if programme is known.original else LmiForm.of(programme), budget
            )
        x = np.zeros(len(programme.c)) if outcome.x is None else outcome.x
        z = np.zeros(len(programme.b)) if outcome.z is None else outcome.z
        return Found(STATUSES[outcome.status], x, z, 0, outcome.attributes.get(rays.DESCENT))

    return solver
