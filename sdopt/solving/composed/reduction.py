"""A compiled remainder, with a smaller matrix for each that its constraints make singular."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Indices, Mask, Matrix
from sdopt._base.rounding import ROUNDING
from sdopt.solving.conic.face_basis import entries_of, face_basis
from sdopt.solving.conic.matrix_link import MatrixLink
from sdopt.solving.conic.programme import ConicProgramme


@dataclass(frozen=True, eq=False)
class Reduced:
    """A compiled programme on the faces of its matrices: the compiled x is `basis` times its own.

    Attributes
    ----------
    rows
        The compiled rows that it keeps. The others hold on the whole face.
    unpriced
        Marks the compiled rows that make a matrix singular, and so have no dual.
    owners
        The variable that each column belongs to.
    """

    programme: ConicProgramme
    basis: Matrix | None
    rows: Indices
    unpriced: Mask
    owners: Indices

    def on_face(
        self, link: MatrixLink, columns: Indices, owners: Indices
    ) -> tuple[Self, MatrixLink, Indices]:
        """With one more matrix reduced, whose links are in these columns; and its new links."""
        programme, cones = self.programme, self.programme.cones
        inside = sp.csr_array(programme.A[: cones.linear][:, columns])
        rows = np.flatnonzero(
            np.diff(inside.indptr) == np.diff(programme.A.indptr[: cones.linear + 1])
        )
        P, spent = face_basis(
            link, inside[rows], programme.b[rows], rows < cones.zero, owners[self.rows[rows]]
        )
        if P.shape[1] == link.side:
            return self, link, columns

        # The old columns stay, empty, so that those of the other pieces keep their numbers.
        T, m = entries_of(link, P), len(programme.c)
        places = np.unique(T.indices)
        others = sp.diags_array(1.0 - np.isin(np.arange(m), columns))
        B = sp.hstack(
            [others, sp.eye_array(m, format="csc")[:, columns] @ T[:, places]], format="csr"
        )
        A = sp.csr_array(programme.A @ B)
        A = sp.csr_array(A.multiply(abs(A) > ROUNDING * (programme.absolute @ abs(B))))
        A.eliminate_zeros()
        void = rows[(np.diff(A.indptr)[rows] == 0) & (programme.b[rows] == 0)]
        kept, cones = np.delete(np.arange(len(programme.b)), void), cones.without(void)
        quadratic = sp.csr_array(B.T @ programme.P @ B)
        unpriced = self.unpriced.copy()
        unpriced[self.rows[rows[spent]]] = True
        reduced = type(self)(
            ConicProgramme(
                quadratic, B.T @ programme.c, programme.offset, A[kept], programme.b[kept], cones
            ),
            B if self.basis is None else self.basis @ B,
            self.rows[kept],
            unpriced,
            np.append(self.owners, np.full(len(places), self.owners[-1] + 1)),
        )
        return reduced, MatrixLink.of(P, places), m + np.arange(len(places))
