"""Two routes to an optimal value, which share no code."""

from collections.abc import Sequence

import cvxpy as cp

from sdopt import Formulation, Result, solve


def optimum(objective: cp.Minimize | cp.Maximize, constraints: Sequence[cp.Constraint]) -> float:
    """By plain CVXPY and Clarabel, so that no certificate can repair a wrong expression."""
    return float(cp.Problem(objective, list(constraints)).solve(cp.CLARABEL))


def cvxpy_optimum(f: Formulation, *constraints: cp.Constraint) -> float:
    """The optimum of a formulation's CVXPY expressions, under any further constraints."""
    return optimum(f.objective, [*f.constraints, *constraints])


def solve_structured(f: Formulation) -> Result:
    """By sdopt's own algorithm, which reads the structure record and none of the expressions."""
    return solve(f, "structured", tol=1e-8)
