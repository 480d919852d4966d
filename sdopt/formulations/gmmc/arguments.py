"""From the factories' arguments to their record."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sdopt._base.arrays import read_only
from sdopt._base.labels import Labeled
from sdopt._base.threads import blas_threads
from sdopt._base.validation import as_positive, require_choice
from sdopt.formulations.arguments import Weight, as_weight, current, require_numbers
from sdopt.formulations.gmmc.operators import GraphOperator, InverseOperator, Operator
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.formulations.guidance import (
    KnownLabels,
    known_links,
    require_something_to_weigh,
)
from sdopt.formulations.kernel_checks import (
    LAPLACIAN_COPIES,
    checked_kernel,
    checked_laplacian,
    checked_weights,
    require_copies,
)
from sdopt.kernels.laplacians import inverse_root_degrees
from sdopt.kernels.spectrum import spectral_scale


def gmmc_operator(K: object, operator: str, ridge: float | None) -> Operator:
    """The operator of `gmmc` and `gmmc_primal`."""
    require_choice(operator, "operator", ("inverse", "laplacian", "normalized"))
    require_numbers(K, "K")
    if operator == "inverse":
        matrix = checked_kernel(K)
        ridge = 1e-3 * np.trace(matrix) / len(matrix) if ridge is None else ridge
        with blas_threads(len(matrix) ** 3):
            return InverseOperator.of(matrix, as_positive(ridge, "ridge", zero=True))
    if ridge is not None:
        raise ValueError(f"ridge belongs to operator='inverse': leave it out with {operator!r}.")
    require_copies([K], LAPLACIAN_COPIES)
    return _graph_operator(K, "K", operator)


def _graph_operator(K: object, name: str, operator: str, scale: str = "none") -> GraphOperator:
    weights = checked_weights(K, name)
    normalizer = read_only(inverse_root_degrees(weights)) if operator == "normalized" else None
    L = checked_laplacian(weights, name)
    del weights  # a dense copy, which the eigenvalues need the room of
    if scale == "spectral":
        with blas_threads(0 if sp.issparse(L) else len(L) ** 3):
            L /= spectral_scale(GraphOperator(L, normalizer).matrix, normalizer)
    return GraphOperator(read_only(L), normalizer)


def learning_operators(kernels: Sequence[object], operator: str, scale: str) -> list[Operator]:
    """The scaled Laplacians of `kernel_learning`."""
    require_choice(operator, "operator", ("laplacian", "normalized"))
    require_choice(scale, "scale", ("spectral", "none"))
    require_numbers(kernels, "kernels")
    if sp.issparse(kernels) or getattr(kernels, "ndim", 3) != 3:
        raise ValueError("kernels must be a list of kernel matrices: for a single one, pass [K].")
    kernels = list(kernels)
    require_copies(kernels, LAPLACIAN_COPIES)
    operators: list[Operator] = []
    for i, K in enumerate(kernels):
        operators.append(_graph_operator(K, f"kernels[{i}]", operator, scale))
        if (shape := operators[i].matrix.shape) != operators[0].matrix.shape:
            raise ValueError(
                f"kernels[{i}] has shape {shape} but kernels[0] has {operators[0].matrix.shape}: "
                "all must be over the same points."
            )
    if not operators:
        raise ValueError("kernels is empty: pass at least one kernel matrix.")
    return operators


@dataclass(frozen=True, eq=False)
class GmmcTerms:
    """The symbols of a programme. `data` is its record, with 1 in place of each parameter."""

    data: GmmcRecord
    C_e: Weight
    C_delta: Weight
    pair_weight: Weight
    labels: KnownLabels

    @property
    def n(self) -> int:
        return self.data.n

    @property
    def is_soft(self) -> bool:
        """Whether C_δ bounds γ."""
        return math.isfinite(self.data.C_delta)

    @property
    def record(self) -> GmmcRecord:
        """The record at the parameters' current values."""
        if all(isinstance(w, float) for w in (self.C_e, self.C_delta, self.pair_weight)):
            return self.data
        links = math.sqrt(current(self.pair_weight, "pair_weight", zero=True)) * self.data.links
        C_e, C_delta = current(self.C_e, "C_e", zero=True), current(self.C_delta, "C_delta")
        return GmmcRecord(self.data.operators, read_only(links), C_e, C_delta)

    def with_known_pairs(self, A: Any) -> cp.Expression:
        """A + Σ weight·(e_i - z·e_j)(e_i - z·e_j)ᵀ, padded if A has a row for the bias."""
        A, links = cp.Expression.cast_to_const(A), self.data.links
        if links.shape[0] == 0:
            return A
        guidance = links.T @ links
        guidance.resize(A.shape)
        return A + self.pair_weight * guidance

    def bounds(self, gamma: cp.Expression) -> Mapping[str, cp.Constraint]:
        """0 ≤ γ ≤ C_δ, as named constraints."""
        return {"nonnegative": gamma >= 0} | (
            {"cap": gamma <= self.C_delta} if self.is_soft else {}
        )


def gmmc_terms(
    operators: Sequence[Operator],
    C_e: Weight | None,
    C_delta: Weight,
    pairs: ArrayLike | None,
    similar: ArrayLike | None,
    pair_weight: Weight | None,
    labeled: Labeled | None,
) -> GmmcTerms:
    """Check the arguments of `gmmc`, `gmmc_primal` or `kernel_learning`, and fill in defaults."""
    n = operators[0].matrix.shape[0]
    mean_eigenvalue = np.mean([operator.matrix.trace() for operator in operators]) / n
    C_e = as_weight(10 * mean_eigenvalue / n if C_e is None else C_e, "C_e", zero=True)
    C_delta = as_weight(C_delta, "C_delta", infinity=True)
    require_something_to_weigh(pair_weight, pairs, labeled)
    labels = KnownLabels.checked(labeled, n)
    links = known_links(pairs, similar, labels, n)
    weight = mean_eigenvalue if pair_weight is None else pair_weight
    if isinstance(weight := as_weight(weight, "pair_weight", zero=True), float):
        links.data *= math.sqrt(weight)
        weight = 1.0
    numbers = (each if isinstance(each, float) else 1.0 for each in (C_e, C_delta))
    record = GmmcRecord(tuple(operators), read_only(links), *numbers)
    return GmmcTerms(record, C_e, C_delta, weight, labels)
