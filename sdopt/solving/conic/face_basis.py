"""Facial reduction for the linear constraints that make M ⪰ 0 singular: ties, and Ma = 0.

With a unit diagonal, M_ij = ±1 makes row j equal to ± row i. No M is then strictly feasible, the
dual optimum is in general not attained, and any solver loses half of its digits. Writing M = PNPᵀ
with a smaller N ⪰ 0 gives exactly the same model, without that fault.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from sdopt._base.arrays import Array, Indices, Mask, Matrix
from sdopt._base.rounding import ROUNDING
from sdopt.solving.conic.matrix_link import MatrixLink, place


def face_basis(
    link: MatrixLink, A: Matrix, b: Array, is_equality: Mask, owners: Indices
) -> tuple[Matrix, Mask]:
    """P for the rows A·(the links) ≤ b, and which rows make M singular.

    `owners` numbers the constraint that each row came from.
    """
    P, spent = _ties(link, A, b, is_equality)
    nulls = []
    for rows in _homogeneous(link, A, b, is_equality, owners):
        if (null := _null_vectors(link, A[rows], bool(is_equality[rows].all()))).size:
            nulls.append(null)
            spent[rows] = True
    return (_orthogonal_to(P, np.hstack(nulls)) if nulls else P), spent


def entries_of(link: MatrixLink, P: Matrix) -> Matrix:
    """The map from N's lower triangle, in the order of svec, to the links of M = PNPᵀ."""
    left, right, k = P[link.i].tocoo(), sp.csr_array(P[link.j]), P.shape[1]
    partners = right[left.row].tocoo()
    places = left.row[partners.row], place(left.col[partners.row], partners.col)
    values = left.data[partners.row] * partners.data
    return sp.csr_array((values, places), (len(link), k * (k + 1) // 2))


def _ties(link: MatrixLink, A: Matrix, b: Array, is_equality: Mask) -> tuple[Matrix, Mask]:
    # The rows on a single entry, each as sign·M_ij ≥ limit. An equality is two of them.
    rows = np.flatnonzero(np.diff(A.indptr) == 1)
    sides = np.repeat([1.0, -1.0], [len(rows), int(is_equality[rows].sum())])
    rows = np.append(rows, rows[is_equality[rows]])
    entry, coefficients = A.indices[A.indptr[rows]], sides * A.data[A.indptr[rows]]
    i, j = link.i[entry], link.j[entry]
    signs, limits = -np.sign(coefficients), -sides * b[rows] / np.abs(coefficients)

    caps, largest = (i == j) & (signs < 0), np.full(link.side, np.inf)
    np.minimum.at(largest, i[caps], -limits[caps])
    # sign·M_ij ≥ max(M_ii, M_jj) leaves only M_ii = M_jj = sign·M_ij.
    ties, spent = (i != j) & (limits >= np.maximum(largest[i], largest[j])), np.zeros(len(b), bool)
    spent[rows[ties | (caps & np.isin(i, [i[ties], j[ties]]))]] = True
    return _merging(link.side, i[ties], j[ties], signs[ties]), spent


def _merging(n: int, i: Indices, j: Indices, signs: Array) -> Matrix:
    """P, with ±1 in the column of each point's group. Contradictory ties stay infeasible."""
    # Node k stands for row k, and node n + k for its negative.
    ends = np.append(i, i + n), np.append(j + n * (signs < 0), j + n * (signs > 0))
    graph = sp.coo_array((np.ones(2 * len(i)), ends), shape=(2 * n, 2 * n))
    plus, minus = connected_components(graph, directed=False)[1].reshape(2, n)
    group = np.unique(np.minimum(plus, minus), return_inverse=True)[1]
    return sp.csr_array((np.where(plus <= minus, 1.0, -1.0), (np.arange(n), group)))


def _homogeneous(
    link: MatrixLink, A: Matrix, b: Array, is_equality: Mask, owners: Indices
) -> Iterator[Indices]:
    """The rows with b = 0 of each constraint that reads M's diagonal; then all such equalities."""
    reading = np.unique(owners[(b == 0) & (A @ (1.0 * (link.i == link.j)) != 0)])
    yield from (np.flatnonzero((b == 0) & (owners == owner)) for owner in reading)
    together = np.flatnonzero((b == 0) & is_equality)
    if len(reading) and len(np.unique(owners[together])) > 1:
        yield together


def _null_vectors(link: MatrixLink, A: Matrix, are_equalities: bool) -> Array:
    """The range of a W ⪰ 0 for which these rows add up to tr(WM) ≤ 0, if one is found."""
    if are_equalities:  # the combination that is nearest to I
        norms, diagonal = np.where(link.i == link.j, 1.0, np.sqrt(0.5)), 1.0 * (link.i == link.j)
        total = lsqr((A * norms).T, diagonal, atol=1e-16, btol=1e-16, iter_lim=100)[0] @ A
    else:
        total = A.sum(axis=0)
    W = link.matrix(total)
    noise = ROUNDING * np.abs(total).max()
    support = np.flatnonzero(abs(W).sum(axis=0) > noise)
    null = np.zeros((link.side, 0))
    if len(support) and W.diagonal().min() >= -noise:
        values, vectors = la.eigh(W[support][:, support].toarray())
        if ((values > 1e-3 * values[-1]) | (np.abs(values) <= ROUNDING * values[-1])).all():
            null = np.zeros((link.side, np.count_nonzero(kept := values > 1e-3 * values[-1])))
            null[support] = vectors[:, kept]
    return null


def _orthogonal_to(P: Matrix, null: Array) -> Matrix:
    """A sparse basis of the vectors in P's range that are orthogonal to these, unless only 0 is."""
    _, R, order = la.qr((P.T @ null).T, mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(R.diagonal()) > 1e-9)
    if rank in (0, P.shape[1]):
        return P
    solved = la.solve_triangular(R[:rank, :rank], R[:rank, rank:])
    solved[np.abs(solved) < 1e-14] = 0.0
    return sp.csr_array(P[:, order[rank:]] - P[:, order[:rank]] @ sp.csr_array(solved))
