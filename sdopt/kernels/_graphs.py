"""Sparse, locally scaled neighbour graphs."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.validation import as_count, as_matrix


def neighbor_graph(X: ArrayLike, k: int = 10) -> Matrix:
    """The symmetric k-nearest-neighbour graph with weights exp(-d²/(s_i·s_j)).

    s_i is the distance from point i to its k-th neighbour, so the weights adapt to the local
    density. Two points are joined when either is among the other's k nearest. With k or fewer
    other points, all are neighbours.

    Returns
    -------
    scipy.sparse.csr_array
        Of shape (n, n), with a zero diagonal.

    Examples
    --------
    >>> neighbor_graph([[0.0], [1.0], [3.0]], k=1).toarray().round(2)
    array([[0.  , 0.37, 0.  ],
           [0.37, 0.  , 0.14],
           [0.  , 0.14, 0.  ]])
    """
    return locally_scaled_graph(*nearest_neighbors(as_matrix(X, "X"), as_count(k, "k")))


def nearest_neighbors(X: Array, k: int) -> tuple[Array, Indices]:
    """Distances to, and indices of, each row's k nearest other rows, nearest first."""
    from sklearn.neighbors import NearestNeighbors

    if len(X) < 2:
        raise ValueError("A neighbour graph needs at least two points.")
    search = NearestNeighbors(n_neighbors=min(k, len(X) - 1)).fit(X - X.mean(axis=0))
    distances, neighbors = search.kneighbors()
    return distances, neighbors


def locally_scaled_graph(distances: Array, neighbors: Indices) -> Matrix:
    """The graph of `neighbor_graph` from the output of `nearest_neighbors`."""
    n, k = neighbors.shape
    s = local_scales(distances)
    weights = np.exp(-(distances / s[:, None]) * (distances / s[neighbors]))
    directed = sp.csr_array((weights.ravel(), neighbors.flatten(), k * np.arange(n + 1)), (n, n))
    return directed.maximum(directed.T).tocsr()


def local_scales(distances: Array) -> Array:
    """Each point's distance to its last neighbour; the typical one where that is a copy of it."""
    s = distances[:, -1]
    distinct = s > 1e-6 * s.max()
    return np.where(distinct, s, np.median(s[distinct]) if distinct.any() else 1.0)
