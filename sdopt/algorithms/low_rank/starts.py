"""The first V of the augmented Lagrangian method: cold, or from a similar problem."""

import numpy as np

from sdopt._base.arrays import Array, squared_row_norms
from sdopt.algorithms.low_rank.pencils import Pencil


def lowest_directions(pencil: Pencil, columns: int, n: int) -> Array:
    """By inverse iteration, and scaled to rows of V with a length near 1."""
    W = np.random.default_rng(0).standard_normal((columns, n))
    for _ in range(5):
        stack = np.asarray(pencil.precondition(W / np.sqrt(squared_row_norms(W.T) + 1e-300)), float)
        W = stack[0]
    lengths = squared_row_norms(W.T)
    return np.asarray(stack / np.sqrt(np.median(lengths) or np.mean(lengths)))


def leading_columns(V: Array, least: int, noise: float) -> Array:
    """A factor of nearly VVᵀ: its columns that count, and faint random ones up to `least`."""
    strengths, directions = np.linalg.eigh(V.T @ V)
    typical = np.median(squared_row_norms(V)) or strengths[-1] / len(
        V
    )  # an outlier's row may be huge
    V = V @ directions[:, strengths > 1e-6 * typical * len(V)][:, -4 * least :]
    faint = np.random.default_rng(0).standard_normal((len(V), max(least - V.shape[1], 1)))
    return np.hstack([V, noise * np.sqrt(typical) * faint])
