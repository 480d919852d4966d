"""How far 0 is from the subdifferential of the Lagrangian, even at a kink.

A solver's point is only near a kink, where the gradient of |x| is still ±1, so no one subgradient
can be tested. Write the Lagrangian as a smooth part with gradient g, and a rest h. The measure is
the gradient mapping of the proximal gradient method,

    (x - y)/τ,    y = argmin h(y) + gᵀ(y - x) + ‖y - x‖²/2τ.

It is g where h is absent, is continuous in x, and is 0 exactly when -g is a subgradient of h at x.
Constraints without a multiplier belong to h, as the indicator of their set.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, dense
from sdopt.checks.optimality.constraints import largest, symmetric
from sdopt.checks.optimality.subproblems import moved, optimum
from sdopt.solving.conic.cvxpy_internals import attributes_of

_SMOOTH_ATOMS = (cp.exp, cp.logistic, cp.log_sum_exp)
_NUDGE = 1e-4
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Slope:
    """A gradient in one variable, and the size of the terms that it is the sum of."""

    gradient: Array
    size: float

    @property
    def residual(self) -> float:
        return float(np.max(np.abs(self.gradient))) / self.size


def gradients(term: cp.Expression) -> dict[int, Array]:
    """By each variable's id. That of a symmetric variable is symmetric."""
    found = {}
    for variable, gradient in term.grad.items():
        gradient = dense(gradient).reshape(variable.shape, order="F")
        is_symmetric = attributes_of(variable) & {"symmetric", "PSD", "NSD"}
        found[variable.id] = symmetric(gradient) if is_symmetric else gradient
    return found


def is_smooth(node: cp.Expression) -> bool:
    """Whether it is known to have a gradient everywhere."""
    if not node.variables() or node.is_quadratic():
        return True
    return (isinstance(node, _SMOOTH_ATOMS) or node.is_atom_affine()) and all(
        map(is_smooth, node.args)
    )


def smooth_slopes(
    variables: Sequence[cp.Variable], terms: Sequence[cp.Expression], cost_scale: float
) -> tuple[dict[int, Slope], list[dict[int, Array]]]:
    """The slopes of the smooth terms' sum, and each term's own gradients.

    A slope's size is that of its largest term, or of the parts that cancel within a curved one.
    It is at least the slope at which moving the variable changes the objective by `cost_scale`.
    """
    each = [gradients(term) if is_smooth(term) else {} for term in terms]
    parts = list(each)
    for term, here in zip(terms, each, strict=True):
        if here and not term.is_affine():
            with moved(variables, [(1 + _NUDGE) * v.value for v in variables]):
                parts.append({k: (g - here[k]) / _NUDGE for k, g in gradients(term).items()})
    slopes = {}
    for v in variables:
        least = cost_scale / (v.size * max(1.0, largest(v.value)))
        size = max([least, *(largest(part[v.id]) for part in parts if v.id in part)])
        slopes[v.id] = Slope(sum((g[v.id] for g in each if v.id in g), np.zeros(v.shape)), size)
    return slopes, each


def gradient_mapping(
    variables: Sequence[cp.Variable],
    slopes: dict[int, Slope],
    kinked: Sequence[cp.Expression],
    unpriced: Sequence[cp.Constraint],
    cost_scale: float,
) -> dict[int, Slope]:
    """The slopes, with the best subgradient of the rest added. NaN where that cannot be found."""
    coupled = {v.id: v for part in (*kinked, *unpriced) for v in part.variables()}
    coupled |= {v.id: v for v in variables if len(attributes_of(v)) > 1}  # no closed form
    # With this τ, a slope of full size moves a variable by its own size.
    steps = {v.id: _reach(v, kinked, cost_scale) / slopes[v.id].size for v in variables}
    start = {v.id: v.value for v in variables}
    ends = {
        v.id: dense(v.project(v.value - steps[v.id] * slopes[v.id].gradient))
        for v in variables
        if v.id not in coupled and attributes_of(v) - {"symmetric"}
    }
    if coupled:
        objective = sum(kinked)
        for key, y in coupled.items():
            move = y - start[key]
            objective += cp.sum(cp.multiply(slopes[key].gradient, move))
            objective += cp.sum_squares(move / math.sqrt(2 * steps[key]))
        ends |= optimum(cp.Problem(cp.Minimize(objective / cost_scale), list(unpriced)))[1]
    mapped = {k: Slope((start[k] - end) / steps[k], slopes[k].size) for k, end in ends.items()}
    return slopes | mapped


def _reach(variable: cp.Variable, kinked: Sequence[cp.Expression], cost_scale: float) -> float:
    """The variable's own size, or 1 if it is as good as 0."""
    if (size := largest(variable.value)) < 1:
        here = [term.value for term in kinked]
        with moved([variable], [0 * variable.value]):
            changes = [abs(term.value - value) for term, value in zip(kinked, here, strict=True)]
        if not sum(changes) > _NEGLIGIBLE * cost_scale:
            return 1.0
    return size
