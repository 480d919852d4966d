"""Which back ends there are, and which one a `solver` argument means."""

import cvxpy as cp
from cvxpy.reductions.solvers import defines
from cvxpy.reductions.solvers.solver import Solver

from sdopt.solving.backends.automatic import AutomaticBackend
from sdopt.solving.backend import Backend
from sdopt.solving.backends.cvxpy_solvers import CvxpyBackend
from sdopt.solving.errors import SolverUnavailable
from sdopt.solving.backends.lmi import LMISolver
from sdopt.solving.backends.structured import StructuredBackend, has_structure

CVXPY_SOLVERS = {*defines.SOLVER_MAP_CONIC, *defines.SOLVER_MAP_QP}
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
    installed = [name for name in defines.INSTALLED_SOLVERS if name in CVXPY_SOLVERS]
    others = {name: _obstacle(name) for name in (*_PACKAGES, *installed)}
    return {"structured": None, "LMI": None} | others


def choose(solver: object, problem: cp.Problem) -> Backend:
    """The back end that `solver` stands for."""
    if isinstance(solver, Solver):
        return CvxpyBackend(solver)
    if isinstance(solver, Backend) and not isinstance(solver, type):
        return solver
    if not isinstance(solver, str):
        raise TypeError(
            "solver must be a name, a CVXPY solver object, or a Backend (an instance with `name` "
            f"and `solve`); got {solver!r}."
        )
    name = solver.upper()
    if name == "AUTO":
        return StructuredBackend() if has_structure(problem) else AutomaticBackend()
    if name == "STRUCTURED":
        return StructuredBackend()
    if name == "LMI":
        return CvxpyBackend(LMISolver())
    if name not in CVXPY_SOLVERS:
        usable = ", ".join(known for known, obstacle in solvers().items() if obstacle is None)
        raise SolverUnavailable(f"There is no solver {solver!r}. Choose auto, {usable}.")
    if obstacle := _obstacle(name):
        raise SolverUnavailable(f"{name} is {obstacle}, or use solver='auto'.")
    return CvxpyBackend(name)


def _obstacle(name: str) -> str | None:
    if name not in defines.INSTALLED_SOLVERS:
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
