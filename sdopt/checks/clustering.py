"""What the MMC and GMMC checks share: example points, kernels and labellings.

None of it uses sdopt's own kernels, so that a fault in those cannot cancel out.
"""

import itertools
from typing import Any

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array
from sdopt.checks.draw import Draw

# Two groups of three, close enough for a programme without balance to merge them.
POINTS = np.array([[0.0, 0.0], [0.5, 0.3], [0.2, 0.8], [2.0, 0.1], [2.6, 0.4], [2.2, 0.9]])
GROUPS = np.array([1, 1, 1, -1, -1, -1])


def slide(title: str) -> str:
    return f'Valizadegan and Jin, slide "{title}"'


def draw_points(draw: Draw) -> Array:
    """Four to six points in the plane, no two closer than 0.4."""
    n = draw.choice(range(4, 7))
    return np.column_stack([np.arange(n) + draw.numbers(-0.3, 0.3, n), draw.numbers(-1, 1, n)])


def rbf_kernel(X: Array, width: float) -> Array:
    return np.array([[np.exp(-np.sum((x - y) ** 2) / (2 * width**2)) for y in X] for x in X])


def draw_kernel(draw: Draw) -> Array:
    return rbf_kernel(draw_points(draw), draw.number(0.7, 1.3))


def centred(K: Array) -> Array:
    """HKH."""
    H = np.eye(len(K)) - 1 / len(K)
    return np.asarray(H @ K @ H)


def features(K: Array) -> Array:
    """F with K = FFᵀ."""
    values, vectors = la.eigh(K)
    kept = values > 1e-12
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]))


def labellings(n: int) -> Array:
    """Every y in {-1, +1}ⁿ, up to its sign."""
    return np.array([(1.0, *rest) for rest in itertools.product((1.0, -1.0), repeat=n - 1)])


def count_misplaced(scores: Any) -> int:
    """How many of `POINTS` the signs of `scores` put in the wrong group."""
    wrong = int(np.sum(np.sign(scores) != GROUPS))
    return min(wrong, len(GROUPS) - wrong)
