"""The programmes that the interior-point method solves.

    minimise    f(y)
    subject to  S(y) ⪰ 0   for each block,    h - Gy ∈ K,    Ey = d

K is linear and second-order cones, f is convex, and each S is affine, or quadratic and concave.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt.algorithms.interior_point.blocks import Inequality


class Objective(Protocol):
    """A smooth convex function to minimise."""

    def expand(self, y: Array) -> tuple[float, Array, Matrix | None]:
        """Its value, gradient and Hessian at y. That is a vector if diagonal, and None if zero."""


@dataclass(frozen=True, eq=False)
class Quadratic:
    """cᵀy + ½ yᵀPy."""

    c: Array
    P: Matrix | None = None

    def expand(self, y: Array) -> tuple[float, Array, Matrix | None]:
        slope = self.c if self.P is None else self.c + self.P @ y
        return float((self.c + slope) @ y / 2), slope, self.P


@dataclass(frozen=True, eq=False)
class LmiProgramme:
    """An objective, semidefinite blocks, Gy ≤ h and Ey = d. G and E are CSR, maybe empty.

    The last rows of G and h belong to second-order cones of the sizes in `second_order`.
    """

    objective: Objective
    blocks: Sequence[Inequality]
    G: Matrix
    h: Array
    E: Matrix | None = None
    d: Array | None = None
    second_order: Sequence[int] = ()

    @cached_property
    def E_transposed(self) -> Matrix:
        """SciPy takes ten times as long to transpose a small matrix as to apply it."""
        return None if self.E is None else self.E.T


def box(lower: Array, upper: Array) -> tuple[Matrix, Array]:
    """G and h for lower ≤ y ≤ upper, without the infinite bounds."""
    n, h = len(lower), np.concatenate([-lower, upper])
    rows = np.flatnonzero(np.isfinite(h))
    entries = np.where(rows < n, -1.0, 1.0), rows % n, np.arange(len(rows) + 1)
    return sp.csr_array(entries, (len(rows), n)), h[rows]
