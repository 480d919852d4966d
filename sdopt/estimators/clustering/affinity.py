"""The kernel matrices that a clusterer works on, and their rows for new points."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

from sdopt._base.arrays import Array, Matrix
from sdopt._base.memory import require_memory
from sdopt._base.validation import as_count, as_positive
from sdopt.kernels import linear, rbf
from sdopt.kernels.graphs import local_scales, locally_scaled_graph, neighbor_weights
from sdopt.kernels.neighbors import nearest_neighbors

_WIDTH_SAMPLE = 256
_LEAST_WEIGHT = 0.1
"""An outlier with no weight could meet the class balance alone, by a huge margin at no cost."""


def mixed(kernels: Sequence[Matrix], mixture: Iterable[float]) -> Matrix:
    """The kernels' sum, with these weights."""
    return sum(share * K for share, K in zip(mixture, kernels, strict=True))


@dataclass(frozen=True, eq=False)
class Affinity:
    """How to compare new points with the training points.

    Attributes
    ----------
    kernel : {"neighbors", "rbf", "linear", "precomputed"}
    points
        The training points.
    sizes
        For each matrix, its neighbour count or width.
    scales
        For each neighbour graph, the training points' local scales.
    """

    kernel: str
    points: Array | None = None
    sizes: Array | None = None
    scales: Array | None = None

    def rows(self, X: Array, n_jobs: int | None) -> list[Matrix]:
        """For each training matrix, its entries between the rows of X and the training points."""
        assert self.points is not None
        if self.sizes is None:
            centre = self.points.mean(axis=0)
            return [linear(X - centre, self.points - centre)]
        if self.scales is None:
            return [rbf(self.points, X, width=width).T for width in self.sizes]
        counts = self.sizes.astype(int)
        distances, neighbors = nearest_neighbors(self.points, counts.max(), X, n_jobs=n_jobs)
        return [
            neighbor_weights(distances[:, :k], neighbors[:, :k], scales, _LEAST_WEIGHT)
            for k, scales in zip(counts, self.scales, strict=True)
        ]


def neighbor_graphs(
    points: Array, counts: Sequence[Any], n_jobs: int | None
) -> tuple[Affinity, list[Matrix]]:
    """A sparse graph for each neighbour count, all from one search."""
    sizes = [as_count(k, "n_neighbors") for k in counts]
    distances, neighbors = nearest_neighbors(points, max(sizes), n_jobs=n_jobs)
    scales = np.array([local_scales(distances[:, :k]) for k in sizes])
    graphs = [
        locally_scaled_graph(distances[:, :k], neighbors[:, :k], _LEAST_WEIGHT) for k in sizes
    ]
    return Affinity("neighbors", points, np.array(sizes, float), scales), graphs


def rbf_kernels(points: Array, widths: Sequence[Any]) -> tuple[Affinity, list[Matrix]]:
    """A dense Gaussian kernel for each width."""
    sizes = np.array([as_positive(width, "width") for width in widths])
    _require_dense_room(len(points), len(sizes))
    return Affinity("rbf", points, sizes), [rbf(points, width=width) for width in sizes]


def dense_kernel(points: Array, kernel: str, width: float | None) -> tuple[Affinity, list[Matrix]]:
    """One RBF kernel, or the inner products about the mean."""
    _require_dense_room(len(points), 1)
    if kernel == "rbf":
        k = connecting_count(len(points))
        return rbf_kernels(points, [local_width(points, k) if width is None else width])
    return Affinity("linear", points), [linear(points - points.mean(axis=0))]


def connecting_count(n: int) -> int:
    """⌈log₂ n⌉: a cluster's neighbour graph stays connected if k grows as log n."""
    return math.ceil(math.log2(n))


def local_width(points: Array, k: int) -> float:
    """The RBF width at which a median point's weights sum to k/2, as in a k-neighbour graph.

    A fixed share of the median distance is too wide in two dimensions or too narrow in sixty.
    """
    squares = cdist(points[:: 1 + len(points) // _WIDTH_SAMPLE], points, "sqeuclidean")
    low, high = np.log([squares[squares > 0].min(), squares.max()]) / 2
    wanted = min(k / 2, np.median((squares > 0).sum(axis=1)) / 4)
    least = 1e-4 * math.sqrt(np.quantile(squares, 0.9))  # any narrower is lost in rounding
    squares[squares == 0] = np.inf

    def excess(log_width: float) -> float:
        return float(np.median(np.exp(-squares / 2 / np.exp(2 * log_width)).sum(axis=1)) - wanted)

    return max(math.exp(brentq(excess, low - 3, high, xtol=1e-3)), least)


def _require_dense_room(n: int, matrices: int) -> None:
    require_memory(
        (24 * matrices + 96) * n**2,
        f"Clustering {n:,} points with a dense kernel",
        "Use GeneralizedMMC() or KernelLearningClustering(), whose default graphs are sparse.",
    )
