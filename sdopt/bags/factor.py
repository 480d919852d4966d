"""Factors of tall matrices, computed a block of rows at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import EPS, Array, Indices

_BLOCK_ENTRIES = 2**16
_QUICK_CONDITION = 1e7  # the least eigenvalue then keeps nine digits


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of rows, small enough for the cache and tall enough for BLAS to run at full speed."""
    step = max(4 * columns, _BLOCK_ENTRIES // columns)
    return (slice(start, start + step) for start in range(0, rows, step))


def chosen_blocks(A: Array, rows: Indices, columns: int) -> Iterator[tuple[Indices, Array]]:
    """(indices, A[indices]) for blocks of the ascending `rows`; a view where they are adjacent."""
    for block in row_blocks(len(rows), columns):
        chosen = rows[block]
        adjacent = chosen[-1] - chosen[0] == len(chosen) - 1
        yield chosen, A[chosen[0] : chosen[-1] + 1] if adjacent else A.take(chosen, axis=0)


def triangular_factor(blocks: Iterable[Array]) -> Array:
    """R with RᵀR = AᵀA, where A is the blocks stacked.

    Householder QR keeps the digits that forming AᵀA would lose. R is square, unless A is wide.
    """
    R = None
    for block in blocks:
        A = block if R is None else np.vstack([R, block])
        packed, _, _ = la.lapack.dgeqrt(min(32, *A.shape), A)
        R = np.triu(packed[: A.shape[1]])
    assert R is not None
    return np.asarray(R)


def quick_directions(blocks: Iterable[Array], rows: int) -> tuple[Array, Array] | None:
    """`singular_directions` of the stacked blocks A, from the smaller of AᵀA and AAᵀ.

    That is several times as fast, but squares the condition. None where it would cost digits.
    """
    blocks = iter(blocks)
    A = next(blocks)
    wide = len(A) == rows < A.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        G = A @ A.T if wide else A.T @ A
        for block in blocks:
            G += block.T @ block
    live = np.flatnonzero(np.diag(G))  # scaling turns a constant feature into zeros
    core = G if len(live) == len(G) else G[np.ix_(live, live)]
    if not (np.isfinite(core).all() and well_conditioned(core)):
        return None
    values, vectors = la.eigh(core.T, overwrite_a=True, check_finite=False, driver="evd")
    if values[0] * _QUICK_CONDITION < values[-1]:
        return None
    sigma, V = np.sqrt(values[::-1]), np.zeros((len(G), len(live)))
    V[live] = vectors[:, ::-1]
    return sigma, A.T @ V / sigma if wide else V


def well_conditioned(G: Array) -> bool:
    """Whether Cholesky's method, to which the scale of a column is nothing, can rely on G."""
    norms = np.sqrt(np.diag(G))
    if not norms.all():
        return False
    unit = G / norms
    unit /= norms[:, None]
    one_norm = la.lapack.dlange("1", unit.T)
    factor, failed = la.lapack.dpotrf(unit.T, lower=True, overwrite_a=True, clean=False)
    return not failed and bool(la.lapack.dpocon(factor, one_norm, uplo="L")[0] > 1e-9)


def singular_directions(R: Array) -> tuple[Array, Array]:
    """The singular values of R above rounding error, and their right vectors as columns."""
    _, sigma, Vt = svd(R)
    kept = sigma > max(R.shape) * EPS * sigma[0]
    return sigma[kept], Vt[kept].T


def svd(A: Array) -> tuple[Array, Array, Array]:
    """The thin SVD; by the slower driver where the fast one fails to converge."""
    try:
        U, sigma, Vt = la.svd(A, full_matrices=False, check_finite=False)
    except la.LinAlgError:
        U, sigma, Vt = la.svd(A, full_matrices=False, lapack_driver="gesvd")
    return U, sigma, Vt
