"""Rows whose class is known: as pairs for the programmes, and as the clusters' names."""

from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from sdopt._base.arrays import Array, Indices
from sdopt._base.validation import as_floats


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """Rows, and for each the position of its class in `classes`. There may be none."""

    rows: Indices
    codes: Indices
    classes: NDArray[Any]

    @classmethod
    def checked(cls, labeled: Any, n: int) -> Self:
        if labeled is None:
            labeled = ((), ())
        if not isinstance(labeled, tuple | list) or len(labeled) != 2:
            raise TypeError("labeled must be (rows, labels): row indices, and the class of each.")
        rows, labels = _as_rows(labeled[0], n), np.asarray(labeled[1])
        if labels.shape != rows.shape:
            raise ValueError(
                f"labeled must hold one label for each of its {len(rows)} rows, but the labels "
                f"have shape {labels.shape}."
            )
        if (missing := pd.isna(np.asarray(labeled[1], dtype=object))).any():
            raise ValueError(
                f"The label of row {rows[missing][0]} is missing: leave that row out of labeled."
            )
        try:
            classes, codes = np.unique(labels, return_inverse=True)
        except TypeError:
            raise TypeError(
                "The labels are of several types: use all text or all numbers."
            ) from None
        rows, codes = np.unique([rows, codes], axis=1)
        if (twice := np.flatnonzero(np.diff(rows) == 0)).size:
            first, second = classes[codes[twice[0] : twice[0] + 2]].tolist()
            raise ValueError(
                f"Row {rows[twice[0]]} is labelled both {first!r} and {second!r}: keep one."
            )
        return cls(rows, codes, classes)

    @property
    def reach_every_class(self) -> bool:
        return len(np.unique(self.codes)) == len(self.classes) > 1

    def for_clusters(self, n_clusters: int) -> Self:
        """The same, with a new class for each cluster beyond the classes given."""
        if not len(self.rows):
            return replace(self, classes=np.arange(n_clusters))
        classes = _with_new_names(self.classes, n_clusters - len(self.classes))
        if classes.dtype.kind in "biuf":  # scikit-learn's scorers expect them sorted
            classes = np.sort(classes)
            return replace(
                self, codes=np.searchsorted(classes, self.classes)[self.codes], classes=classes
            )
        return replace(self, classes=classes)

    def pairs(self) -> tuple[Indices, Array]:
        """Ends and answers that tie each row to one row of every class, its own included.

        All pairs would grow as the square of the labels, and outweigh the neighbours.
        """
        groups = [self.rows[self.codes == code] for code in np.unique(self.codes)]
        links = [np.empty((0, 3), np.intp)]
        for own in groups:
            for other in groups:
                partners = np.resize(np.roll(other, 1), len(own))
                links.append(
                    np.column_stack([own, partners, [1 if own is other else -1] * len(own)])
                )
        table = np.vstack(links)
        table = table[table[:, 0] != table[:, 1]]
        return table[:, :2], table[:, 2].astype(float)

    def shares(self, n: int) -> Array:
        """For each of n rows, how many labels it has of each class: copies may disagree."""
        counts = np.zeros((n, len(self.classes)))
        np.add.at(counts, (self.rows, self.codes), 1)
        return counts

    def matching(self, clusters: Indices) -> Indices:
        """For each class, its cluster, so that the most labels agree."""
        k = len(self.classes)
        agreeing = np.zeros((k, k))
        np.add.at(agreeing, (self.codes, clusters[self.rows]), 1)
        unnamed = np.setdiff1d(np.arange(k), self.codes)
        matched: Indices = linear_sum_assignment(agreeing, maximize=True)[1]
        matched[unnamed] = np.sort(matched[unnamed])
        return matched


def _as_rows(values: Any, n: int) -> Indices:
    if np.asarray(values).dtype == bool:
        raise TypeError("labeled takes row indices, not a mask: pass np.flatnonzero(mask).")
    rows = as_floats(values, "The rows of labeled")
    if rows.ndim != 1:
        raise ValueError(
            f"The rows of labeled must be a list of indices, not of shape {rows.shape}."
        )
    if not (valid := (rows >= 0) & (rows < n) & (rows == np.floor(rows))).all():
        raise ValueError(
            f"labeled refers to row {rows[~valid][0]:g}, which does not exist: use whole numbers "
            f"from 0 to {n - 1}."
        )
    return rows.astype(np.intp)


def _with_new_names(classes: NDArray[Any], wanted: int) -> NDArray[Any]:
    """The classes, then the least unused whole numbers, or for text "cluster 0" and so on."""
    if wanted == 0:
        return classes
    given = classes.tolist()
    if classes.dtype == bool and len(given) + wanted == 2:
        return np.array([False, True])
    numbers = all(isinstance(name, int | float) for name in given)
    names = count() if numbers else (f"cluster {number}" for number in count())
    new = list(islice((name for name in names if name not in given), wanted))
    return np.array(given + new, dtype=None if numbers or classes.dtype.kind == "U" else object)
