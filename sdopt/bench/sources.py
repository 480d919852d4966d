"""The data behind the catalogue: bundled with scikit-learn, generated, or read from a folder."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale

from sdopt._base.arrays import Array, Indices
from sdopt.bags import sample_pairs
from sdopt.io.readers import read_bags, read_table

PRIOR = 0.7
_COPY_NOISE = 0.1

Pairs = tuple[list[Array], Indices, Array]
"""Bags, pairs of their indices, and the answers."""


def _blobs(dimensions: int, n: int) -> Array:
    """Two standard Gaussians whose centres are 4 apart."""
    X = np.random.default_rng(0).standard_normal((n, dimensions))
    X[::2, 0] += 4
    return X


def _digit_bags(_: int) -> tuple[list[Array], Indices]:
    """449 bags of four images. A bag is positive if it holds a 7, an 8 or a 9."""
    X, digits = datasets.load_digits(return_X_y=True)
    members = np.random.default_rng(0).permutation(len(X))[: len(X) // 4 * 4].reshape(-1, 4)
    return list(X[members]), np.where((digits[members] >= 7).any(axis=1), 1, -1)


def _gaussian_bags(n_pairs: int) -> tuple[list[Array], Indices]:
    """A bag for each place: five instances, one shifted if positive, in units from 1 to 1,000."""
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(2 * n_pairs) < PRIOR, 1, -1)
    instances = rng.standard_normal((len(labels), 5, 20))
    instances[labels > 0, 0] += 1.5
    return list(instances * np.geomspace(1, 1000, 20)), labels


POINTS: dict[str, Callable[[int], Array]] = {
    "digits": lambda _: datasets.load_digits().data,
    "cancer": lambda _: scale(datasets.load_breast_cancer().data),
    "moons": lambda n: datasets.make_moons(n, noise=0.1, random_state=0)[0],
    "blobs2": partial(_blobs, 2),
    "blobs20": partial(_blobs, 20),
}
BAGS = {"digits": _digit_bags, "gauss": _gaussian_bags}


def points(source: str, n: int, folder: Path | None) -> Array:
    """The first n rows of a source."""
    X = POINTS[source](n) if source in POINTS else read_table(find(source, folder), impute=True).X
    if len(X) < n:
        raise ValueError(f"{source} has {len(X):,} rows, not {n:,}: choose a smaller size.")
    return X[:n]


def paired_bags(source: str, n_pairs: int, folder: Path | None, *, scaled: bool) -> Pairs:
    """Pairs drawn at `PRIOR`. ``musk1x10`` is ten noisy copies of musk1, as in Feng et al."""
    name, copies = without_copies(source)
    if name in BAGS:
        bags, labels = BAGS[name](n_pairs)
    else:
        data = read_bags(find(name, folder))
        if data.labels is None:
            raise ValueError(f"{data.source} has no labels, which are needed to draw pairs.")
        bags, labels = data.bags, data.labels
    if scaled:
        instances = np.vstack(bags)
        least, spread = instances.min(axis=0), np.ptp(instances, axis=0)
        bags = [(bag - least) / np.where(spread > 0, spread, 1.0) for bag in bags]
    rng = np.random.default_rng(1)
    bags += [bag + rng.normal(0, _COPY_NOISE, bag.shape) for _ in range(copies - 1) for bag in bags]
    pairs, similar = sample_pairs(np.tile(labels, copies), n_pairs, prior=PRIOR, random_state=rng)
    return bags, pairs, similar.astype(float)


def without_copies(source: str) -> tuple[str, int]:
    """A source of bags as its own name and the number of copies."""
    match = re.fullmatch(r"(.+)x([1-9]\d*)", source)
    return (match[1], int(match[2])) if match else (source, 1)


def find(source: str, folder: Path | None) -> Path:
    """The file called `source`, with any extension, in `folder` or a folder just below it."""
    if folder is None:
        raise ValueError(
            f"The data {source!r} is not built in: give its folder with --data. Built in are the "
            f"points {', '.join(POINTS)} and the bags {', '.join(BAGS)}."
        )
    for path in (*sorted(folder.glob("*.*")), *sorted(folder.glob("*/*.*"))):
        if path.name.partition(".")[0].lower() == source and path.suffix != ".names":
            return path
    raise FileNotFoundError(
        f"There is no file such as {source}.csv in {folder} or a folder just below it: "
        "put one there, or give another --data."
    )
