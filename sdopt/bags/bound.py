"""How far the risk measured on pairs can be from the true classification risk."""

import math

from sdopt._base.validation import as_count, as_positive
from sdopt.bags.pairs import as_prior, as_probability, pair_shares


def error_bound(
    n_similar: int, n_dissimilar: int, *, prior: float, score_bound: float, delta: float = 0.05
) -> float:
    """A bound on the double hinge's generalisation error that holds with probability 1 - δ.

    Over all g = wᵀφ with ‖w‖ ≤ C_w, where ‖φ‖ ≤ C_φ and B = C_w·C_φ::

        sup |R(g) - R̂(g)| ≤ B/(2θ - 1) · (2θ + √(log(4/δ)/2)) · (θ_S/√N_S + θ_D/√N_D)

    It assumes independent pairs, a known prior, and a basis φ fixed before the pairs are drawn.
    It replaces Theorem 1 of Feng et al., which counts the two bags of a pair as independent
    samples and drops the factors 2θ_S and 2θ_D.

    Parameters
    ----------
    n_similar, n_dissimilar : int
        N_S and N_D.
    prior : float
        θ. The bound is the same for θ and 1 - θ.
    score_bound : float
        B.
    delta : float
        δ, the chance that the bound fails.

    Examples
    --------
    >>> round(error_bound(5800, 4200, prior=0.7, score_bound=1), 3)
    0.102
    """
    theta = as_prior(prior)
    theta = max(theta, 1 - theta)
    theta_s, theta_d = pair_shares(theta)
    spread = as_positive(score_bound, "score_bound", zero=True) / (2 * theta - 1)
    confidence = math.sqrt(math.log(4 / as_probability(delta, "delta")) / 2)
    sampling = theta_s / math.sqrt(as_count(n_similar, "n_similar"))
    sampling += theta_d / math.sqrt(as_count(n_dissimilar, "n_dissimilar"))
    return spread * (2 * theta + confidence) * sampling
