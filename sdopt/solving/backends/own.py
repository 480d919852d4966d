"""A user's own solver, named as ``module:Class`` or ``file.py:Class``."""

import importlib
import inspect
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sdopt.solving.backend import Backend
from sdopt.solving.conic.cvxpy_internals import Solver
from sdopt.solving.errors import SolverUnavailable


def own_solver(name: str, options: Mapping[str, Any]) -> tuple[Backend | Solver, dict[str, Any]]:
    """The solver, made with the options that its constructor names; and the other options."""
    place, _, attribute = name.rpartition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    rest = dict(options)
    try:
        names = load_file(Path(place)) if place.endswith(".py") else None
        found = names[attribute] if names else getattr(importlib.import_module(place), attribute)
        if isinstance(found, type):
            taken = [key for key in inspect.signature(found).parameters if key in rest]
            found = found(**{key: rest.pop(key) for key in taken})
    except Exception as error:  # a user's code can raise anything
        raise SolverUnavailable(f"{name} cannot be loaded: {error!r}") from error
    if not isinstance(found, Solver | Backend):
        raise SolverUnavailable(
            f"{name} is no Backend: give it a `name` and a method solve(problem, settings)."
        )
    return found, rest


def load_file(path: Path) -> dict[str, object]:
    """The names that a Python file defines. As under `python`, it can import its siblings."""
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    return runpy.run_path(str(path), run_name=f"sdopt_{path.stem}")
