"""The two ways in which a solve can fail. Both are CVXPY solver errors."""

import cvxpy as cp


class SolverUnavailable(cp.SolverError):
    """The back end is missing, unlicensed, inapplicable or too small for the problem."""


class SolveError(cp.SolverError):
    """The back end ran, and failed numerically."""
