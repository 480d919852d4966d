"""Graph Laplacians of dense or sparse weights."""

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt._base.panels import by_panels
from sdopt.kernels.distances import refuse_distances
from sdopt.kernels.symmetric import ROUNDING, as_symmetric


def laplacian(K: object, *, normalized: bool = False) -> Matrix:
    """The Laplacian D - K, or I - D^-½ K D^-½ when `normalized`, with D = diag(Ke).

    It is sparse if K is. A point with no weight at all gets a zero row in both.

    Examples
    --------
    >>> laplacian([[1.0, 0.5], [0.5, 1.0]])
    array([[ 0.5, -0.5],
           [-0.5,  0.5]])
    """
    weights = as_weights(K, "K")
    L = combinatorial(weights)
    return scale_symmetrically(L, inverse_root_degrees(weights)) if normalized else L


def as_weights(K: object, name: str) -> Matrix:
    """A symmetric, non-negative copy of K."""
    weights = as_symmetric(K, name)
    refuse_distances(weights, name)
    if (least := weights.min()) >= 0:
        return weights
    if least < -ROUNDING * weights.max():
        i, j = np.unravel_index(weights.argmin(), weights.shape)
        raise ValueError(
            f"A Laplacian needs non-negative weights, but entry ({i}, {j}) of {name} is "
            f"{weights[i, j]:g}. Use an RBF kernel or a neighbour graph, or operator='inverse'."
        )
    entries = weights.data if sp.issparse(weights) else weights
    np.maximum(entries, 0.0, out=entries)
    return weights


def combinatorial(weights: Matrix) -> Matrix:
    """D - K. The diagonal of K is dropped first, lest it round small degrees away."""
    if sp.issparse(weights):
        edges = weights - sp.diags_array(weights.diagonal())
        return sp.csr_array(sp.diags_array(edges.sum(axis=1)) - edges)
    L = np.empty(weights.shape)

    def fill(rows: slice) -> None:
        panel = np.negative(weights[rows], out=L[rows])
        np.fill_diagonal(panel[:, rows], 0.0)
        np.fill_diagonal(panel[:, rows], -panel.sum(axis=1))

    by_panels(fill, len(L))
    return L


def inverse_root_degrees(weights: Matrix) -> Array:
    """The diagonal of D^-½, with 0 for a point of degree 0."""
    degrees = weights.sum(axis=1)
    return np.asarray(np.where(degrees > 0, degrees, np.inf) ** -0.5)


def scale_symmetrically(matrix: Matrix, factors: Array) -> Matrix:
    """diag(factors) · matrix · diag(factors)."""
    if sp.issparse(matrix):
        return sp.csr_array(sp.diags_array(factors) @ matrix @ sp.diags_array(factors))
    return matrix * factors * factors[:, None]
