"""The remainder's half of a round of splitting: its proximal step, less what the pieces take."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Mask
from sdopt.solving.composed.split import Split
from sdopt.solving.conic.definitions import Substituted
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.conic.proximal import Proximal
from sdopt.solving.piece import Box, Iteration


class Coupling:
    """Its arguments are in the model's units, and its x and z in the scaled remainder's."""

    def __init__(self, split: Split) -> None:
        self._split, programme, cones = split, split.programme, split.programme.cones
        bounds, bounded, _ = programme.bounding_rows
        self._alone, self._handed = np.zeros(len(programme.c), bool), []
        for k in range(len(split.pieces)):
            alone, rows = _left_to(split, k)
            self._alone |= alone
            self._handed.append(rows)
        taken = np.concatenate([bounds[self._alone[bounded]], *self._handed])
        self._rows = np.delete(np.arange(len(programme.b)), taken)
        self._kept = kept = np.flatnonzero(~self._alone)
        cones = cones.without(taken)
        P, A = programme.P[kept][:, kept], programme.A[self._rows][:, kept]
        rest = ConicProgramme(P, programme.c[kept], 0.0, A, programme.b[self._rows], cones)
        self._substituted = Substituted.of(rest, np.flatnonzero(split.is_link[kept]))
        self._solved = kept[self._substituted.kept]
        self._proximal = Proximal(self._substituted.programme, split.is_link[self._solved])

    def box(self, k: int, z: Array | None) -> Box:
        """What piece k is told of the remainder, and of its earlier multipliers."""
        programme, scaled = self._split.programme, self._split.scaled
        columns, rows = self._split.columns[k], self._handed[k]
        sizes, most = scaled.sizes[columns], programme.b[rows]
        lower, upper = (sizes * side[columns] for side in programme.bounds)
        cost = scaled.unit * programme.c[columns] / sizes
        G = sp.csr_array(programme.A[rows][:, columns] @ sp.diags_array(1 / sizes))
        least = np.where(rows < programme.cones.zero, most, -np.inf)
        earlier = None
        if z is not None:
            earlier = cost + scaled.unit * (z @ programme.A)[columns] / sizes, scaled.unit * z[rows]
        return Box(lower, upper, cost, self._alone[columns], G, least, most, earlier)

    def nearest(
        self, targets: Sequence[Array], steps: Sequence[Array], tol: float
    ) -> tuple[Array, Array] | None:
        """The scaled x and z that minimise R + ½Σ(links - target)²/step; None if there are none."""
        split, scaled = self._split, self._split.scaled
        w, q, x = np.zeros((3, len(scaled.sizes)))
        for columns, target, step in zip(split.columns, targets, steps, strict=True):
            sizes = scaled.sizes[columns]
            w[columns] += (weight := sizes**2 / (step * scaled.unit))
            q[columns] -= weight * target / sizes
            x[columns] = target / sizes
        found = self._proximal.solve(w[self._solved], q[self._solved], tol)
        if found.status in ("infeasible", "unbounded"):
            return None
        z = np.zeros(len(split.programme.b))
        x[self._kept], z[self._rows] = self._substituted.recover(found.x, found.z)
        return np.clip(x, *split.programme.bounds), z

    def priced(self, x: Array, z: Array, iterations: Sequence[Iteration]) -> Array:
        """z, with the multipliers of the rows and the bounds that the pieces took over."""
        split, scaled, z = self._split, self._split.scaled, z.copy()
        for rows, iteration in zip(self._handed, iterations, strict=True):
            z[rows] = iteration.prices / scaled.unit
        imbalance, (lower, upper) = split.programme.gradient(x, z), split.programme.bounds
        for columns, iteration in zip(split.columns, iterations, strict=True):
            imbalance[columns] -= iteration.tilt * scaled.sizes[columns] / scaled.unit
        pressed = np.isclose(x, np.where(imbalance > 0, lower, upper), rtol=1e-12, atol=0)
        return split.programme.absorbing(z, imbalance * (self._alone & pressed))


def _left_to(split: Split, k: int) -> tuple[Mask, Indices]:
    """Marks the columns that piece k takes over, and lists the rows on them other than bounds."""
    programme, m = split.programme, len(split.programme.c)
    readers = np.bincount(np.concatenate(split.columns), minlength=m)
    alone = np.isin(np.arange(m), split.columns[k]) & (readers == 1) & (programme.P.diagonal() == 0)
    is_linear = np.arange(len(programme.b)) < programme.cones.linear
    is_bound = is_linear & (np.diff(programme.A.indptr) <= 1)
    while True:
        handed = is_linear & ~is_bound & (programme.absolute @ ~alone == 0)
        handed &= split.pieces[k].takes_rows
        if not (tied := alone & (~(is_bound | handed) @ programme.absolute > 0)).any():
            return alone, np.flatnonzero(handed)
        alone &= ~tied
