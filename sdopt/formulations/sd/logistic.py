"""Learning from similar and dissimilar bags with the logistic loss."""

import cvxpy as cp
from numpy.typing import ArrayLike

from sdopt.formulations.arguments import Weight
from sdopt.formulations.sd.arguments import BagTerms, Offset, pair_terms
from sdopt.formulations.sd.component import BagComponent
from sdopt.formulations.sd.formulation import BagFormulation
from sdopt.formulations.sd.solvers.logistic import LogisticRecord


def sd_logistic(
    Phi: ArrayLike,
    pairs: ArrayLike,
    similar: ArrayLike,
    *,
    lam: Weight,
    prior: float | None = None,
    w: cp.Expression | None = None,
    offset: Offset = 0,
    form: str = "compact",
) -> BagFormulation:
    """Classify bags from pairs with the logistic loss ℓ(m) = log(1 + exp(-m)).

    Feng et al. use this loss only in their baseline, but it too has ℓ(g) - ℓ(-g) = -g, so their
    Eq. 7 is convex with it. That is the literal form. With g = Φw + offset, the compact one is::

        minimise  Σ c_i (log(1 + exp(g_i)) - (1 + t_i) g_i/2) + λ/2 ‖w‖²

    The arguments, c and t are those of `sd_squared`. For λ = 0 the programme is often unbounded.

    Returns
    -------
    Formulation
        With the parts `w`, `risk` and `penalty`.

    Examples
    --------
    >>> Phi = [[1.0], [0.8], [1.2], [-1.0]]
    >>> f = sd_logistic(Phi, [(0, 1), (1, 2), (2, 0), (0, 3)], [1, 1, 1, 0], lam=0.1)
    >>> round(f.solve(), 4)
    0.2641
    """
    return logistic("sd_logistic", pair_terms(Phi, pairs, similar, prior, lam, w, offset, form))


def logistic(name: str, terms: BagTerms) -> BagFormulation:
    """The programme, for pairs or any other weak labels."""
    w, c, t = terms.w, terms.c, terms.t

    g = terms.Phi @ w + terms.offset
    if terms.form == "literal":
        m = cp.multiply(terms.z, g)
        risk = c @ (cp.logistic(-m) - terms.kappa * m)
    else:
        risk = terms.less_linear(c @ cp.logistic(g) - (c * (1 + t) / 2) @ g)
    penalty = terms.lam / 2 * cp.sum_squares(w)

    objective, parts = cp.Minimize(risk + penalty), {"penalty": penalty, "risk": risk}
    return BagFormulation(name, terms, objective, {}, parts, BagComponent(LogisticRecord, terms))
