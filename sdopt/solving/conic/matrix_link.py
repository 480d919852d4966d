"""The entries of a semidefinite variable that the rest of a model reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.rounding import rounding_error
from sdopt.solving.conic.cones import triangle


@dataclass(frozen=True, eq=False)
class MatrixLink:
    """M = PNPᵀ with N ⪰ 0, and the entries N_ij with i ≥ j that are links, in the order of svec.

    P is the identity unless the constraints make M singular.
    """

    P: Matrix
    i: Indices
    j: Indices

    @classmethod
    def of(cls, P: Matrix, places: Indices) -> "MatrixLink":
        """From the entries' places in svec(N)."""
        i = ((np.sqrt(8.0 * places + 1) - 1) / 2).astype(np.intp)
        return cls(sp.csr_array(P), i, places - i * (i + 1) // 2)

    def __len__(self) -> int:
        return len(self.i)

    @property
    def side(self) -> int:
        """Of N."""
        return int(self.P.shape[1])

    @property
    def is_reduced(self) -> bool:
        return bool(self.P.shape[0] > self.side)

    @cached_property
    def places(self) -> Indices:
        return place(self.i, self.j)

    def lifted(self, N: Array) -> Array:
        """PNPᵀ."""
        return np.asarray(self.P @ (self.P @ N).T) if self.is_reduced else N

    def restricted(self, A: Array) -> Array:
        """PᵀAP."""
        return np.asarray(self.P.T @ (self.P.T @ A).T) if self.is_reduced else A

    def pulled_back(self, M: Array) -> Array:
        """The N for which PNPᵀ is nearest to M."""
        if not self.is_reduced:
            return M
        inverse = la.pinv(self.P.toarray())
        return np.asarray(inverse @ M @ inverse.T)

    def matrix(self, tilt: Array) -> Matrix:
        """The symmetric Y with tr(YN) = tiltᵀ(the links)."""
        half = sp.csr_array((tilt / 2, (self.i, self.j)), (self.side,) * 2)
        return half + half.T

    def completed(self, N: Array | None, links: Array) -> tuple[Array, Array] | None:
        """N with these links written into it, and a factor, if it is semidefinite to rounding."""
        if N is None:
            return None
        N = (N + N.T) / 2
        N[self.i, self.j] = N[self.j, self.i] = links
        lift = rounding_error(self.side) * N.diagonal() + np.finfo(float).tiny
        root, failed = la.lapack.dpotrf(N + np.diag(lift), lower=True, overwrite_a=True, clean=True)
        return None if failed else (N, root)

    def block(self, side: int, links: int) -> tuple[Matrix, Indices]:
        """The rows A with -Ax = svec(B), for a matrix B with N in its corner; and B's columns.

        The entries of B that are no links are variables of their own, after all `links` links.
        """
        weights = triangle(side)[2]
        columns = np.full(len(weights), -1)
        columns[self.places] = np.arange(len(self))
        columns[columns < 0] = links + np.arange(len(weights) - len(self))
        shape = len(weights), links + len(weights) - len(self)
        return sp.csr_array((-weights, columns, np.arange(len(weights) + 1)), shape), columns


def place(i: Indices, j: Indices) -> Indices:
    """Where svec holds the entry (i, j) of a symmetric matrix."""
    low, high = np.minimum(i, j).astype(np.intp), np.maximum(i, j).astype(np.intp)
    return high * (high + 1) // 2 + low
