"""Known pairs and labels in a clustering programme: both become rows e_i - z·e_j of a matrix B."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.labels import Labeled, as_labeled, as_two_classes
from sdopt._base.notation import words
from sdopt._base.validation import as_answers, as_pairs

LABEL_WEIGHT = 4.0
"""One label weighs as much as this many pairs."""


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """Distinct rows in ascending order, and their labels y = ±1. There may be none."""

    rows: Indices
    y: Array

    @classmethod
    def checked(cls, labeled: Labeled | None, n: int) -> Self:
        """The factories' `labeled`, for n points."""
        if labeled is None:
            return cls(np.empty(0, np.intp), np.empty(0))
        given, classes, codes = as_labeled(labeled, n)
        if len(classes) > 2:
            raise ValueError(
                f"labeled has {len(classes)} classes, but one programme splits the points in two. "
                "Leave unlabelled rows out; for more classes, use a clusterer such as "
                f"sdopt.KernelLearningClustering(n_clusters={len(classes)})."
            )
        signs = 2.0 * as_two_classes(classes, codes)[1] - 1
        rows, first, same = np.unique(given, return_index=True, return_inverse=True)
        if (clashes := signs != signs[first][same]).any():
            raise ValueError(f"labeled gives row {given[clashes][0]} both classes: keep one.")
        return cls(rows, signs[first])

    def links(self, n: int) -> Matrix:
        """Each label paired with the first: a star.

        That is m - 1 rows, which add no fill to a sparse factor. Unlike in a chain, to overrule k
        labels is to break k links.
        """
        if len(self.rows) < 2:
            return sp.csr_array((0, n))
        ends = np.column_stack([self.rows[1:], np.repeat(self.rows[:1], len(self.rows[1:]))])
        return np.sqrt(LABEL_WEIGHT) * pair_links(ends, self.y[1:] * self.y[:1], n)

    def oriented(self, scores: Array) -> Array:
        """`scores` or their negatives, whichever get more labels right; in a tie, more firmly."""
        margins = self.y * scores[self.rows]
        return -scores if (np.sign(margins).sum() or margins.sum()) < 0 else scores


def known_links(
    pairs: ArrayLike | None, similar: ArrayLike | None, labels: KnownLabels, n: int
) -> Matrix:
    """B at unit weight, from the factories' `pairs` and `similar` and their labels."""
    if (pairs is None) != (similar is None):
        raise ValueError("Known pairs need both pairs= and similar=: pass both, or neither.")
    if pairs is None or similar is None or not (np.size(pairs) or np.size(similar)):
        return labels.links(n)
    ends = as_pairs(pairs, n)
    links = pair_links(ends, as_answers(similar, len(ends)), n)
    return sp.vstack([links, labels.links(n)], format="csr")


def known_in_words(links: Matrix, labels: KnownLabels) -> tuple[str, dict[str, object]]:
    """What B is, and how many pairs and labels it holds, for a programme's statement."""
    counts = {"pairs": links.shape[0] - len(labels.rows[1:]), "labels": len(labels.rows)}
    definition = "B" + words(" has a row ") + "e_i - z e_j" + words(" for each known pair")
    if counts["labels"]:
        definition += words(f", and {LABEL_WEIGHT**0.5:g} times that for each label")
    return definition, {words(f"known {name}"): count for name, count in counts.items() if count}


def require_something_to_weigh(pair_weight: object, pairs: object, labeled: object) -> None:
    """Refuse a `pair_weight` that would silently do nothing."""
    if pair_weight is not None and pairs is None and labeled is None:
        raise ValueError("pair_weight needs both pairs= and similar=, or labeled=, to weigh.")


def pair_links(ends: Indices, z: Array, n: int) -> Matrix:
    """A sparse row e_i - z·e_j for each pair."""
    entries, starts = np.column_stack([np.ones(len(z)), -z]), 2 * np.arange(len(z) + 1)
    return sp.csr_array((entries.ravel(), ends.flatten(), starts), (len(z), n))
