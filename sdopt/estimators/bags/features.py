"""Classifiers of the form g(X) = wᵀφ(X) + b, where φ is a kernel basis on minimax statistics."""

from typing import Any

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt._base.validation import as_count
from sdopt.bags.basis import MinimaxBasis
from sdopt.bags.factor import row_blocks
from sdopt.estimators.bags.base import PairClassifier
from sdopt.estimators.bags.inputs import BagTable

_FEATURE_ENTRIES = 20_000_000
_LEAST_FEATURES = 100


class StatisticClassifier(PairClassifier):
    """Predicts from the attributes that `model_attributes` names."""

    basis_: MinimaxBasis | None
    weights_: Array
    coef_: Array
    intercept_: float

    def _scores(self, table: BagTable) -> Array:
        return model_scores(self.__dict__, table.statistics)


def fit_basis(
    S: Array, pairs: Indices | None, rng: np.random.Generator, max_centers: int, **kernel: Any
) -> MinimaxBasis:
    """The reduced basis for the statistics S, of a size that suits their number.

    A non-linear kernel takes at most `max_centers` bags as centres, and keeps only its leading
    directions once the features of all bags would be too many.
    """
    if kernel["kernel"] == "linear":
        raise ValueError("The linear model is kernel='poly', with its default degree=1.")
    basis = MinimaxBasis(max_centers=as_count(max_centers, "max_centers", least=2), **kernel)
    if basis.kernel == "poly" and basis.degree == 1:
        return basis.fit_statistics(S, pairs)
    if len(S) <= max_centers:
        basis.fit_statistics(S, pairs)
    else:
        basis.fit_statistics(S[rng.choice(len(S), max_centers, replace=False)], None)
        basis.exact_ = False
    assert basis.projection_ is not None and basis.eigenvalues_ is not None
    kept = max(_LEAST_FEATURES, _FEATURE_ENTRIES // len(S))
    if kept < len(basis.eigenvalues_):
        basis.projection_ = basis.projection_[:, :kept].copy()
        basis.eigenvalues_, basis.exact_ = basis.eigenvalues_[:kept], False
    return basis


def model_attributes(basis: MinimaxBasis, w: Array, intercept: Any = 0.0) -> dict[str, Any]:
    """The fitted attributes of wᵀφ + intercept. A linear model is folded onto raw statistics."""
    fitted: dict[str, Any] = {"basis_": basis, "weights_": w}
    if basis.centers_ is None:
        coef, constant = basis.linear_model(w)
        fitted, intercept = {"basis_": None, "coef_": coef}, constant + intercept
    return fitted | {"intercept_": intercept if w.ndim == 2 else float(intercept)}


def model_scores(model: dict[str, Any], S: Array) -> Array:
    """The scores of the bags with statistics S, from a model's fitted attributes."""
    if model["basis_"] is None:
        return np.asarray(S @ model["coef_"] + model["intercept_"])
    w = model["weights_"]
    parts = [model["basis_"].transform_statistics(S[b]) @ w for b in row_blocks(len(S), len(w))]
    return np.asarray(np.concatenate(parts) + model["intercept_"])
