"""Clusters that overlap: each is the points round a centre, with a border set by the neighbours."""

import numpy as np
import scipy.linalg as la
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from sdopt._base.arrays import Array, Indices, Matrix, squared_row_norms
from sdopt.estimators.clustering.inputs import KnownPairs

_SAMPLE = 5000
_MOST_DIMENSIONS = 64
_RESTARTS_WITHOUT_OUTLIERS = 3
_EM_STEPS = 5
"""Run to its end, EM would part a skewed cluster's core from its tail."""

_MOST_VOTES = 20


def around_centres(
    points: Array, rows: Indices, n_clusters: int, least: int, rng: np.random.Generator
) -> Indices:
    """k-means, then a few steps of EM that let each cluster have its own size and spread.

    `rows` lists each point as often as it occurs. A centre that draws fewer than `least` of them
    is spent on outliers, so those are set aside.
    """
    seed = int(rng.integers(2**31))
    if len(rows) > (size := max(_SAMPLE, 50 * n_clusters)):
        rows = rng.choice(rows, size, replace=False)
    points = points - np.median(points[rows], axis=0)
    if min(len(rows), points.shape[1]) > _MOST_DIMENSIONS:
        points = PCA(_MOST_DIMENSIONS, random_state=seed).fit(points[rows]).transform(points)
    points = points / np.abs(points).max()
    for left in range(_RESTARTS_WITHOUT_OUTLIERS, -1, -1):
        if len(np.unique(rows)) < n_clusters:
            return np.zeros(len(points), np.intp)
        means = KMeans(n_clusters, n_init=10, random_state=seed).fit(points[rows])
        kept = np.bincount(means.labels_)[means.labels_] >= least
        if kept.all() or not left:
            break
        rows = rows[kept]
    sample, shares = points[rows], np.eye(n_clusters)[means.labels_]
    for _ in range(_EM_STEPS - 1):
        shares = softmax(_log_densities(sample, shares, sample), axis=1)
    return np.asarray(_log_densities(sample, shares, points).argmax(axis=1))


def by_neighbours_vote(weights: Matrix, labels: Indices, known: KnownPairs) -> Indices:
    """Give each point the commonest cluster two steps away, until none changes or one would die."""
    n_clusters, degrees = labels.max() + 1, weights.sum(axis=1)[:, None]
    ends, answers = known.ends, known.strength * known.z[:, None]
    for _ in range(_MOST_VOTES):
        members = np.eye(n_clusters)[labels]
        votes = weights @ (weights @ members / degrees) / degrees
        np.add.at(votes, ends[:, 0], answers * members[ends[:, 1]])
        np.add.at(votes, ends[:, 1], answers * members[ends[:, 0]])
        chosen: Indices = votes.argmax(axis=1)
        # A cluster smaller than the neighbourhood is outvoted at home, and stays as it is.
        outvoted = 2 * np.bincount(chosen, minlength=n_clusters) < members.sum(axis=0)
        chosen = np.where(outvoted[labels], labels, chosen)
        if (chosen == labels).all() or len(np.unique(chosen)) < n_clusters:
            break
        labels = chosen
    return labels


def _log_densities(sample: Array, shares: Array, points: Array) -> Array:
    """At `points`, of the Gaussians fitted to shares of the sample, each weighted by its size.

    A covariance is half the cluster's own and half a sphere that all have in common, since its own
    is singular where a feature is constant in it.
    """
    sizes, identity = shares.sum(axis=0) + 1e-9, np.eye(sample.shape[1])
    means = shares.T @ sample / sizes[:, None]
    scatters = [
        (sample - m).T * share @ (sample - m) for m, share in zip(means, shares.T, strict=True)
    ]
    sphere = max(sum(map(np.trace, scatters)) / sample.size, 1e-30) * identity
    columns = []
    for mean, scatter, size in zip(means, scatters, sizes, strict=True):
        root = la.cholesky((scatter / size + sphere) / 2, lower=True)
        whitened = la.solve_triangular(root, (points - mean).T, lower=True).T
        columns.append(
            np.log(size) - np.log(root.diagonal()).sum() - squared_row_norms(whitened) / 2
        )
    return np.column_stack(columns)
