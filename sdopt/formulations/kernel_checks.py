"""The checks on a kernel matrix or graph that the clustering factories share."""

import warnings
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt._base.memory import require_memory
from sdopt._base.threads import blas_threads
from sdopt.formulations.arguments import require_numbers
from sdopt.kernels.distances import refuse_distances
from sdopt.kernels.factors import semidefinite
from sdopt.kernels.laplacians import as_weights, combinatorial
from sdopt.kernels.symmetric import ROUNDING, as_symmetric

# The most n × n arrays that a factory holds at once, CVXPY's own copies included.
FACTORED_COPIES, LAPLACIAN_COPIES = 6, 5


def require_copies(kernels: Sequence[object], copies: int) -> None:
    """Refuse unless the first dense matrix can be copied this often, and each other twice."""
    sides = [len(K) for K in kernels if hasattr(K, "__len__") and not sp.issparse(K)]
    if sides:
        n, count = max(sides), len(sides)
        what = "a dense kernel matrix" if count == 1 else f"{count} dense kernel matrices"
        require_memory(
            8 * n**2 * (copies + 2 * (count - 1)),
            f"The programme on {what} of side {n:,}",
            "Use fewer points, or the Laplacian of a sparse sdopt.kernels.neighbor_graph.",
        )


def checked_kernel(K: object) -> Array:
    """A positive semidefinite copy of K."""
    require_numbers(K, "K")
    if sp.issparse(K):
        raise TypeError(
            "K is sparse, but mmc and operator='inverse' are dense by nature. For a graph use "
            "gmmc(K, operator='laplacian'); for a true kernel matrix pass K.toarray()."
        )
    require_copies([K], FACTORED_COPIES)
    matrix = as_symmetric(K, "K")
    _require_two_points(matrix, "K")
    refuse_distances(matrix, "K", whole=True)  # with a zero diagonal it is no kernel in any case
    if not matrix.any():
        raise ValueError("K is zero, so it cannot tell the points apart: pass another kernel.")
    with blas_threads(len(matrix) ** 3):
        matrix = semidefinite(matrix, "K")
    _warn_if_featureless(matrix, "K", stacklevel=5)
    return matrix


def checked_weights(K: object, name: str) -> Matrix:
    """A symmetric, non-negative copy of K."""
    require_numbers(K, name)
    weights = as_weights(K, name)
    _require_two_points(weights, name)
    return weights


def checked_laplacian(weights: Matrix, name: str) -> Matrix:
    """D - K, if the weights join any points."""
    L = combinatorial(weights)
    if L.diagonal().max() < 1e-100:
        raise ValueError(
            f"{name} joins no two points: its entries off the diagonal are zero, or next to it. "
            "Use a wider kernel."
        )
    _warn_if_featureless(weights, name, stacklevel=6)
    return L


def _require_two_points(K: Matrix, name: str) -> None:
    if K.shape[0] < 2:
        raise ValueError(f"Clustering needs at least two points, but {name} has {K.shape[0]}.")


def _warn_if_featureless(K: Matrix, name: str, stacklevel: int) -> None:
    n = K.shape[0]
    if sp.issparse(K) or n < 3:
        return
    off_diagonal = K.ravel(order="K")[1:].reshape(n - 1, n + 1)[:, :-1]
    noise = ROUNDING * K.diagonal().min()
    if np.ptp(off_diagonal[0]) <= noise and np.ptp(off_diagonal) <= noise:  # one row is quicker
        warnings.warn(
            f"{name} rates all pairs of points alike, so labels from it may mean nothing: it is "
            "far too wide or too narrow. Try a width near sdopt.kernels.median_distance(X).",
            stacklevel=stacklevel,
        )
