"""Kernels on scikit-learn's digits, computed without sdopt."""

from functools import cache

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_digits


@cache
def digits():
    return load_digits().data


def gaussian(X, fraction):
    """The RBF kernel whose width is this fraction of the median distance."""
    distances = pdist(X)
    return np.exp(-(squareform(distances) ** 2) / (2 * (fraction * np.median(distances)) ** 2))


def digit_kernel(n, fraction=0.4):
    return gaussian(digits()[:n], fraction)
