"""Sparse, locally scaled neighbour graphs."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.validation import as_count, as_matrix
from sdopt.kernels.neighbors import nearest_neighbors


def neighbor_graph(X: ArrayLike, k: int = 10) -> Matrix:
    """The symmetric k-nearest-neighbour graph with weights exp(-d²/(s_i·s_j)).

    s_i is the distance from point i to its k-th neighbour, so the weights adapt to the local
    density. Two points are joined when either is among the other's k nearest. With k or fewer
    other points, all are neighbours. Above 30,000 points in more than 8 dimensions, where the
    exact search takes quadratic time, the neighbours are approximate.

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


def locally_scaled_graph(distances: Array, neighbors: Indices, floor: float = 0.0) -> Matrix:
    """The graph of `neighbor_graph` from `nearest_neighbors`, with no weight below `floor`."""
    directed = neighbor_weights(distances, neighbors, local_scales(distances), floor)
    return directed.maximum(directed.T).tocsr()


def neighbor_weights(distances: Array, neighbors: Indices, scales: Array, floor: float) -> Matrix:
    """The weights from each query to its neighbours, whose own s_j are `scales`."""
    n, k = neighbors.shape
    own = _or_typical(distances[:, -1], scales)
    weights = np.maximum(np.exp(-(distances / own[:, None]) * distances / scales[neighbors]), floor)
    layout = (weights.ravel(), neighbors.flatten(), k * np.arange(n + 1))
    return sp.csr_array(layout, (n, len(scales)))


def local_scales(distances: Array) -> Array:
    """Each point's distance to its last neighbour; the typical one where that is a copy of it."""
    return _or_typical(distances[:, -1], distances[:, -1])


def _or_typical(scales: Array, reference: Array) -> Array:
    positive = reference[reference > 0]
    typical = np.median(positive) if positive.size else 1.0
    return np.where(scales > 1e-6 * typical, scales, typical)
