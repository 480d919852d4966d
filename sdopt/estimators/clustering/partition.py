"""The clusters of the training points, how they were found, and the rules that place new points."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdopt._base.arrays import Array, Indices, Matrix, first_appearances
from sdopt.estimators.clustering import spreading
from sdopt.estimators.clustering.affinity import Affinity, mixed
from sdopt.estimators.clustering.inputs import KnownPairs
from sdopt.estimators.clustering.labels import LabelledRows
from sdopt.estimators.clustering.model import Rule, cluster_scores, clusters_of
from sdopt.estimators.clustering.selection import Selection
from sdopt.estimators.clustering.splitting import Division, Split, Splitter

_BARELY = 1e-6
"""The score of a training point that its own cluster's rule would turn away."""


@dataclass(frozen=True, eq=False)
class Partition:
    """What a fit found.

    Attributes
    ----------
    origin : {"splits", "pieces", "centres", "labels"}
    groups
        Each point's node in the programmes.
    splits
        The programmes that were solved.
    rules, paths
        As in `ClusterModel`.
    scores
        Each point's score under each rule.
    """

    origin: str
    groups: Indices
    splits: list[Split]
    rules: list[Rule]
    paths: Array
    scores: Array

    @classmethod
    def of_splits(cls, divisions: list[Division], kernels: list[Matrix]) -> Self:
        """The leaves of the tree of splits, in order of first appearance."""
        points = np.arange(kernels[0].shape[0])
        if not divisions:
            return cls("splits", points, [], [], np.empty((1, 0)), np.empty((len(points), 0)))
        splits, rules = [each.split for each in divisions], [each.rule for each in divisions]
        sides = np.column_stack([division.sides for division in divisions])
        paths = sides[np.sort(np.unique(sides, axis=0, return_index=True)[1])]
        scores = np.column_stack([rule.scores(kernels) for rule in rules])
        return cls("splits", points, splits, rules, paths, _on_sides(scores, sides))

    @classmethod
    def selected(
        cls, splitter: Splitter, selection: Selection, known: KnownPairs, rows: Indices
    ) -> Self:
        """The splits of groups of points, or a rival to them. Known pairs need single points."""
        graphs, n_clusters = selection.graphs, selection.n_clusters
        groups = np.arange(graphs[0].shape[0])
        if not len(known.z):
            groups = selection.groups()
            splitter = splitter.of_groups(groups)
        tree = cls.of_splits(splitter.divisions(n_clusters, known), splitter.kernels)
        origin, labels = selection.best(tree.clusters[groups], rows, known, splitter.rng)
        firsts = np.unique(groups, return_index=True)[1]
        splits = [replace(split, rows=firsts[split.rows]) for split in tree.splits]
        labels = first_appearances(labels)[1]
        found = replace(tree, origin=origin, groups=groups, splits=splits)
        return found._by_vote(labels, selection.mixture(labels), graphs)

    @property
    def clusters(self) -> Indices:
        return clusters_of(cluster_scores(self.scores, self.paths))

    def named(self, labels: LabelledRows) -> Self:
        """The same clusters in the order of the classes, and the labelled rows in their own."""
        paths, scores = self.paths[labels.matching(self.clusters)], self.scores.copy()
        sides = paths[labels.counts(len(scores))[labels.rows].argmax(axis=1)]
        scores[labels.rows] = _on_sides(scores[labels.rows], sides)
        return replace(self, paths=paths, scores=scores)

    def spread(self, labels: LabelledRows, kernels: list[Matrix], affinity: Affinity) -> Self:
        """The classes that the labels spread to; just these clusters, if no label disagrees."""
        assert affinity.points is not None
        if (labels.matching(self.clusters)[labels.codes] == self.clusters[labels.rows]).all():
            return self.named(labels)
        mixture, counts = self.rules[0].mixture, labels.counts(len(self.scores))
        classes = spreading.spread(mixed(kernels, mixture), affinity.points, self.clusters, counts)
        classes[labels.rows] = counts[labels.rows].argmax(axis=1)
        found = replace(self, origin="labels")
        return found._by_vote(classes, mixture, kernels, len(labels.classes))

    def _by_vote(
        self, labels: Indices, mixture: Array, kernels: list[Matrix], count: int = 0
    ) -> Self:
        """These labels, with a rule for each cluster against the rest."""
        paths = np.eye(max(count, labels.max() + 1))
        sides = 2 * paths[labels] - 1
        if len(paths) == 2:
            paths, sides = np.array([[-1.0], [1.0]]), sides[:, 1:]
        rules = [Rule.vote(mixture, kernels, y) for y in sides.T]
        scores = np.column_stack([rule.scores(kernels) for rule in rules])
        return replace(self, rules=rules, paths=paths, scores=_on_sides(scores, sides))


def _on_sides(scores: Array, sides: Array) -> Array:
    return np.where((sides != 0) & (sides * scores < _BARELY), _BARELY * sides, scores)
