"""Checks on collections of bags. Each error names the bag at fault."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array
from sdopt._base.validation import as_floats, require_finite

Bags: TypeAlias = Iterable[Any]
"""A sequence of bags, a matrix whose rows are bags of one, or a 3-D array of equal-sized bags."""


def as_bags(bags: Bags, name: str = "bag") -> list[Array]:
    """Finite, non-empty (instances, features) float arrays with equally many features.

    Arrays that qualify already are not copied. An error calls bag 3 ``f"{name} 3"``.
    """
    shaped = shaped_bags(bags, name)
    for index, bag in enumerate(shaped):
        require_finite(bag, f"{name} {index}")
    return list(shaped)


def shaped_bags(bags: Bags, name: str = "bag") -> list[Array] | Array:
    """`as_bags` without the look at the values. A numeric array stays one, with three axes."""
    if sp.issparse(bags):
        raise TypeError(
            "The bags are a sparse matrix: pass .toarray(), whose rows are bags of one."
        )
    if isinstance(bags, str | bytes | Mapping) or not isinstance(bags, Iterable):
        raise TypeError(
            f"The bags must be a sequence of (instances, features) arrays, not "
            f"{type(bags).__name__}. sdopt.read_bags reads a file; from a dict, pass its values."
        )
    if hasattr(bags, "__array__"):  # iterating over a data frame would give its column names
        bags = array = np.asarray(bags)
        if array.dtype.kind in "biuf" and array.ndim in (2, 3) and array.size:
            return as_floats(array, "bags").reshape(len(array), -1, array.shape[-1])
    shaped = [_as_bag(bag, name, index) for index, bag in enumerate(bags)]
    if not shaped:
        raise ValueError("There are no bags: pass at least one.")
    features = shaped[0].shape[1]
    for index, bag in enumerate(shaped):
        if bag.shape[1] != features:
            raise ValueError(
                f"{name} {index} has {bag.shape[1]} features, but {name} 0 has {features}: give "
                "every bag the same columns, and one row to an instance."
            )
    return shaped


def _as_bag(bag: Any, name: str, index: int) -> Array:
    ready = type(bag) is np.ndarray and bag.dtype == np.float64
    array: Array = bag if ready else as_floats(bag, f"{name} {index}")
    if array.size == 0:
        raise ValueError(f"{name} {index} is empty: remove it, and the pairs that refer to it.")
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} {index} has shape {array.shape}: pass a sequence of bags, each an "
            "(instances, features) array or a vector."
        )
    return array if array.ndim == 2 else array[None]
