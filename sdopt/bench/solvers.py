"""What a name in ``--solvers`` stands for: a back end of ours, a program, or a user's own."""

import importlib
import importlib.metadata
import importlib.util
import sys
from pathlib import Path
from typing import Any

from sdopt.bench.catalogue import load_file
from sdopt.bench.job import Job
from sdopt.solving.backend import Backend
from sdopt.solving.backends.executables import EXECUTABLES
from sdopt.solving.backends.options import OPTION_NAMES, UNKNOWN
from sdopt.solving.backends.table import backend_for, solvers
from sdopt.solving.conic.cvxpy_internals import SOLVER_NAMES, Solver
from sdopt.solving.errors import SolverUnavailable

DEFAULT_SOLVERS = ("structured", "clarabel", "scs", "mosek", "csdp", "dsdp")
OURS = ("structured", "auto")
_DISTRIBUTIONS = {
    "structured": "sdopt",
    "auto": "sdopt",
    "lmi": "sdopt",
    "highs": "highspy",
    "gurobi": "gurobipy",
    "sdpa": "sdpa-python",
}


def checked_name(solver: str) -> str:
    """The name as results record it. One that can mean nothing on any machine is refused."""
    if not isinstance(solver, str):
        raise TypeError(
            f"Each solve has its own process, so name a solver as 'module:Class'; got {solver!r}."
        )
    solver = solver.strip()
    place, colon, _ = solver.rpartition(":")
    if colon:
        if not _exists(place):
            raise ValueError(f"There is no module or file {place!r} for {solver}: check the path.")
        return solver
    if solver.lower() not in (*OURS, "lmi") and solver.upper() not in (*SOLVER_NAMES, *EXECUTABLES):
        known = ", ".join(map(str.lower, solvers()))
        raise ValueError(f"There is no solver {solver!r}. Choose from {known}, or module:Class.")
    return solver.lower()


def named_backend(solver: str, form: str) -> Backend | str:
    """The back end, or "auto". `SolverUnavailable` says why this machine cannot run it."""
    if ":" in solver:
        return _own(solver)
    return solver if solver == "auto" else backend_for(solver, as_written=form != "best")


def version(solver: str, backend: object) -> str:
    """The version of the solver's package, or a back end's own `version` attribute."""
    try:
        return importlib.metadata.version(_DISTRIBUTIONS.get(solver, solver))
    except importlib.metadata.PackageNotFoundError:
        return str(getattr(backend, "version", ""))


def solve_arguments(job: Job) -> dict[str, Any]:
    """The keywords for `solve`, such that the solver runs once, in the job's own process."""
    arguments: dict[str, Any] = {"tol": job.tolerance, "time_limit": job.time_limit}
    if job.solver.upper() not in SOLVER_NAMES:
        return arguments
    names = OPTION_NAMES.get(job.solver.upper(), UNKNOWN)
    if names.time_limit is None:  # `solve` would fork to stop it, at the solver's expense
        del arguments["time_limit"]
    # With its tolerances named, `solve` gives it no second, tighter run.
    options: dict[str, Any] = dict.fromkeys(names.tolerances, job.tolerance / names.margin)
    # The environment does not govern these solvers' threads.
    threads: dict[str, dict[str, Any]] = {
        "clarabel": {"max_threads": job.threads},
        "gurobi": {"Threads": job.threads},
        "highs": {"threads": job.threads},
        "mosek": {"mosek_params": {"MSK_IPAR_NUM_THREADS": job.threads}},
        "sdpa": {"numThreads": job.threads},
    }
    return arguments | {"options": options | threads.get(job.solver, {})}


def _exists(place: str) -> bool:
    if place.endswith(".py"):
        return Path(place).is_file()
    package = place.partition(".")[0]
    here = Path(package).is_dir() or Path(f"{package}.py").is_file()
    return bool(package) and (here or importlib.util.find_spec(package) is not None)


def _own(solver: str) -> Backend:
    place, _, attribute = solver.rpartition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        names = load_file(Path(place)) if place.endswith(".py") else None
        found = names[attribute] if names else getattr(importlib.import_module(place), attribute)
        backend = found() if isinstance(found, type) else found
    except Exception as error:  # a user's code can raise anything
        raise SolverUnavailable(f"{solver} cannot be loaded: {error!r}") from error
    if isinstance(backend, Solver):
        return backend_for(backend)
    if not isinstance(backend, Backend):
        raise SolverUnavailable(
            f"{solver} is no Backend: give it a `name` and a method solve(problem, settings)."
        )
    return backend
