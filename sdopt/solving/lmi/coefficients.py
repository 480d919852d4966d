"""Finds the structure in a compiled block: which coefficients are sparse, of low rank, or dense."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt.algorithms.interior_point.blocks import Block, Products
from sdopt.solving.conic.cones import smat, triangle

_FEW_ENTRIES = 4
_LARGEST_RANK = 8
_LEAST_SIDE_TO_FACTOR = 12
# Work that memory or Python bounds, in the floating-point operations that take as long.
_PER_PAIR_OF_TERMS = 600
_PER_DENSE_COEFFICIENT = 5e6
_PER_BLOCK = 3e7


@dataclass(frozen=True, eq=False)
class Coefficients:
    """One block's rows of A, with its variables sorted by the cheapest way to hold their matrices.

    Attributes
    ----------
    sparse, dense
        The variables whose matrices are kept entry by entry, and whole.
    factors
        For each other variable, the non-zero eigenvalues and their vectors.
    """

    side: int
    columns: Matrix
    sparse: Indices
    factors: Mapping[int, tuple[Array, Array]]
    dense: Indices

    @classmethod
    def of(cls, side: int, rows: Matrix) -> "Coefficients":
        columns = sp.csc_array(rows)
        places = i, j, _ = triangle(side)
        counts = np.diff(columns.indptr)
        easy = (counts <= _FEW_ENTRIES) | (abs(columns).T @ (1.0 * (i != j)) == 0)
        sparse, others = np.flatnonzero(easy), np.flatnonzero(~easy)
        entrywise = cls(side, columns, np.arange(len(easy)), {}, others[:0])
        if side < _LEAST_SIDE_TO_FACTOR:
            return entrywise
        found = {k: _low_rank(columns, k, side, places) for k in others.tolist()}
        factors = {k: factor for k, factor in found.items() if factor is not None}
        full = np.setdiff1d(others, list(factors))
        return min(
            entrywise,
            cls(side, columns, np.union1d(sparse, full), factors, full[:0]),
            cls(side, columns, sparse, factors, full),
            key=lambda choice: choice.flops,
        )

    @property
    def places(self) -> Indices:
        """The entries that the sparse coefficients touch, and the first in any case."""
        chosen = np.zeros(self.columns.shape[1], bool)
        chosen[self.sparse] = True
        touched = self.columns.indices[np.repeat(chosen, np.diff(self.columns.indptr))]
        return np.flatnonzero(np.bincount(np.append(touched, 0)))

    @property
    def rank(self) -> int:
        return sum(len(values) for values, _ in self.factors.values())

    @property
    def flops(self) -> float:
        """The block's share of one interior-point step."""
        n, dense, terms = float(self.side), len(self.dense), len(self.places) + self.rank
        vectors = n + self.rank
        whole = dense * (6 * n**3 + 2 * dense * n**2 + _PER_DENSE_COEFFICIENT)
        schur = 2 * n * vectors**2 + _PER_PAIR_OF_TERMS * terms**2 + 30 * self.columns.shape[1] ** 2
        return float(_PER_BLOCK + 12 * n**3 + 10 * n**2 * vectors + whole + schur)

    @property
    def bytes(self) -> float:
        terms = len(self.places) + self.rank
        return 8.0 * ((30 + 5 * len(self.dense)) * self.side**2 + 6 * terms**2)

    def block(self, constant: Array, scale: float) -> Block:
        """scale·(C - Σ y_k A_k) ⪰ 0 for the engine, given svec(C)."""
        n, m, places = self.side, self.columns.shape[1], self.places
        i, j, weights = (entries[places] for entries in triangle(n))
        units, ends = np.unique(np.array([i, j], np.intp), return_inverse=True)
        only_sparse = sp.diags_array(1.0 * np.isin(np.arange(m), self.sparse))
        # An entry off the diagonal is √2 times its value in svec, and is 2·sym(e_i e_jᵀ).
        entries = sp.diags_array(weights) @ self.columns[places] @ only_sparse

        owners = [k for k, (values, _) in self.factors.items() for _ in values]
        eigenvalues = np.concatenate([[], *(values for values, _ in self.factors.values())])
        terms = np.arange(self.rank)
        squares = sp.csr_array((eigenvalues, (terms, np.array(owners, int))), (self.rank, m))
        left, right = (np.append(end, len(units) + terms) for end in ends.reshape(2, -1))
        vectors = np.vstack([np.eye(n)[units], *(u.T for _, u in self.factors.values())])
        outer = Products(left, right, scale * sp.vstack([entries, squares], format="csr"))
        dense = [scale * smat(self.columns[:, [k]].toarray()[:, 0], n) for k in self.dense.tolist()]
        stack = np.reshape(dense, (-1, n, n))
        return Block(scale * smat(constant, n), vectors, outer, stack, self.dense)


def _low_rank(
    columns: Matrix, k: int, side: int, places: tuple[Indices, Indices, Array]
) -> tuple[Array, Array] | None:
    """The eigenpairs of coefficient k if its rank is low, from its action on random vectors."""
    stored = slice(columns.indptr[k], columns.indptr[k + 1])
    i, j, weights = (entries[columns.indices[stored]] for entries in places)
    half = sp.coo_array((columns.data[stored] * weights / 2, (i, j)), (side, side))

    def times(vectors: Array) -> Array:
        return np.asarray(half @ vectors + half.T @ vectors)

    sketch = times(np.random.default_rng(0).standard_normal((side, _LARGEST_RANK + 3)))
    basis, singular, _ = la.svd(sketch, full_matrices=False, lapack_driver="gesvd")
    basis = basis[:, singular > 1e-14 * singular[0]]
    if basis.shape[1] > _LARGEST_RANK:
        return None
    values, vectors = np.linalg.eigh(basis.T @ times(basis))
    return values, basis @ vectors
