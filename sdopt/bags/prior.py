"""The class prior of a risk on weak labels, and whether its pairs are a random sample."""

import math
import warnings

import numpy as np
from scipy.sparse.linalg import lsqr
from scipy.special import bdtr, pdtrc

from sdopt._base.arrays import Array, Indices
from sdopt.bags.pairs import as_probability, estimate_prior
from sdopt.bags.supervision import Supervision

_MOST_VOTING_PAIRS = 2000
_FALSE_ALARM = 1e-3


def resolve_prior(prior: float | None, known: Supervision, Phi: Array | None = None) -> float:
    """The caller's prior, or else its estimate, at which the risk is defined.

    The answers to pairs give the larger class's share, and labels then tell, through the
    features Φ, which class that is. Without both answers, it is the share of positives among the
    labels and the sets.
    """
    theta = _estimate(known, Phi) if prior is None else as_probability(prior, "prior")
    if obstacle := known.obstacle(theta):
        raise ValueError(obstacle)
    if hub := chosen_hub(known.pairs):
        warnings.warn(
            f"One bag is in {hub} of the {len(known.pairs)} pairs, so they look chosen, as by "
            "suggest_pairs, and not drawn at random. This risk is then biased, and so is an "
            "estimated prior. Use PairLikelihoodClassifier, or keep only the random pairs.",
            stacklevel=4,
        )
    return theta


def _estimate(known: Supervision, Phi: Array | None) -> float:
    rows = np.concatenate([known.labeled, *(rows for rows, _ in known.proportions)])
    shares = np.concatenate([known.classes, *([share] * len(r) for r, share in known.proportions)])
    if known.has_both_answers:
        if Phi is None or not len(rows):
            return estimate_prior(known.z)
        if known.z.sum() <= 0:
            return 0.5
        larger = estimate_prior(known.z)
        odds = _log_odds_of_larger(known, larger, Phi, rows)
        return larger if (2 * shares - 1) @ odds >= 0 else 1 - larger
    if len(rows) and shares.min() < shares.max():
        return float(shares.mean())
    groups = known.groups(0.75)
    if len({group.excess for group in groups}) < 2:
        return 0.75  # no prior would do, and `obstacle` says why
    raise ValueError(
        f"The class prior cannot be estimated from {groups[0].name} and {groups[-1].name}: "
        "give the share of positives among all bags as prior=."
    )


def _log_odds_of_larger(known: Supervision, theta: float, Phi: Array, rows: Indices) -> Array:
    """For these rows, by ridge regression on z/(2θ - 1), whose mean is a row's expected label."""
    chosen = np.random.default_rng(0).permutation(len(known.z))[:_MOST_VOTING_PAIRS]
    X, t = Phi[known.pairs[chosen].ravel()], np.repeat(known.z[chosen], 2) / (2 * theta - 1)
    mean, deviation = X.mean(axis=0), X.std(axis=0)
    unit = np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 1e-12 * np.abs(mean))
    # The ridge of a signal of variance 1, spread over the features, under the targets' noise.
    ridge = math.sqrt(X.shape[1] * np.mean(t**2))
    w = lsqr((X - mean) * unit, t - t.mean(), damp=ridge, iter_lim=30)[0] * unit
    expected = 2 * theta - 1 + (Phi[rows] - mean) @ w
    return np.asarray(2 * np.arctanh(expected.clip(-0.9, 0.9)))


def chosen_hub(pairs: Indices) -> int:
    """The number of pairs of a bag that chance does not explain, or 0.

    It must be in too many pairs, and on one side too often: members of a class that was sampled
    more heavily are the former, and the first rows of sorted pairs the latter.
    """
    if len(pairs) < 10:
        return 0
    degree = np.bincount(pairs.ravel())
    bags = np.count_nonzero(degree)
    busy = np.flatnonzero(degree > max(9, 2 * pairs.size / bags))
    busy = busy[bags * pdtrc(degree[busy] - 1, pairs.size / bags) < _FALSE_ALARM]
    if not len(busy):
        return 0
    first, count = np.bincount(pairs[:, 0], minlength=len(degree))[busy], degree[busy]
    lopsided = 2 * len(busy) * bdtr(np.minimum(first, count - first), count, 0.5) < _FALSE_ALARM
    return max((int((pairs == bag).any(axis=1).sum()) for bag in busy[lopsided]), default=0)
