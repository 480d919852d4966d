"""Two descents on tr(VᵀCV) over matrices V with rows of length 1, for a C with no diagonal."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import EPS, Array, Indices, Matrix, squared_row_norms
from sdopt.algorithms.low_rank.lbfgs import Memory

_STEPS = 10  # in a round
_MOST_COLOURS = 40
_MEMORY = 8


class Position(NamedTuple):
    """V, the multipliers y of its rows' lengths, and the relative size of (C - diag y)V."""

    V: Array
    y: Array
    residual: float


Descent: TypeAlias = Callable[[Array], Iterator[Position]]
"""From a start, the position after each round of steps."""


def descent_on(C: Matrix, weights: Array) -> Descent:
    """Sweeps where the graph of C has few colours, and L-BFGS otherwise.

    `weights` are the sums of the rows of |C|, and must be positive.
    """
    if sp.issparse(C) and (colours := _colours(C)).max() < _MOST_COLOURS:
        return lambda V: _sweeps(C, weights, colours, V)
    return lambda V: _quasi_newton(C, weights, V)


def unit_rows(V: Array) -> Array:
    return np.asarray(V / np.sqrt(squared_row_norms(V))[:, None])


def position(C: Matrix, weights: Array, V: Array) -> Position:
    y, gradient = _slope(C, V)
    return Position(
        V, y, float(np.sqrt(squared_row_norms(gradient) @ (1 / weights) / weights.sum()))
    )


def _slope(C: Matrix, V: Array) -> tuple[Array, Array]:
    """y, and half the gradient along the spheres."""
    gradient = C @ V
    y = np.einsum("ij,ij->i", gradient, V)
    gradient -= y[:, None] * V
    return y, gradient


def _colours(C: Matrix) -> Indices:
    """A greedy colouring, from the node of highest degree down."""
    starts, neighbours, colours = C.indptr.tolist(), C.indices, [-1] * C.shape[0]
    for node in np.argsort(-np.diff(C.indptr), kind="stable").tolist():
        taken = {colours[other] for other in neighbours[starts[node] : starts[node + 1]].tolist()}
        colours[node] = min(set(range(len(taken) + 1)) - taken)
    return np.array(colours)


def _sweeps(C: Matrix, weights: Array, colours: Indices, V: Array) -> Iterator[Position]:
    """The mixing method of Wang, Chang and Kolter (2017), with over-relaxation.

    Each row moves past its best place by the factor ω. Rows of one colour do not interact, so they
    move at once. Beyond the best ω a sweep shrinks the residual by ω - 1, so ω grows for as long as
    the residual falls more slowly than that.
    """
    order = np.argsort(colours, kind="stable")
    back, ends = np.argsort(order), [0, *np.cumsum(np.bincount(colours))]
    V, pulls = V[order], (sp.diags_array(-1 / weights) @ C)[order][:, order]
    classes = [(pulls[start:end], V[start:end]) for start, end in pairwise(ends)]
    age, residual = 10.0, 0.0
    while True:
        omega = 2 / (1 + 2 / age)
        for _ in range(_STEPS):
            for pull, rows in classes:
                aim = pull @ V
                aim -= rows * ((1 - 1 / omega) * np.sqrt(np.vecdot(aim, aim)) - 1e-100)[:, None]
                np.multiply(aim, (1 / np.sqrt(np.vecdot(aim, aim)))[:, None], out=rows)
        yield (reached := position(C, weights, V[back]))
        if reached.residual > residual * (omega - 1) ** (0.75 * _STEPS):
            age += _STEPS
        residual = reached.residual


def _quasi_newton(C: Matrix, weights: Array, V: Array) -> Iterator[Position]:
    """L-BFGS on the function of V whose rows are normalised first."""
    (y, gradient), memory, scale = _slope(C, V), Memory(_MEMORY), 1.0
    noise = 10 * EPS * weights.sum()
    while True:
        for _ in range(_STEPS):
            give = (1 / np.maximum(-y, weights / 100))[:, None]
            step = memory.direction(gradient, (scale * give)[None].__mul__)[0]
            descent = np.vdot(step, gradient)
            for length in 0.3 ** np.arange(30):
                new_y, new_gradient = _slope(C, moved := unit_rows(V + length * step))
                if (new_y - y).sum() <= 1e-4 * length * descent + noise:
                    break
            step, change = moved - V, new_gradient - gradient
            memory.remember(step[None], change)
            if (curvature := np.vdot(step, change)) > 0:
                scale = float(curvature / np.vdot(change, give * change))
            V, y, gradient = moved, new_y, new_gradient
        yield position(C, weights, V)
