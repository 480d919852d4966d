"""Builds the matrix of features, and fills or refuses its gaps."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt._base.memory import require_memory
from sdopt.io.columns.features import encode
from sdopt.io.columns.schema import Feature
from sdopt.io.columns.selection import Selection
from sdopt.io.formats.sheet import Sheet
from sdopt.io.text.messages import counted

_BLOCK_ROWS = 16384


def feature_matrix(
    sheet: Sheet, selection: Selection, order: Indices | None, impute: bool, keep_gaps: bool
) -> tuple[Array, tuple[Feature, ...], dict[int, int]]:
    """The features in the bags' order, their descriptions, and each column's missing cells."""
    rows, width = len(sheet.lines), sum(len(each.names) for _, each in selection.features)
    require_memory(
        16 * rows * width,
        f"Encoding {sheet.source} as {width:,} features",
        "Leave out the columns of many categories with --ignore.",
    )
    vectors: list[Array] = []
    features, missing, gaps = [], {}, []
    for column, feature in selection.features:
        if column is None:
            vectors.append(np.zeros(rows))
            continue
        parts = encode(sheet, column, feature, lenient=impute)
        absent = np.flatnonzero(np.isnan(parts[0]))
        missing[column] = len(absent)
        if len(absent) == rows and not feature.means:
            raise ValueError(f"{sheet.place(0, column)} is empty, like its whole column: drop it.")
        means = feature.means or tuple(_mean(part, absent) for part in parts)
        if len(absent) and impute:
            parts = [np.nan_to_num(part, nan=mean) for part, mean in zip(parts, means, strict=True)]
        elif len(absent):
            gaps.append((absent[0], column))
        features.append(replace(feature, means=means))
        vectors += parts
    if gaps:
        count = sum(missing.values())
        message = (
            f"{sheet.place(*min(gaps))} has no value ({counted(count, 'missing cell')} in all). "
            "Fill them in, or give --impute to use each column's mean."
        )
        if not keep_gaps:
            raise ValueError(message)
        warnings.warn(message, stacklevel=2)
    return _side_by_side(vectors, order), tuple(features), missing


def _mean(values: Array, absent: Indices) -> float:
    return float(np.mean(np.delete(values, absent) if len(absent) else values))


def _side_by_side(vectors: list[Array], order: Indices | None) -> Array:
    """Columns into a row-major matrix, by blocks of rows that stay in the cache."""
    X = np.empty((len(vectors[0]), len(vectors)))
    target = None if order is None else np.argsort(order)

    def fill(start: int) -> None:
        block = slice(start, start + _BLOCK_ROWS)
        X[block if target is None else target[block]] = np.array([v[block] for v in vectors]).T

    with ThreadPoolExecutor(2) as pool:  # most of the time goes on the first touch of X's pages
        list(pool.map(fill, range(0, len(X), _BLOCK_ROWS)))
    return X
