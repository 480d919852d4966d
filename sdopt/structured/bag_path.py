"""Solutions along a whole path of λ, and along it for each fold of a cross-validation."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices
from sdopt.structured.bag_double_hinge import DoubleHingeProgramme
from sdopt.structured.bag_logistic import LogisticProgramme
from sdopt.structured.bag_programme import BagProgramme
from sdopt.structured.bag_rows import BagRows
from sdopt.structured.bag_squared import SquaredProgramme
from sdopt.structured.budget import Budget

PROGRAMMES: Mapping[str, type[BagProgramme]] = {
    "squared": SquaredProgramme,
    "double_hinge": DoubleHingeProgramme,
    "logistic": LogisticProgramme,
}


def weight_path(
    loss: str,
    Phi: Array,
    pairs: Indices,
    z: Array,
    prior: float,
    lams: ArrayLike,
    *,
    tol: float = 1e-3,
) -> Array:
    """The optimal w for each λ, as the columns of an (r, len(lams)) array.

    The solves run from the largest λ down, each starting where the one before ended.
    """
    rows, lams = BagRows.from_pairs(Phi, pairs, z, prior), np.asarray(lams, dtype=float)
    W, point = np.empty((Phi.shape[1], len(lams))), None
    for k in np.argsort(-lams):
        point = PROGRAMMES[loss](rows, lams[k]).solve(Budget(tol), point).certificate.point
        W[:, k] = point["w"]
    return W


def held_out_path(
    loss: str,
    Phi: Array,
    pairs: Indices,
    z: Array,
    prior: float,
    fold_of_row: Indices,
    lams: ArrayLike,
    *,
    tol: float = 1e-3,
) -> Array:
    """`weight_path` for each fold k, on the pairs that touch no row of it: (folds, r, len(lams))."""
    first, second = fold_of_row[pairs].T
    training = [(first != k) & (second != k) for k in range(fold_of_row.max() + 1)]
    return np.array(
        [weight_path(loss, Phi, pairs[kept], z[kept], prior, lams, tol=tol) for kept in training]
    )
