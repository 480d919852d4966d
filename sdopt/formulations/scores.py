"""From a relaxed labelling M = VVᵀ to one score for each point."""

import warnings

import numpy as np

from sdopt._base.arrays import Array


def leading_scores(V: Array) -> Array:
    """M's leading eigenvector with mean square 1, signed so that the first clear score is positive.

    The largest entry would be a fragile choice of sign: at an exact labelling all are equal.
    """
    strengths, directions = np.linalg.eigh(V.T @ V)
    scores = V @ directions[:, -1] * np.sqrt(len(V) / strengths[-1])
    scores *= np.sign(scores[np.argmax(np.abs(scores) > 0.1)])
    if len(strengths) > 1 and strengths[-2] > 0.999 * strengths[-1]:
        warnings.warn(
            "M has no leading direction: several splits are equally good, and these labels are "
            "an arbitrary one. The data may have more than two clusters, or need another width.",
            stacklevel=4,
        )
    elif scores.min() >= 0:
        warnings.warn(
            "Every point falls in one cluster. Ask for more balance: a larger C_e for gmmc and "
            "kernel_learning, center=True or a balance for mmc.",
            stacklevel=4,
        )
    return np.asarray(scores)
