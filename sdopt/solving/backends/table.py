"""Which back ends there are, and which one a `solver` argument means."""

import shutil
from collections.abc import Iterable

import cvxpy as cp

from sdopt.solving.backend import Backend, Settings
from sdopt.solving.backends.automatic import automatic_backends
from sdopt.solving.backends.cvxpy_solvers import CvxpyBackend
from sdopt.solving.backends.executables import EXECUTABLES
from sdopt.solving.backends.lmi import LMISolver
from sdopt.solving.backends.own import own_solver
from sdopt.solving.backends.spelling import Configured, Spelling
from sdopt.solving.backends.structured import StructuredBackend
from sdopt.solving.conic.cvxpy_internals import INSTALLED_SOLVERS, SOLVER_NAMES, Solver
from sdopt.solving.errors import SolverUnavailable

_PACKAGES = {
    "CLARABEL": "clarabel",
    "SCS": "scs",
    "MOSEK": "mosek",
    "CVXOPT": "cvxopt",
    "PIQP": "piqp",
    "SDPA": "sdpa-python",
}


def solvers() -> dict[str, str | None]:
    """Each back end's name, with None if it is usable and otherwise the reason why not.

    Examples
    --------
    >>> [name for name, obstacle in solvers().items() if obstacle is None][:4]
    ['structured', 'LMI', 'CLARABEL', 'SCS']
    """
    others = {name: _obstacle(name) for name in (*_PACKAGES, *INSTALLED_SOLVERS, *EXECUTABLES)}
    return {"structured": None, "LMI": None} | others


def backends_for(solver: object, problem: cp.Problem, settings: Settings) -> Iterable[Backend]:
    """The back ends that a `solver` argument stands for, in the order in which to try them."""
    return automatic_backends(problem, settings) if is_automatic(solver) else [backend_for(solver)]


def is_automatic(solver: object) -> bool:
    """Whether this `solver` argument leaves the choice to sdopt."""
    return isinstance(solver, str) and solver.lower() == "auto"


def backend_for(solver: object, *, as_written: bool = False) -> Backend:
    """The back end of a spelling or an object. With `as_written` it is not given the best form."""
    if isinstance(solver, Solver):
        return CvxpyBackend(solver)
    if isinstance(solver, Backend) and not isinstance(solver, type):
        return solver
    if not isinstance(solver, str):
        raise TypeError(
            "solver must be a name, a CVXPY solver object, or a Backend (an instance with `name` "
            f"and `solve`); got {solver!r}."
        )
    spelling = Spelling.of(solver)
    if ":" in spelling.name:
        own, options = own_solver(spelling.name, spelling.options)
        backend = backend_for(own)
    else:
        backend, options = _built_in(spelling.name, as_written), spelling.options
    return Configured(backend, options, spelling.suffix) if spelling.written else backend


def _built_in(solver: str, as_written: bool) -> Backend:
    name = solver.upper()
    if name == "AUTO":
        raise ValueError("Options belong to one solver: name it, as in 'scs[alpha=1.8]'.")
    if name == "STRUCTURED":
        return StructuredBackend()
    if name == "LMI":
        return CvxpyBackend(LMISolver())
    if name not in (*SOLVER_NAMES, *EXECUTABLES):
        usable = ", ".join(known for known, obstacle in solvers().items() if obstacle is None)
        raise SolverUnavailable(f"There is no solver {solver!r}. Choose auto, {usable}.")
    if obstacle := _obstacle(name):
        raise SolverUnavailable(f"{name} is {obstacle}, or use solver='auto'.")
    return EXECUTABLES[name](as_written) if name in EXECUTABLES else CvxpyBackend(name, as_written)


def _obstacle(name: str) -> str | None:
    if executable := EXECUTABLES.get(name):
        found = shutil.which(executable.command)
        return None if found else f"not on the PATH: install it (Debian: {executable.package})"
    if name not in INSTALLED_SOLVERS:
        package = _PACKAGES.get(name)
        return "not installed: " + (f"run `pip install {package}`" if package else "install it")
    if name == "MOSEK" and not _mosek_is_licensed():
        return "not licensed: put a licence at ~/mosek/mosek.lic or in MOSEKLM_LICENSE_FILE"
    return None


def _mosek_is_licensed() -> bool:
    import mosek

    try:
        with mosek.Env() as environment:
            environment.checkoutlicense(mosek.feature.pts)
    except mosek.Error:
        return False
    return True
