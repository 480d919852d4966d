"""Learning from similar and dissimilar bags with the double hinge loss."""

import cvxpy as cp
from numpy.typing import ArrayLike

from sdopt.formulations.arguments import Weight
from sdopt.formulations.sd.arguments import BagTerms, Offset, pair_terms
from sdopt.formulations.sd.double_hinge_forms import CompactSlacks, DoubleHinge, LiteralSlacks
from sdopt.formulations.sd.formulation import BagFormulation
from sdopt.formulations.sd.solvers.double_hinge import DoubleHingeRecord


def sd_double_hinge(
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
    """Classify bags from pairs with ℓ(m) = max(0, (1 - m)/2, -m): CVX-DH of Feng et al.

    The literal form is the programme behind their Eq. 10, whose printed q and G are corrected.
    With g_S and g_D the scores Φw + offset in the places of the similar and the dissimilar pairs,
    and κ = (1 - θ)/(2θ - 1)::

        minimise    θ_S/(2N_S) Σ (ξ - κ·g_S) + θ_D/(2N_D) Σ (η + κ·g_D) + λ/2 ‖w‖²
        subject to  ξ ≥ 0,  ξ ≥ (1 - g_S)/2,  ξ ≥ -g_S      (xi_zero, xi_half, xi_full)
                    η ≥ 0,  η ≥ (1 + g_D)/2,  η ≥ g_D       (eta_zero, eta_half, eta_full)

    The compact form has the same optimum, one slack for each bag, and Φ in one place only::

        minimise    ½ Σ c_i (ξ_i - t_i g_i) + λ/2 ‖w‖²
        subject to  g = Φw + offset                         (link)
                    ξ ≥ 1,  ξ ≥ g,  ξ ≥ -g                  (flat, rising, falling)

    The arguments, c and t are those of `sd_squared`. For λ = 0 the programme is often unbounded.

    Returns
    -------
    Formulation
        With the parts `w`, `risk` and `penalty`, the variables `xi` and `g` or `eta`, and the
        constraints named above. `risk` depends on `w` alone, so it is right in any model.

    Examples
    --------
    >>> import sdopt
    >>> Phi = [[1.0], [0.8], [1.2], [-1.0]]
    >>> f = sd_double_hinge(Phi, [(0, 1), (1, 2), (2, 0), (0, 3)], [1, 1, 1, 0], lam=0.1)
    >>> result = sdopt.solve(f)
    >>> result.status, f.labels(result)
    ('optimal', array([ 1,  1,  1, -1]))
    """
    terms = pair_terms(Phi, pairs, similar, prior, lam, w, offset, form)
    return double_hinge("sd_double_hinge", terms)


def double_hinge(name: str, terms: BagTerms) -> BagFormulation:
    """The programme, for pairs or any other weak labels."""
    w, c, t = terms.w, terms.c, terms.t

    scores = terms.Phi @ w + terms.offset
    risk = terms.less_linear((c / 2) @ cp.maximum(1, scores, -scores) - (c * t / 2) @ scores)
    penalty = terms.lam / 2 * cp.sum_squares(w)

    if terms.form == "literal":
        S, D, kappa = terms.z > 0, terms.z < 0, terms.kappa
        g_S, g_D = scores[S], scores[D]
        xi, eta = cp.Variable(g_S.size, name="xi"), cp.Variable(g_D.size, name="eta")
        objective = cp.Minimize(c[S] @ (xi - kappa * g_S) + c[D] @ (eta + kappa * g_D) + penalty)
        constraints = {
            "xi_zero": xi >= 0,
            "xi_half": xi >= (1 - g_S) / 2,
            "xi_full": xi >= -g_S,
            "eta_zero": eta >= 0,
            "eta_half": eta >= (1 + g_D) / 2,
            "eta_full": eta >= g_D,
        }
        variables = {"xi": xi, "eta": eta}
    else:
        g, xi = cp.Variable(len(c), name="g"), cp.Variable(len(c), name="xi")
        objective = cp.Minimize(terms.less_linear((c / 2) @ xi - (c * t / 2) @ g) + penalty)
        constraints = {"link": g == scores, "flat": xi >= 1, "rising": xi >= g, "falling": xi >= -g}
        variables = {"g": g, "xi": xi}

    slacks = LiteralSlacks if terms.form == "literal" else CompactSlacks
    parts = {"penalty": penalty, **variables, "risk": risk}
    return DoubleHinge(name, terms, objective, constraints, parts, slacks(DoubleHingeRecord, terms))
