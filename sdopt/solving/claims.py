"""Checks a solver's claim that a model is infeasible or unbounded."""

from sdopt.solving import rays
from sdopt.solving.backend import Settings
from sdopt.solving.conic import ConicProgram
from sdopt.solving.footprint import engine_is_cheapest, has_room
from sdopt.solving.lmi_posing import Posed
from sdopt.solving.lmi_search import engine_oracle
from sdopt.structured.budget import Budget


def confirm(program: ConicProgram, offered: rays.Proof, settings: Settings) -> rays.Proof | None:
    """The solver's own certificate if it holds, or else one that a second solver finds."""
    if offered.holds(program, settings.tol):
        return offered
    cones = program.cones
    only_lmis = cones.psd and not (cones.soc or cones.exp or cones.p3d or cones.pnd)
    if only_lmis and engine_is_cheapest(Posed.of(program)):
        oracle = engine_oracle(Budget(time_limit=settings.time_limit))
    elif has_room("CLARABEL", cones.psd):
        oracle = rays.clarabel_oracle(settings.time_limit)
    else:
        return None
    return rays.find_proof(program, settings.tol, oracle)
