"""Generalised maximum margin clustering: n variables and one matrix inequality.

Prefer it to `mmc` when the boundary need not pass through the origin, and with a Laplacian for
graphs or many points. To constrain the relaxed labelling M itself, use `gmmc_primal`.
"""

import math

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Matrix
from sdopt._base.labels import Labeled
from sdopt._base.validation import require_choice
from sdopt.formulations.arguments import FORMS, Weight, is_plain, unknown
from sdopt.formulations.gmmc.arguments import gmmc_operator, gmmc_terms
from sdopt.formulations.gmmc.component import DualComponent
from sdopt.formulations.gmmc.formulation import GmmcDual
from sdopt.formulations.gmmc.operators import InverseOperator


def gmmc(
    K: ArrayLike | Matrix,
    *,
    operator: str = "inverse",
    C_e: Weight | None = None,
    C_delta: Weight = math.inf,
    ridge: float | None = None,
    gamma: cp.Expression | None = None,
    pairs: ArrayLike | None = None,
    similar: ArrayLike | None = None,
    labeled: Labeled | None = None,
    pair_weight: Weight | None = None,
    form: str = "compact",
) -> GmmcDual:
    """Generalised maximum margin clustering (Valizadegan and Jin, 2006).

    ::

        maximise    Σ γ_i
        subject to  A + C_e·eeᵀ - diag γ ⪰ 0,    0 ≤ γ ≤ C_δ

    The labels are the signs of the leading eigenvector of M, the dual of that inequality.

    Parameters
    ----------
    K : (n, n) array
        The kernel matrix. The Laplacians take any non-negative weights, sparse ones too.
    operator : {"inverse", "laplacian", "normalized"}
        A is Q - QeeᵀQ/(eᵀQe) with Q = (K + ridge·I)⁻¹; or D - K; or I - D^-½KD^-½.
    C_e : float or cvxpy.Parameter, optional
        The weight of the class balance. The default is 10·tr A/n².
    C_delta : float or cvxpy.Parameter
        The soft margin's bound C_δ. At or below the least eigenvalue of A there are no labels.
    ridge : float, optional
        For the inverse only. The default is 10⁻³·tr K/n.
    gamma : affine expression of shape (n,), optional
        The caller's own γ.
    pairs, similar, pair_weight : optional
        Known answers z = ±1 about pairs (i, j). Each adds weight·(e_i - z·e_j)(e_i - z·e_j)ᵀ to A.
        The default weight is tr A/n, low enough to survive some wrong answers. It may be a
        parameter too; each is read at every solve.
    labeled : (rows, labels), optional
        Known classes of some points: two at most, of any type. They orient ``scores`` and
        ``labels``, where +1 is the greater class (True, 1). In A, each label is a known pair with
        the first labelled row, at four times the weight.
    form : {"compact", "literal"}
        For the inverse, the literal form keeps the bias as a last row and column:
        PᵀQP + C_e·e₀e₀ᵀ - diag(γ, 0) ⪰ 0 with P = (I, e). The Laplacians have only one form.

    Returns
    -------
    Formulation
        With parts ``gamma``, ``lmi``, ``nonnegative`` and, for a finite C_δ, ``cap``.

    Notes
    -----
    This is the programme of the authors' slide "GMMC: Soft Margin". We take e₀ = (e; 0), where the
    slides print (0; 1); add the ridge, since kernel matrices are singular in floating point; and
    drop the bias with a Laplacian, where it leaves no strictly feasible point.

    Examples
    --------
    >>> import sdopt
    >>> K = sdopt.kernels.rbf([[0.0], [0.1], [3.0], [3.1]], width=1.0)
    >>> f = sdopt.gmmc(K, operator="laplacian")
    >>> f.labels(sdopt.solve(f))
    array([ 1,  1, -1, -1])
    """
    require_choice(form, "form", FORMS)
    margin = gmmc_operator(K, operator, ridge)
    terms = gmmc_terms([margin], C_e, C_delta, pairs, similar, pair_weight, labeled)
    n, C_e = terms.n, terms.C_e
    given, gamma = gamma, unknown(gamma, "gamma", n)

    if form == "literal" and isinstance(margin, InverseOperator):
        P = np.column_stack([np.eye(n), np.ones(n)])
        e0 = np.append(np.ones(n), 0.0)
        A = terms.with_known_pairs(P.T @ margin.inverse @ P)
        lmi = A + C_e * np.outer(e0, e0) - cp.diag(cp.hstack([gamma, 0])) >> 0
    else:
        A = terms.with_known_pairs(margin.matrix)
        lmi = A - cp.diag(gamma) + C_e >> 0  # the scalar stands for C_e·eeᵀ, and keeps A sparse

    objective = cp.Maximize(cp.sum(gamma))
    constraints = {"lmi": lmi, **terms.bounds(gamma)}
    component, parts = DualComponent(terms, given, side=lmi.shape[0]), {"gamma": gamma}
    return GmmcDual(
        "gmmc",
        objective,
        constraints,
        parts,
        composed=not is_plain(gamma),
        form=form,
        component=component,
    )
