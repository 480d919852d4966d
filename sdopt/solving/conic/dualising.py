"""Turns a programme in a large semidefinite variable into its dual, which has few variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sdopt._base.arrays import Array, Indices
from sdopt.solving.conic.cones import Cones
from sdopt.solving.conic.programme import ConicProgramme


def matrix_variables(programme: ConicProgramme) -> NDArray[np.bool_]:
    """Marks the rows of each block that is a variable: one x_j of its own in every entry."""
    A, marked = programme.A, np.zeros(len(programme.b), bool)
    taken = programme.P.diagonal() > 0
    for _, rows in programme.cones.blocks():
        starts = A.indptr[rows.start : rows.stop + 1]
        own = A.indices[starts[0] : starts[-1]]
        if (np.diff(starts) == 1).all() and len(set(own)) == len(own) and not taken[own].any():
            marked[rows] = taken[own] = True
    return marked


@dataclass(frozen=True, eq=False)
class Dual:
    """The dual of `primal` as a minimisation, without the multipliers of the `marked` rows.

    Stationarity in a matrix variable makes its multiplier an affine function of the others, so its
    block becomes an LMI in those. The variables are the other multipliers, then the x_j that have
    curvature. The rows are stationarity in the other x_j, then the cones of `primal`.
    """

    primal: ConicProgramme
    marked: NDArray[np.bool_]

    @property
    def pays(self) -> bool:
        """Whether the dual has fewer unknowns, counting variables and equalities."""
        primal, eliminated = self.primal, int(self.marked.sum())
        multipliers, curved = len(primal.b) - eliminated, np.count_nonzero(primal.P.diagonal())
        fewer = bool(multipliers + curved < eliminated + primal.cones.zero)
        return fewer and multipliers > 0 and eliminated > 0

    @cached_property
    def _entries(self) -> tuple[Indices, Array, Indices]:
        """The variable and its coefficient in each marked row, and the other variables."""
        own = self.primal.A[self.marked]
        return own.indices, own.data, np.setdiff1d(np.arange(own.shape[1]), own.indices)

    @cached_property
    def programme(self) -> ConicProgramme:
        primal, marked, cones = self.primal, self.marked, self.primal.cones
        own, slopes, others = self._entries
        curved = np.flatnonzero(primal.P.diagonal() > 0)
        # With y the dual's variables, Px + Aᵀz is forces·y + (the marked rows' share).
        forces = sp.hstack([primal.A[~marked].T, primal.P[:, curved]], format="csr")
        identity = sp.eye_array(len(marked), format="csr")
        kept = sp.hstack([identity[:, ~marked], sp.csr_array((len(marked), len(curved)))])
        solved = identity[:, marked] @ sp.diags_array(-1 / slopes)
        # z = z0 + Z·y
        z0, Z = solved @ primal.c[own], sp.csr_array(kept + solved @ forces[own])
        free = sp.csr_array(((~marked).sum(),) * 2)
        return ConicProgramme(
            P=sp.block_diag([free, primal.P[curved][:, curved]], format="csr"),
            c=Z.T @ primal.b,
            offset=float(z0 @ primal.b - primal.offset),
            A=sp.vstack([-forces[others], -Z[cones.zero :]], format="csr"),
            b=np.append(primal.c[others], z0[cones.zero :]),
            cones=Cones(len(others), cones.nonneg, cones.soc, cones.psd),
        )

    def recover(self, y: Array, multipliers: Array) -> tuple[Array, Array]:
        """The primal's x and z from the dual's point and multipliers."""
        own, slopes, others = self._entries
        dual, equalities = self.programme, self.primal.cones.zero
        z = np.append(y[:equalities], (dual.b - dual.A @ y)[len(others) :])
        slack = np.append(np.zeros(equalities), multipliers[len(others) :])
        x = np.empty(len(self.primal.c))
        x[others], x[own] = (
            multipliers[: len(others)],
            (self.primal.b - slack)[self.marked] / slopes,
        )
        return x, z
