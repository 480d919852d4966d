"""The programmes that the interior-point method solves.

    minimise    f(y)
    subject to  S(y) ⪰ 0   for each block,    h - Gy ∈ K,    Ey = d

K is linear and second-order cones, f is a convex quadratic, and each S is affine or concave.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix, dense
from sdopt.algorithms.interior_point.blocks import Inequality

_MOST_DENSE_WORK = 5e6


@dataclass(frozen=True, eq=False)
class Quadratic:
    """cᵀy + ½ yᵀPy."""

    c: Array
    P: Matrix | None = None

    def expand(self, y: Array) -> tuple[float, Array, Matrix | None]:
        """Its value, gradient and Hessian at y."""
        slope = self.c if self.P is None else self.c + self.P @ y
        return float((self.c + slope) @ y / 2), slope, self.P


@dataclass(frozen=True, eq=False)
class LmiProgramme:
    """An objective, semidefinite blocks, Gy ≤ h and Ey = d. G and E are sparse, maybe empty.

    The last rows of G and h belong to second-order cones of the sizes in `second_order`.
    """

    objective: Quadratic
    blocks: Sequence[Inequality]
    G: Matrix
    h: Array
    E: Matrix | None = None
    d: Array | None = None
    second_order: Sequence[int] = ()

    @cached_property
    def linear_rows(self) -> Matrix:
        """G without the second-order cones; dense if small, where sparse products cost more."""
        rows, columns = len(self.h) - sum(self.second_order), self.G.shape[1]
        G = self.G[:rows] if rows < len(self.h) else self.G
        return dense(G) if rows * columns**2 <= _MOST_DENSE_WORK else sp.csr_array(G)


def box(lower: Array, upper: Array) -> tuple[Matrix, Array]:
    """G and h for lower ≤ y ≤ upper, without the infinite bounds."""
    n, h = len(lower), np.concatenate([-lower, upper])
    rows = np.flatnonzero(np.isfinite(h))
    entries = np.where(rows < n, -1.0, 1.0), rows % n, np.arange(len(rows) + 1)
    return sp.csr_array(entries, (len(rows), n)), h[rows]
