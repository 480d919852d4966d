"""A conic programme as the interior-point method takes it, and what a step on it will cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from sdopt._base.arrays import Array, Matrix
from sdopt.algorithms.interior_point.path import Iterate, central_path
from sdopt.algorithms.interior_point.programme import LmiProgramme, Quadratic
from sdopt.solving.conic.cones import svec
from sdopt.solving.conic.dualising import Dual, matrix_variables
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.lmi.coefficients import Coefficients


@dataclass(frozen=True, eq=False)
class LmiForm:
    """A programme with symmetric cones, turned into one with LMIs and as few unknowns as may be.

    Attributes
    ----------
    programme
        What is solved: `original` with its second-order cones as blocks, or its `dual`.
    rows
        The map from the rows of `original` to those with blocks.
    """

    original: ConicProgramme
    programme: ConicProgramme
    rows: Matrix
    dual: Dual | None

    @classmethod
    def of(cls, original: ConicProgramme) -> "LmiForm":
        programme, rows = original.with_arrows()
        dual = Dual(programme, matrix_variables(programme))
        if dual.pays:
            return cls(original, dual.programme, rows, dual)
        return cls(original, programme, rows, None)

    @cached_property
    def coefficients(self) -> list[Coefficients]:
        A = self.programme.A
        return [Coefficients.of(side, A[rows]) for side, rows in self.programme.cones.blocks()]

    @property
    def flops(self) -> float:
        """An estimate of the work in one step."""
        programme = self.programme
        m, p = float(len(programme.c)), programme.cones.zero
        widths = np.diff(programme.A.indptr[p : programme.cones.linear + 1]).astype(float)
        newton = m**3 / 3 + 8 * m**2 * p + 4 * m * p**2 + 200 * m**2 + 50 * widths @ widths
        return float(newton + sum(block.flops for block in self.coefficients))

    @property
    def newton_bytes(self) -> float:
        m, p = float(len(self.programme.c)), self.programme.cones.zero
        return 8 * (4 * m**2 + 5 * m * p)

    @property
    def bytes(self) -> float:
        return self.newton_bytes + sum(block.bytes for block in self.coefficients)

    def path(self, start_scale: float) -> Iterator[Iterate]:
        """The iterates, from a start `start_scale` times as far out as the data suggest."""
        programme, scales, cones = self.programme, self._scales, self.programme.cones
        A = sp.diags_array(scales[: cones.linear]) @ programme.A[: cones.linear]
        b, p = scales * programme.b, cones.zero
        # A last row, 0 ≤ size, gives the method a cone even where the model has none.
        G = sp.vstack([A[p:], sp.csr_array((1, A.shape[1]))], format="csr")
        y = lsqr(A[:p], b[:p], iter_lim=50)[0] if p else np.zeros(A.shape[1])
        size, price = self._sizes(y)
        blocks = [
            coefficients.block(programme.b[rows], scales[rows.start])
            for coefficients, (_, rows) in zip(self.coefficients, cones.blocks(), strict=True)
        ]
        objective = Quadratic(programme.c, programme.P if programme.P.count_nonzero() else None)
        equalities = (A[:p], b[:p]) if p else (None, None)
        posed = LmiProgramme(
            objective, blocks, G, np.append(b[p : cones.linear], size), *equalities
        )
        return central_path(posed, y, start_scale**2 * size * price, start_scale * size)

    def point(self, iterate: Iterate) -> tuple[Array, Array]:
        """The original programme's x and z at an iterate."""
        blocks = [svec((V := block.factor) @ V.T) for block in iterate.blocks]
        z = self._scales * np.concatenate([iterate.v, iterate.linear.z[:-1], *blocks])
        x, z = (iterate.y, z) if self.dual is None else self.dual.recover(iterate.y, z)
        return x, self.rows.T @ z

    @cached_property
    def _equilibrium(self) -> tuple[Array, Array]:
        """Factors for the cones and the variables that bring the largest entries of A near 1."""
        programme, sizes = self.programme, self.programme.cones.sizes
        A = programme.absolute.tocoo()
        cone = np.repeat(np.arange(len(sizes)), sizes)[A.row]
        cones, columns = np.ones(len(sizes)), np.ones(len(programme.c))
        for factors, owner in [(columns, A.col), (cones, cone)] * 2:
            largest = np.zeros(len(factors))
            np.maximum.at(largest, owner, A.data * cones[cone] * columns[A.col])
            factors /= np.where(largest > 0, largest, 1.0)
        return np.repeat(cones, sizes), columns

    @property
    def _scales(self) -> Array:
        return self._equilibrium[0]

    def _sizes(self, y: Array) -> tuple[float, float]:
        """Generous guesses at the slacks and at the multipliers, in the scaled rows."""
        programme, (scales, columns) = self.programme, self._equilibrium
        room = scales * (programme.b - programme.A @ y)
        bounds = room[programme.cones.zero : programme.cones.linear]
        # A bound that holds with room to spare may be a stand-in for infinity, so one is no guide.
        needed = [-bounds.min(initial=0.0), np.abs(y / columns).max()]
        needed += [np.abs(room[rows]).max() for _, rows in programme.cones.blocks()]
        size = max(needed) or (np.median(bounds[bounds > 0]) if bounds.any() else 1.0)
        slopes = np.abs(programme.c) + abs(programme.P) @ (size * columns)
        price = (columns * slopes).max() or 1.0
        return float(size), float(3 * price)
