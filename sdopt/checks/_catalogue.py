"""Every check, in the order of its source, and `verify`."""

import difflib

from sdopt._base.validation import as_count
from sdopt.checks import (
    _bound_checks,
    _gmmc_checks,
    _gmmc_corrections,
    _instance_checks,
    _learning_checks,
    _mmc_checks,
    _programme_checks,
    _risk_checks,
)
from sdopt.checks._check import Check, Report

_BAGS = (
    *_risk_checks.CHECKS,
    *_programme_checks.CHECKS,
    *_bound_checks.CHECKS,
    *_instance_checks.CHECKS,
)
_CLUSTERING = (
    *_mmc_checks.CHECKS,
    *_gmmc_checks.CHECKS,
    *_gmmc_corrections.CHECKS,
    *_learning_checks.CHECKS,
)
CHECKS = {check.name: check for check in _BAGS + _CLUSTERING}
GROUPS = {
    "bags": _BAGS,
    "clustering": _CLUSTERING,
    "corrections": tuple(check for check in CHECKS.values() if check.corrects),
}


def verify(*names: str, seed: int = 0, trials: int | None = None) -> list[Report]:
    """Run derivation checks. One that fails is reported, not raised.

    Parameters
    ----------
    *names : str
        Checks, as ``sdopt verify --list`` names them, or the groups "bags", "clustering" and
        "corrections". By default, all.
    seed : int
        Another seed generates other inputs.
    trials : int, optional
        The number of inputs for each check. By default 3 to 30, according to its cost.

    Examples
    --------
    >>> (report,) = verify("eq-9")
    >>> report.passed, report.source
    (True, 'Feng et al., Eq. 9')
    >>> [step.kind for step in report.steps]
    ['proof', 'printed', 'numeric', 'numeric']
    """
    seed = as_count(seed, "seed", least=0)
    trials = None if trials is None else as_count(trials, "trials")
    return [check.run(seed, trials) for check in select(*names)]


def select(*names: str) -> list[Check]:
    """The checks that these names and groups stand for, each once."""
    chosen = [check for name in names for check in _named(name)] if names else CHECKS.values()
    return list(dict.fromkeys(chosen))


def _named(name: str) -> tuple[Check, ...]:
    if not isinstance(name, str):
        raise TypeError(f"Give each name as a string, as in verify('eq-9', 'eq-10'); got {name!r}.")
    key = name.lower().replace("_", "-")
    if key in GROUPS:
        return GROUPS[key]
    if key in CHECKS:
        return (CHECKS[key],)
    known = [*CHECKS, *GROUPS]
    near = [each for each in known if key and key in each] or difflib.get_close_matches(key, known)
    hint = f"Did you mean {', '.join(near)}? " if near else ""
    raise ValueError(f"There is no check {name!r}. {hint}`sdopt verify --list` names them all.")
