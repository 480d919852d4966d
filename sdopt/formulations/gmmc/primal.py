"""GMMC over the relaxed labelling M, for models that constrain or penalise M itself."""

import math

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Matrix, squared_row_norms
from sdopt._base.memory import require_memory
from sdopt.algorithms.certificate import Point
from sdopt.formulations.gmmc.arguments import gmmc_operator, gmmc_record
from sdopt.formulations.gmmc.formulation import NEGLIGIBLE, GmmcFamily
from sdopt.formulations.scores import leading_scores
from sdopt.solving.model import Values
from sdopt.solving.result import Gram, Result, factor_of


class GmmcPrimal(GmmcFamily):
    """`gmmc_primal`: a programme in M, whose margin constraint has the dual γ."""

    M: cp.Variable

    def scores(self, result: Result) -> Array:
        V = result.factor(self.M)
        if squared_row_norms(V).mean() <= NEGLIGIBLE:
            raise self._no_labels()
        return leading_scores(V)

    def to_point(self, values: Values) -> Point:
        point = {"gamma": np.asarray(values["margin"])} if "margin" in values else {}
        return point | ({"V": factor_of(values["M"])} if "M" in values else {})

    def from_point(self, point: Point) -> Values:
        record, V, gamma = self.structure, point["V"], point["gamma"]
        slack = record.matrix(record.uniform, record.C_e) - np.diag(gamma)
        values: Values = {"M": Gram(V), "margin": gamma, "psd": slack}
        if "delta" not in self.parts:
            return values
        delta = np.maximum(1 - squared_row_norms(V), 0.0)
        return {**values, "delta": delta, "nonnegative": record.C_delta - gamma}


def gmmc_primal(
    K: ArrayLike | Matrix,
    *,
    operator: str = "inverse",
    C_e: float | None = None,
    C_delta: float = math.inf,
    ridge: float | None = None,
    pairs: ArrayLike | None = None,
    similar: ArrayLike | None = None,
    pair_weight: float | None = None,
) -> GmmcPrimal:
    """The dual of GMMC's dual, which has the same optimum and M as its variable.

    ::

        minimise    tr(AM) + C_e·eᵀMe + C_δ Σ δ_i
        subject to  M ⪰ 0,    M_ii + δ_i ≥ 1,    δ ≥ 0        (δ = 0 when C_δ is infinite)

    A and the arguments are those of `gmmc`.

    Returns
    -------
    Formulation
        With parts ``M``, ``psd``, ``margin`` (whose dual is γ) and, for a finite C_δ, ``delta``
        and ``nonnegative``.

    Notes
    -----
    This is the programme of Valizadegan and Jin's slide "Understand the Approximation", with the
    bias eliminated and the soft margin added.

    Examples
    --------
    >>> import sdopt
    >>> K = sdopt.kernels.rbf([[0.0], [0.1], [3.0], [3.1]], width=1.0)
    >>> f = sdopt.gmmc_primal(K)
    >>> sdopt.solve(f)[f.M][0].round(1)
    array([ 1.,  1., -1., -1.])
    """
    margin = gmmc_operator(K, operator, ridge)
    record = gmmc_record([margin], C_e, C_delta, pairs, similar, pair_weight)
    n = record.n
    require_memory(64 * n**2, f"A variable M of side {n}", "Use gmmc, which keeps M as a factor.")
    A = record.matrix(record.uniform, record.C_e)

    M = cp.Variable((n, n), symmetric=True, name="M")
    cost = cp.sum(cp.multiply(A, M))
    if math.isinf(record.C_delta):
        parts, constraints = {"M": M}, {"psd": M >> 0, "margin": cp.diag(M) >= 1}
    else:
        delta = cp.Variable(n, name="delta")
        cost += record.C_delta * cp.sum(delta)
        parts = {"M": M, "delta": delta}
        constraints = {"psd": M >> 0, "margin": cp.diag(M) + delta >= 1, "nonnegative": delta >= 0}
    return GmmcPrimal(record, "gmmc_primal", cp.Minimize(cost), constraints, parts)
