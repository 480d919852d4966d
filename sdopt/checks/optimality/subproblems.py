"""The small problems by which `kkt` measures a distance, solved without moving its point."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, dense
from sdopt.solving.driver import solve
from sdopt.solving.errors import SolveError, SolverUnavailable

_SECONDS = 30


def optimum(problem: cp.Problem) -> tuple[float, dict[int, Array]]:
    """The optimal value, and each variable's by its id. All are NaN if it cannot be solved."""
    variables = problem.variables()
    with (
        moved(variables, [variable.value for variable in variables]),
        warnings.catch_warnings(action="ignore", category=UserWarning),  # of the last digits
        suppress(SolveError, SolverUnavailable),
    ):
        result = solve(problem, "clarabel", tol=1e-10, time_limit=_SECONDS)
        if result.status in ("optimal", "inaccurate"):
            return result.value, {variable.id: dense(result[variable]) for variable in variables}
    return np.nan, {variable.id: np.full(variable.shape, np.nan) for variable in variables}


@contextmanager
def moved(variables: Sequence[cp.Variable], values: Sequence[Array]) -> Iterator[None]:
    """Let the variables hold these values for a while."""
    held = [variable.value for variable in variables]
    try:
        for variable, value in zip(variables, values, strict=True):
            variable.save_value(value)
        yield
    finally:
        for variable, value in zip(variables, held, strict=True):
            variable.save_value(value)
