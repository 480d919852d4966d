"""Tells a graph that was given as a table, whose rows would be clustered into nonsense."""

import warnings

import numpy as np

from sdopt.io.columns.edges import named_ends
from sdopt.io.columns.square import is_symmetric, read_square
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.formats.sparse_matrix import Stored
from sdopt.io.text.column_names import names_a_role
from sdopt.io.text.numbers import is_number

_REMEDY = (
    "Cluster it with `sdopt cluster --graph`, or read it with sdopt.read_graph. "
    "If its rows are points after all, give --id none."
)
_FEWEST_NODES = 6


class GraphAsTableError(ValueError):
    """A file that was read as a table is plainly a graph."""


def refuse_graph(content: Sheet | Stored, *, square_is_data: bool) -> None:
    """Refuse what is plainly a graph, and warn of what may be one.

    `square_is_data` only warns of a symmetric table, which a program may read to use as a kernel.
    """
    if isinstance(content, Stored):
        A = content.matrix
        is_square = A.shape[0] == A.shape[1] > 1
        what = "a square matrix of a graph" if is_square else None
        is_plain = is_square and not (A.diagonal().any() and ((A != 0) != (A.T != 0)).nnz)
    elif _is_symmetric_table(content):
        what, is_plain = "a symmetric table of a graph or a kernel", not square_is_data
    else:
        evidence = _edge_evidence(content)
        what, is_plain = "the edge list of a graph" if evidence else None, evidence > 1
    if is_plain:
        raise GraphAsTableError(f"{content.source} is {what}, not a table of points. {_REMEDY}")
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
    ends = named_ends(list(sheet.names or ()))
    if not sheet.guessable or not 2 <= len(sheet.columns) <= (8 if ends else 3):
        return 0
    if not ends and any(map(names_a_role, (sheet.names or ())[:2])):
        return 0
    if not all(_may_be_nodes(sheet, column) for column in ends or (0, 1)):
        return 0
    first, second = (sheet.words(column) for column in ends or (0, 1))
    both = Words.of(first.values + second.values)
    n, rows = len(both.values), len(first)
    i, j = both.codes[first.codes], both.codes[second.codes + len(first.values)]
    shared = len(first.values) + len(second.values) - n
    keys = np.unique(i * n + j)
    if shared == 0 or len(keys) < 0.9 * rows:
        return 0
    numbered = all(map(str.isdecimal, both.values))
    if ends and (not numbered or len(sheet.columns) <= 3) and _says_graph(sheet, ends):
        return 2
    # A first column without repeats is likelier the rows' ids than the edges of a tree.
    if n < _FEWEST_NODES or rows < n or len(first.values) == rows or np.mean(i == j) > 0.02:
        return 0
    if not numbered:
        return 0 if all(map(is_number, both.values)) else 2 if shared >= n / 4 else 1
    numbers = np.array([float(node) for node in both.values])
    if numbers.min() > 1 or numbers.max() > 1.1 * n or shared < n / 4 or np.any(i == j):
        return 0
    one_way = len(np.unique(numbers[i] < numbers[j])) == 1
    return 2 if one_way or np.array_equal(keys, np.unique(j * n + i)) else 1


def _says_graph(sheet: Sheet, ends: list[int]) -> bool:
    """u and v, row and col, or start and end can be coordinates too."""
    names = [sheet.title(column).lower() for column in ends]
    return len(names[0]) > 1 and names[0] not in ("row", "start")


def _may_be_nodes(sheet: Sheet, column: int) -> bool:
    cells = sheet.columns[column]
    return isinstance(cells, Words) or not np.any(cells[:1000] != np.floor(np.abs(cells[:1000])))
