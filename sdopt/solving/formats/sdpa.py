"""The sparse SDPA format: minimise cᵀy subject to Σ y_k F_k - F_0 ⪰ 0, in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt.solving.conic.cones import svec, triangle
from sdopt.solving.conic.programme import ConicProgramme


@dataclass(frozen=True, eq=False)
class SdpaFile:
    """A programme with linear and semidefinite cones only, and a linear objective.

    Its semidefinite blocks come first. A last, diagonal block holds the inequalities, each
    equality as two of them, and y_last ≥ offset, which carries the objective's constant.
    """

    programme: ConicProgramme
    comments: Sequence[str] = ()

    @cached_property
    def used(self) -> Indices:
        """The variables that appear in a constraint. Readers refuse any other."""
        return np.flatnonzero(
            np.bincount(self.programme.A.indices, minlength=len(self.programme.c))
        )

    @property
    def block_sizes(self) -> list[int]:
        """As in the file: a negative size marks the diagonal block."""
        cones = self.programme.cones
        diagonal = cones.linear + cones.zero + (self.programme.offset != 0)
        return [*cones.psd, -diagonal] if diagonal else [*cones.psd]

    def lines(self) -> Iterator[str]:
        programme, sizes, constant = self.programme, self.block_sizes, self.programme.offset != 0
        costs = programme.c[self.used].tolist() + [1.0] * constant
        yield from (f"* {comment}" for comment in self.comments)
        yield from (str(len(costs)), str(len(sizes)), " ".join(map(str, sizes)))
        yield " ".join(map(repr, costs))

        F = -sp.hstack(
            [sp.csr_array(programme.b[:, None]), programme.A[:, self.used]], format="csr"
        )
        for block, (n, rows) in enumerate(programme.cones.blocks(), 1):
            yield from _entries(F[rows], block, *triangle(n))
        diagonal = sp.vstack([F[: programme.cones.linear], -F[: programme.cones.zero]])
        places = np.arange(diagonal.shape[0])
        yield from _entries(diagonal, len(sizes), places, places, np.ones(len(places)))
        if constant:
            corner = f"{len(sizes)} {-sizes[-1]} {-sizes[-1]}"
            yield from (f"0 {corner} {programme.offset!r}", f"{len(costs)} {corner} 1.0")

    def point(self, y: Array, X: Sequence[Array]) -> tuple[Array, Array]:
        """The programme's x and z from a solver's y and blocks, the diagonal one as a vector."""
        cones = self.programme.cones
        x = np.zeros(len(self.programme.c))
        x[self.used] = y[: len(self.used)]
        diagonal = np.array(X[-1] if len(X) > len(cones.psd) else [], dtype=float)
        diagonal[: cones.zero] -= diagonal[cones.linear : cones.linear + cones.zero]
        return x, np.concatenate([diagonal[: cones.linear], *map(svec, X[: len(cones.psd)])])


def _entries(F: Matrix, block: int, i: Indices, j: Indices, weights: Array) -> Iterator[str]:
    """The lines of one block. F has a row for each place (i ≥ j) and a column for each matrix."""
    F = sp.csc_array(F).tocoo()
    columns = F.col, j[F.row] + 1, i[F.row] + 1, F.data / weights[F.row]
    for k, row, column, value in zip(*(entries.tolist() for entries in columns), strict=True):
        yield f"{k} {block} {row} {column} {value!r}"
