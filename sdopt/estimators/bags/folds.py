"""Cross-validation that holds out bags.

Where a bag takes part in several pairs, a held-out pair is not new: a model that merely memorises
its training bags answers it right. So every split here is a split of the bags.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import BaseCrossValidator

from sdopt._base.arrays import Array, Indices
from sdopt._base.validation import as_count
from sdopt.bags.supervision import Supervision
from sdopt.estimators.bags.inputs import index_pairs


class BagKFold(BaseCrossValidator):
    """K-fold splits of pairs in which no bag is on both sides.

    Each distinct bag gets a fold. A split tests on the pairs with both bags in one fold, trains on
    those with neither in it, and leaves out the rest. Where no bag repeats, that is plain shuffled
    K-fold.

    Parameters
    ----------
    n_splits : int
    random_state : int, Generator or RandomState, optional

    Examples
    --------
    >>> X = [([i], [(i + 1) % 30]) for i in range(30)]  # a ring of 30 bags
    >>> train, test = next(BagKFold(3).split(X))
    >>> bags_of = lambda chosen: {bag[0] for i in chosen for bag in X[i]}
    >>> bags_of(train) & bags_of(test)
    set()
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0) -> None:
        self.n_splits = as_count(n_splits, "n_splits", least=2)
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Indices of the training pairs and of the test pairs. `y` and `groups` are ignored."""
        table, pairs = index_pairs(X)
        fold = _assign_folds(pairs, self.n_splits, np.random.default_rng(self.random_state))
        inside = [(fold[pairs] == k).sum(axis=1) for k in range(self.n_splits)]
        splits = [(np.flatnonzero(count == 0), np.flatnonzero(count == 2)) for count in inside]
        if not all(len(train) and len(test) for train, test in splits):
            raise ValueError(
                f"These {len(pairs)} pairs of {len(table.bags)} bags cannot be split "
                f"{self.n_splits} ways with no bag on both sides: lower n_splits, or use KFold "
                "if a few reference bags take part in every pair."
            )
        return iter(splits)


@dataclass(frozen=True, eq=False)
class Folds:
    """The folds with which an estimator chooses its own settings.

    Each bag is scored by the model that saw none of its pairs. Neither model behind a pair's two
    scores has then seen its answer, so every pair can serve as a test.

    Attributes
    ----------
    bags
        The bags that take part, as indices into all of them.
    supervision
        What is known of them, with indices into `bags`.
    fold
        The fold of each entry of `bags`.
    share
        The share of all bags that take part. A λ chosen here is multiplied by it, which keeps the
        penalty's weight against the summed loss.
    """

    bags: Indices
    supervision: Supervision
    fold: Indices
    share: float

    def training(self) -> list[Supervision]:
        """For each fold, what concerns none of its bags."""
        return [self.supervision.within(self.fold != k) for k in range(self.fold.max() + 1)]

    def own_scores(self, scores: Array) -> Array:
        """From the scores of every bag (axis 1) by every fold's model (axis 0), the held-out."""
        return np.asarray(scores[self.fold, np.arange(len(self.fold))])


def make_folds(
    known: Supervision,
    n_splits: int,
    rng: np.random.Generator,
    suffices: Callable[[Supervision], bool],
    most: int | None = None,
) -> Folds | None:
    """Folds over at `most` so many pairs; None unless what each leaves to train on `suffices`."""
    n_bags = int(known.places.max()) + 1
    bags, sample = np.arange(n_bags), known if most is None else _sample(known, most, rng)
    if len(sample.places) < len(known.places):
        bags, places = np.unique(sample.places, return_inverse=True)
        sample = sample.renumbered(places)
    share, fold = len(bags) / n_bags, np.full(len(bags), -1)
    if len(sample.z):
        paired, pairs = np.unique(sample.pairs, return_inverse=True)
        fold[paired] = _assign_folds(pairs, n_splits, rng)
    if not sample.has_only_pairs:
        kinds = np.full(len(bags), -1)
        kinds[sample.labeled] = sample.classes
        fold[fold < 0] = _dealt(kinds[fold < 0], n_splits, rng)
    folds = Folds(bags, sample, fold, share)
    if all(map(suffices, folds.training())):
        return folds
    # A reference bag that is in nearly every pair cannot be held out. Hold out pairs instead.
    fold_of_pair = np.repeat(_dealt(sample.z, n_splits, rng), 2)
    kinds = np.append(sample.classes, np.full(len(sample.unlabeled), -1))
    fold = np.append(fold_of_pair, _dealt(kinds, n_splits, rng))
    folds = Folds(bags[sample.places], sample.renumbered(np.arange(len(fold))), fold, share)
    return folds if all(map(suffices, folds.training())) else None


def most_likely(scores: Array) -> Indices:
    """Each bag's class, counted from 0, by its one score or by its score for each class."""
    return np.asarray(scores >= 0 if scores.ndim == 1 else scores.argmax(axis=1), dtype=np.intp)


def agreement(scores: Array, known: Supervision) -> float:
    """The share of answers and labels that follow from the bags' most likely classes."""
    classes = most_likely(scores)
    first, second = classes[known.pairs.T]
    right = np.append((first == second) == (known.z > 0), classes[known.labeled] == known.classes)
    return float(right.mean())


def _sample(known: Supervision, pairs: int, rng: np.random.Generator) -> Supervision:
    """At most this many pairs, and as many labelled and unlabelled bags as those have places."""

    def drawn(size: int, most: int) -> Indices:
        return rng.choice(size, most, replace=False) if size > most else np.arange(size)

    answered, labeled = drawn(len(known.z), pairs), drawn(len(known.labeled), 2 * pairs)
    return replace(
        known,
        pairs=known.pairs[answered],
        z=known.z[answered],
        labeled=known.labeled[labeled],
        classes=known.classes[labeled],
        unlabeled=known.unlabeled[drawn(len(known.unlabeled), 2 * pairs)],
    )


def _dealt(kinds: Array | Indices, n_splits: int, rng: np.random.Generator) -> Indices:
    """A fold for each item, so that every kind is spread evenly."""
    return np.argsort(np.lexsort((rng.random(len(kinds)), kinds))) % n_splits


def _assign_folds(pairs: Indices, n_splits: int, rng: np.random.Generator) -> Indices:
    """A fold for each bag, chosen so that few pairs straddle two folds.

    Each bag sticks to the partner in its first pair, in a random order of the pairs. That makes
    small groups, which are dealt out to the folds by size.
    """
    n_bags = int(pairs.max()) + 1
    shuffled = pairs[rng.permutation(len(pairs))]
    first_pair = np.full(n_bags, len(pairs))
    np.minimum.at(first_pair, shuffled.ravel(), np.arange(pairs.size) // 2)
    links = sp.coo_array((np.ones(n_bags), tuple(shuffled[first_pair].T)), shape=(n_bags, n_bags))
    n_groups, group = connected_components(links, directed=False)
    if n_groups < n_splits:
        return rng.permutation(n_bags) % n_splits
    fold_of_group = np.empty(n_groups, np.intp)
    fold_of_group[np.argsort(np.bincount(group) + rng.random(n_groups))] = np.arange(n_groups)
    return np.asarray(fold_of_group[group] % n_splits)
