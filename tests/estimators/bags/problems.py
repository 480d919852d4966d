"""Small synthetic problems for the bag estimators."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Problem:
    bags: list
    labels: np.ndarray
    pairs: np.ndarray
    similar: np.ndarray

    @property
    def X(self):
        return [(self.bags[i], self.bags[j]) for i, j in self.pairs]

    def accuracy(self, model):
        return np.mean(model.predict(self.bags) == self.labels)

    def known(self, sign=1):
        chosen = [*np.flatnonzero(self.labels > 0)[:2], *np.flatnonzero(self.labels < 0)[:2]]
        return [self.bags[i] for i in chosen], sign * self.labels[chosen]


def problem(n_pairs=300, n_bags=80, *, prior=0.75, shift=5.0, wrong=0.0, features=3, seed=0):
    """Half of a positive bag's instances are shifted. With n_bags=None no bag repeats."""
    rng = np.random.default_rng(seed)
    count = n_bags or 2 * n_pairs
    labels = rng.permutation(np.where(np.arange(count) < prior * count, 1, -1))
    bags = [rng.normal(size=(rng.integers(2, 6), features)) for _ in labels]
    for bag, label in zip(bags, labels, strict=True):
        bag[::2, :2] += shift * (label > 0)
    pairs = rng.integers(count, size=(n_pairs, 2)) if n_bags else np.arange(count).reshape(-1, 2)
    similar = (labels[pairs[:, 0]] == labels[pairs[:, 1]]) ^ (rng.random(n_pairs) < wrong)
    return Problem(bags, labels, pairs, similar)
