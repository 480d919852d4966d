"""Checks on what callers pass in. Each error names the argument, the cause and the remedy."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices


def as_floats(values: object, name: str) -> Array:
    """Real numbers as a float array, copied only if they are not one already."""
    if sp.issparse(values):
        raise TypeError(f"{name} is sparse, but a dense array is needed here: pass .toarray().")
    try:
        array = np.asarray(values)
        if array.dtype.kind != "c":
            return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers ({error}).") from None
    raise ValueError(f"{name} is complex: pass real numbers.")


def as_matrix(values: object, name: str) -> Array:
    """A finite, non-empty, two-dimensional float array."""
    matrix = as_floats(values, name)
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(
            f"{name} must be a matrix with at least one row and one column, "
            f"but has shape {matrix.shape}."
        )
    require_finite(matrix, name)
    return matrix


def require_finite(array: Array, name: str) -> None:
    """Refuse NaN and infinity, naming the first entry that is one."""
    if array.size == 0 or (np.isfinite(array.min()) and np.isfinite(array.max())):
        return
    place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
    where = f"row {place[0]}, column {place[1]}" if len(place) == 2 else f"entry {place[0]}"
    value = np.atleast_1d(array)[tuple(place)]
    raise ValueError(
        f"{name} has {'NaN' if np.isnan(value) else 'an infinite value'} at {where}: "
        "remove or impute it."
    )


def as_pairs(pairs: ArrayLike, rows: int) -> Indices:
    """An (N, 2) array of indices into `rows` rows."""
    indices = np.asarray(pairs)
    if indices.dtype.kind not in "iu":
        indices = as_floats(pairs, "pairs")
    if indices.ndim != 2 or indices.shape[1] != 2 or len(indices) == 0:
        raise ValueError(
            f"pairs must have shape (N, 2), one pair of row indices to a row, with N ≥ 1; "
            f"got shape {indices.shape}."
        )
    valid = (indices >= 0) & (indices < rows) & (indices == np.floor(indices))
    if not valid.all():
        row, side = np.argwhere(~valid)[0]
        raise ValueError(
            f"pair {row} refers to row {indices[row, side]:g}, which does not exist: "
            f"use whole numbers from 0 to {rows - 1}."
        )
    return indices.astype(np.intp)


def as_answers(similar: ArrayLike, count: int) -> Array:
    """`count` answers given as booleans, 0/1 or -1/+1, as z = +1 (similar) or -1."""
    answers = as_floats(similar, "similar")
    if answers.shape != (count,):
        raise ValueError(
            f"similar must hold one answer for each of the {count} pairs, "
            f"but has shape {answers.shape}."
        )
    known = np.isin(answers, (-1, 0, 1))
    if not known.all():
        row = int(np.argmin(known))
        raise ValueError(f"answer {row} is {answers[row]:g}: use booleans, 0/1 or -1/+1.")
    if (answers == 0).any() and (answers == -1).any():
        raise ValueError(
            "similar mixes 0 and -1: use booleans, 0/1 or -1/+1, and leave out unanswered pairs."
        )
    return np.where(answers > 0, 1.0, -1.0)


def as_positive(value: object, name: str, *, zero: bool = False, infinity: bool = False) -> float:
    """A positive number; `zero` and `infinity` admit those too."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}.")
    number = float(value)
    if 0 < number < math.inf or (zero and number == 0) or (infinity and number == math.inf):
        return number
    wanted = ("non-negative" if zero else "positive") + ("" if infinity else " and finite")
    raise ValueError(f"{name} must be {wanted}, but is {number:g}.")


def as_count(value: object, name: str, *, least: int = 1) -> int:
    """A whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    return int(value)


def require_choice(value: object, name: str, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
