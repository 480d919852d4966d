"""Keeps a solver from taking credit for what the check of its answer has found.

Without a structure record, an infeasible point is repaired by mixing it with a point of our own,
which is nearly optimal. However poor the answer was, the mixture may then have a small gap.
"""

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np

from sdopt.solving.backend import Answer
from sdopt.solving.model import has_structure
from sdopt.solving.result import Result
from sdopt.solving.values import by_id, checked_values, keyed_parts, write_values


def own_objective(problem: cp.Problem, answer: Answer) -> float:
    """The objective at the answer's point as it is; NaN if there is none, or no need of it."""
    if has_structure(problem):
        return math.nan
    if answer.values is not None:
        write_values(problem, by_id(keyed_parts(problem), checked_values(problem, answer.values)))
    with np.errstate(all="ignore"):
        value = problem.objective.value
    return math.nan if value is None else float(np.real(value))


def credited(result: Result, own: float, tol: float) -> Result:
    """The result with its bounds widened to hold the solver's `own` objective."""
    if not (result.certified and math.isfinite(own) and 0 < result.gap < math.inf):
        return result
    scale = (result.upper - result.lower) / result.gap
    lower, upper = min(result.lower, own), max(result.upper, own)
    gap = (upper - lower) / scale if scale else result.gap
    status = "inaccurate" if result.status == "optimal" and gap > tol else result.status
    return replace(result, status=status, lower=lower, upper=upper, gap=gap)
