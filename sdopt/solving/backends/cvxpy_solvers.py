"""The back end for any solver that CVXPY can call."""

import contextlib
import copy
import functools
import math
import time
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers import defines
from cvxpy.reductions.solvers.conic_solvers.scs_conif import SCS
from cvxpy.reductions.solvers.solver import Solver

from sdopt.solving.result import Status
from sdopt.solving.backend import NO_TIME, Answer, Settings, remaining
from sdopt.solving.conic.cvxpy_internals import Compiled, require_cones
from sdopt.solving.conic.answer import CLAIMS, ConicAnswer
from sdopt.solving.backends.options import DIALECTS, UNKNOWN, Dialect
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.lmi.cost import clarabel_flops, require_room, semidefinite_sides
from sdopt._base.processes import CAN_ISOLATE, run_isolated
from sdopt.algorithms.budget import FLOPS_PER_SECOND

_MOST_TIGHTENING = 1e-4
_SCS_INTERRUPTED = -5


@dataclass(frozen=True)
class CvxpyBackend:
    """Compiles the problem for a CVXPY solver, given by upper-case name or as an object."""

    solver: str | Solver

    @property
    def name(self) -> str:
        return self.solver if isinstance(self.solver, str) else str(self.solver.name())

    def solve(
        self, problem: cp.Problem, settings: Settings, compiled: Compiled | None = None
    ) -> ConicAnswer:
        dialect = DIALECTS.get(self.name, UNKNOWN)
        dialect.warn_of_missing_limits(self.name, settings)
        started = time.perf_counter()
        compiled = compiled or self.compile(problem, dialect.options(settings))
        compile_time = time.perf_counter() - started

        def attempt(limits: Settings) -> ConicAnswer:
            began = time.perf_counter()
            solution = self._run(problem, compiled, dialect, limits)
            iterations = solution.attr.get(cp.settings.NUM_ITERS)
            return ConicAnswer(
                status=self._claim(solution, iterations, time.perf_counter() - began, limits),
                method=dialect.method,
                iterations=None if iterations is None else int(iterations),
                compile_time=compile_time,
                compiled=compiled,
                solution=solution,
            ).examined(problem, remaining(settings, time.perf_counter() - started))

        answer = attempt(remaining(settings, compile_time))
        seconds = time.perf_counter() - started
        if tighter := self.tightened(settings, answer, answer.error, seconds):
            with contextlib.suppress(SolveError):
                second = attempt(tighter)
                answer = min(answer, second, key=lambda found: found.error)
        answer.store(problem)
        return answer

    def tightened(
        self, settings: Settings, answer: Answer, error: float, seconds: float
    ) -> Settings | None:
        """If the solver met its own test and missed ours, settings that ask for what is missing."""
        missed = answer.status == "optimal" and settings.tol < error < math.inf
        rest = remaining(settings, seconds)
        if (
            not missed
            or rest.time_limit == NO_TIME
            or not DIALECTS.get(self.name, UNKNOWN).is_tunable(settings)
        ):
            return None
        return replace(rest, tol=settings.tol * max(0.03 * settings.tol / error, _MOST_TIGHTENING))

    def _claim(
        self, solution: Solution, iterations: int | None, seconds: float, settings: Settings
    ) -> Status:
        out_of_time = seconds >= (settings.time_limit or math.inf)
        # Some solvers give no count when they stop at their limit, and call the stop a failure.
        out_of_steps = settings.max_iter is not None and (
            iterations is None or iterations >= settings.max_iter
        )
        claim = CLAIMS.get(solution.status)
        unsure = claim is None or solution.status in cp.settings.INACCURATE
        if unsure and (out_of_time or out_of_steps):
            return "limit"
        if claim is None:
            raise SolveError(
                f"{self.name} failed with status {solution.status!r}. Rescale the data, or try "
                "another solver; verbose=True shows its log."
            )
        return claim

    def compile(self, problem: cp.Problem, options: dict[str, Any] | None = None) -> Compiled:
        """Raises `TooLargeError` or `SolverUnavailable` if the solver cannot take the problem."""
        require_room(self.name, semidefinite_sides(problem))
        solver = self.solver
        if isinstance(solver, str):
            solver = _safe_interface(solver, problem)
        elif solver.BOUNDED_VARIABLES:
            solver = copy.copy(solver)
            solver.BOUNDED_VARIABLES = False
        try:
            compiled = Compiled(*problem.get_problem_data(solver, solver_opts=options))
            if problem.variables():
                require_cones(compiled.stuffed, compiled.chain.solver)
                require_room(self.name, compiled.stuffed.cone_dims.psd)  # atoms may add blocks
        except cp.SolverError:
            raise SolverUnavailable(
                f"{self.name} does not support this model's cones or variables. Use solver='auto'."
            ) from None
        return compiled

    def _would_overrun(self, compiled: Compiled, settings: Settings) -> bool:
        """Whether one of Clarabel's steps, between which it reads its clock, is too long."""
        if self.name != "CLARABEL" or settings.time_limit is None or not compiled.data:
            return False
        return clarabel_flops(compiled.program) / FLOPS_PER_SECOND > 0.2 * settings.time_limit

    def _run(
        self,
        problem: cp.Problem,
        compiled: Compiled,
        dialect: Dialect,
        settings: Settings,
    ) -> Solution:
        if settings.time_limit == NO_TIME:
            return Solution(cp.SOLVER_ERROR, None, {}, {}, {cp.settings.NUM_ITERS: 0})
        options, chain, inverse = (
            dialect.options(settings),
            compiled.chain,
            compiled.inverse_data[-1],
        )
        isolated = dialect.needs_own_process(settings)
        if CAN_ISOLATE and self._would_overrun(compiled, settings):
            isolated, options["max_threads"] = True, 1  # a fork has none of its parent's threads
        inverse.solver_options = dict(options)  # some interfaces read them again there

        def run() -> Solution:
            raw = chain.solve_via_data(problem, compiled.data, False, settings.verbose, options)
            if isinstance(chain.solver, SCS) and raw["info"]["status_val"] == _SCS_INTERRUPTED:
                raise KeyboardInterrupt  # SCS catches the signal itself
            return chain.solver.invert(raw, inverse)

        def run_for_pickling() -> Solution:
            solution = run()
            solution.attr.pop(cp.settings.EXTRA_STATS, None)
            return solution

        try:
            if isolated:
                return run_isolated(run_for_pickling, settings.time_limit, settings.verbose)
            return run()
        except TimeoutError:
            return Solution(cp.SOLVER_ERROR, None, {}, {}, {})
        except BaseException as error:
            if str(error).startswith("Problem data contains NaN"):  # CVXPY's own check
                raise ValueError(
                    "The model holds a NaN or an infinite coefficient: check the arrays and "
                    "parameters in the terms and constraints that were added."
                ) from None
            if not _is_failure(error) or (isinstance(error, TypeError) and settings.options):
                raise
            raise SolveError(
                f"{self.name} failed: {error}. Check its options, rescale the data, or try another."
            ) from error
        finally:
            problem._solver_cache.clear()  # it would carry options over, and cannot be pickled


def _is_failure(error: BaseException) -> bool:
    """Each solver has its own classes, and a panic in Rust is not even an `Exception`."""
    ordinary = isinstance(error, Exception) and not isinstance(error, SolverUnavailable)
    return ordinary or type(error).__name__ == "PanicException"


def _safe_interface(name: str, problem: cp.Problem) -> str | Solver:
    """The solver's name, or a stand-in if CVXPY would pass it derived variable bounds."""
    quadratic, conic = defines.SOLVER_MAP_QP.get(name), defines.SOLVER_MAP_CONIC.get(name)
    interface = quadratic if conic is None or (quadratic and not problem.is_lp()) else conic
    kind: type = type(interface)
    return _without_bounds(kind) if interface.BOUNDED_VARIABLES else name


@functools.cache  # one object for each solver, because CVXPY keys its compilation on it
def _without_bounds(interface: type) -> Solver:
    # CVXPY derives the bounds [0, 0] for abs, pos and maximum of a scaled product, and a solver
    # that accepts bounds then returns a wrong answer as optimal.
    name = f"{interface().name()}_WITHOUT_BOUNDS"
    return type(name, (interface,), {"BOUNDED_VARIABLES": False, "name": lambda _: name})()
