"""The classification risk, estimated from similar and dissimilar pairs alone."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.validation import as_floats, require_finite
from sdopt.bags.losses import LOSSES, loss_named
from sdopt.bags.prior import resolve_prior
from sdopt.bags.supervision import Supervision


def sd_risk(
    scores: ArrayLike | cp.Expression,
    pairs: ArrayLike,
    similar: ArrayLike,
    *,
    loss: str,
    prior: float | None = None,
) -> Any:
    """The unbiased estimate of the classification risk: Eq. 5 of Feng et al.

    ::

        R = θ_S/(2N_S) Σ_similar L(g, +1) + θ_D/(2N_D) Σ_dissimilar L(g, -1)
        L(g, z) = (θ·ℓ(zg) - (1 - θ)·ℓ(-zg))/(2θ - 1)

    Each sum runs over both bags of each pair. Unlike a true risk, the estimate can be negative.

    Parameters
    ----------
    scores : array or affine CVXPY expression, of shape (bags,)
        g, one score for each bag.
    pairs : array of shape (N, 2)
        Indices into `scores`.
    similar : N booleans, 0/1 or -1/+1
    loss : {"squared", "double_hinge", "logistic", "hinge", "ramp", "sigmoid"}
        ℓ. The risk is convex for the first three, and only those take an expression.
    prior : float, optional
        θ, the share of positive bags. By default it is estimated from the answers.

    Returns
    -------
    float, or a convex CVXPY expression

    Examples
    --------
    >>> pairs, similar = [(0, 1), (0, 1), (1, 2)], [True, True, False]
    >>> round(sd_risk([0, 0, 0], pairs, similar, loss="double_hinge"), 6)
    0.5
    >>> sd_risk(cp.Variable(3), pairs, similar, loss="logistic").curvature
    'CONVEX'
    """
    chosen = loss_named(loss)
    g: Any = scores if isinstance(scores, cp.Expression) else as_floats(scores, "scores")
    if g.ndim != 1:
        raise ValueError(f"scores must hold one score for each bag, but has shape {g.shape}.")
    known = Supervision.of_pairs(g.size, pairs, similar)
    c, b = known.weights(resolve_prior(prior, known), g.size)
    if not isinstance(g, cp.Expression):
        require_finite(g, "scores")
        return float((c + b) @ chosen.value(g) + (c - b) @ chosen.value(-g)) / 2
    if chosen.expression is None:
        convex = [name for name, each in LOSSES.items() if each.convex_risk]
        raise ValueError(
            f"With the {loss} loss the risk is not convex, so scores must be numbers. For an "
            f"expression, use one of: {', '.join(convex)}."
        )
    if not g.is_affine() or g.is_complex():
        raise ValueError(
            "scores must be real and affine for the risk to be convex (DCP), but is "
            f"{g.curvature.lower()}."
        )
    # Since ℓ(-g) = ℓ(g) + g, the concave half of each term turns into a linear one.
    if len(used := np.flatnonzero(c)) < g.size:
        g, c, b = g[used], c[used], b[used]
    return c @ chosen.expression(g, cp) + ((c - b) / 2) @ g
