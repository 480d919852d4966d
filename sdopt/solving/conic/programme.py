"""The standard form of a conic programme."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.memory import require_memory
from sdopt.solving.conic.cones import Cones, arrow, svec


@dataclass(frozen=True, eq=False)
class ConicProgramme:
    """The pair

    primal   minimise   ½xᵀPx + cᵀx + offset    subject to  b - Ax ∈ K
    dual     maximise  -½xᵀPx - bᵀz + offset    subject to  Px + c + Aᵀz = 0,  z ∈ K*
    """

    P: Matrix
    c: Array
    offset: float
    A: Matrix
    b: Array
    cones: Cones

    @classmethod
    def of(cls, A: Matrix, b: Array, cones: Cones, c: Array | None = None) -> "ConicProgramme":
        """With a linear objective, or none."""
        m = A.shape[1]
        return cls(sp.csr_array((m, m)), np.zeros(m) if c is None else c, 0.0, A, b, cones)

    @cached_property
    def absolute(self) -> Matrix:
        """|A|, entry by entry."""
        return abs(self.A)

    def objective(self, x: Array) -> float:
        return float(self.c @ x + x @ (self.P @ x) / 2 + self.offset)

    def gradient(self, x: Array, z: Array) -> Array:
        """Px + c + Aᵀz, the gradient of the Lagrangian."""
        return np.asarray(self.P @ x + self.c + self.A.T @ z)

    @cached_property
    def bounding_rows(self) -> tuple[Indices, Indices, Array]:
        """The linear rows that hold a single variable, with that variable and its coefficient."""
        rows = np.flatnonzero(np.diff(self.A.indptr[: self.cones.linear + 1]) == 1)
        return rows, self.A.indices[self.A.indptr[rows]], self.A.data[self.A.indptr[rows]]

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value that those rows allow each variable."""
        rows, columns, slopes = self.bounding_rows
        limits, is_equality = self.b[rows] / slopes + 0.0, rows < self.cones.zero
        lower, upper = np.full(len(self.c), -np.inf), np.full(len(self.c), np.inf)
        np.maximum.at(lower, columns, np.where(is_equality | (slopes < 0), limits, -np.inf))
        np.minimum.at(upper, columns, np.where(is_equality | (slopes > 0), limits, np.inf))
        return lower, upper

    @cached_property
    def epigraph_entries(self) -> tuple[Indices, Indices, Array]:
        """The entries of A in those columns whose growth only loosens linear inequalities."""
        A, cones = self.A.tocoo(), self.cones
        loosens = (A.data < 0) & (A.row >= cones.zero) & (A.row < cones.linear)
        chosen = np.bincount(A.col, ~loosens, len(self.c))[A.col] == 0
        return A.row[chosen], A.col[chosen], A.data[chosen]

    def absorbing(self, z: Array, imbalance: Array) -> Array:
        """z, with the multipliers of those rows moved to cancel `imbalance` where they can."""
        rows, columns, slopes = self.bounding_rows
        moved = z[rows] - imbalance[columns] / slopes
        able = np.flatnonzero((moved >= 0) | (rows < self.cones.zero))
        able = able[np.argsort(-np.abs(z[rows] * slopes)[able], kind="stable")]
        chosen = able[np.unique(columns[able], return_index=True)[1]]
        z = z.copy()
        z[rows[chosen]] = moved[chosen]
        return z

    def with_arrows(self) -> tuple["ConicProgramme", Matrix]:
        """The same programme with each ‖u‖ ≤ t as [t uᵀ; u tI] ⪰ 0, and the map T of the rows.

        Multipliers come back as Tᵀz.
        """
        cones = self.cones
        if not cones.soc:
            return self, sp.eye_array(len(self.b), format="csr")
        what = f"A second-order cone of size {max(cones.soc):,} as a block"
        require_memory(100 * sum(float(n) ** 2 for n in cones.soc), what, "Use Clarabel or SCS.")
        rest = len(self.b) - cones.linear - sum(cones.soc)
        pieces = [sp.eye_array(cones.linear), *map(arrow, cones.soc), sp.eye_array(rest)]
        T = sp.block_diag(pieces, format="csr")
        cones = replace(cones, soc=(), psd=[*cones.soc, *cones.psd])
        return replace(self, A=T @ self.A, b=T @ self.b, cones=cones), T

    def without_objective(self) -> "ConicProgramme":
        """The question whether the constraints can be met."""
        return replace(self, P=sp.csr_array(self.P.shape), c=np.zeros_like(self.c), offset=0.0)


def symmetric_entries(
    side: int, k: Indices, i: Indices, j: Indices, values: Array | float
) -> Matrix:
    """The columns svec(F_k), where F_k has these values at (i, j) and (j, i), for i ≥ j."""
    weighted = values * np.where(i == j, 1.0, np.sqrt(2))
    return sp.csr_array((weighted, (i * (i + 1) // 2 + j, k)), (side * (side + 1) // 2, k[-1] + 1))


def one_block(gains: Array, G: Matrix, h: Array, constant: Array, F: Matrix) -> ConicProgramme:
    """max gainsᵀy s.t. Gy ≤ h and constant + Σ y_k F_k ⪰ 0."""
    A, b = sp.vstack([G, -F], format="csr"), np.append(h, svec(constant))
    A.eliminate_zeros()
    cones = Cones(nonneg=len(h), psd=[len(constant)])
    return ConicProgramme.of(A, b, cones, -gains)
