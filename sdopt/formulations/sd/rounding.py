"""What rounding error may hide in the two objectives of a programme on pairs of bags."""

import math
from typing import Protocol

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array, Indices, squared_row_norms
from sdopt._base.rounding import rounding_error
from sdopt.formulations.sd.rows import BagRows, weighted_gram


class Record(Protocol):
    """The parts of a `BagRecord` that are needed here."""

    @property
    def rows(self) -> BagRows: ...
    @property
    def lam(self) -> float: ...
    @property
    def largest_slope(self) -> float: ...
    def even_part(self, g: Array) -> Array: ...
    def dual_terms(self, slope: Array) -> Array: ...


def primal_error(record: Record, w: Array, g: Array) -> float:
    """How far P(w) may lie above the value that was computed from the scores g."""
    rows = record.rows
    size = float(rows.column_norms @ np.abs(w)) + _norm(rows, rows.offset)
    drift = rounding_error(len(w)) * size  # of the scores, in the norm that c weighs
    steepness = np.minimum(record.largest_slope, (1 + np.abs(g)) / 2) + np.abs(rows.t) / 2
    bend = drift**2 / 4 if math.isinf(record.largest_slope) else drift * min(drift, 1.0)
    terms = rows.c @ (record.even_part(g) + np.abs(rows.t * g)) + record.lam * (w @ w)
    summing = rounding_error(len(g) + len(w)) * terms + rows.linear.error(w)
    return float(drift * _norm(rows, steepness) + bend + summing)


def proved_dual(record: Record, slope: Array, w: Array, pull: Array, wanted: float) -> float:
    """A lower bound on the optimum, from slopes whose pull was computed as `pull`, about λw.

    The dearer of two arguments is tried only if the first does not reach `wanted`.
    """
    rows, lam = record.rows, record.lam
    error = 2 * rounding_error(len(slope)) * rows.pull_terms(slope)
    lower = dual_risk(record, slope) - _penalty(la.norm(np.abs(pull) + error), lam, len(w))
    if lower >= wanted > -math.inf:
        return lower
    edge = record.largest_slope * (1 - rounding_error(1))
    if not rows.linear and np.abs(rows.t).max() / 2 <= edge:
        lower = max(lower, dual_risk(record, rows.t / 2))  # its pull is exactly zero
    target = rows.nearest_pull(lam * w, slope, pull)
    return max(lower, _corrected(record, slope, target, np.abs(pull - target) + error))


def _corrected(record: Record, slope: Array, target: Array, miss: Array) -> float:
    """The bound of slopes near `slope` whose pull is `target`, which it misses by at most `miss`.

    Where λ is tiny against the features, 1/λ magnifies the error in the pull beyond all use. But
    some slopes v + s∘room, with room the distance to the edge of their domain, have no such error.
    They need not be computed: the least ‖s‖ is at most the norm of `miss` in the inverse of
    Fᵀdiag(c∘room)²F. Directions that this matrix lacks are left to the penalty, through λ·scale·I.
    """
    rows, lam = record.rows, record.lam
    room = np.minimum(record.largest_slope - np.abs(slope), 0.5)
    penalty = _penalty(la.norm(target), lam, len(target))
    scale = max(penalty, 1.0)
    if not math.isfinite(penalty) or len(target) > 4 * len(slope):
        return -math.inf
    # Equal columns have equal pulls, so one stands for all, with a share of λ.
    kept, copies = _distinct_columns(np.vstack([rows.F, rows.linear.F]) if rows.linear else rows.F)
    live = miss[kept] > 0
    kept, copies = kept[live], copies[live]
    H = weighted_gram(rows.F, (rows.c * room) ** 2)[np.ix_(kept, kept)]
    H[np.diag_indices_from(H)] *= 1 - rounding_error(len(slope)) * (1 + math.sqrt(len(H)))
    root, failed = la.lapack.dpotrf(H + np.diag(lam * scale / copies), lower=True, clean=True)
    if failed or not len(H):
        return -math.inf
    step = float(miss[kept] @ np.sqrt(squared_row_norms(la.lapack.dtrtri(root, lower=True)[0].T)))
    if not step <= 1:
        return -math.inf
    # The terms are concave, so a share of the way to the edge loses at most that share.
    edges = np.minimum(record.dual_terms(slope - room), record.dual_terms(slope + room))
    loss = step * la.norm(rows.c * np.maximum(record.dual_terms(slope) - edges, 0.0))
    penalty = (math.sqrt(penalty) + step * math.sqrt(scale / 2)) ** 2
    return float(dual_risk(record, slope) - loss - penalty)


def _distinct_columns(F: Array) -> tuple[Indices, Indices]:
    """The first of each group of equal columns, and the size of its group."""
    probe = np.random.default_rng(0).random(len(F))
    keys = np.einsum("i,ij->j", probe, F)  # unlike BLAS, this treats every column alike
    _, firsts, group = np.unique(keys, return_index=True, return_inverse=True)
    leaders = firsts[group]
    for j in np.flatnonzero(leaders != np.arange(len(leaders))):
        if not np.array_equal(F[:, j], F[:, leaders[j]]):
            leaders[j] = j
    return np.unique(leaders, return_counts=True)


def dual_risk(record: Record, slope: Array) -> float:
    """The dual objective without its penalty, rounded down."""
    rows, terms = record.rows, record.dual_terms(slope)
    size = rows.c @ (1 + np.abs(terms) + (np.abs(slope) + np.abs(rows.t)) * np.abs(rows.offset))
    error = 2 * rounding_error(len(slope)) * size + rows.linear.error()
    return float(rows.c @ terms - rows.linear.constant - error)


def _penalty(pull: float, lam: float, features: int) -> float:
    """‖pull‖²/(2λ) for a pull of this norm, rounded up."""
    if pull == 0:
        return 0.0
    return float(pull**2 / (2 * lam) * (1 + 2 * rounding_error(features))) if lam else math.inf


def _norm(rows: BagRows, values: Array) -> float:
    return math.sqrt(rows.c @ values**2)
