"""What callers hand the clusterers: points, bags or kernel matrices, and known pairs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.validation import as_answers, as_pairs, as_positive
from sdopt.formulations.guidance import pair_links


@dataclass(frozen=True, eq=False)
class KnownPairs:
    """Pairs of indices, and their answers z = ±1. There may be none.

    One pair weighs `strength` times as much as a typical point's ties to all its neighbours.
    """

    ends: Indices
    z: Array
    strength: float

    @classmethod
    def checked(
        cls, pairs: ArrayLike | None, similar: ArrayLike | None, strength: float, rows: int
    ) -> Self:
        strength = as_positive(strength, "pair_strength")
        if (pairs is None) != (similar is None):
            raise ValueError("Known pairs need both pairs= and similar=: pass both, or neither.")
        if pairs is None or similar is None or not (np.size(pairs) or np.size(similar)):
            return replace(cls.none(), strength=strength)
        ends = as_pairs(pairs, rows)
        return cls(ends, as_answers(similar, len(ends)), strength)

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty((0, 2), np.intp), np.empty(0), 1.0)

    def joined(self, ends: Indices, z: Array) -> Self:
        return replace(self, ends=np.vstack([self.ends, ends]), z=np.append(self.z, z))

    def among(self, members: Indices) -> Self:
        """The pairs with both ends in the sorted `members`, as indices into them."""
        inside = np.isin(self.ends, members).all(axis=1)
        return replace(self, ends=np.searchsorted(members, self.ends[inside]), z=self.z[inside])

    def only_similar(self) -> Self:
        return replace(self, ends=self.ends[self.z > 0], z=self.z[self.z > 0])

    def links(self, n: int) -> Matrix:
        return pair_links(self.ends, self.z, n)


def holds_matrices(X: Any) -> bool:
    """Whether X is a sequence of matrices, such as bags, and not one matrix."""
    if isinstance(X, list | tuple) or (getattr(X, "dtype", None) == np.dtype("O") and X.ndim == 1):
        return any(_is_matrix(item) for item in X)
    return getattr(X, "ndim", None) == 3


def _is_matrix(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and np.ndim(item[0]) == 1
    return getattr(item, "ndim", None) == 2


def row_keys(matrix: Matrix) -> NDArray[np.uint64]:
    """A 64-bit digest of each row, the same on every machine."""
    rows: Iterable[bytes]
    if sp.issparse(matrix):
        table = sp.csr_array(matrix).sorted_indices()
        entries = np.column_stack([table.indices, table.data]).astype("<f8")
        rows = (row.tobytes() for row in np.split(entries, table.indptr[1:-1]))
    else:
        rows = ((row + 0.0).astype("<f8").tobytes() for row in matrix)  # -0.0 becomes 0.0
    return np.frombuffer(b"".join(blake2b(row, digest_size=8).digest() for row in rows), "<u8")
