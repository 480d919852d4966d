"""Unsupervised kernel learning: GMMC with a mixture of Laplacians, chosen along with the labels.

Use it when no single kernel width or neighbour count is known to be right.
"""

import math
from collections.abc import Sequence

import cvxpy as cp
from numpy.typing import ArrayLike

from sdopt._base.arrays import Matrix
from sdopt._base.labels import Labeled
from sdopt._base.validation import require_choice
from sdopt.formulations.arguments import FORMS, Weight, is_plain, unknown
from sdopt.formulations.gmmc.arguments import gmmc_terms, learning_operators
from sdopt.formulations.gmmc.component import DualComponent
from sdopt.formulations.gmmc.formulation import GmmcDual


def kernel_learning(
    kernels: Sequence[ArrayLike | Matrix],
    *,
    operator: str = "laplacian",
    scale: str = "spectral",
    C_e: Weight | None = None,
    C_delta: Weight = math.inf,
    beta: cp.Expression | None = None,
    pairs: ArrayLike | None = None,
    similar: ArrayLike | None = None,
    labeled: Labeled | None = None,
    pair_weight: Weight | None = None,
    form: str = "compact",
) -> GmmcDual:
    """Unsupervised kernel learning (Valizadegan and Jin, 2006).

    ::

        maximise    Σ γ_i
        subject to  Σ β_k L_k + C_e·eeᵀ - diag γ ⪰ 0,    0 ≤ γ ≤ C_δ,    β ≥ 0,    Σ β_k = 1

    Parameters
    ----------
    kernels : sequence of (n, n) arrays
        Non-negative kernel matrices or graphs, dense or sparse. L_k is the Laplacian of the k-th.
    operator : {"laplacian", "normalized"}
        L_k is D - K, or I - D^-½KD^-½, as for `gmmc`.
    scale : {"spectral", "none"}
        "spectral" divides each L_k by max(λ₂(L_k), 10⁻³·tr L_k/n). With "none", as printed, β
        always picks the widest of several RBF kernels, whose Laplacian is the largest.
    beta : affine expression of shape (len(kernels),), optional
        The caller's own β.
    C_e, C_delta, pairs, similar, labeled, pair_weight
        As for `gmmc`, with the mean of the L_k for A.
    form : {"compact", "literal"}
        The two are the same here: the corrected programme has nothing left to eliminate.

    Returns
    -------
    Formulation
        With parts ``beta``, ``gamma``, ``lmi``, ``nonnegative``, ``beta_nonnegative``,
        ``beta_sum`` and, for a finite C_δ, ``cap``.

    Notes
    -----
    This is the last programme of the authors' slides "Unsupervised Kernel Learning", without the
    bias, which leaves no strictly feasible point, and with the scaling above.

    Examples
    --------
    >>> import sdopt
    >>> X = [[0.0], [0.1], [3.0], [3.1]]
    >>> f = sdopt.kernel_learning([sdopt.kernels.rbf(X, width=w) for w in (1.0, 5.0)], scale="none")
    >>> sdopt.solve(f)[f.beta].round(3)
    array([0., 1.])
    """
    require_choice(form, "form", FORMS)
    operators = learning_operators(kernels, operator, scale)
    terms = gmmc_terms(operators, C_e, C_delta, pairs, similar, pair_weight, labeled)
    given, beta = beta, unknown(beta, "beta", len(operators))
    gamma = cp.Variable(terms.n, name="gamma")

    mixture = sum(beta[k] * L.matrix for k, L in enumerate(operators))
    constraints = {
        "lmi": terms.with_known_pairs(mixture) - cp.diag(gamma) + terms.C_e >> 0,
        **terms.bounds(gamma),
        "beta_nonnegative": beta >= 0,
        "beta_sum": cp.sum(beta) == 1,
    }
    objective, parts = cp.Maximize(cp.sum(gamma)), {"beta": beta, "gamma": gamma}
    return GmmcDual(
        "kernel_learning",
        objective,
        constraints,
        parts,
        composed=not is_plain(beta),
        form=form,
        component=DualComponent(terms, given, side=terms.n),
    )
