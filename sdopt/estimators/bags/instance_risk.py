"""The instance-level risk of Feng et al. (Eq. 13), and its minimisation by Adam."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices
from sdopt._base.memory import require_memory
from sdopt.algorithms.budget import Budget
from sdopt.bags.losses import LOSSES
from sdopt.bags.supervision import Supervision, least_weights

_BLOCK_ROWS = 2048  # a block stays in the cache between the scores and the gradient
_SPARSE_BELOW = 0.1


def risk_weights(sizes: Indices, known: Supervision, theta: float, pi: float) -> Array:
    """The weights of ℓ(f(x), +1) and of ℓ(f(x), -1) on an instance of each bag, as two rows.

    Each sum of Eq. 13 is a mean over instances, in which a bag counts once for each of its pairs.
    θ is the share of positive bags, and π that of positive instances in those. The risk's prior is
    π, and a group of bags with the share π_k has the share π·π_k of positive instances.
    """
    groups = known.groups(theta)
    counts = np.array([np.bincount(group.rows, minlength=len(sizes)) for group in groups])
    instances = (counts @ sizes).astype(float)
    excess = pi * (np.array([group.excess for group in groups]) - (1 - theta))
    plus = least_weights(instances, excess, pi, pi * (1 - pi))
    minus = least_weights(instances, excess, 1 - pi, -pi * (1 - pi))
    return np.asarray(np.array([plus, minus]) / instances @ counts)


def train(
    bags: Sequence[Array],
    weights: Array,
    losses: Sequence[str],
    decays: Array,
    *,
    epochs: int,
    learning_rate: float,
    budget: Budget | None = None,
) -> Array:
    """Linear models for every loss, set of weights and weight decay, by full-batch Adam from 0.

    The models share each pass over the instances. `weights` stacks outputs of `risk_weights`.
    The result has shape (losses, sets of weights, decays, d + 1), with the intercept last.
    """
    sizes = [len(bag) for bag in bags]
    columns = bags[0].shape[1] + 1
    require_memory(
        4 * sum(sizes) * (columns + 2 * len(weights)),
        "Training on instances",
        "Use fewer pairs, or SDBagClassifier, which keeps one row for each bag.",
    )
    X = np.ones((sum(sizes), columns), np.float32)
    np.concatenate(bags, out=X[:, :-1], casting="same_kind")
    per_instance = np.repeat(weights.astype(np.float32), sizes, axis=-1)[:, :, None]
    compress = sp.csr_array if np.count_nonzero(X) < _SPARSE_BELOW * X.size else np.asarray
    blocks = [
        (compress(X[rows]), per_instance[:, 0, :, rows], per_instance[:, 1, :, rows])
        for rows in (slice(i, i + _BLOCK_ROWS) for i in range(0, len(X), _BLOCK_ROWS))
    ]
    W = np.zeros((len(losses), len(weights), len(decays), columns))
    mean, square = np.zeros_like(W), np.zeros_like(W)
    for epoch in range(1, epochs + 1):
        gradient = decays[:, None] * W
        models = W.reshape(-1, columns).astype(np.float32)
        for block, positive, negative in blocks:
            scores = np.ascontiguousarray((block @ models.T).T).reshape(*W.shape[:-1], -1)
            for f, loss in zip(scores, losses, strict=True):
                f[:] = negative * LOSSES[loss].descent(-f) - positive * LOSSES[loss].descent(f)
            gradient += (scores.reshape(len(models), -1) @ block).reshape(W.shape)
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        root = np.sqrt(square / (1 - 0.999**epoch)) + 1e-8
        W -= learning_rate * mean / (1 - 0.9**epoch) / root
        if budget is not None and budget.spent:
            break
    return W


def bag_scores(bags: Sequence[Array] | Array, W: Array) -> Array:
    """Each bag's highest instance score under each model of `W`, with the bags' axis first."""
    models = W.reshape(-1, W.shape[-1])
    highest = np.array([(bag @ models[:, :-1].T).max(axis=0) for bag in bags]) + models[:, -1]
    return np.asarray(highest).reshape(len(bags), *W.shape[:-1])
