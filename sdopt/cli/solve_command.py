"""`sdopt solve`: one instance, with one solver."""

import contextlib
import sys
from dataclasses import fields
from pathlib import Path
from typing import Literal

from sdopt.cli.tables import json_text, show


def run(
    instance: str,
    /,
    *,
    solver: str = "auto",
    form: Literal["best", "compact", "literal"] = "best",
    tol: float = 1e-6,
    time_limit: float | None = None,
    data: Path | None = None,
    verbose: bool = False,
    json: bool = False,
) -> int:
    """Solve one instance or script, and print the checked result.

    The exit status is 0 if the result is optimal, and otherwise 1.

    Example: `sdopt solve gmmc-digits-100 --solver scs`

    Parameters
    ----------
    instance
        A script with a build(), or MODEL-DATA-SIZE[-VARIANT]. Models on bags: squared, hinge,
        logistic, with the data digits or gauss. Models on points: mmc, balanced, gmmc, laplacian,
        graph, learning, with the data digits, cancer, moons, blobs2 or blobs20.
    solver
        auto, structured, any CVXPY solver, csdp, dsdp, or a Backend as module:Class.
    form
        The form that suits the solver best, the factory's compact one, or the paper's.
    tol
        The relative gap within which the answer is optimal.
    time_limit
        Seconds for the solver.
    data
        A folder of data sets, for instances such as hinge-musk1-600.
    verbose
        Show the solver's progress.
    json
        Print the result as JSON.
    """
    from sdopt.bench import build
    from sdopt.bench.solvers import checked_name, named_backend
    from sdopt.solving.driver import solve

    backend = named_backend(checked_name(solver), form)
    with contextlib.redirect_stdout(sys.stderr):  # a script's or a solver's talk is no result
        problem = build(instance, form="literal" if form == "literal" else "compact", data=data)
        result = solve(problem, backend, tol=tol, time_limit=time_limit, verbose=verbose)
    public = [f.name for f in fields(result) if not f.name.startswith(("_", "history"))]
    show(json_text({name: getattr(result, name) for name in public}) if json else f"{result}\n")
    return int(result.status != "optimal")
