"""The one policy for trying again.

A CVXPY solver that met its own stopping test and missed ours runs once more, asked for what is
missing. If the answer is still not conclusive, the next back end gets a turn. The best is kept.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp

from sdopt._base.memory import TooLargeError
from sdopt.solving.backend import NO_TIME, Answer, Backend, Settings, remaining
from sdopt.solving.backends.cvxpy_solvers import CvxpyBackend
from sdopt.solving.conic.cvxpy_internals import forget_solution
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.values import restore, snapshot, write_values
from sdopt.solving.verification.verdicts import Verdict, judge

_MOST_TIGHTENING = 1e-4


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of a back end, the verdict on it, and a `snapshot` of what it found."""

    solver: str
    answer: Answer
    verdict: Verdict
    held: dict[str, Any]


def best_attempt(problem: cp.Problem, backends: Iterable[Backend], settings: Settings) -> Attempt:
    """The attempt with the least error. Its values are left in the problem.

    Its answer's `compile_time` covers all attempts, and the choice of the first back end.
    """
    started = time.perf_counter()
    attempts: list[Attempt] = []
    failures: list[cp.SolverError] = []
    choosing = None

    def left() -> Settings:
        return remaining(settings, time.perf_counter() - started)

    for backend in backends:
        choosing = time.perf_counter() - started if choosing is None else choosing
        try:
            attempts.append(_attempt(problem, backend, left(), settings.tol))
            if tighter := _tightened(backend, attempts[-1], left()):
                attempts.append(_attempt(problem, backend, tighter, settings.tol))
        except (SolveError, SolverUnavailable) as error:
            failures.append(error)
        if left().time_limit == NO_TIME or any(a.verdict.status != "inaccurate" for a in attempts):
            break
    if not attempts:
        raise failures[0]

    best = min(attempts, key=lambda attempt: attempt.verdict.error)
    if best.verdict.values is not None:
        write_values(problem, best.verdict.values)
    elif best is not attempts[-1] or failures:
        restore(problem, best.held["_by_id"])
    compile_time = (choosing or 0.0) + sum(attempt.answer.compile_time for attempt in attempts)
    return replace(best, answer=replace(best.answer, compile_time=compile_time))


def _attempt(problem: cp.Problem, backend: Backend, settings: Settings, tol: float) -> Attempt:
    """Run the back end with `settings`, and judge its answer at the caller's own `tol`."""
    started = time.perf_counter()
    forget_solution(problem)
    try:
        answer = backend.solve(problem, settings)
    except TooLargeError as error:
        raise SolverUnavailable(str(error)) from None
    if not isinstance(answer, Answer):
        raise TypeError(f"The back end {backend.name!r} must return an sdopt.Answer: {answer!r}")
    rest = replace(remaining(settings, time.perf_counter() - started), tol=tol)
    verdict = judge(problem, answer, rest)
    return Attempt(backend.name, answer, verdict, snapshot(problem, verdict.values))


def _tightened(backend: Backend, attempt: Attempt, settings: Settings) -> Settings | None:
    """Settings for a second run of the same solver, if one may help."""
    tol, error = settings.tol, attempt.verdict.error
    missed = attempt.answer.status == "optimal" and tol < error < math.inf
    tunable = isinstance(backend, CvxpyBackend) and backend.option_names.is_tunable(settings)
    if not (missed and tunable) or settings.time_limit == NO_TIME:
        return None
    return replace(settings, tol=tol * max(0.03 * tol / error, _MOST_TIGHTENING))
