"""The rule behind ``solver="auto"``."""

import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import cvxpy as cp

from sdopt._base.memory import TooLargeError
from sdopt._base.threads import blas_threads
from sdopt.solving.backend import Backend, Settings
from sdopt.solving.backends.cvxpy_solvers import CvxpyBackend
from sdopt.solving.backends.lmi import LMISolver, lmi_form
from sdopt.solving.backends.structured import StructuredBackend
from sdopt.solving.composed.fixed_diagonal import fixed_diagonal
from sdopt.solving.composed.recognition import recognise
from sdopt.solving.composed.routes import CHEAP_STEP, routes
from sdopt.solving.conic.cvxpy_internals import can_solve, has_semidefinite_cone
from sdopt.solving.conic.faces import find_face
from sdopt.solving.errors import SolverUnavailable
from sdopt.solving.lmi.cost import clarabel_flops, lmi_is_cheapest
from sdopt.solving.model import has_structure

_LMI_SOLVER = LMISolver()
_LMI, _CLARABEL, _SCS = map(CvxpyBackend, (_LMI_SOLVER, "CLARABEL", "SCS"))
_CHEAP_ENTRIES = 10**6
_SCS_STEPS = 10_000

# CVXPY keeps one compilation, so weighing the solvers again would recompile a parametrised model.
_chosen: weakref.WeakKeyDictionary[cp.Problem, CvxpyBackend] = weakref.WeakKeyDictionary()


def automatic_backends(problem: cp.Problem, settings: Settings) -> Iterator[Backend]:
    """The back ends to try, best first. Each is worked out only when it is asked for."""
    if has_structure(problem):
        yield StructuredBackend()
        return
    if problem.is_mixed_integer():
        raise SolverUnavailable(
            "solver='auto' takes only convex models, and this one has integer variables. "
            "Name a solver, such as 'HIGHS' for a linear model."
        )
    if low_rank := fixed_diagonal(problem):
        yield low_rank
    if problem.variables():
        with suppress(cp.SolverError):  # it needs cones that only the general route has
            if not (yield from routes(recognise(problem), settings)):
                return
    reduced = face.problem if (face := find_face(problem)) else problem
    with blas_threads():
        first = _chosen.get(reduced) or _cheapest(reduced)
    _chosen[reduced] = replace(first, compiled=None)
    yield first
    if first.name != "SCS" and (second := _next_if_cheap(first, reduced)):
        yield second


def _cheapest(problem: cp.Problem) -> CvxpyBackend:
    """LMI where its steps cost less than Clarabel's; else Clarabel where it fits; else SCS."""
    if problem.variables() and has_semidefinite_cone(problem):
        with suppress(SolverUnavailable, TooLargeError):
            if lmi_is_cheapest(lmi_form((compiled := _LMI.compile(problem)).data)):
                return replace(_LMI, compiled=compiled)
    try:
        return replace(_CLARABEL, compiled=_CLARABEL.compile(problem))
    except TooLargeError:
        return _SCS


def _next_if_cheap(tried: CvxpyBackend, problem: cp.Problem) -> CvxpyBackend | None:
    """Another solver that applies, if its steps are cheap."""
    fresh = cp.Problem(problem.objective, problem.constraints)  # the first compilation is kept
    with suppress(SolverUnavailable, TooLargeError):
        if tried.name == "LMI":
            backend = replace(_CLARABEL, compiled=(compiled := _CLARABEL.compile(fresh)))
            return backend if clarabel_flops(compiled.programme) <= CHEAP_STEP else None
        if can_solve(_LMI_SOLVER, problem):
            backend = replace(_LMI, compiled=(compiled := _LMI.compile(fresh)))
            return backend if lmi_form(compiled.data).flops <= CHEAP_STEP else None
        # Clarabel stalls on exponential cones when logistic scores are large.
        if (compiled := _SCS.compile(fresh)).programme.A.nnz <= _CHEAP_ENTRIES:
            return replace(_SCS, compiled=compiled, defaults={"max_iters": _SCS_STEPS})
    return None
