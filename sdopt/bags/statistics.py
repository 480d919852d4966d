"""One vector for each bag: the minimax statistic, or the caller's own."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import EPS, Array, Indices
from sdopt._base.memory import require_memory
from sdopt._base.validation import as_floats, require_finite
from sdopt.bags.factor import chosen_blocks
from sdopt.bags.validation import Bags, as_bags, shaped_bags

Statistic: TypeAlias = Callable[[Array], ArrayLike]
"""Maps one (instances, features) array to a vector."""

_BATCH_ENTRIES = 2**16  # a batch stays in the cache between its minimum and its maximum


def minimax(bags: Bags) -> Array:
    """The minimax statistic of Gärtner et al.: each feature's minimum, then each one's maximum.

    Parameters
    ----------
    bags : sequence of (instances, d) arrays
        A plain vector is a bag of one.

    Returns
    -------
    ndarray of shape (len(bags), 2d)

    Examples
    --------
    >>> minimax([[[1, 5], [3, 2]], [4, 0]])
    array([[1., 2., 3., 5.],
           [4., 0., 4., 0.]])
    """
    shaped = shaped_bags(bags)
    d = shaped[0].shape[1]
    require_memory(16 * len(shaped) * d, "The table of bag statistics", "Pass fewer bags at once.")
    table = np.empty((len(shaped), 2 * d))
    for rows, batch in _equal_sized_batches(shaped):
        table[rows, :d] = batch.min(axis=1)
        table[rows, d:] = batch.max(axis=1)
    # NaN and infinity survive a minimum or a maximum, so the small table tells of every one.
    if not (np.isfinite(table.min()) and np.isfinite(table.max())):
        index = int(np.argmin(np.isfinite(table).all(axis=1)))
        require_finite(shaped[index], f"bag {index}")
    return table


def bag_statistics(bags: Bags, statistic: Statistic | None) -> Array:
    """One row for each bag: `statistic` of it, or its minimax statistic."""
    if statistic is None or statistic is minimax:
        return minimax(bags)
    if not callable(statistic):
        raise TypeError(
            f"statistic must be a function from one bag to a vector, such as "
            f"lambda bag: bag.mean(axis=0), or None for the minimax statistic; got {statistic!r}."
        )
    rows: list[Array] = []
    for index, bag in enumerate(as_bags(bags)):
        name = f"the statistic of bag {index}"
        row = np.atleast_1d(as_floats(statistic(bag), name))
        if row.ndim != 1 or row.size == 0 or (rows and row.shape != rows[0].shape):
            raise ValueError(
                f"{name} has shape {row.shape}: statistic must return a vector of one length for "
                "every bag, so reduce over the instances (axis=0)."
            )
        require_finite(row, name)
        rows.append(row)
    return np.array(rows)


def unit_range(S: Array, rows: Indices, *, paired: bool) -> tuple[Array, Array]:
    """(shift, scale) that map each column of S[rows] into [0, 1], and a constant one to 0.

    `paired` columns are minima and then maxima, and the two of one feature share its range.
    """
    low, high = np.full(S.shape[1], np.inf), np.full(S.shape[1], -np.inf)
    for _, part in chosen_blocks(S, rows, S.shape[1]):
        low, high = np.minimum(low, part.min(axis=0)), np.maximum(high, part.max(axis=0))
    if paired:
        low, high = np.tile(np.split(low, 2)[0], 2), np.tile(np.split(high, 2)[1], 2)
    varies = high - low > 64 * EPS * np.maximum(np.abs(low), np.abs(high))
    return low, np.divide(1, high - low, out=np.zeros_like(low), where=varies)


def _equal_sized_batches(bags: list[Array] | Array) -> Iterator[tuple[Indices, Array]]:
    """The bags as (indices, 3-D array); several times as fast to reduce as with `reduceat`."""
    d = bags[0].shape[1]
    if isinstance(bags, np.ndarray):
        groups = [np.arange(len(bags))]
    else:
        sizes = np.fromiter(map(len, bags), np.intp, len(bags))
        order = np.argsort(sizes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1)
    for group in groups:
        step = max(1, _BATCH_ENTRIES // bags[group[0]].size)
        for start in range(0, len(group), step):
            rows = group[start : start + step]
            if isinstance(bags, np.ndarray):
                yield rows, bags[start : start + step]
            else:
                stacked = np.concatenate([bags[row] for row in rows.tolist()])
                yield rows, stacked.reshape(len(rows), -1, d)
