"""Statistic kernels between bags: an ordinary kernel applied to the bags' statistics."""

import numpy as np

from sdopt._base.arrays import Array, squared_row_norms
from sdopt._base.memory import require_memory
from sdopt._base.validation import as_count, as_positive, require_choice
from sdopt.bags.statistics import Statistic, bag_statistics
from sdopt.bags.validation import Bags

WIDTH_SAMPLE = 1000


def bag_kernel(
    bags: Bags,
    others: Bags | None = None,
    *,
    kernel: str = "poly",
    degree: int = 1,
    width: float | None = None,
    statistic: Statistic | None = None,
) -> Array:
    """The kernel matrix between two collections of bags.

    With s and s' the statistics of two bags::

        "poly"   (sᵀs' + 1)^degree                  (Eq. 4 of Feng et al.)
        "rbf"    exp(-‖s - s'‖² / (2·width²))

    Parameters
    ----------
    bags, others : sequences of (instances, features) arrays
        The rows and the columns. `others` defaults to `bags`.
    kernel : {"poly", "rbf"}
    degree : int
    width : float, optional
        By default, the median distance between the distinct statistics of `others`.
    statistic : callable, optional
        Maps one bag to a vector. By default, the minimax statistic.

    Returns
    -------
    ndarray of shape (len(bags), len(others))

    Examples
    --------
    >>> bag_kernel([[[0], [1]], [[2]]], degree=2)
    array([[ 4.,  9.],
           [ 9., 81.]])
    """
    S = bag_statistics(bags, statistic)
    centers = S if others is None else bag_statistics(others, statistic)
    if S.shape[1] != centers.shape[1]:
        raise ValueError("bags and others differ in their number of features: give both the same.")
    width = kernel_width(kernel, degree, width, centers)
    require_memory(
        8 * len(S) * len(centers), "The kernel matrix", "MinimaxBasis needs no such matrix."
    )
    return kernel_matrix(S, centers, degree, width)


def kernel_width(kernel: str, degree: int, width: float | None, S: Array) -> float | None:
    """Check the kernel's settings, and return the RBF width, or None for the polynomial."""
    require_choice(kernel, "kernel", ("poly", "rbf"))
    as_count(degree, "degree")
    if kernel == "poly":
        return None
    if width is not None:
        return as_positive(width, "width")
    from scipy.spatial.distance import pdist

    evenly = np.linspace(0, len(S) - 1, min(len(S), WIDTH_SAMPLE)).astype(int)
    distances = pdist(np.unique(S[evenly], axis=0))
    return float(np.median(distances)) if len(distances) else 1.0


def kernel_matrix(S: Array, centers: Array, degree: int, width: float | None) -> Array:
    """The RBF kernel between two tables of statistics, or the polynomial if `width` is None."""
    if width is None:
        with np.errstate(over="ignore"):
            K = S @ centers.T
            K += 1
            K **= degree
        if not (np.isfinite(K.min()) and np.isfinite(K.max())):
            raise ValueError(
                f"The polynomial kernel of degree {degree} overflows: scale the features, "
                "or lower the degree."
            )
        return K
    middle = centers.mean(axis=0)  # far from the origin, ‖s‖² + ‖s'‖² - 2sᵀs' would cancel
    S, centers = (S - middle) / width, (centers - middle) / width
    K = S @ centers.T
    K -= squared_row_norms(S)[:, None] / 2
    K -= squared_row_norms(centers) / 2
    np.exp(np.minimum(K, 0, out=K), out=K)
    return np.asarray(K)
