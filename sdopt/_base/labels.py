"""Checks on labelled rows, and names for the classes that no label names."""

from itertools import count, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sdopt._base.arrays import Indices
from sdopt._base.validation import as_floats

Labeled: TypeAlias = tuple[ArrayLike, ArrayLike]
"""Row indices, and the class of each."""


def as_rows(given: Any, n: int, name: str) -> Indices:
    """A list of indices into n rows. It may be empty."""
    rows = as_floats(given, f"The rows of {name}")
    if np.asarray(given).dtype == bool:
        raise ValueError(f"{name} takes row indices, not a mask: pass np.flatnonzero(mask).")
    if rows.ndim != 1:
        raise ValueError(
            f"The rows of {name} must be a list of indices, not of shape {rows.shape}."
        )
    if not (valid := (rows >= 0) & (rows < n) & (rows == np.floor(rows))).all():
        raise ValueError(
            f"{name} refers to row {rows[~valid][0]:g}, which does not exist: "
            f"use whole numbers from 0 to {n - 1}."
        )
    return rows.astype(np.intp)


def as_labeled(labeled: Any, n: int) -> tuple[Indices, NDArray[Any], Indices]:
    """`labeled=(rows, labels)` as the rows, and the `as_classes` of the labels."""
    labeled = ((), ()) if labeled is None else labeled
    if not isinstance(labeled, tuple | list) or len(labeled) != 2:
        raise TypeError("labeled must be (rows, labels): row indices, and the class of each.")
    rows = as_rows(labeled[0], n, "labeled")
    return rows, *as_classes(labeled[1], len(rows), "labeled")


def as_classes(labels: Any, size: int, name: str) -> tuple[NDArray[Any], Indices]:
    """The distinct classes, sorted, and the position among them of each of `size` labels."""
    given = np.asarray(labels, dtype=object)
    if given.shape != (size,):
        raise ValueError(
            f"{name} must hold {size} labels, one for each of its entries, but the labels have "
            f"shape {given.shape}."
        )
    if missing := [k for k, label in enumerate(given) if _is_missing(label)]:
        raise ValueError(f"Label {missing[0]} of {name} is missing: leave that entry out.")
    if len({isinstance(label, str) for label in given}) > 1:
        raise TypeError("The labels are of several types: use all text or all numbers.")
    return np.unique(np.array(given.tolist()), return_inverse=True)


def as_two_classes(classes: NDArray[Any], codes: Indices) -> tuple[NDArray[Any], Indices]:
    """Both classes, the positive last. A lone class is positive unless it is False, 0 or -1."""
    if len(classes) == 2:
        return classes, codes
    lone = classes[0].item() if len(classes) else 1
    if isinstance(lone, bool):
        return np.array([False, True]), codes + lone
    if lone in (0, -1):
        return np.array([lone, 1]), codes
    return np.array([f"not {lone}" if isinstance(lone, str) else -1, lone]), codes + 1


def with_new_names(
    classes: NDArray[Any], codes: Indices, total: int, word: str
) -> tuple[NDArray[Any], Indices]:
    """`total` classes: those given, and unused whole numbers or "`word` 0" and so on."""
    given = classes.tolist()
    if len(given) == total:
        return classes, codes
    if classes.dtype == bool and total == 2:
        return as_two_classes(classes, codes)
    is_text = any(isinstance(name, str) for name in given)
    names = (f"{word} {number}" for number in count()) if is_text else count()
    unused = (name for name in names if name not in given)
    classes = np.array([*given, *islice(unused, total - len(given))])
    if is_text:
        return classes, codes
    ordered = np.sort(classes)  # scikit-learn's scorers expect that
    return ordered, np.searchsorted(ordered, classes)[codes]


def _is_missing(label: Any) -> bool:
    """None, NaN, or pandas' NA, which is not even unequal to itself."""
    return label is None or not isinstance(same := label == label, bool | np.bool_) or not same
