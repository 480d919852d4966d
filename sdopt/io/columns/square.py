"""A table with a row and a column for each node, and the nodes' names beside or above it."""

from dataclasses import replace

import numpy as np

from sdopt._base.arrays import Array
from sdopt.io.columns.edge_header import named_ends
from sdopt.io.columns.numeric import read_numbers
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.text.numbers import is_fraction, is_number


def read_square(sheet: Sheet) -> tuple[Array, list[str] | None] | None:
    """The matrix, with NaN for an empty cell, and the nodes' names. None if it is not square."""
    if abs(len(sheet.lines) - len(sheet.columns)) > 1 or len(sheet.columns) < 2:
        return None
    if sheet.names is None and _begins_with_names(sheet):
        sheet = replace(sheet.take(np.arange(1, len(sheet.lines))), names=sheet.row(0))
    n, width = len(sheet.lines), len(sheet.columns)
    if width not in (n, n + 1):
        return None
    columns = list(range(width - n, width))
    above = None if sheet.names is None else list(sheet.names[-n:])
    beside = None if width == n else sheet.words(0).values
    if beside is not None and (len(beside) < n or "" in beside or _has_fractions(beside)):
        return None
    if not all(_holds_numbers(sheet, column) for column in columns):
        return None
    is_named_alike = above and beside and set(above) == set(beside)
    if above and beside and is_named_alike:
        position = dict(zip(above, columns, strict=True))
        columns = [position[name] for name in beside]
    matrix = np.column_stack([read_numbers(sheet, column) for column in columns])
    may_list_edges = width <= 4 or named_ends(above or [])
    if may_list_edges and not (is_named_alike or (is_symmetric(matrix) and n > 2)):
        return None
    return matrix, beside or (above if above and len(set(above)) == n else None)


def is_symmetric(matrix: Array) -> bool:
    """Whether it equals its transpose, up to rounding and an empty triangle."""
    with np.errstate(invalid="ignore"):
        return not np.any(np.abs(matrix - matrix.T) > 1e-6 * np.fmax.reduce(np.abs(matrix), None))


def _begins_with_names(sheet: Sheet) -> bool:
    """Numbers as names look like data, but make a row too many, or repeat the first column."""
    if len(sheet.lines) < len(sheet.columns):
        return False
    top = sheet.row(0)
    if len(sheet.lines) > len(top):
        return len(top) > 4 and len(set(top)) == len(top) and not _has_fractions(top)
    return not is_number(top[0]) and set(top[1:]) == set(sheet.words(0).values[1:])


def _has_fractions(names: list[str]) -> bool:
    return all(map(is_number, names)) and any(map(is_fraction, names))


def _holds_numbers(sheet: Sheet, column: int) -> bool:
    cells = sheet.columns[column]
    return not isinstance(cells, Words) or any(map(is_number, cells.values)) or cells.values == [""]
