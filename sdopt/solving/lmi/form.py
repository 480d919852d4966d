"""A conic programme as the interior-point method takes it, and what a step on it will cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from sdopt._base.arrays import Array
from sdopt.algorithms.interior_point.blocks import Block
from sdopt.algorithms.interior_point.path import Iterate, central_path
from sdopt.algorithms.interior_point.programme import LmiProgramme, Quadratic
from sdopt.solving.conic.cones import svec
from sdopt.solving.conic.definitions import Substituted
from sdopt.solving.conic.dualising import Dual, matrix_variables
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.lmi.coefficients import Coefficients


@dataclass(frozen=True, eq=False)
class LmiForm:
    """A programme with symmetric cones, turned into one with LMIs and as few unknowns as may be.

    Attributes
    ----------
    dual
        The dual of `original`, if that is what is solved.
    passes
        The one or the other, without the variables that its equalities define; and then without
        those that the remaining ones define.
    """

    original: ConicProgramme
    dual: Dual | None
    passes: tuple[Substituted, Substituted]

    @classmethod
    def of(cls, original: ConicProgramme) -> "LmiForm":
        dual = Dual(original, matrix_variables(original))
        posed = dual.programme if (pays := dual.pays) else original
        # A variable in a block keeps its coefficient, whose structure a substitution would blur.
        in_blocks = posed.A.indices[posed.A.indptr[posed.cones.linear + sum(posed.cones.soc)] :]
        first = Substituted.of(posed, protected := np.unique(in_blocks))
        second = Substituted.of(first.programme, np.searchsorted(first.kept, protected))
        return cls(original, dual if pays else None, (first, second))

    @property
    def programme(self) -> ConicProgramme:
        """What is solved."""
        return self.passes[1].programme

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
        widths = np.append(widths, np.minimum(programme.cones.soc, m))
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
        programme, scales = self.programme, self._scales
        p = programme.cones.zero
        A, b = sp.diags_array(scales[:p]) @ programme.A[:p], (scales * programme.b)[:p]
        y = lsqr(A, b, iter_lim=50)[0] if p else np.zeros(A.shape[1])
        size, price = self._sizes(y)
        blocks = [
            coefficients.block(programme.b[rows], scales[rows.start])
            for coefficients, (_, rows) in zip(
                self.coefficients, programme.cones.blocks(), strict=True
            )
        ]
        posed = lmi_programme(programme, scales, blocks, size)
        return central_path(posed, y, start_scale**2 * size * price, start_scale * size)

    def point(self, iterate: Iterate) -> tuple[Array, Array]:
        """The original programme's x and z at an iterate."""
        x, z = self.passes[1].recover(iterate.y, self._scales * multipliers(iterate))
        x, z = self.passes[0].recover(x, z)
        return (x, z) if self.dual is None else self.dual.recover(x, z)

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
        needed.append(np.abs(room[programme.cones.linear :]).max(initial=0.0))
        size = max(needed) or (np.median(bounds[bounds > 0]) if bounds.any() else 1.0)
        slopes = np.abs(programme.c) + abs(programme.P) @ (size * columns)
        price = (columns * slopes).max() or 1.0
        return float(size), float(3 * price)


def lmi_programme(
    programme: ConicProgramme, scales: Array, blocks: Sequence[Block], size: float
) -> LmiProgramme:
    """The programme in the method's own terms, with its rows scaled and these as its blocks."""
    cones, p = programme.cones, programme.cones.zero
    end = cones.linear + sum(cones.soc)
    A, b = (
        sp.csr_array(sp.diags_array(scales[:end]) @ programme.A[:end]),
        (scales * programme.b)[:end],
    )
    # A first row, 0 ≤ size, gives the method a cone even where the model has none.
    G = sp.vstack([sp.csr_array((1, A.shape[1])), A[p:]], format="csr")
    objective = Quadratic(programme.c, programme.P if programme.P.count_nonzero() else None)
    E, d = (A[:p], b[:p]) if p else (None, None)
    return LmiProgramme(objective, blocks, G, np.append(size, b[p:]), E, d, cones.soc)


def multipliers(iterate: Iterate) -> Array:
    """The multipliers of the scaled rows of an `lmi_programme`."""
    blocks = [svec((V := block.factor) @ V.T) for block in iterate.blocks]
    second_order = [cone.z for cone in iterate.second_order]
    return np.concatenate([iterate.v, iterate.linear.z[1:], *second_order, *blocks])
