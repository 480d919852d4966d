"""The rule behind ``solver="auto"`` for a model that no structure record describes."""

import contextlib
import dataclasses
import time
import weakref

import cvxpy as cp
from cvxpy.problems.problem_form import ProblemForm

from sdopt._base.memory import TooLargeError, fits
from sdopt.solving.backend import Settings, remaining
from sdopt.solving.conic import Compiled
from sdopt.solving.cvxpy_backend import ConicAnswer, CvxpyBackend
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.footprint import clarabel_flops, has_room
from sdopt.solving.lmi_posing import Posed
from sdopt.solving.lmi_solver import LMISolver, posed_from

_LMI, _CLARABEL, _SCS = map(CvxpyBackend, (LMISolver(), "CLARABEL", "SCS"))
_CHEAP_STEP = 1e9

# CVXPY keeps one compilation, so weighing the solvers again would recompile a parametrised model.
_chosen: weakref.WeakKeyDictionary[cp.Problem, CvxpyBackend] = weakref.WeakKeyDictionary()


class AutomaticBackend:
    """LMI where its steps cost less than Clarabel's; else Clarabel where it fits; else SCS.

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
        backend, compiled = _choose(problem)
        self.name, choosing = backend.name, time.perf_counter() - started
        answer = backend.solve(problem, settings, compiled)
        answer = dataclasses.replace(answer, compile_time=answer.compile_time + choosing)
        rest = remaining(settings, time.perf_counter() - started)
        if (
            backend is _LMI
            and answer.status == "inaccurate"
            and answer.error > settings.tol
            and rest
        ):
            return self._second_opinion(problem, rest, answer)
        return answer

    def _second_opinion(
        self, problem: cp.Problem, settings: Settings, first: ConicAnswer
    ) -> ConicAnswer:
        if clarabel_flops(first.compiled.program) <= _CHEAP_STEP:
            with contextlib.suppress(SolveError, TooLargeError):
                second = _CLARABEL.solve(problem, settings)
                if second.error < first.error or second.status in ("infeasible", "unbounded"):
                    self.name = _CLARABEL.name
                    return second
                first.compiled.unpack(problem, first.solution)
        return first


def engine_is_cheapest(posed: Posed) -> bool:
    """Whether the engine fits in memory, and Clarabel either does not or would take longer."""
    program = posed.original
    if not fits(32.0 * len(posed.program.c) ** 2) or not fits(posed.bytes):
        return False
    return posed.flops < clarabel_flops(program) or not has_room("CLARABEL", program.cones.psd)


def _choose(problem: cp.Problem) -> tuple[CvxpyBackend, Compiled | None]:
    """The back end, and the problem as compiled for it if the choice has done that."""
    if problem in _chosen:
        return _chosen[problem], None
    if not problem.variables() or cp.PSD not in ProblemForm(problem).cones():
        return _CLARABEL, None
    with contextlib.suppress(SolverUnavailable, TooLargeError):
        if engine_is_cheapest(posed_from((compiled := _LMI.compile(problem)).data)):
            return _chosen.setdefault(problem, _LMI), compiled
    try:
        compiled = _CLARABEL.compile(problem)
    except TooLargeError:
        return _chosen.setdefault(problem, _SCS), None
    return _chosen.setdefault(problem, _CLARABEL), compiled
