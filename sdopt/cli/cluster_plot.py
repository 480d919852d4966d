"""`--plot`: the clusters in a plane, or a graph's edges, beside the distribution of the scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from sdopt._base.arrays import Array, Indices
from sdopt._base.atomic import replacing
from sdopt.bags import minimax
from sdopt.io.dataset import Dataset
from sdopt.io.graphs import Graph

_MOST_POINTS = 20_000
_MARKERS = "o^sDvP"


def plot_clusters(
    data: Dataset | Graph, clusters: Indices, names: Sequence[object], scores: Array, path: Path
) -> None:
    """Write the figure, in the format of the path's extension."""
    figure = Figure(figsize=(10, max(4.5, 0.3 * len(names))), layout="constrained")
    plane, spread = figure.subplots(1, 2, width_ratios=[3, 2])
    count = data.affinity.nnz if isinstance(data, Graph) else len(clusters)
    shown = np.sort(np.random.default_rng(0).permutation(count)[:_MOST_POINTS])
    if isinstance(data, Graph):
        _draw_edges(plane, data, clusters, shown)
    else:
        _draw_points(plane, data, clusters, shown)
    sample = f" ({len(shown):,} drawn at random)" if len(shown) < count else ""
    # Names come from the user's file: $ in one is a dollar sign, not mathematics.
    plane.set_title(Path(data.source).name + sample, parse_math=False)
    _draw_scores(spread, clusters, names, scores)
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=150)


def _draw_points(axes: Axes, data: Dataset, clusters: Indices, shown: Indices) -> None:
    points, (across, up) = _plane(data, shown)
    size = np.clip(6000 / len(shown), 2, 30)
    for cluster in np.unique(clusters):
        x, y = points[clusters[shown] == cluster].T
        axes.scatter(x, y, s=size, rasterized=len(shown) > 5000, **_style(cluster))
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)


def _draw_edges(axes: Axes, graph: Graph, clusters: Indices, shown: Indices) -> None:
    """The adjacency matrix with each cluster's nodes together: a block each, and grey between."""
    n, ends = len(clusters), np.column_stack(graph.affinity.nonzero())[shown]
    x, y = np.argsort(np.argsort(clusters, kind="stable"))[ends].T + 1
    colours = [_style(a)["color"] if a == b else "0.5" for a, b in clusters[ends]]
    size = np.clip((220 / n) ** 2, 1, 400)
    axes.scatter(x, y, s=size, c=colours, marker="s", lw=0, rasterized=len(shown) > 5000)
    axes.set(xlim=(0.5, n + 0.5), ylim=(n + 0.5, 0.5), aspect="equal")
    axes.set(xlabel="nodes, by cluster; each mark is an edge")


def _style(cluster: int) -> dict[str, Any]:
    return {"color": f"C{cluster % 10}", "marker": _MARKERS[cluster % len(_MARKERS)], "lw": 0}


def _draw_scores(axes: Axes, clusters: Indices, names: Sequence[object], scores: Array) -> None:
    """A histogram on a line of its own for each cluster, whose marker makes this the legend too."""
    edges, ticks = np.histogram_bin_edges(np.append(scores, 0), 40), []
    for cluster, name in enumerate(names):
        counts, style = np.histogram(scores[clusters == cluster], edges)[0], _style(cluster)
        # A single doubtful row must show beside thousands of clear ones.
        heights = np.where(counts, np.maximum(0.85 * counts / max(counts.max(), 1), 0.03), 0)
        axes.stairs(heights - cluster, edges, baseline=-cluster, fill=True, color=style["color"])
        axes.axhline(-cluster, color="0.8", lw=0.5)
        axes.scatter(
            -0.04, 0.4 - cluster, transform=axes.get_yaxis_transform(), clip_on=False, **style
        )
        ticks.append(f"{str(name)[:30]} ({counts.sum():,})")
    axes.set_yticks(0.4 - np.arange(len(names)), ticks, parse_math=False)
    axes.tick_params(axis="y", length=0, pad=20)
    axes.set(xlabel="score", ylabel="cluster (size)", title="Scores", ylim=(1 - len(names), 1))


def _plane(data: Dataset, shown: Indices) -> tuple[Array, list[str]]:
    """The features themselves where two or fewer, and else the first two principal components."""
    if data.sizes is None:
        X, names = data.X[shown], data.feature_names
    else:
        X = minimax([data.bags[bag] for bag in shown])
        names = [f"{end} {name}" for end in ("min", "max") for name in data.feature_names]
    if len(names) == 1:
        return np.column_stack([X, shown + 1]), [*names, "row"]
    if len(names) == 2:
        return X, names
    pca = PCA(2, random_state=0)
    points = pca.fit_transform(StandardScaler().fit_transform(X))
    shares = enumerate(pca.explained_variance_ratio_, 1)
    return points, [f"principal component {k} ({share:.0%} of variance)" for k, share in shares]
