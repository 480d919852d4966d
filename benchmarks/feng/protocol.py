"""The data and the sampling of Feng et al. (KDD 2021, section 5), as we reconstruct them."""

import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from sdopt.bags import sample_pairs

GROWTH = {"musk1": 10, "musk2": 10, "fox": 5, "elephant": 5, "tiger": 5}
TEXT_SETS = ("component", "function")
PAIRS_AT_PRIOR = {0.6: 600, 0.7: 500, 0.8: 400}
NOISE_DEVIATION = 0.1
TEST_SHARE = 0.2


@dataclass(frozen=True)
class BagSet:
    """Labelled bags. `origins` tells of which original bag each one is a copy."""

    bags: list
    labels: np.ndarray
    origins: np.ndarray


@dataclass(frozen=True)
class Trial:
    """Training pairs, as indices into `bags`, and the labelled bags to test on."""

    bags: list
    pairs: np.ndarray
    similar: np.ndarray
    test_bags: list
    test_labels: np.ndarray
    prior: float

    @property
    def X(self):
        """The pairs as the estimators take them."""
        return [(self.bags[i], self.bags[j]) for i, j in self.pairs]

    def accuracy(self, scores):
        """The accuracy on test bags drawn at the prior. `scores` has the bags' axis first."""
        positive = self.test_labels > 0
        found, rejected = (scores[positive] >= 0).mean(0), (scores[~positive] < 0).mean(0)
        return self.prior * found + (1 - self.prior) * rejected


def path_of(folder, name):
    """Where the set is expected: a table ``bag,label,f1,...`` with one row for each instance."""
    return Path(folder) / "mil" / f"{name}.csv.gz"


def require_sets(parser, arguments):
    """End a script at once if one of its --sets is not under its --data."""
    for name in arguments.sets:
        if not (path := path_of(arguments.data, name)).exists():
            parser.error(f"{path} is missing: put it there, or leave {name} out with --sets.")


@lru_cache(maxsize=1)
def load(folder, name):
    """A set as the paper uses it: the text sets as they are, the others scaled and enlarged."""
    table = pd.read_csv(path_of(folder, name)).sort_values("bag", kind="stable")
    instances = np.ascontiguousarray(table.drop(columns=["bag", "label"]).to_numpy(float))
    if name in GROWTH:
        spread = np.ptp(instances, axis=0)
        instances = (instances - instances.min(axis=0)) / np.where(spread > 0, spread, 1)
    _, starts = np.unique(table["bag"], return_index=True)
    bags = np.split(instances, starts[1:])
    rng = _generator(name)
    copied = rng.integers(len(bags), size=(GROWTH.get(name, 1) - 1) * len(bags))
    copies = [rng.normal(bags[i], NOISE_DEVIATION) for i in copied]
    origins = np.concatenate([np.arange(len(bags)), copied])
    return BagSet(bags + copies, table["label"].to_numpy()[starts][origins], origins)


def draw(folder, name, *, split, prior, n_pairs, repeat, wrong=0.0):
    """Split a set 80/20, and draw pairs with replacement from the larger part.

    `split` is "paper", which may put copies of one bag on both sides, or "original", which keeps
    them together. A share `wrong` of the answers is reversed.
    """
    data = load(folder, name)
    rng = _generator(name, split, prior, repeat)
    groups = data.origins if split == "original" else np.arange(len(data.bags))
    shuffled = rng.permutation(groups.max() + 1)
    held_out = np.isin(groups, shuffled[: round(TEST_SHARE * len(shuffled))])
    train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    pairs, similar = sample_pairs(data.labels[train], n_pairs, prior=prior, random_state=rng)
    used, pairs = np.unique(train[pairs], return_inverse=True)
    return Trial(
        bags=[data.bags[i] for i in used],
        pairs=pairs,
        similar=similar ^ (rng.random(n_pairs) < wrong),
        test_bags=[data.bags[i] for i in test],
        test_labels=data.labels[test],
        prior=prior,
    )


def _generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))
