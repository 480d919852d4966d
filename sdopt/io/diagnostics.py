"""Warnings about bags that were read without an error, but perhaps not as their author meant."""

import warnings

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.io.dataset import Dataset

_PROBE = 1000  # so many rows rule out nearly every column cheaply
_SUBTOTALS = ("total", "subtotal", "mean", "average")
_DITTOS = ('"', "”", "〃", "ditto")


def warn_of_doubtful_features(data: Dataset) -> None:
    """A feature may be the answer itself, or only the instances' numbers within their bags."""
    if data.sizes is None or len(data.sizes) < 4 or len(data.X) < len(data.sizes) + 10:
        return
    starts = data.bounds[:-1]
    head = np.arange(min(len(data.X), _PROBE))
    firsts = starts[np.searchsorted(starts, head, side="right") - 1]
    rises, places = data.X[head] - data.X[firsts], head - firsts
    constant, counting = (rises == 0).all(axis=0), (rises == places[:, None]).all(axis=0)
    features = [feature for feature in data.schema.features for _ in feature.names]
    for index in np.flatnonzero(constant | counting):
        feature, values = features[index], data.X[:, index]
        if len(feature.categories) > 2:
            continue
        of_bags = np.repeat(values[starts], data.sizes)
        offsets = np.arange(len(values)) - np.repeat(starts, data.sizes)
        if any(np.array_equal(values, offsets + first) for first in (0, 1)):
            doubt = "only counts the rows of each bag. If it is no measurement, give it to --id"
        elif np.array_equal(values, of_bags) and _splits_like(values[starts], data.labels):
            doubt = (
                "has two values and is the same throughout each bag. "
                "If it is the class, give it to --label"
            )
        else:
            continue
        message = f"{data.source}: the feature {feature.name!r} {doubt} or --ignore."
        warnings.warn(message, stacklevel=2)


def warn_of_doubtful_bags(data: Dataset) -> None:
    """A subtotal or a ditto mark is no bag, and ids that differ only in case are often one."""
    lowered = list(map(str.lower, data.ids))
    distinct, text = set(lowered), "\n".join([*lowered, ""])
    endings = tuple(f" {word}" for word in _SUBTOTALS if f" {word}\n" in text)
    found = [key for key in _SUBTOTALS + _DITTOS if key in distinct]
    found += [key for key in lowered if key.endswith(endings)] if endings else []
    if found:
        warnings.warn(
            f"{data.source}: {data.ids[lowered.index(found[0])]!r} is read as a bag. Delete "
            "any subtotals, and write the bag's id in every row.",
            stacklevel=2,
        )
    if len(distinct) == len(lowered):
        return
    seen: dict[str, str] = {}
    for key, name in zip(lowered, data.ids, strict=True):
        if seen.setdefault(key, name) != name:
            warnings.warn(
                f"{data.source}: {seen[key]!r} and {name!r} are read as two bags. "
                "If they are one, type them alike.",
                stacklevel=2,
            )
            return


def _splits_like(values: Array, labels: Indices | None) -> bool:
    """Whether there are two common values, which part the bags as the labels, if any, do."""
    low, high = values.min(), values.max()
    if not (0.05 < np.mean(values == high) < 0.95 and np.isin(values, (low, high)).all()):
        return False
    return labels is None or len(set(zip(values, labels, strict=True))) == 2
