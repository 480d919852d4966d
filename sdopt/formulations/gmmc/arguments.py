"""From the clustering factories' arguments to their structure records."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices, Matrix, read_only
from sdopt._base.memory import require_memory
from sdopt._base.threads import blas_threads
from sdopt._base.validation import as_answers, as_pairs, as_positive, require_choice
from sdopt.kernels.factors import centred, kernel_factor, kernel_uncertainty, semidefinite
from sdopt.kernels.laplacians import as_weights, combinatorial, inverse_root_degrees
from sdopt.kernels.spectrum import spectral_scale
from sdopt.kernels.symmetric import ROUNDING, as_symmetric
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.formulations.mmc.record import MmcRecord
from sdopt.formulations.gmmc.operators import GraphOperator, InverseOperator, Operator

# The most n × n arrays that a factory holds at once, CVXPY's own copies included.
_FACTORED_COPIES, _LAPLACIAN_COPIES = 6, 5


def mmc_record(K: object, C: float, balance: float | None, center: bool) -> MmcRecord:
    """The record of `mmc`."""
    C = as_positive(C, "C")
    balance = None if balance is None else as_positive(balance, "balance", zero=True)
    matrix = _kernel_matrix(K)
    size, uncertainty = np.trace(matrix), kernel_uncertainty(matrix)
    if center and np.trace(centred(matrix)) <= 1e-14 * size:
        raise ValueError(
            "K is constant to working precision, so nothing is left after centring: the "
            "points are all equal, or the kernel is far too wide."
        )
    with blas_threads(len(matrix) ** 3):
        L, left_out = kernel_factor(matrix)
    return MmcRecord(read_only(L), C, balance, uncertainty + left_out)


def gmmc_operator(K: object, operator: str, ridge: float | None) -> Operator:
    """The operator of `gmmc` and `gmmc_primal`."""
    require_choice(operator, "operator", ("inverse", "laplacian", "normalized"))
    if operator == "inverse":
        matrix = _kernel_matrix(K)
        ridge = 1e-3 * np.trace(matrix) / len(matrix) if ridge is None else ridge
        with blas_threads(len(matrix) ** 3):
            return InverseOperator.of(matrix, as_positive(ridge, "ridge", zero=True))
    if ridge is not None:
        raise ValueError(f"ridge belongs to operator='inverse': leave it out with {operator!r}.")
    _require_room([K], _LAPLACIAN_COPIES)
    weights = _weights(K, "K")
    normalizer = read_only(inverse_root_degrees(weights)) if operator == "normalized" else None
    return GraphOperator(read_only(_laplacian(weights, "K")), normalizer)


def learning_operators(kernels: Sequence[object], scale: str) -> list[Operator]:
    """The scaled Laplacians of `kernel_learning`."""
    require_choice(scale, "scale", ("spectral", "none"))
    if sp.issparse(kernels) or getattr(kernels, "ndim", 3) != 3:
        raise ValueError("kernels must be a list of kernel matrices: for a single one, pass [K].")
    kernels = list(kernels)
    _require_room(kernels, _LAPLACIAN_COPIES)
    operators: list[Operator] = []
    for i, K in enumerate(kernels):
        L = _laplacian(_weights(K, f"kernels[{i}]"), f"kernels[{i}]")
        if operators and L.shape != operators[0].matrix.shape:
            raise ValueError(
                f"kernels[{i}] has shape {L.shape} but kernels[0] has {operators[0].matrix.shape}: "
                "all must be over the same points."
            )
        if scale == "spectral":
            with blas_threads(0 if sp.issparse(L) else len(L) ** 3):
                L /= spectral_scale(L)
        operators.append(GraphOperator(read_only(L)))
    if not operators:
        raise ValueError("kernels is empty: pass at least one kernel matrix.")
    return operators


def gmmc_record(
    operators: Sequence[Operator],
    C_e: float | None,
    C_delta: float,
    pairs: ArrayLike | None,
    similar: ArrayLike | None,
    pair_weight: float | None,
) -> GmmcRecord:
    """The record of `gmmc`, `gmmc_primal` and `kernel_learning`, with the defaults filled in."""
    n = operators[0].matrix.shape[0]
    mean_eigenvalue = np.mean([operator.matrix.trace() for operator in operators]) / n
    C_e = as_positive(10 * mean_eigenvalue / n if C_e is None else C_e, "C_e", zero=True)
    if (pairs is None) != (similar is None) or (pairs is None and pair_weight is not None):
        raise ValueError("Known pairs need both pairs= and similar=, and pair_weight needs them.")
    links = sp.csr_array((0, n))
    if pairs is not None and similar is not None and (np.size(pairs) or np.size(similar)):
        weight = mean_eigenvalue if pair_weight is None else pair_weight
        root = math.sqrt(as_positive(weight, "pair_weight", zero=True))
        ends = as_pairs(pairs, n)
        links = root * pair_links(ends, as_answers(similar, len(ends)), n)
    C_delta = as_positive(C_delta, "C_delta", infinity=True)
    return GmmcRecord(tuple(operators), read_only(links), C_e, C_delta)


def pair_links(ends: Indices, z: Array, n: int) -> Matrix:
    """A sparse row e_i - z·e_j for each pair."""
    entries, starts = np.column_stack([np.ones(len(z)), -z]), 2 * np.arange(len(z) + 1)
    return sp.csr_array((entries.ravel(), ends.flatten(), starts), (len(z), n))


def _require_room(kernels: Sequence[object], copies: int) -> None:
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


def _kernel_matrix(K: object) -> Array:
    """A positive semidefinite copy of K."""
    if sp.issparse(K):
        raise TypeError(
            "K is sparse, but mmc and operator='inverse' are dense by nature. For a graph use "
            "gmmc(K, operator='laplacian'); for a true kernel matrix pass K.toarray()."
        )
    _require_room([K], _FACTORED_COPIES)
    matrix = as_symmetric(K, "K")
    _require_two_points(matrix, "K")
    if not matrix.any():
        raise ValueError("K is zero, so it cannot tell the points apart: pass another kernel.")
    with blas_threads(len(matrix) ** 3):
        matrix = semidefinite(matrix, "K")
    _warn_if_featureless(matrix, "K")
    return matrix


def _weights(K: object, name: str) -> Matrix:
    weights = as_weights(K, name)
    _require_two_points(weights, name)
    return weights


def _laplacian(weights: Matrix, name: str) -> Matrix:
    L = combinatorial(weights)
    if L.diagonal().max() < 1e-100:
        raise ValueError(
            f"{name} joins no two points: its entries off the diagonal are zero, or next to it. "
            "Use a wider kernel."
        )
    _warn_if_featureless(weights, name)
    return L


def _require_two_points(K: Matrix, name: str) -> None:
    if K.shape[0] < 2:
        raise ValueError(f"Clustering needs at least two points, but {name} has {K.shape[0]}.")


def _warn_if_featureless(K: Matrix, name: str) -> None:
    n = K.shape[0]
    if sp.issparse(K) or n < 3:
        return
    off_diagonal = K.ravel(order="K")[1:].reshape(n - 1, n + 1)[:, :-1]
    if np.ptp(off_diagonal) <= ROUNDING * K.diagonal().min():
        warnings.warn(
            f"{name} rates all pairs of points alike, so labels from it may mean nothing: it is "
            "far too wide or too narrow. Try a width near sdopt.kernels.median_distance(X).",
            stacklevel=5,
        )
