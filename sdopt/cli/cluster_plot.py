"""`--plot`: the clusters in a plane, beside the distribution of their scores."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from sdopt._base.arrays import Array, Indices
from sdopt._base.atomic import replacing
from sdopt.bags import minimax
from sdopt.io.dataset import Dataset

_MOST_POINTS = 20_000
_MARKERS = "o^sDvP"


def plot_clusters(data: Dataset, clusters: Indices, scores: Array, path: Path) -> None:
    """Write the figure, in the format of the path's extension."""
    shown = np.sort(np.random.default_rng(0).permutation(len(clusters))[:_MOST_POINTS])
    points, (across, up) = _plane(data, shown)
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    plane, spread = figure.subplots(1, 2, width_ratios=[3, 2])
    edges = np.histogram_bin_edges(scores, 40).tolist()
    for cluster, size in enumerate(np.bincount(clusters)):
        colour = f"C{cluster % 10}"
        plane.scatter(
            *points[clusters[shown] == cluster].T,
            s=np.clip(6000 / len(shown), 2, 30),
            color=colour,
            marker=_MARKERS[cluster % len(_MARKERS)],
            linewidths=0,
            label=f"cluster {cluster} ({size:,})",
            rasterized=len(shown) > 5000,
        )
        spread.hist(scores[clusters == cluster], edges, color=colour, alpha=0.7)
    # Names come from the user's file: $ in one is a dollar sign, not mathematics.
    plane.set_xlabel(across, parse_math=False)
    plane.set_ylabel(up, parse_math=False)
    sample = f" ({len(shown):,} drawn at random)" if len(shown) < len(clusters) else ""
    plane.set_title(Path(data.source).name + sample, parse_math=False)
    spread.set(xlabel="score", ylabel="rows" if data.sizes is None else "bags", title="Scores")
    spread.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=150)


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
