"""`--explain`: the features and instances behind a linear model's scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.cli.tables import Table, rounded
from sdopt.io.dataset import Dataset

_REASONS = 3


def explain(model: Any, data: Dataset, typical: Array, codes: Indices) -> Table:
    """For each bag, the terms that push its score the furthest towards its class in `codes`.

    A term's effect is its weight times the distance of its value from the `typical` one, so a
    bag's effects add up to its score less that of a typical bag. Among many classes, the
    weights are those of the bag's own, less the mean of all.
    """
    names = data.feature_names
    if len(model.coef_) > len(names):
        names = [f"{end} {name}" for end in ("min", "max") for name in names]
    terms, rows, effects = [], [], []
    for code, (own_rows, own_effects) in zip(
        codes, _terms(model, data, typical, codes), strict=True
    ):
        towards = -1 if code == 0 and model.coef_.ndim == 1 else 1
        strongest = np.argsort(-towards * own_effects, kind="stable")[:_REASONS]
        terms.append(strongest)
        rows.append(own_rows[strongest])
        effects.append(own_effects[strongest])
    table: dict[str, list[Any]] = {}
    ranks = zip(np.transpose(terms), np.transpose(rows), np.transpose(effects), strict=True)
    for rank, (term, row, effect) in enumerate(ranks, 1):
        in_file = data.bounds[:-1] + row
        instances = data.instance_ids
        table[f"feature_{rank}"] = [names[index] for index in term]
        table[f"instance_{rank}"] = (
            [instances[i] for i in in_file] if instances else (row + 1).tolist()
        )
        table[f"line_{rank}"] = data.lines[in_file].tolist()
        table[f"effect_{rank}"] = rounded(effect)
    return table


def _terms(
    model: Any, data: Dataset, typical: Array, codes: Indices
) -> Iterator[tuple[Indices, Array]]:
    """For each bag and each weight, the instance whose value it takes, and its effect."""
    width = data.X.shape[1]
    by_instance = len(model.coef_) == width
    reference = typical.reshape(2, width).mean(axis=0) if by_instance else typical
    columns = np.arange(len(model.coef_)) % width
    coef = model.coef_
    for bag, code in zip(data.bags, codes, strict=True):
        weights = coef if coef.ndim == 1 else coef[:, code] - coef.mean(axis=1)
        if by_instance:  # the best instance gives the bag its score
            rows = np.full(width, np.argmax(bag @ weights))
        else:
            rows = np.concatenate([bag.argmin(axis=0), bag.argmax(axis=0)])
        yield rows, weights * (bag[rows, columns] - reference)
