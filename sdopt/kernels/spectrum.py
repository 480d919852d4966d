"""The low end of a Laplacian's spectrum, and the shape of its graph."""

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh

from sdopt._base.arrays import Array, Matrix, dense

DENSE_UP_TO = 500
"""A sparse matrix of this side or less is faster to treat as dense."""


def spectral_scale(L: Matrix, normalizer: Array | None = None) -> float:
    """max(λ₂, 10⁻³·tr L/n): what `kernel_learning` divides each Laplacian by.

    If L is normalised, `normalizer` is the diagonal of D^-½.
    """
    n = L.shape[0]
    floor = 1e-3 * float(L.diagonal().mean())
    if not sp.issparse(L) or n <= DENSE_UP_TO:
        return max(floor, float(np.linalg.eigvalsh(dense(L))[1]))

    null = np.ones(n) if normalizer is None else 1 / np.where(normalizer > 0, normalizer, np.inf)
    null /= la.norm(null)
    # Any vector orthogonal to that bounds λ₂ from above, and on a long thin graph this suffices.
    hops = hop_counts(L)
    probe = null * (hops if np.isfinite(hops).all() else np.isfinite(hops))
    probe -= null * (null @ probe)
    if not null.all() or probe @ (L @ probe) <= floor * (probe @ probe):
        return floor
    # The null vector is lifted away, and the rest by `floor` since ARPACK's tolerance is relative.
    lift = 2 * L.diagonal().max()
    lifted = LinearOperator(
        (n, n), lambda x: L @ x + lift * (null @ x) * null + floor * x, dtype=float
    )
    start = probe / la.norm(probe) + np.random.default_rng(0).standard_normal(n) / np.sqrt(n)
    least = eigsh(lifted, 1, which="SA", v0=start, ncv=40, tol=1e-6, return_eigenvectors=False)[0]
    return max(floor, float(least) - floor)


def hop_counts(L: Matrix) -> Array:
    """Each node's distance in edges from a far-out node; infinite outside the largest component."""
    pattern = sp.csr_array((np.ones(L.nnz), L.indices, L.indptr), L.shape)
    component = csgraph.connected_components(pattern, directed=False)[1]
    inside = np.argmax(component == np.bincount(component).argmax())
    far_out = csgraph.breadth_first_order(pattern, inside, return_predecessors=False)[-1]
    return np.asarray(csgraph.dijkstra(pattern, indices=far_out))
