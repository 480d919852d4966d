"""Tells a graph that was given as a table, whose rows would be clustered into nonsense."""

import re
import warnings

import numpy as np
import pandas as pd

from sdopt._base.arrays import Array
from sdopt.io.columns.edge_header import named_ends
from sdopt.io.columns.square import is_symmetric, read_square
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.formats.sparse_matrix import StoredMatrix
from sdopt.io.text.column_names import names_a_role
from sdopt.io.text.numbers import is_number

_REMEDY = (
    "Cluster it with `sdopt cluster --graph`, or read it with sdopt.read_graph. "
    "If its rows are points after all, give --id none."
)
_FEWEST_NODES = 6


def refuse_graph(content: Sheet | StoredMatrix, *, lenient: bool) -> None:
    """Refuse what is plainly a graph, and warn of what may be one.

    With `lenient` a table only gets the warning: a program may read one for its edges or kernel.
    """
    if isinstance(content, StoredMatrix):
        A = content.matrix
        is_square = A.shape[0] == A.shape[1] > 1
        what = "a square matrix of a graph" if is_square else None
        is_plain = is_square and not (A.diagonal().any() and ((A != 0) != (A.T != 0)).nnz)
    elif _is_symmetric_table(content):
        what, is_plain = "a symmetric table of a graph or a kernel", not lenient
    else:
        evidence = _edge_evidence(content)
        what = "the edge list of a graph" if evidence else None
        is_plain = evidence > 1 and not lenient
    if is_plain:
        raise ValueError(f"{content.source} is {what}, not a table of points. {_REMEDY}")
    if what:
        warnings.warn(f"{content.source} may be {what}. {_REMEDY}", stacklevel=2)


def _is_symmetric_table(sheet: Sheet) -> bool:
    try:
        square = read_square(sheet) if len(sheet.lines) >= 4 else None
    except ValueError:  # the table's own reader will say what is wrong
        return False
    return square is not None and is_symmetric(square[0])


def _edge_evidence(sheet: Sheet) -> int:
    """2 for plainly a list of edges, 1 for perhaps, and 0 for a table."""
    if len(sheet.columns) > 2 and re.fullmatch(r"\{'\w+':", sheet.row(-1)[2]):
        return 2  # NetworkX's attributes follow the two nodes
    ends = named_ends(list(sheet.names or ()))
    if not sheet.guessable or not 2 <= len(sheet.columns) <= (8 if ends else 3):
        return 0
    if not ends and any(map(names_a_role, (sheet.names or ())[:2])):
        return 0
    if (nodes := _nodes(sheet, ends or [0, 1])) is None:
        return 0
    i, j, numbered = nodes
    is_named = bool(ends) and (not numbered or len(sheet.columns) <= 3) and _says_graph(sheet, ends)
    is_from_start = min(i.min(), j.min()) <= 1
    if not is_named and (np.mean(i == j) > (0 if numbered else 0.02) or not is_from_start):
        return 0
    rows, starts, n = len(i), len(pd.unique(i)), len(pd.unique(np.concatenate([i, j])))
    shared, top = starts + len(pd.unique(j)) - n, max(i.max(), j.max()) + 1
    keys = np.sort(i * top + j)
    if shared == 0 or np.count_nonzero(np.diff(keys)) + 1 < 0.9 * rows:
        return 0
    if is_named:
        return 2
    # A first column without repeats is likelier the rows' ids than the edges of a tree.
    if not _FEWEST_NODES <= n <= rows or starts == rows:
        return 0
    if not numbered:
        return 2 if shared >= n / 4 else 1
    if top > 1.1 * n + 1 or shared < n / 4:
        return 0
    one_way = np.all(i < j) or np.all(i > j)
    return 2 if one_way or np.array_equal(keys, np.sort(j * top + i)) else 1


def _nodes(sheet: Sheet, ends: list[int]) -> tuple[Array, Array, bool] | None:
    """Two columns as nodes' numbers, and whether the file has them so. None for measurements."""
    columns = [sheet.columns[column] for column in ends]
    if all(isinstance(cells, Words) and not all(map(is_number, cells.values)) for cells in columns):
        first, second = map(sheet.words, ends)
        codes = Words.of(first.values + second.values).codes.astype(float)
        return codes[first.codes], codes[second.codes + len(first.values)], False
    numbers = []
    for cells in columns:
        if isinstance(cells, Words):
            if not all(map(str.isdecimal, cells.values)):
                return None
            cells = np.array(list(map(float, cells.values)))[cells.codes]
        for part in (cells[:1000], cells):
            if not (np.all(part == np.floor(np.abs(part))) and part.max() < 2**53):
                return None
        numbers.append(cells.astype(float))
    return numbers[0], numbers[1], True


def _says_graph(sheet: Sheet, ends: list[int]) -> bool:
    """u and v, row and col, or start and end can be coordinates too."""
    names = [sheet.title(column).lower() for column in ends]
    return len(names[0]) > 1 and names[0] not in ("row", "start")
