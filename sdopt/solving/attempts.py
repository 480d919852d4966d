"""The one policy for trying again.

A CVXPY solver that met its own stopping test and missed ours runs once more, asked for what is
missing. If the answer is still not conclusive, the next back end gets a turn. The best is kept.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cvxpy as cp

from sdopt._base.memory import TooLargeError
from sdopt.solving.backend import NO_TIME, Answer, Backend, Settings, remaining
from sdopt.solving.backends.cvxpy_solvers import CvxpyBackend
from sdopt.solving.backends.spelling import unwrapped
from sdopt.solving.conic.cvxpy_internals import forget_solution
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.judging import judge
from sdopt.solving.values import Held, held_by, write_values
from sdopt.solving.verification.verdict import Verdict

_MOST_TIGHTENING = 1e-4


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of a back end, the verdict on it, and the values that it leaves."""

    solver: str
    answer: Answer
    verdict: Verdict
    held: Held


def best_attempt(problem: cp.Problem, backends: Iterable[Backend], settings: Settings) -> Attempt:
    """The attempt with the least error. Its values are left in the problem.

    Its answer's `compile_time` covers all attempts, and the choice of the back ends.
    """
    started = time.perf_counter()
    attempts: list[Attempt] = []
    failures: list[cp.SolverError] = []
    choosing = 0.0

    def left() -> Settings:
        return remaining(settings, time.perf_counter() - started)

    offered = iter(backends)
    while True:
        began = time.perf_counter()
        try:
            backend = next(offered, None)
        except TooLargeError as error:
            failures.append(_unavailable(error))
            break
        choosing += time.perf_counter() - began
        if backend is None:
            break
        try:
            attempts.append(_attempt(problem, backend, left(), settings.tol))
            if tighter := _tightened(backend, attempts[-1], left()):
                attempts.append(_attempt(problem, backend, tighter, settings.tol))
        except (SolveError, SolverUnavailable) as error:
            failures.append(error)
        except TooLargeError as error:
            failures.append(_unavailable(error))
        if left().time_limit == NO_TIME or any(a.verdict.status != "inaccurate" for a in attempts):
            break
    if not attempts:
        raise failures[0]

    best = min(attempts, key=_rank)
    write_values(problem, best.held)
    compile_time = choosing + sum(attempt.answer.compile_time for attempt in attempts)
    return replace(best, answer=replace(best.answer, compile_time=compile_time))


def _attempt(problem: cp.Problem, backend: Backend, settings: Settings, tol: float) -> Attempt:
    """Run the back end with `settings`, and judge its answer at the caller's own `tol`."""
    started = time.perf_counter()
    forget_solution(problem)
    answer = backend.solve(problem, settings)
    if not isinstance(answer, Answer):
        raise TypeError(f"The back end {backend.name!r} must return an sdopt.Answer: {answer!r}")
    rest = replace(remaining(settings, time.perf_counter() - started), tol=tol)
    verdict = judge(problem, answer, rest)
    return Attempt(backend.name, answer, verdict, _left_by(problem, verdict))


def _unavailable(cause: TooLargeError) -> SolverUnavailable:
    """The benchmark tells a lack of memory from other obstacles by the context."""
    error = SolverUnavailable(str(cause))
    error.__context__, error.__suppress_context__ = cause, True
    return error


def _left_by(problem: cp.Problem, verdict: Verdict) -> Held:
    held = held_by(problem)
    if verdict.held is not None:
        return {**dict.fromkeys(held), **verdict.held}
    return dict.fromkeys(held) if verdict.status in ("infeasible", "unbounded") else held


def _rank(attempt: Attempt) -> tuple[bool, float, float]:
    verdict = attempt.verdict
    return verdict.status in ("inaccurate", "limit"), verdict.error, verdict.violation


def _tightened(backend: Backend, attempt: Attempt, settings: Settings) -> Settings | None:
    """Settings for a second run of the same solver, if one may help."""
    tol, error = settings.tol, attempt.verdict.error
    missed = attempt.answer.status == "optimal" and tol < error < math.inf
    solver, given = unwrapped(backend, settings)
    tunable = isinstance(solver, CvxpyBackend) and solver.option_names.is_tunable(given)
    if not (missed and tunable) or settings.time_limit == NO_TIME:
        return None
    return replace(settings, tol=tol * max(0.03 * tol / error, _MOST_TIGHTENING))
