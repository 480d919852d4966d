"""`--up-to`: the number of clusters beyond which a further one cuts through a group.

A cluster's conductance is the share of its ties that lead out of it. The largest stays low while
the clusters are true groups, and jumps when one of those has to be cut.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Indices, Matrix
from sdopt.bags import minimax
from sdopt.cli.messages import say
from sdopt.estimators.clustering.multilevel import conductances
from sdopt.kernels import neighbor_graph

_TIGHT = 0.01
"""Added to both sides of a jump, since conductances below this differ by a few ties only."""
_CLEAR_JUMP = 1.5


def choose_count(
    fit: Callable[[int], Any], X: Any, counts: range
) -> tuple[Any, list[dict[str, float]]]:
    """The model with the largest jump among `counts`, and the figures of each count."""
    models = [fit(count) for count in (*counts, counts[-1] + 1)]
    graph, rows = _ties(X, models[0])
    clusters = (np.unique(model.labels_[rows], return_inverse=True)[1] for model in models)
    worst = np.array([conductances(graph, each).max() for each in clusters])
    jumps = (worst[1:] + _TIGHT) / (worst[:-1] + _TIGHT)
    best = int(np.argmax(jumps))
    say("clusters  conductance  jump with one more")
    figures = []
    for count, largest, jump in zip(counts, worst.tolist(), jumps.tolist(), strict=False):
        say(f"{count:8}  {largest:11.1%}  {jump:5.2f}{'  chosen' * (count == counts[best])}")
        figures.append(
            {"clusters": count, "conductance": round(largest, 6), "jump": round(jump, 4)}
        )
    if jumps[best] < _CLEAR_JUMP:
        say("No number stands out: the groups overlap, or there are more than --up-to.")
    return models[best], figures


def _ties(X: Any, model: Any) -> tuple[Matrix, Indices]:
    """The user's graph, or that of the distinct points as the model scales them; and its rows."""
    if sp.issparse(X):
        return X, np.arange(X.shape[0])
    points = minimax(X) if isinstance(X, list) else X
    points, rows = np.unique(points * model.model_.factors, axis=0, return_index=True)
    return neighbor_graph(points), rows
