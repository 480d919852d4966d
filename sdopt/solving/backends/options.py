"""What each CVXPY solver calls its tolerance and its limits."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sdopt._base.processes import CAN_FORK
from sdopt.solving.backend import Settings


@dataclass(frozen=True)
class OptionNames:
    """One solver's option names. `nest` is the dictionary that holds its limits, if any.

    Its own stopping test is looser than our certificate, so we ask it for tol/`margin`. One
    that `may_exit` can end the interpreter, or print from C.
    """

    method: str
    tolerances: tuple[str, ...] = ()
    max_iter: str | None = None
    time_limit: str | None = None
    nest: str | None = None
    always: Mapping[str, Any] = field(default_factory=dict)
    margin: float = 100
    may_exit: bool = False

    def warn_of_missing_limits(self, solver: str, settings: Settings) -> None:
        """Warn of each limit that neither the solver nor a watch from outside can keep."""
        for ours in ("max_iter", *(() if CAN_FORK else ("time_limit",))):
            if getattr(settings, ours) is not None and getattr(self, ours) is None:
                warnings.warn(f"{solver} has no {ours}, so it runs without one.", stacklevel=7)

    def options(self, settings: Settings) -> dict[str, Any]:
        """The settings in this solver's words. The caller's own options win."""
        options = dict.fromkeys(self.tolerances, settings.tol / self.margin)
        given = {self.max_iter: settings.max_iter, self.time_limit: settings.time_limit}
        limits = {name: value for name, value in given.items() if name and value is not None}
        if self.nest is None:
            return {**self.always, **options, **limits, **settings.options}
        nested = {**limits, **settings.options.get(self.nest, {})}
        return {**self.always, **options, **settings.options, self.nest: nested}

    def is_tunable(self, settings: Settings) -> bool:
        """Whether a second run with tighter tolerances would respect the caller's wishes."""
        own_tolerance = any(name in settings.options for name in self.tolerances)
        return bool(self.tolerances) and not own_tolerance and settings.max_iter is None

    def needs_own_process(self, settings: Settings) -> bool:
        """Whether the solver is may_exit, or has to be stopped from outside at the time limit."""
        untimed = settings.time_limit is not None and self.time_limit is None
        return CAN_FORK and (self.may_exit or untimed)


_INTERIOR = "interior point"
_EPS = ("eps_abs", "eps_rel")
_CVXOPT_TOLERANCES = ("abstol", "reltol", "feastol")

UNKNOWN = OptionNames("general")
OPTION_NAMES = {
    "CLARABEL": OptionNames(
        _INTERIOR,
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        "max_iter",
        "time_limit",
        always={"accept_unknown": True},
    ),
    "CVXOPT": OptionNames(_INTERIOR, _CVXOPT_TOLERANCES, "max_iters"),
    "ECOS": OptionNames(_INTERIOR, _CVXOPT_TOLERANCES, "max_iters"),
    "GUROBI": OptionNames(_INTERIOR, ("BarConvTol",), "BarIterLimit", "TimeLimit"),
    "HIGHS": OptionNames("active set", (), "qp_iteration_limit", "time_limit"),
    "LMI": OptionNames(_INTERIOR, ("tol",), "max_iter", "time_limit", margin=4),
    "MOSEK": OptionNames(
        _INTERIOR,
        ("eps",),
        "MSK_IPAR_INTPNT_MAX_ITERATIONS",
        "MSK_DPAR_OPTIMIZER_MAX_TIME",
        nest="mosek_params",
        always={"accept_unknown": True},
    ),
    "OSQP": OptionNames("operator splitting", _EPS, "max_iter", "time_limit"),
    "PIQP": OptionNames(_INTERIOR, _EPS, "max_iter"),
    "SCS": OptionNames("operator splitting", _EPS, "max_iters", "time_limit_secs"),
    "SDPA": OptionNames(_INTERIOR, ("epsilonStar", "epsilonDash"), "maxIteration", may_exit=True),
}
