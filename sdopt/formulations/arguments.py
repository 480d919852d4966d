"""The caller's own variables and expressions, as the factories accept them."""

import cvxpy as cp

FORMS = ("compact", "literal")


def unknown(given: object, name: str, size: int) -> cp.Expression:
    """The caller's affine expression of shape (size,), or a new variable if there is none."""
    if given is None:
        return cp.Variable(size, name=name)
    if not isinstance(given, cp.Expression):
        raise TypeError(
            f"{name} must be a CVXPY variable or affine expression, not {type(given).__name__}. "
            "To judge a point that you already have, use sdopt.certify."
        )
    if given.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},), but has shape {given.shape}.")
    if not given.is_affine() or given.is_complex():
        raise ValueError(
            f"{name} must be real and affine for the model to be convex (DCP), but {given} is "
            "not. Use a variable, and tie it to your expression with a constraint."
        )
    return given


def is_plain(expression: cp.Expression) -> bool:
    """Whether this is a variable with no attributes, such as a sign or bounds."""
    return isinstance(expression, cp.Variable) and all(
        value is None or value is False for value in expression.attributes.values()
    )
