"""Small data sets for the clusterers' tests."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from sdopt import GeneralizedMMC, KernelLearningClustering, MaxMarginClustering

CLUSTERERS = [GeneralizedMMC, KernelLearningClustering, MaxMarginClustering]
each_clusterer = pytest.mark.parametrize("Clusterer", CLUSTERERS)


def blobs(*sizes, apart=8.0, seed=0):
    """Round clusters in a row, with the first cluster's points first."""
    centres = [[apart * i, 0.0] for i in range(len(sizes))]
    return make_blobs(sizes, centers=centres, shuffle=False, random_state=seed)


def mistakes(truth, labels):
    """How many of two clusters' points are on the wrong side."""
    wrong = int(np.sum((np.asarray(truth) > 0) != (labels > 0)))
    return min(wrong, len(labels) - wrong)
