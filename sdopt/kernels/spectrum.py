"""The low end of a Laplacian's spectrum, and the shape of its graph."""

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh

from sdopt._base.arrays import Array, Matrix, dense

DENSE_UP_TO = 500
"""A sparse matrix of this side or less is faster to treat as dense."""

_MOST_STEPS = 80  # which cost about as much as all the eigenvalues


def spectral_scale(L: Matrix, normalizer: Array | None = None) -> float:
    """max(λ₂, 10⁻³·tr L/n): what `kernel_learning` divides each Laplacian by.

    If L is normalised, `normalizer` is the diagonal of D^-½.
    """
    n = L.shape[0]
    floor = 1e-3 * float(L.diagonal().mean())
    if n <= DENSE_UP_TO:
        return max(floor, float(np.linalg.eigvalsh(dense(L))[1]))

    null = np.ones(n) if normalizer is None else 1 / np.where(normalizer > 0, normalizer, np.inf)
    null /= la.norm(null)
    if not null.all():
        return floor
    return max(floor, (_sparse_second if sp.issparse(L) else _dense_second)(L, null, floor))


def _sparse_second(L: Matrix, null: Array, floor: float) -> float:
    """λ₂, or `floor` if it is plainly less."""
    n = len(null)
    # Any vector orthogonal to `null` bounds λ₂ from above, and on a long thin graph this suffices.
    hops = hop_counts(L)
    probe = null * (hops if np.isfinite(hops).all() else np.isfinite(hops))
    probe -= null * (null @ probe)
    if probe @ (L @ probe) <= floor * (probe @ probe):
        return floor
    # The null vector is lifted away, and the rest by `floor` since ARPACK's tolerance is relative.
    lift = 2 * L.diagonal().max()
    lifted = LinearOperator(
        (n, n), lambda x: L @ x + lift * (null @ x) * null + floor * x, dtype=float
    )
    start = probe / la.norm(probe) + np.random.default_rng(0).standard_normal(n) / np.sqrt(n)
    least = eigsh(lifted, 1, which="SA", v0=start, ncv=40, tol=1e-6, return_eigenvectors=False)[0]
    return float(least) - floor


def _dense_second(L: Array, null: Array, floor: float) -> float:
    """The same by Davidson's method: a kernel's degrees range widely, and so precondition well."""
    if np.any(L.diagonal() <= floor * (1 - null**2)):  # the bound from one point against the rest
        return floor
    degrees, residual = L.diagonal(), np.random.default_rng(0).standard_normal(len(L))
    basis, images = np.empty((2, _MOST_STEPS, len(L)))
    basis[0], projected = null, np.zeros((_MOST_STEPS, _MOST_STEPS))
    for k in range(1, _MOST_STEPS):
        x = residual / degrees
        for _ in range(2):
            x -= basis[:k] @ x @ basis[:k]
        basis[k] = x / np.linalg.norm(x)
        images[k], used = L @ basis[k], slice(1, k + 1)
        projected[k, used] = basis[used] @ images[k]
        values, vectors = np.linalg.eigh(projected[used, used])
        value, weights = float(values[0]), vectors[:, 0]
        residual = weights @ images[used] - value * weights @ basis[used]
        if value <= floor or np.linalg.norm(residual) <= 1e-5 * value:
            return value
    return float(np.linalg.eigvalsh(L)[1])


def hop_counts(L: Matrix) -> Array:
    """Each node's distance in edges from a far-out node; infinite outside the largest component."""
    pattern = sp.csr_array((np.ones(L.nnz), L.indices, L.indptr), L.shape)
    # It is symmetric, so these are its components, and no transpose is needed.
    component = csgraph.connected_components(pattern, connection="strong")[1]
    inside = np.argmax(component == np.bincount(component).argmax())
    far_out = csgraph.breadth_first_order(pattern, inside, return_predecessors=False)[-1]
    return np.asarray(csgraph.dijkstra(pattern, indices=far_out))
