"""GMMC over the relaxed labelling M, for models that constrain or penalise M itself."""

import math

import cvxpy as cp
from numpy.typing import ArrayLike

from sdopt._base.arrays import Matrix, dense
from sdopt._base.labels import Labeled
from sdopt._base.memory import require_memory
from sdopt.formulations.arguments import Weight
from sdopt.formulations.gmmc.arguments import gmmc_operator, gmmc_terms
from sdopt.formulations.gmmc.component import PrimalComponent
from sdopt.formulations.gmmc.formulation import GmmcPrimal


def gmmc_primal(
    K: ArrayLike | Matrix,
    *,
    operator: str = "inverse",
    C_e: Weight | None = None,
    C_delta: Weight = math.inf,
    ridge: float | None = None,
    pairs: ArrayLike | None = None,
    similar: ArrayLike | None = None,
    labeled: Labeled | None = None,
    pair_weight: Weight | None = None,
) -> GmmcPrimal:
    """The dual of GMMC's dual, which has the same optimum and M as its variable.

    ::

        minimise    tr(AM) + C_e·eᵀMe + C_δ Σ δ_i
        subject to  M ⪰ 0,    M_ii + δ_i ≥ 1,    δ ≥ 0        (δ = 0 when C_δ is infinite)

    A and the arguments are those of `gmmc`.

    Returns
    -------
    Formulation
        With parts ``M``, ``energy`` (the terms in M), ``psd``, ``margin`` (whose dual is γ) and,
        for a finite C_δ, ``delta`` and ``nonnegative``.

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
    terms = gmmc_terms([margin], C_e, C_delta, pairs, similar, pair_weight, labeled)
    n = terms.n
    require_memory(64 * n**2, f"A variable M of side {n}", "Use gmmc, which keeps M as a factor.")
    A = terms.with_known_pairs(dense(margin.matrix)) + terms.C_e

    M = cp.Variable((n, n), symmetric=True, name="M")
    energy = cp.sum(cp.multiply(A, M))
    if terms.is_soft:
        delta = cp.Variable(n, name="delta")
        cost, parts = energy + terms.C_delta * cp.sum(delta), {"M": M, "delta": delta}
        constraints = {"psd": M >> 0, "margin": cp.diag(M) + delta >= 1, "nonnegative": delta >= 0}
    else:
        cost, parts = energy, {"M": M}
        constraints = {"psd": M >> 0, "margin": cp.diag(M) >= 1}
    parts["energy"] = energy
    component = PrimalComponent(terms)
    return GmmcPrimal("gmmc_primal", cp.Minimize(cost), constraints, parts, component=component)
