"""Errors for models that break CVXPY's rules of convexity (DCP), naming the part at fault."""

import cvxpy as cp

from sdopt.solving.conic.cvxpy_internals import AddExpression

_LONGEST_QUOTE = 120


class NotConvexError(ValueError, cp.DCPError):
    """Bad input, which code written for CVXPY can catch under the name that it knows."""


def require_dcp(problem: cp.Problem, name: str = "the model") -> None:
    """Refuse a problem whose objective or one of whose constraints is not DCP."""
    if problem.is_dcp():
        return
    maximises = isinstance(problem.objective, cp.Maximize)
    require_convex(problem.objective.expr, f"The objective of {name}", concave=maximises)
    for index, constraint in enumerate(problem.constraints):
        label = index if constraint.label is None else repr(constraint.label)
        require_convex(constraint, f"Constraint {label} of {name}")
    raise NotConvexError(f"The bounds of a variable in {name} are not convex (DCP).")


def require_convex(
    part: cp.Expression | cp.Constraint, name: str, *, concave: bool = False
) -> None:
    """Refuse a constraint that is not DCP, or an expression without the right curvature."""
    wanted = "concave" if concave else "convex"
    if part.is_dcp() and (isinstance(part, cp.Constraint) or _curves(part, concave)):
        return
    if (culprit := _unknown_curvature(part)) is not None:
        inputs = " and ".join(argument.curvature.lower() for argument in culprit.args)
        cause = (
            f"{quoted(culprit)} has no known curvature, given arguments that are {inputs}. "
            "Rewrite it with CVXPY's atoms, such as sum_squares or norm."
        )
    elif isinstance(part, cp.Constraint):
        sides = " and ".join(argument.curvature.lower() for argument in part.args)
        cause = (
            f"the sides of {quoted(part)} are {sides}. "
            "Write convex <= concave; both sides of == and >> must be affine."
        )
    else:
        term = _wrong_term(part, concave)
        cause = f"{quoted(term)} is {term.curvature.lower()}. Check its sign."
    raise NotConvexError(f"{name} is not {wanted} (DCP): {cause}")


def _curves(expression: cp.Expression, concave: bool) -> bool:
    return bool(expression.is_concave() if concave else expression.is_convex())


def _unknown_curvature(part: cp.Expression | cp.Constraint) -> cp.Expression | None:
    """The smallest subexpression that breaks the rules. A sum is blamed on one of its terms."""
    for argument in part.args:
        if not argument.is_dcp() and (culprit := _unknown_curvature(argument)) is not None:
            return culprit
    if isinstance(part, cp.Constraint | AddExpression) or part.is_dcp():
        return None
    return part


def _wrong_term(expression: cp.Expression, concave: bool) -> cp.Expression:
    if not isinstance(expression, AddExpression):
        return expression
    return _wrong_term(next(t for t in expression.args if not _curves(t, concave)), concave)


def quoted(part: cp.Expression | cp.Constraint) -> str:
    """The part as a message shows it."""
    text = " ".join(str(part).split())
    half = _LONGEST_QUOTE // 2
    return f"`{text if len(text) <= _LONGEST_QUOTE else f'{text[:half]} … {text[-half:]}'}`"
