"""The rule behind ``solver="auto"`` for a model that no structure record describes."""

import contextlib
import dataclasses
import time
import weakref

import cvxpy as cp
from cvxpy.problems.problem_form import ProblemForm

from sdopt._base.memory import TooLargeError
from sdopt._base.threads import blas_threads
from sdopt.solving.backend import NO_TIME, Settings, remaining
from sdopt.solving.conic.cvxpy_internals import Compiled
from sdopt.solving.conic.answer import ConicAnswer
from sdopt.solving.backends.cvxpy_solvers import CvxpyBackend
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.lmi.cost import clarabel_flops, engine_is_cheapest
from sdopt.solving.backends.lmi import LMISolver, posed_from

_LMI_SOLVER = LMISolver()
_LMI, _CLARABEL, _SCS = map(CvxpyBackend, (_LMI_SOLVER, "CLARABEL", "SCS"))
_CHEAP_STEP = 2e10
_CHEAP_ENTRIES = 10**6
_SCS_STEPS = 10_000

# CVXPY keeps one compilation, so weighing the solvers again would recompile a parametrised model.
_chosen: weakref.WeakKeyDictionary[cp.Problem, CvxpyBackend] = weakref.WeakKeyDictionary()


class AutomaticBackend:
    """LMI where its steps cost less than Clarabel's; else Clarabel where it fits; else SCS.

    If the answer misses the tolerance and the model is small, a second solver gets a turn.
    `name` becomes that of the solver whose answer is returned.
    """

    def __init__(self) -> None:
        self.name = "auto"

    def solve(self, problem: cp.Problem, settings: Settings) -> ConicAnswer:
        if problem.is_mixed_integer():
            raise SolverUnavailable(
                "solver='auto' takes only convex models, and this one has integer variables. "
                "Name a solver, such as 'HIGHS' for a linear model."
            )
        started = time.perf_counter()
        with blas_threads():
            backend, compiled = _choose(problem)
        self.name, choosing = backend.name, time.perf_counter() - started
        try:
            first = backend.solve(problem, remaining(settings, choosing), compiled)
        except SolveError:
            if (second := _second_opinion(backend, problem, settings, started)) is None:
                raise
            self.name, answer = second
            return answer

        answer = first
        if first.error > settings.tol and first.status != "limit" and problem.variables():
            second = _second_opinion(backend, problem, settings, started)
            if second is not None and second[1].error < first.error:
                self.name, answer = second
            answer.store(problem)
        return dataclasses.replace(answer, compile_time=first.compile_time + choosing)


def _second_opinion(
    tried: CvxpyBackend, problem: cp.Problem, settings: Settings, started: float
) -> tuple[str, ConicAnswer] | None:
    """The name and answer of the next solver that applies, if its steps are cheap."""
    rest = remaining(settings, time.perf_counter() - started)
    if rest.time_limit == NO_TIME or tried is _SCS:
        return None
    fresh = cp.Problem(problem.objective, problem.constraints)  # the first compilation is kept
    with contextlib.suppress(SolveError, SolverUnavailable, TooLargeError):
        if tried is _LMI:
            backend, compiled = _CLARABEL, _CLARABEL.compile(fresh)
            cheap = clarabel_flops(compiled.program) <= _CHEAP_STEP
        elif _LMI_SOLVER.can_solve(ProblemForm(problem)):
            backend, compiled = _LMI, _LMI.compile(fresh)
            cheap = posed_from(compiled.data).flops <= _CHEAP_STEP
        else:  # Clarabel stalls on exponential cones when logistic scores are large
            backend, compiled = _SCS, _SCS.compile(fresh)
            cheap = compiled.program.A.nnz <= _CHEAP_ENTRIES
            rest = dataclasses.replace(rest, options={"max_iters": rest.max_iter or _SCS_STEPS})
        if cheap:
            return backend.name, backend.solve(problem, rest, compiled)
    return None


def _choose(problem: cp.Problem) -> tuple[CvxpyBackend, Compiled | None]:
    """The back end, and the problem as compiled for it if the choice has done that."""
    if problem in _chosen:
        return _chosen[problem], None
    if problem.variables() and cp.PSD in ProblemForm(problem).cones():
        with contextlib.suppress(SolverUnavailable, TooLargeError):
            if engine_is_cheapest(posed_from((compiled := _LMI.compile(problem)).data)):
                return _chosen.setdefault(problem, _LMI), compiled
    try:
        compiled = _CLARABEL.compile(problem)
    except TooLargeError:
        return _chosen.setdefault(problem, _SCS), None
    return _chosen.setdefault(problem, _CLARABEL), compiled
