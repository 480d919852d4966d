"""Where to start maximising the likelihood of the answers, which has local optima."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg as la
from sklearn.cluster import kmeans_plusplus

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.bags.supervision import Supervision
from sdopt.estimators.bags.pair_model import (
    Features,
    corners,
    matching,
    maximise,
    probabilities,
    reordered,
)

_FEATURES = 100
_RIDGE = 0.01
_PAIRS = 20_000
_POINTS = 4000
_TRIAL_LAM = 1e-4
_SEEDINGS = 4
_LLOYD_STEPS = 10


def best_start(
    features: Features, known: Supervision, k: int, noise: float, budget: Budget
) -> Array:
    """The one start that there is, or else the best optimum that the starts lead to."""
    starts = list(_spectral_starts(features, known, k)) if known.has_both_answers else []
    if len(known.labeled):
        wanted = np.eye(k)[:, known.classes]
        found = (probabilities(features.scores(A)[:, known.labeled]) for A in starts)
        starts = [reordered(A, matching(wanted, p)) for A, p in zip(starts, found, strict=True)]
        starts.append(np.zeros((k - 1, len(features.variances))))
    if len(starts) == 1:
        return starts[0]
    optima = (maximise(features, known, _TRIAL_LAM, noise, start, budget) for start in starts)
    return min(optima, key=lambda optimum: optimum[0])[1]


def _spectral_starts(features: Features, known: Supervision, k: int) -> Iterator[Array]:
    """From the directions along which partners' scores best follow z.

    They are the top eigenvectors of Mv = ρCv, with M the mean of z·ψψ'ᵀ, symmetrised, and C the
    second moment of ψ plus a ridge. The leading components and the constant are enough. For two
    classes the first is the start. More classes are first found in that space by k-means.
    """
    columns = np.argsort(-features.variances, kind="stable")[:_FEATURES]
    pairs, z, rng = known.pairs, known.z, np.random.default_rng(0)
    if len(z) > _PAIRS:  # at random, as the answers may come in any pattern
        chosen = rng.choice(len(z), _PAIRS, replace=False)
        pairs, z = pairs[chosen], z[chosen]
    A, B = (features.values[np.ix_(side, columns)].astype(float) for side in pairs.T)
    M = (A.T * (z if k == 2 else z - z.mean())) @ B
    ridge = np.where(columns == len(features.variances) - 1, 0, _RIDGE)
    C = (A.T @ A + B.T @ B) / (2 * len(A)) + np.diag(ridge)
    values, vectors = la.eigh((M + M.T) / (2 * len(A)), C)
    strengths = 2 * np.sqrt(np.maximum(values[1 - k :], 0.01))  # 0 is a saddle point
    directions = np.zeros((len(strengths), len(features.variances)))
    directions[:, columns] = (strengths * vectors[:, 1 - k :]).T
    if k == 2:
        yield directions
        return
    sample = np.resize(rng.permutation(pairs.ravel()), np.clip(pairs.size, k, _POINTS))
    points = features.scores(directions).T[sample]
    for seed in range(_SEEDINGS):
        centres, spread = _k_means(points, k, seed)
        logits = centres @ directions
        logits[:, -1] -= (centres**2).sum(axis=1) / 2
        yield 2 * corners(k).T @ logits / spread


def _k_means(points: Array, k: int, seed: int) -> tuple[Array, float]:
    """A few of Lloyd's steps: the centres, and a variance about them that errs on the wide side."""
    centres = kmeans_plusplus(points, k, random_state=seed)[0]
    for _ in range(_LLOYD_STEPS):
        nearest = np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)
        members = np.eye(k)[nearest]
        sizes = members.sum(axis=0)[:, None]
        centres = np.divide(members.T @ points, sizes, out=centres, where=sizes > 0)
    return centres, float(points.var(axis=0).mean()) or 1.0
