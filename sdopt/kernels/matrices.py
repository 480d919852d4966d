"""Dense kernel matrices between points."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from sdopt._base.arrays import Array, squared_row_norms
from sdopt._base.memory import require_memory
from sdopt._base.threads import blas_threads
from sdopt._base.validation import as_matrix, as_positive

_MEDIAN_SAMPLE = 4000


def rbf(X: ArrayLike, Y: ArrayLike | None = None, *, width: float | None = None) -> Array:
    """The Gaussian kernel exp(-‖x - y‖²/(2·width²)) between the rows of X and of Y.

    Y defaults to X, and `width` to the median distance between the rows of X.

    Examples
    --------
    >>> rbf([[0.0], [2.0]], width=2.0).round(3)
    array([[1.   , 0.607],
           [0.607, 1.   ]])
    """
    A, B = _point_sets(X, Y)
    sigma = median_distance(A) if width is None else as_positive(width, "width")
    centre = A.mean(axis=0)  # far from the origin, the expansion below would cancel
    A = (A - centre) / sigma
    B = A if Y is None else (B - centre) / sigma
    with blas_threads(A.size * len(B)):
        exponent: Array = A @ B.T
    exponent -= np.add.outer(squared_row_norms(A) / 2, squared_row_norms(B) / 2)
    if Y is None:
        np.fill_diagonal(exponent, 0.0)
    np.exp(np.minimum(exponent, 0.0, out=exponent), out=exponent)
    return exponent


def linear(X: ArrayLike, Y: ArrayLike | None = None) -> Array:
    """The inner products between the rows of X and of Y, which defaults to X.

    Examples
    --------
    >>> linear([[1.0, 2.0]], [[3.0, 4.0]])
    array([[11.]])
    """
    A, B = _point_sets(X, Y)
    with blas_threads(A.size * len(B)):
        return A @ B.T


def median_distance(X: ArrayLike) -> float:
    """The median distance between two rows of X: the usual yardstick for an RBF width.

    Above 4,000 rows it is taken over a fixed random sample of 4,000. Where most pairs of rows
    are equal, it is the median over those that differ.

    Examples
    --------
    >>> median_distance([[0.0], [1.0], [3.0]])
    2.0
    """
    points = as_matrix(X, "X")
    if len(points) > _MEDIAN_SAMPLE:
        points = np.random.default_rng(0).choice(points, _MEDIAN_SAMPLE, replace=False)
    distances = pdist(points)
    if not distances.any():
        raise ValueError("All points are equal, so they have no scale: pass at least two distinct.")
    return float(np.median(distances) or np.median(distances[distances > 0]))


def _point_sets(X: ArrayLike, Y: ArrayLike | None) -> tuple[Array, Array]:
    if isinstance(Y, Real):
        raise TypeError(f"Y is a second set of points, not {Y}: give a width as rbf(X, width={Y}).")
    A = as_matrix(X, "X")
    B = A if Y is None else as_matrix(Y, "Y")
    if A.shape[1] != B.shape[1]:
        raise ValueError(f"X has {A.shape[1]} features and Y has {B.shape[1]}: they must agree.")
    require_memory(
        16 * len(A) * len(B),
        f"A dense {len(A)} × {len(B)} kernel matrix",
        "Use sdopt.kernels.neighbor_graph, which is sparse.",
    )
    return A, B
