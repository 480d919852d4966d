"""The data sets, each as (X, labels), where a label of -1 marks an outlier that is not scored.

Valizadegan and Jin publish neither their subsets nor a generator for their synthetic sets, so
each repeat draws a subset of their size, or a set made to their description.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn import datasets
from sklearn.metrics.cluster import contingency_matrix

FILES = ("vote", "ionosphere", "breast")
DIGITS = ("digits 3-8", "digits 1-7", "digits 2-7", "digits 8-9")
SLIDES = (
    "two circles",
    "jointed circles",
    "two Gaussians",
    "vote",
    *DIGITS,
    "ionosphere",
    "breast",
)
SUBSETS = {"vote": 218, "breast": 285} | dict.fromkeys(DIGITS, 180)
BUNDLED = {"WDBC": "breast_cancer", "iris": "iris", "wine": "wine"}


def path_of(folder, name):
    """Where a set is expected: a table with a header, and the classes in its column `label`."""
    return Path(folder) / "clustering" / f"{name}.csv"


def is_generated(name):
    return name in GENERATORS


def draw(folder, name, repeat):
    """A set at the slides' size. The rows are shuffled."""
    rng = np.random.default_rng(1000 + repeat)
    X, labels = GENERATORS[name](rng) if is_generated(name) else real(folder, name)
    rows = rng.permutation(len(X))[: SUBSETS.get(name)]
    return X[rows], labels[rows]


def error(labels, found):
    """The percentage of points in the wrong cluster, under the best matching of the two."""
    counts = contingency_matrix(labels[labels >= 0], found[labels >= 0])
    return float(100 - 100 * counts[linear_sum_assignment(-counts)].sum() / counts.sum())


@cache
def real(folder, name):
    if name in FILES:
        table = pd.read_csv(path_of(folder, name))
        labels = (table.pop("label") > 0).to_numpy(int)
        return table.fillna(table.mean()).to_numpy(float), labels
    if name in BUNDLED:
        return getattr(datasets, f"load_{BUNDLED[name]}")(return_X_y=True)
    X, digits = datasets.load_digits(return_X_y=True)
    rows = np.isin(digits, [int(digit) for digit in name.removeprefix("digits ").split("-")])
    return X[rows], digits[rows]


def _seed(rng):
    return int(rng.integers(2**31))


def _blobs(rng, sizes, centres):
    return datasets.make_blobs(sizes, centers=centres, random_state=_seed(rng))


def _circles(rng, n, noise, factor):
    return datasets.make_circles(n, noise=noise, factor=factor, random_state=_seed(rng))


def _jointed_circles(rng):
    """Two rings, one inside the other, and a bridge of four points, two for each."""
    X, labels = _circles(rng, 76, 0.03, 0.4)
    bridge = np.column_stack([np.linspace(1, 0.4, 6)[1:-1], rng.normal(0, 0.03, 4)])
    return np.vstack([X, bridge]), np.append(labels, [0, 0, 1, 1])


GENERATORS = {
    "two circles": lambda rng: _circles(rng, 80, 0.03, 0.4),
    "jointed circles": _jointed_circles,
    "two Gaussians": lambda rng: _blobs(rng, [40, 40], [[0, 0], [4.5, 0]]),
}
