"""Which back ends there are, and which one a `solver` argument means."""

import cvxpy as cp
from cvxpy.reductions.solvers import defines
from cvxpy.reductions.solvers.solver import Solver

from sdopt._base.memory import TooLargeError
from sdopt.solving.backend import Backend
from sdopt.solving.cvxpy_backend import CvxpyBackend
from sdopt.solving.errors import SolverUnavailable
from sdopt.solving.footprint import require_room, semidefinite_sides
from sdopt.solving.structured_backend import StructuredBackend, has_structure

_CVXPY_SOLVERS = {*defines.SOLVER_MAP_CONIC, *defines.SOLVER_MAP_QP}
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
    >>> [name for name, obstacle in solvers().items() if obstacle is None][:3]
    ['structured', 'CLARABEL', 'SCS']
    """
    installed = [name for name in defines.INSTALLED_SOLVERS if name in _CVXPY_SOLVERS]
    return {"structured": None} | {name: _obstacle(name) for name in (*_PACKAGES, *installed)}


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
        return _automatic(problem)
    if name == "STRUCTURED":
        return StructuredBackend()
    if name not in _CVXPY_SOLVERS:
        usable = ", ".join(known for known, obstacle in solvers().items() if obstacle is None)
        raise SolverUnavailable(f"There is no solver {solver!r}. Choose auto, {usable}.")
    if obstacle := _obstacle(name):
        raise SolverUnavailable(f"{name} is {obstacle}, or use solver='auto'.")
    return CvxpyBackend(name)


def _automatic(problem: cp.Problem) -> Backend:
    if has_structure(problem):
        return StructuredBackend()
    try:
        require_room("CLARABEL", semidefinite_sides(problem))
    except TooLargeError:
        return CvxpyBackend("SCS")
    return CvxpyBackend("CLARABEL")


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
