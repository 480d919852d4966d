"""Which pairs to ask about next."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices
from sdopt._base.validation import as_count, as_pairs
from sdopt.bags.validation import Bags


def suggest_pairs(model: Any, bags: Bags, n: int, *, answered: ArrayLike | None = None) -> Indices:
    """The n unanswered pairs from which a fitted model stands to learn most.

    Each is a bag that the model is unsure of, and then an anchor: a bag that it is sure of. The
    answer is so worth a label. **These pairs are no random sample.** Fit `PairLikelihoodClassifier`
    on them; the unbiased risks, which `SDBagClassifier` and the factories use, do not apply, and
    warn once an anchor stands out.

    Parameters
    ----------
    model : fitted bag classifier
    bags : sequence of bags
    n : int
        Ask in small rounds, and refit between them. Fewer pairs come back only if no more are left.
    answered : array of shape (N, 2), optional
        Indices into `bags` of the pairs that were asked already, in either order.

    Returns
    -------
    ndarray of shape (n, 2)
        Indices into `bags`, the most useful pair first.

    Examples
    --------
    >>> import sdopt
    >>> bags = np.array([[-3.0], [-2.5], [-2.0], [0.1], [2.0], [2.5], [3.0]])
    >>> asked, similar = [(0, 1), (1, 2), (4, 5), (5, 6), (1, 5), (2, 4)], [1, 1, 1, 1, 0, 0]
    >>> model = sdopt.PairLikelihoodClassifier(lam=1e-3).fit(bags[np.array(asked)], similar)
    >>> suggest_pairs(model, bags, 1, answered=asked)[:, 0]
    array([3])
    """
    n = as_count(n, "n")
    if not hasattr(model, "decision_function"):
        raise TypeError(f"model must be a fitted bag classifier, not {type(model).__name__}.")
    scores = np.asarray(model.decision_function(bags))
    logits = scores if scores.ndim == 2 else np.outer(scores, [0, 1])
    asked = np.empty((0, 2), np.intp)
    if answered is not None and np.size(answered):
        asked = as_pairs(answered, len(logits))
    return np.array(list(islice(_candidates(logits, asked), n)), dtype=np.intp).reshape(-1, 2)


def _candidates(logits: Array, asked: Indices) -> Iterator[tuple[int, int]]:
    """Every unasked pair, in rounds of one pair for each bag."""
    size, k = logits.shape
    guesses = np.argsort(-logits, axis=1, kind="stable")
    first, second = np.take_along_axis(logits, guesses[:, :2], axis=1).T
    margin, degree = first - second, np.bincount(asked.ravel(), minlength=size)
    seen = {frozenset(pair) for pair in asked.tolist()}

    # The anchor of a class is in its surer half, and has the most answers to vouch for it.
    anchors = {}
    for c in np.unique(guesses[:, 0]):
        members = np.flatnonzero(guesses[:, 0] == c)
        sure = members[margin[members] >= np.median(margin[members])]
        anchors[c] = int(sure[np.lexsort((margin[sure], degree[sure]))[-1]])
    if k == 2:  # "dissimilar" then names the class too, so one anchor serves both
        anchors = dict.fromkeys(range(k), max(anchors.values(), key=degree.__getitem__))
    is_anchor = np.isin(asked, list(anchors.values()))
    anchored = np.bincount(asked[is_anchor[:, ::-1]], minlength=size)
    order = np.lexsort((margin, anchored >= k - 1)).tolist()

    def partners(bag: int) -> Iterator[int]:
        yield from (anchors[c] for c in guesses[bag] if c in anchors)
        yield from reversed(order)

    while True:
        before = len(seen)
        for bag in order:
            for partner in partners(bag):
                if partner != bag and (pair := frozenset((bag, partner))) not in seen:
                    seen.add(pair)
                    yield bag, partner
                    break
        if len(seen) == before:
            return
