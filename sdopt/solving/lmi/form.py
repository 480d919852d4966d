"""A conic programme as the interior-point engine takes it, and what a step on it will cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from sdopt._base.arrays import Array, Matrix
from sdopt.solving.conic.cones import svec
from sdopt.solving.conic.cvxpy_internals import ConicProgram
from sdopt.solving.conic.dualising import Dual, matrix_variables
from sdopt.solving.lmi.coefficients import Coefficients
from sdopt.algorithms.interior_point.path import Iterate, central_path
from sdopt.algorithms.interior_point.programme import Program, Quadratic


@dataclass(frozen=True, eq=False)
class Posed:
    """A programme with symmetric cones, turned into one with LMIs and as few unknowns as may be.

    Attributes
    ----------
    program
        What the engine solves: `original` with its second-order cones as blocks, or its `dual`.
    rows
        The map from the rows of `original` to those with blocks.
    """

    original: ConicProgram
    program: ConicProgram
    rows: Matrix
    dual: Dual | None

    @classmethod
    def of(cls, original: ConicProgram) -> "Posed":
        program, rows = original.with_arrows()
        dual = Dual(program, matrix_variables(program))
        if dual.pays:
            return cls(original, dual.program, rows, dual)
        return cls(original, program, rows, None)

    @cached_property
    def coefficients(self) -> list[Coefficients]:
        A = self.program.A
        return [Coefficients.of(side, A[rows]) for side, rows in self.program.cones.blocks()]

    @property
    def flops(self) -> float:
        """An estimate of the work in one step."""
        program = self.program
        m, p = float(len(program.c)), program.cones.zero
        widths = np.diff(program.A.indptr[p : program.cones.linear + 1]).astype(float)
        newton = m**3 / 3 + 8 * m**2 * p + 4 * m * p**2 + 200 * m**2 + 50 * widths @ widths
        return float(newton + sum(block.flops for block in self.coefficients))

    @property
    def newton_bytes(self) -> float:
        m, p = float(len(self.program.c)), self.program.cones.zero
        return 8 * (4 * m**2 + 5 * m * p)

    @property
    def bytes(self) -> float:
        return self.newton_bytes + sum(block.bytes for block in self.coefficients)

    def path(self, boldness: float) -> Iterator[Iterate]:
        """The engine's iterates, from a start `boldness` times as far out as the data suggest."""
        program, scales, cones = self.program, self._scales, self.program.cones
        A = sp.diags_array(scales[: cones.linear]) @ program.A[: cones.linear]
        b, p = scales * program.b, cones.zero
        # A last row, 0 ≤ size, gives the engine a cone even where the model has none.
        G = sp.vstack([A[p:], sp.csr_array((1, A.shape[1]))], format="csr")
        y = lsqr(A[:p], b[:p], iter_lim=50)[0] if p else np.zeros(A.shape[1])
        size, price = self._sizes(y)
        blocks = [
            coefficients.block(program.b[rows], scales[rows.start])
            for coefficients, (_, rows) in zip(self.coefficients, cones.blocks(), strict=True)
        ]
        objective = Quadratic(program.c, program.P if program.P.count_nonzero() else None)
        equalities = (A[:p], b[:p]) if p else (None, None)
        posed = Program(objective, blocks, G, np.append(b[p : cones.linear], size), *equalities)
        return central_path(posed, y, boldness**2 * size * price, boldness * size)

    def point(self, iterate: Iterate) -> tuple[Array, Array]:
        """The original programme's x and z at an iterate."""
        blocks = [svec((V := block.factor) @ V.T) for block in iterate.blocks]
        z = self._scales * np.concatenate([iterate.v, iterate.linear.z[:-1], *blocks])
        x, z = (iterate.y, z) if self.dual is None else self.dual.recover(iterate.y, z)
        return x, self.rows.T @ z

    @cached_property
    def _equilibrium(self) -> tuple[Array, Array]:
        """Factors for the cones and the variables that bring the largest entries of A near 1."""
        program, sizes = self.program, self.program.cones.sizes
        A = program.absolute.tocoo()
        cone = np.repeat(np.arange(len(sizes)), sizes)[A.row]
        cones, columns = np.ones(len(sizes)), np.ones(len(program.c))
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
        program, (scales, columns) = self.program, self._equilibrium
        room = scales * (program.b - program.A @ y)
        bounds = room[program.cones.zero : program.cones.linear]
        # A bound that holds with room to spare may be a stand-in for infinity, so one is no guide.
        needed = [-bounds.min(initial=0.0), np.abs(y / columns).max()]
        needed += [np.abs(room[rows]).max() for _, rows in program.cones.blocks()]
        size = max(needed) or (np.median(bounds[bounds > 0]) if bounds.any() else 1.0)
        slopes = np.abs(program.c) + abs(program.P) @ (size * columns)
        price = (columns * slopes).max() or 1.0
        return float(size), float(3 * price)
