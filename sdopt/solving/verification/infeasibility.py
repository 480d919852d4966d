"""Checks a solver's claim that a model is infeasible or unbounded."""

from sdopt._base.memory import TooLargeError
from sdopt.algorithms.budget import Budget
from sdopt.solving.backend import Settings
from sdopt.solving.conic import rays
from sdopt.solving.conic.clarabel import clarabel_fits
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.lmi.cost import lmi_is_cheapest
from sdopt.solving.lmi.form import LmiForm
from sdopt.solving.lmi.search import lmi_oracle


def confirm(
    programme: ConicProgramme, offered: rays.Proof, settings: Settings
) -> rays.Proof | None:
    """The solver's own certificate if it holds, or else one that a second solver finds."""
    if offered.holds(programme, settings.tol):
        return offered
    if _suits_lmi(programme):
        oracle = lmi_oracle(Budget(time_limit=settings.time_limit))
    elif clarabel_fits(programme):
        oracle = rays.clarabel_oracle(settings.time_limit)
    else:
        return None
    return rays.find_proof(programme, settings.tol, oracle)


def _suits_lmi(programme: ConicProgramme) -> bool:
    cones = programme.cones
    try:
        return bool(cones.psd) and cones.symmetric and lmi_is_cheapest(LmiForm.of(programme))
    except TooLargeError:
        return False
