"""The routes by which a composed model may be solved, and the order in which they are tried."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import cvxpy as cp
import numpy as np
from scipy.linalg import LinAlgError

from sdopt._base.memory import TooLargeError
from sdopt._base.threads import blas_threads
from sdopt.algorithms.budget import FLOPS_PER_SECOND, Budget, rescaled
from sdopt.solving.backend import Answer, Settings, budget_of
from sdopt.solving.composed import newton, plain, splitting
from sdopt.solving.composed.conclusion import conclusion
from sdopt.solving.composed.conic import ConicSolver, by_conic_solver, clarabel_solver, lmi_solver
from sdopt.solving.composed.joint import Joint
from sdopt.solving.composed.prover import Prover
from sdopt.solving.composed.recognition import Recognised
from sdopt.solving.composed.split import Split
from sdopt.solving.conic.clarabel import clarabel_fits
from sdopt.solving.conic.rays import Proof
from sdopt.solving.lmi.cost import clarabel_flops, lmi_is_cheapest
from sdopt.solving.lmi.form import LmiForm
from sdopt.solving.result import Result, Status
from sdopt.solving.values import start_from
from sdopt.solving.verification.infeasibility import confirm
from sdopt.solving.verification.verdict import JudgedAnswer, sign_of, without_optimum

CHEAP_STEP = 2e10
"""A second solver gets a turn only if its steps take no more operations than this."""

_SMALL_WORK = 200**3
_INTERIOR = "interior point"


@dataclass(eq=False)
class Route:
    """A back end for one split model. `narrow` returns a status only if there is no optimum."""

    name: str
    method: str
    reason: str
    split: Split
    narrow: Callable[[Prover], Status | None]
    prover: Prover | None = field(default=None, init=False)

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        budget = _budget(settings, self.method, self.reason)
        budget.observer = rescaled(budget.observer, sign_of(problem))  # every route minimises
        self.prover = prover = Prover(self.split, budget)
        with blas_threads(self.split.work):
            status = None if budget.spent else self.narrow(prover)
            if not (status or prover.primal or budget.spent) and self.split.pieces:
                status = _remainder_alone(self.split, budget)
            claim: Status = status or ("limit" if budget.spent else "inaccurate")
            verdict = without_optimum(problem, status) if status else conclusion(prover, claim)
        return JudgedAnswer(
            status=claim, method=self.method, iterations=budget.iterations, verdict=verdict
        )


@dataclass(frozen=True, eq=False)
class PlainRoute:
    """A back end that tries the plain optimum."""

    model: Recognised
    name = "structured"

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        budget = _budget(
            settings, plain.METHOD, "only constraints were added, and they may be slack"
        )
        with blas_threads(self.model.members[0].component.structure.work):
            verdict = plain.by_plain_optimum(
                self.model,
                budget,
                start_from(
                    settings.warm_start, (member := self.model.members[0]).component, member.parts
                ),
            )
        return JudgedAnswer(
            status=verdict.status,
            method=plain.METHOD,
            iterations=budget.iterations,
            verdict=verdict,
        )


def routes(model: Recognised, settings: Settings) -> Generator[Route | PlainRoute, None, bool]:
    """Best first. Each is worked out only when the one before has fallen short.

    Returns whether the model as written is worth a try: if it is small, or nothing is proved.
    """
    may_be_plain = plain.applies(model)
    if may_be_plain and not plain.has_additions(model):
        yield PlainRoute(model)
        may_be_plain = False
    split = Split.of(model)
    tried = []
    for route in _structured(split, settings):
        tried.append(route)
        yield route
    if may_be_plain and not any(route.method == newton.METHOD for route in tried):
        yield PlainRoute(model)
    for route in _conic(split, settings):
        tried.append(route)
        yield route
    found = [route.prover for route in tried if route.prover and route.prover.latest]
    if not found:
        return True
    best = min(found, key=lambda prover: prover.gap)
    is_small = split.work <= _SMALL_WORK
    if is_small:
        yield from _again(best, settings)
    return is_small or math.isinf(best.gap)


def proving_routes(split: Split, settings: Settings) -> Iterator[Route]:
    """The routes that leave a prover behind, for the certificate of another solver's answer."""
    yield from _structured(split, settings)
    yield from _conic(split, settings)


def _again(prover: Prover, settings: Settings) -> Iterator[Route]:
    """Once more, in the units of the point that was found."""
    estimate = prover.primal.estimate if prover.primal else prover.latest
    assert estimate is not None
    objective = prover.primal.value if prover.primal else prover.split.scaled.unit
    split = prover.split.rescaled(estimate.x, objective)
    yield from _conic(split, settings, cheap_only=True)


def _structured(split: Split, settings: Settings) -> Iterator[Route]:
    cones = split.programme.cones
    if split.pieces and all(piece.suits_splitting for piece in split.pieces):
        reason = "the matrix inequalities are large, and have multipliers of low rank"
        for start in dict.fromkeys([settings.warm_start, None]):  # a warm start may mislead
            yield Route(
                "structured", splitting.METHOD, reason, split, partial(_by_splitting, start)
            )
    approximations = [found for piece in split.pieces if (found := piece.approximation())]
    if len(approximations) == len(split.pieces) > 0 and cones.symmetric and not cones.psd:
        method = newton.Newton(split, approximations)
        if method.is_cheap:
            reason = "the rows of the risks need not reach a conic solver"
            yield Route("structured", newton.METHOD, reason, split, method.narrow)


def _conic(split: Split, settings: Settings, *, cheap_only: bool = False) -> Iterator[Route]:
    """LMI where its steps cost less than Clarabel's, else Clarabel; then the other, if cheap."""
    try:
        joint = Joint(split)
    except TooLargeError:
        return
    programme, form = joint.programme, None

    def route(name: str, solver: ConicSolver, reason: str) -> Route:
        return Route(name, _INTERIOR, reason, split, lambda p: by_conic_solver(joint, solver, p))

    if programme.cones.symmetric and programme.cones.psd:
        with blas_threads(), suppress(TooLargeError):
            form = LmiForm.of(programme)
            form = form if lmi_is_cheapest(form) else None
    if form and (not cheap_only or form.flops <= CHEAP_STEP):
        yield route("LMI", lmi_solver(form), "its steps cost less than Clarabel's")
    # Clarabel reads its clock only between steps.
    most = CHEAP_STEP if form or cheap_only else math.inf
    most = min(most, 0.2 * FLOPS_PER_SECOND * (settings.time_limit or math.inf))
    if clarabel_flops(programme) <= most and clarabel_fits(programme):
        yield route("CLARABEL", clarabel_solver, "it takes any cones, and fits in memory")
    if programme.cones.symmetric and not form:
        with suppress(TooLargeError):
            if (form := LmiForm.of(programme)).flops <= CHEAP_STEP:
                yield route("LMI", lmi_solver(form), "Clarabel fell short or does not fit")


def _by_splitting(warm_start: Result | None, prover: Prover) -> None:
    strictly = np.errstate(over="raise", invalid="raise", divide="raise")
    with suppress(FloatingPointError, LinAlgError), strictly:  # the next route takes over
        splitting.Splitting(prover.split, warm_start).narrow(prover)


def _remainder_alone(split: Split, budget: Budget) -> Status | None:
    """Whether the constraints that were added contradict each other."""
    proof = confirm(split.programme.without_objective(), Proof(), Settings(budget.tol, budget.left))
    return proof.status if proof else None


def _budget(settings: Settings, method: str, reason: str) -> Budget:
    budget = budget_of(settings)
    budget.say(f"{method}, because {reason}")
    return budget
