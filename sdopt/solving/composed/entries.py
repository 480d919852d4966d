"""Rewrites expressions in a symmetric matrix as expressions in the entries that they read.

CVXPY pays for all n² entries at each mention of M, even in M[0, 1].
"""

from collections.abc import Iterator, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Indices
from sdopt.solving.conic.cvxpy_internals import SELECTIONS
from sdopt.solving.conic.matrix_link import place


class Entries:
    """The entries of M that some expressions and constraints read.

    Attributes
    ----------
    places
        Where svec(M) holds them, ascending.
    vector, substitutes
        A variable for them; and what stands for each selection from M, as `tree_copy` takes it.
    """

    def __init__(self, M: cp.Variable, parts: Sequence[Any]) -> None:
        self._M, self._all = M, place(*np.ogrid[: M.shape[0], : M.shape[0]])
        self._selections = [found for part in parts for found in self._walk(part)]
        read = [self._all.diagonal(), *(places.ravel() for _, places in self._selections)]
        self.places: Indices = np.unique(np.concatenate(read))
        self.vector = cp.Variable(len(self.places))
        self.substitutes = {id(n): self._substitute(n, places) for n, places in self._selections}

    def _substitute(self, node: cp.Expression, places: Indices) -> cp.Expression:
        positions = np.searchsorted(self.places, places)
        if positions.ndim == 0:
            return self.vector[int(positions)]
        entries = self.vector[positions.ravel(order="F")]
        if isinstance(node, cp.Trace):
            return cp.sum(entries)
        return entries if node.ndim == 1 else cp.reshape(entries, node.shape, order="F")

    def _walk(self, node: Any) -> Iterator[tuple[cp.Expression, Indices]]:
        """Each largest subexpression that merely selects from M, with the places that it reads."""
        if isinstance(node, cp.Trace) and (places := self._selected(node.args[0])) is not None:
            yield node, places.diagonal()
        elif (places := self._selected(node)) is not None:
            yield node, places
        else:
            for argument in node.args:
                yield from self._walk(argument)

    def _selected(self, node: Any) -> Indices | None:
        if node is self._M:
            return self._all
        if not isinstance(node, SELECTIONS) or (places := self._selected(node.args[0])) is None:
            return None
        return np.reshape(node.numeric([places]), node.shape).astype(np.intp)
