"""Substitutes away the variables that an equality merely defines, such as t = x - a."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt.solving.conic.programme import ConicProgramme

_LEAST_PIVOT = 1e-3
_MOST_FILL = 64


@dataclass(frozen=True, eq=False)
class Substituted:
    """`original` with x = origin + basis·x', and without the equalities that this satisfies.

    Attributes
    ----------
    rows, defined
        Those equalities, and the variable that each defines.
    kept
        The variables of `original` that x' consists of.
    """

    original: ConicProgramme
    programme: ConicProgramme
    rows: Indices
    defined: Indices
    kept: Indices
    origin: Array
    basis: Matrix

    @classmethod
    def of(cls, original: ConicProgramme, protected: Indices) -> Self:
        """Substitute any variables but the `protected`."""
        A, b, m = original.A, original.b, len(original.c)
        rows, defined, pivots = _definitions(original, protected)
        kept = np.delete(np.arange(m), defined)
        if not len(rows):
            return cls(original, original, rows, defined, kept, np.zeros(m), sp.eye_array(m))
        solved = sp.csr_array((1 / pivots, (defined, np.arange(len(rows)))), (m, len(rows)))
        origin = solved @ b[rows]
        basis = sp.csr_array(sp.eye_array(m, format="csr") - solved @ A[rows])[:, kept]
        others = np.delete(np.arange(len(b)), rows)
        programme = ConicProgramme(
            sp.csr_array(basis.T @ original.P @ basis),
            basis.T @ (original.c + original.P @ origin),
            original.objective(origin),
            sp.csr_array(A[others] @ basis),
            (b - A @ origin)[others],
            replace(original.cones, zero=original.cones.zero - len(rows)),
        )
        return cls(original, programme, rows, defined, kept, origin, basis)

    def recover(self, x: Array, z: Array) -> tuple[Array, Array]:
        """The original's point and multipliers."""
        original, rows, defined = self.original, self.rows, self.defined
        if not len(rows):
            return x, z
        x, z = self.origin + self.basis @ x, np.insert(z, rows - np.arange(len(rows)), 0.0)
        z[rows] = -original.gradient(x, z)[defined] / original.A[rows, defined]
        return x, z


def _definitions(programme: ConicProgramme, protected: Indices) -> tuple[Indices, Indices, Array]:
    """Equalities, each with a variable that is in no other, and that variable's coefficient."""
    A, m = programme.A, len(programme.c)
    widths = np.diff(A.indptr[: programme.cones.zero + 1])
    row, column = np.repeat(np.arange(len(widths)), widths), A.indices[: widths.sum()]
    values, largest = A.data[: len(row)], np.zeros(len(widths))
    np.maximum.at(largest, row, np.abs(values))
    uses = (
        np.bincount(A.indices, minlength=m)
        - 1
        + widths.max(initial=0) * np.diff(programme.P.indptr)
    )
    usable = np.flatnonzero(
        (np.bincount(column, minlength=m)[column] == 1)
        & (np.abs(values) >= _LEAST_PIVOT * largest[row])
        & ((widths[row] - 2) * (uses[column] - 1) <= _MOST_FILL)
        & ~np.isin(column, protected)
    )
    usable = usable[np.lexsort((uses[column[usable]], -np.abs(values[usable])))]
    chosen = usable[np.unique(row[usable], return_index=True)[1]][: m - 1]
    return row[chosen], column[chosen], values[chosen]
