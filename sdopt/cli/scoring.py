"""Scores for the output, and how well the results agree with a file's own labels."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.cli.messages import say
from sdopt.cli.tables import rounded
from sdopt.io.dataset import Dataset
from sdopt.io.labels import names_a_class
from sdopt.io.text.numbers import spelling_key


def class_accuracy(
    data: Dataset, predicted: Indices, classes: Sequence[str] | None
) -> dict[str, Any]:
    """Say and return the accuracy of labels of ±1, if the file has two classes."""
    truth = _truth(data, classes)
    if truth is None or not truth.any():
        return {}
    right, labelled = int(np.sum(truth == predicted)), int(np.count_nonzero(truth))
    say(f"Accuracy: {right / labelled:.1%} ({right:,} of {labelled:,} labelled bags).")
    if right < labelled / 2 and classes is None:
        warnings.warn(
            "The model's +1 seems to be this file's other class; named the other way round, its "
            f"accuracy is {1 - right / labelled:.1%}. Fit again with --known ID=CLASS or --prior.",
            stacklevel=2,
        )
    return {"accuracy": right / labelled, "labelled": labelled}


def cluster_accuracy(
    data: Dataset, clusters: Indices, names: Sequence[str] | None, given: Collection[int] = ()
) -> dict[str, Any]:
    """Say and return the accuracy among any number of classes, on the items not `given`.

    Clusters count by their `names` if the file uses those, and else by the best matching.
    """
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    classes = np.array(data.classes or [], dtype=str)
    is_class = names_a_class if given else bool  # "unknown" is no class to learn, or to get right
    is_labelled = np.isin(classes, list(filter(is_class, set(data.classes or ()))))
    labelled = np.setdiff1d(np.flatnonzero(is_labelled), list(given))
    if len(labelled) == 0:
        return {}
    counts = contingency_matrix(classes[labelled], clusters[labelled])
    own = np.array([spelling_key(name) for name in np.unique(classes[labelled]).tolist()])
    ours = np.array([spelling_key(name) for name in names or ()], dtype=str)
    if len(set(own) & set(ours)) >= min(len(own), len(ours) - 1) > 0:
        right, how = int(counts[own[:, None] == ours[np.unique(clusters[labelled])]].sum()), ""
    else:
        right = int(counts[linear_sum_assignment(counts, maximize=True)].sum())
        how = ", with each cluster matched to one class"
    among = "labelled, and not in --labels" if given else "labelled"
    say(f"Accuracy: {right / len(labelled):.1%} ({right:,} of {len(labelled):,} {among}){how}.")
    return {"accuracy": right / len(labelled), "labelled": len(labelled)}


def cluster_scores(scores: Array) -> list[float]:
    """One score for each item: with more than two clusters, that of its own."""
    return rounded(scores if scores.ndim == 1 else scores.max(axis=1))


def _truth(data: Dataset, classes: Sequence[str] | None) -> Indices | None:
    """The file's labels as ±1: by the model's names for the classes, where the file uses them."""
    if data.classes is None or classes is None:
        return data.labels
    keys = {name: spelling_key(name) for name in set(data.classes) if name}
    for sign, own in zip((1, -1), reversed(classes), strict=True):
        if spelling_key(own) in keys.values():
            signs = {
                name: sign if key == spelling_key(own) else -sign for name, key in keys.items()
            }
            return np.array([signs.get(name, 0) for name in data.classes])
    if data.labels is not None:
        say(f"The file's class {data.positive!r} is taken to be the model's {classes[1]!r}.")
    return data.labels
