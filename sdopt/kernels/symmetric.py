"""The first check on any kernel matrix or graph that a caller passes in."""

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt._base.panels import by_panels
from sdopt._base.validation import as_matrix

ROUNDING = 1e-6
"""Relative faults up to this size, such as a round trip through float32 leaves, are repaired."""


def as_symmetric(K: object, name: str) -> Matrix:
    """A symmetric copy of K: dense, or CSR if K is sparse."""
    matrix: Matrix = sp.csr_array(K, dtype=float) if sp.issparse(K) else as_matrix(K, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{name} must be a square kernel matrix, but has shape {matrix.shape}. "
            "For points X, pass sdopt.kernels.rbf(X)."
        )
    if sp.issparse(matrix) and not np.isfinite(matrix.data).all():
        entries = matrix.tocoo()
        row = entries.row[np.argmin(np.isfinite(entries.data))]
        raise ValueError(f"{name} has NaN or an infinite value in row {row}: remove or impute it.")
    symmetric, fault = (_sparse_mean if sp.issparse(matrix) else _dense_mean)(matrix)
    if fault > 0 and fault > ROUNDING * max(matrix.max(), -matrix.min()):
        skew = symmetric - matrix
        i, j = np.unravel_index(skew.argmax(), skew.shape)
        raise ValueError(
            f"{name} is not symmetric: entry ({i}, {j}) is {matrix[i, j]:g} but ({j}, {i}) is "
            f"{matrix[j, i]:g}. If that is intended, pass (K + K.T)/2."
        )
    return symmetric


def _sparse_mean(matrix: Matrix) -> tuple[Matrix, float]:
    """The mean of a matrix and its transpose, and the most by which that exceeds the matrix."""
    symmetric = matrix + matrix.T
    symmetric *= 0.5
    return symmetric, (symmetric - matrix).max()


def _dense_mean(matrix: Array) -> tuple[Array, float]:
    symmetric = np.empty(matrix.shape)

    def average(rows: slice) -> float:
        panel = np.add(matrix[rows], matrix[:, rows].T, out=symmetric[rows])
        panel *= 0.5
        return float((panel - matrix[rows]).max())

    return symmetric, max(by_panels(average, len(matrix)))
