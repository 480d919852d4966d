"""Learning from similar and dissimilar bags with the logistic loss."""

import cvxpy as cp
from numpy.typing import ArrayLike

from sdopt.formulations.sd.formulation import BagFormulation, Lam, Offset, bag_model
from sdopt.formulations.sd.risk import logistic_risk
from sdopt.formulations.sd.solvers.logistic import LogisticProgramme


def sd_logistic(
    Phi: ArrayLike,
    pairs: ArrayLike,
    similar: ArrayLike,
    *,
    lam: Lam,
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
    model = bag_model(Phi, pairs, similar, lam, prior, w, offset, form)
    if form == "literal":
        risk = model.literal_risk(lambda side: cp.logistic(-side.z * side.g))
    else:
        risk = logistic_risk(model.g, model.rows.c, model.rows.t)
    return BagFormulation("sd_logistic", LogisticProgramme, model, risk, risk=risk)
