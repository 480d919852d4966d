"""Checks a solver's claim that a model is infeasible or unbounded."""

from sdopt._base.memory import TooLargeError
from sdopt.solving.verification import rays
from sdopt.solving.backend import Settings
from sdopt.solving.conic.cvxpy_internals import ConicProgram
from sdopt.solving.lmi.cost import engine_is_cheapest, has_room
from sdopt.solving.lmi.form import Posed
from sdopt.solving.lmi.search import engine_oracle
from sdopt.algorithms.budget import Budget


def confirm(program: ConicProgram, offered: rays.Proof, settings: Settings) -> rays.Proof | None:
    """The solver's own certificate if it holds, or else one that a second solver finds."""
    if offered.holds(program, settings.tol):
        return offered
    if _suits_engine(program):
        oracle = engine_oracle(Budget(time_limit=settings.time_limit))
    elif has_room("CLARABEL", program.cones.psd):
        oracle = rays.clarabel_oracle(settings.time_limit)
    else:
        return None
    return rays.find_proof(program, settings.tol, oracle)


def _suits_engine(program: ConicProgram) -> bool:
    cones = program.cones
    try:
        return bool(cones.psd) and cones.symmetric and engine_is_cheapest(Posed.of(program))
    except TooLargeError:
        return False
