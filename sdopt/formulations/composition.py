"""`compose`: several problems as one."""

from collections.abc import Iterable

import cvxpy as cp


def compose(
    *problems: cp.Problem,
    penalty: cp.Expression | float = 0,
    constraints: Iterable[cp.Constraint] = (),
) -> cp.Problem:
    """Join problems, a convex penalty and further constraints into one plain problem."""
    losses = [
        p.objective.expr if isinstance(p.objective, cp.Minimize) else -p.objective.expr
        for p in problems
    ]
    joined = {c.id: c for c in (*(c for p in problems for c in p.constraints), *constraints)}
    if all(isinstance(p.objective, cp.Maximize) for p in problems):
        gain = sum(p.objective.expr for p in problems) - penalty
        return cp.Problem(cp.Maximize(gain), list(joined.values()))
    return cp.Problem(cp.Minimize(sum(losses) + penalty), list(joined.values()))
