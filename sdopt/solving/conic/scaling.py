"""Rescales a programme so that its numbers are near 1, in whatever units the user wrote it.

Solvers equilibrate A, but leave b alone and scale each cone as a whole. That cannot mend
‖w‖² ≤ 10⁻¹², which compiles to ‖(1 - t, 2w)‖ ≤ 1 + t: there t is lost beside the ones. Here the
scales minimise the squared logarithms of all the entries (Curtis and Reid, 1972), and range over
the maps that keep each cone, among them (1, t) ↦ (k, t/k). They are powers of two, and so exact.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr, spsolve

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt.solving.conic.cones import Cones
from sdopt.solving.conic.programme import ConicProgramme

_NOISE = 1e-14
_OBJECTIVE_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Scaled:
    """A programme whose x is the original's divided by `sizes`, and its objective by `unit`.

    Its rows are `rows` times the original's.
    """

    programme: ConicProgramme
    sizes: Array
    rows: Matrix
    unit: float

    @classmethod
    def of(cls, original: ConicProgramme, sizes: Array, owners: Indices, unit: float = 0) -> Self:
        """`sizes` is NaN where a variable's is to be found, and so is `unit` if it is 0.

        Variables in a semidefinite block get the same size as the others of their owner.
        """
        cones, rotation = original.cones, _rotation(original.cones)
        A, b = sp.csr_array(rotation @ original.A), rotation @ original.b
        A.eliminate_zeros()
        sizes, boosts = _fit(original, A, b, sizes, owners, unit)
        boost = _boost(cones, boosts)
        back = sp.diags_array(1 / rotation.multiply(rotation).sum(axis=1)) @ rotation
        columns = sp.diags_array(sizes)
        A, b = sp.csr_array(back @ (boost @ A) @ columns), back @ (boost @ b)

        largest = np.abs(b)
        np.maximum.at(largest, np.repeat(np.arange(len(b)), np.diff(A.indptr)), np.abs(A.data))
        rows = sp.diags_array(1 / _power_of_two(cones.largest(largest)))
        P, c = sp.csr_array(columns @ original.P @ columns), sizes * original.c
        unit = float(_power_of_two(np.array(unit or max(np.abs(c).max(), P.diagonal().max()))))
        programme = ConicProgramme(
            P / unit, c / unit, original.offset / unit, sp.csr_array(rows @ A), rows @ b, cones
        )
        return cls(programme, sizes, sp.csr_array(rows @ back @ boost @ rotation), unit)

    def multipliers(self, z: Array) -> Array:
        """The original's multipliers from this programme's."""
        return np.asarray(self.unit * (self.rows.T @ z))

    def own_multipliers(self, z: Array) -> Array:
        """The inverse of `multipliers`."""
        return np.atleast_1d(spsolve(self.rows.T.tocsc(), z / self.unit)) if len(z) else z


def _heads(cones: Cones) -> Indices:
    """The first row of each second-order cone that has three or more."""
    sizes = np.array(cones.soc, np.intp)
    return (cones.linear + np.cumsum(sizes) - sizes)[sizes >= 3]


def _exponentials(cones: Cones) -> Indices:
    """The first row of each exponential cone."""
    before = cones.linear + len(cones.soc) + len(cones.psd)
    return int(cones.sizes[:before].sum()) + 3 * np.arange(cones.exp)


def _sparse(diagonal: Array, rows: Indices, columns: Indices, values: Array) -> Matrix:
    each = np.arange(len(diagonal))
    places = np.append(each, rows), np.append(each, columns)
    return sp.csr_array((np.append(diagonal, values), places), (len(each),) * 2)


def _rotation(cones: Cones) -> Matrix:
    """(t, u₁) ↦ (t + u₁, t - u₁), after which a second-order cone reads p·q ≥ ‖the rest‖²."""
    p, diagonal = _heads(cones), np.ones(cones.sizes.sum())
    diagonal[p + 1] = -1.0
    return _sparse(diagonal, np.append(p, p + 1), np.append(p + 1, p), np.ones(2 * len(p)))


def _boost(cones: Cones, factors: Array) -> Matrix:
    """(p, q) ↦ (kp, q/k) in the rotated cones, and (x, y, z) ↦ (x + y·log k, y, kz)."""
    p, x, diagonal = _heads(cones), _exponentials(cones), np.ones(cones.sizes.sum())
    k, shear = factors[: len(p)], factors[len(p) :]
    diagonal[p], diagonal[p + 1], diagonal[x + 2] = k, 1 / k, shear
    return _sparse(diagonal, x, x + 1, np.log(shear))


def _fit(
    original: ConicProgramme, A: Matrix, b: Array, sizes: Array, owners: Indices, unit: float
) -> tuple[Array, Array]:
    """Every variable's size and every cone's boost, by least squares on the logarithms."""
    cones, m, unknown = original.cones, len(sizes), np.isnan(sizes)
    p, x, count = _heads(cones), _exponentials(cones), len(cones.sizes)
    known = _power_of_two(np.where(unknown, 1.0, sizes))
    if not (unknown.any() or len(p) or len(x)):
        return known, np.zeros(0)

    # Rows that scale alike form a group, and so do columns: b and those of known size are one.
    cone = np.repeat(np.arange(count), cones.sizes)
    boosted = np.concatenate([p, p + 1, x + 2])
    row_group = cone.copy()
    row_group[boosted] = count + np.arange(len(boosted))
    column_group = np.arange(m)
    for _, rows in cones.blocks():
        shared = np.isin(owners, owners[A[rows].indices])
        column_group[shared] = np.searchsorted(owners, owners[shared])
    column_group[~unknown] = m
    entries = A.tocoo()
    keys = row_group[np.append(entries.row, np.flatnonzero(b))] * (m + 1)
    keys += np.append(column_group[entries.col], np.full(np.count_nonzero(b), m))
    keys, which = np.unique(keys, return_inverse=True)
    largest = np.zeros(len(keys))
    np.maximum.at(largest, which, np.abs(np.append(entries.data * known[entries.col], b[b != 0])))
    row, column = np.divmod(keys, m + 1)
    in_row, in_column = np.zeros(count + len(boosted)), np.zeros(m + 1)
    np.maximum.at(in_row, row, largest)
    np.maximum.at(in_column, column, largest)
    counts = (column == m) | (largest > _NOISE * np.minimum(in_row[row], in_column[column]))
    row, column, largest = row[counts], column[counts], largest[counts]

    # The unknowns are the logarithms of the cones' scales, the boosts, the sizes, and 1/unit.
    k = np.arange(len(p))
    signs = np.concatenate([np.ones(len(p)), -np.ones(len(p)), np.ones(len(x))])
    places = count + np.arange(len(boosted)), np.concatenate([k, k, len(p) + np.arange(len(x))])
    boosts = sp.csr_array((signs, places), (count + len(boosted), len(p) + len(x)))
    scales = sp.eye_array(count, format="csr")[np.append(np.arange(count), cone[boosted])]
    each_size = sp.eye_array(m + 1, m, format="csr")
    costly, curved = np.flatnonzero(original.c), np.flatnonzero(original.P.diagonal())
    costs = np.append((original.c * known)[costly], (original.P.diagonal() * known**2)[curved])
    in_objective = sp.vstack([each_size[column_group[costly]], 2 * each_size[column_group[curved]]])
    per_unit = sp.csr_array(np.full((len(costs), 1), 0.0 if unit else 1.0))
    design = sp.block_array(
        [
            [scales[row], boosts[row], each_size[column], None],
            [None, None, _OBJECTIVE_WEIGHT * in_objective, _OBJECTIVE_WEIGHT * per_unit],
        ],
        format="csr",
    )
    wanted = -np.append(np.log2(largest), _OBJECTIVE_WEIGHT * np.log2(np.abs(costs) / (unit or 1)))
    norms = np.sqrt(np.maximum(design.multiply(design).sum(axis=0), 1e-4))
    found = lsqr(design @ sp.diags_array(1 / norms), wanted, atol=1e-4, btol=1e-6, iter_lim=200)[0]
    factors = np.exp2(np.clip(np.round(found / norms), -200, 200))
    return np.where(unknown, factors[-1 - m :][column_group], known), factors[count : -1 - m]


def _power_of_two(values: Array) -> Array:
    """The nearest, and 1 in place of 0."""
    return np.asarray(np.exp2(np.round(np.log2(np.where(values > 0, values, 1.0)))))
