"""Finds the header, the two ends and the weight in a list of edges."""

import re
import warnings
from dataclasses import dataclass, replace

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.io.columns.ids import with_row_names
from sdopt.io.columns.numeric import read_numbers
from sdopt.io.columns.roles import listed_columns
from sdopt.io.formats.edge_text import distances_for_weights
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.options import ReadOptions
from sdopt.io.text.column_names import DISTANCE_NAME, name_key, names_an_id
from sdopt.io.text.messages import counted, listing
from sdopt.io.text.numbers import is_number, spelling_key

_NODE = r"(node|vertex)?(id|name)?"
_FIRST = re.compile(
    rf"{_NODE}(source|src|from|start|head|origin){_NODE}|[ui]|row|(node|vertex)[1a]"
)
_SECOND = re.compile(
    rf"{_NODE}(target|tgt|dst|dest(ination)?|to|end|tail){_NODE}|[vj]|col(umn)?|(node|vertex)[2b]"
)
_WEIGHT = re.compile(r".*(weights?|similarity|affinity|strength|score)|w|sim|value|count|n|freq\w*")
_LENGTH = re.compile(rf"{DISTANCE_NAME.pattern}|cost|length|km|miles")
_NO_WEIGHT = re.compile(r"|.*(time|timestamp|date|year|type)|ts?|key|label|class")
_CLOSING = re.compile(r"(?i)(grand )?total:?|sum:?|```")
_TOP_ROWS = 30


@dataclass(frozen=True, eq=False)
class Edges:
    """The nodes' names, each edge's two nodes, and its weight if the file has weights."""

    nodes: list[str]
    ends: Indices
    weights: Array | None
    notes: tuple[str, ...]


def named_ends(names: list[str]) -> list[int]:
    """The two columns with names such as source and target; none if there are no such two."""
    keys = list(map(name_key, names))
    ends = [
        next((column for column, key in enumerate(keys) if pattern.fullmatch(key)), -1)
        for pattern in (_FIRST, _SECOND)
    ]
    return [] if -1 in ends else ends


def read_edges(sheet: Sheet, options: ReadOptions) -> Edges:
    """Numbered nodes come in the order of their numbers, and named ones as they first appear."""
    if len(sheet.columns) < 2:
        raise _no_graph(sheet)
    if sheet.names is None:
        sheet = _below_header(sheet, options.header)
    ignored = listed_columns(sheet, options.ignore, "--ignore")
    used = [column for column in range(len(sheet.columns)) if column not in ignored]
    ends = _ends(sheet, used)
    sheet = _without_margins(sheet, ends)
    first, second = (sheet.words(column) for column in ends)
    for column, words in zip(ends, (first, second), strict=True):
        if "" in words.values:
            row = words.rows_where(lambda name: not name)[0]
            raise ValueError(f"{sheet.place(row, column)} is empty: give both nodes of the edge.")
    names = np.array(first.values + second.values, dtype=object)
    both = Words.of(names).take(
        np.column_stack([first.codes, second.codes + len(first.values)]).ravel()
    )
    nodes, codes = _in_order(sheet, both)
    if len(nodes) == len(names) and not named_ends(list(sheet.names or ())):
        if len(used) > 4:
            raise _no_graph(sheet)
        warnings.warn(
            f"{sheet.source}: {sheet.title(ends[0])!r} and {sheet.title(ends[1])!r} are read as "
            "the ends of edges, but share no node. If other columns are the ends, name them "
            "source and target.",
            stacklevel=2,
        )
    weight = _weight_column(sheet, [column for column in used if column not in ends], options)
    roles = f"nodes: {sheet.title(ends[0])!r} and {sheet.title(ends[1])!r}; weights: "
    roles += "none" if weight is None else repr(sheet.title(weight))
    weights = None if weight is None else _weights(sheet, weight)
    return Edges(nodes, codes.reshape(-1, 2), weights, (roles, *sheet.notes))


def _in_order(sheet: Sheet, ends: Words) -> tuple[list[str], Indices]:
    """The nodes, sorted if they are numbers, and each end's position among them."""
    if not all(map(str.isdecimal, ends.values)):
        if not all(map(is_number, ends.values)):
            return ends.values, ends.codes
        # A matrix of floats spells node 1 as 1.0e+00.
        ends = Words(ends.codes, list(map(spelling_key, ends.values))).merged(str)
        if not all(node.removeprefix("-").isdecimal() for node in ends.values):
            raise _no_graph(sheet)
    order = sorted(range(len(ends.values)), key=lambda node: int(ends.values[node]))
    return [ends.values[node] for node in order], np.argsort(order)[ends.codes]


def _below_header(sheet: Sheet, line: int | None) -> Sheet:
    """Take the column names, if there are any, and drop titles or a line of counts."""
    columns = [sheet.words(column) for column in range(len(sheet.columns))]
    rows = [sheet.row(row) for row in range(min(len(sheet.lines), _TOP_ROWS))]
    notes = sheet.notes
    if line is not None:
        start = int(np.searchsorted(sheet.lines, line, side="right"))
        names = sheet.row(start - 1) if start else None
    else:
        start = next((row for row, cells in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
        if start + 2 < len(rows) and not all(rows[start]) and named_ends(rows[start + 1]):
            start += 1  # below a row that groups the names
        names = rows[start] if _is_header(sheet, columns, start) else None
        if names or _is_size_line(rows[start], columns, start):
            notes += () if names else (f"Skipped {sheet.place(start)}, which gives the size.",)
            start += 1
    if start == len(sheet.lines):
        raise ValueError(f"{sheet.source} lists no edges: add a row for each.")
    below = np.arange(start, len(sheet.lines))
    columns = [cells.take(below) for cells in columns]
    names = names and with_row_names(names, columns)
    kept = [column for column, cells in enumerate(columns) if cells.values != [""] or column < 2]
    return replace(
        sheet,
        columns=[columns[column] for column in kept],
        names=names and [names[column] for column in kept],
        lines=sheet.lines[below],
        notes=notes,
    )


def _without_margins(sheet: Sheet, ends: list[int]) -> Sheet:
    """Drop a first row of units and a last row of totals, which name no two nodes."""
    top, bottom = sheet.row(0), sheet.row(-1)
    has_units = not any(top[end] for end in ends) and not any(map(is_number, top))
    has_total = not all(bottom[end] for end in ends) and any(map(_CLOSING.fullmatch, bottom))
    if not (has_units or has_total) or len(sheet.lines) < 3:
        return sheet
    rows = np.arange(has_units, len(sheet.lines) - has_total)
    columns = [cells.take(rows) for cells in sheet.columns]
    return replace(sheet, columns=columns, lines=sheet.lines[rows])


def _is_header(sheet: Sheet, columns: list[Words], row: int) -> bool:
    """Names are words above numbers, or else words that are no nodes."""
    cells = sheet.row(row)
    if row + 1 == len(sheet.lines):
        return bool(named_ends(cells))
    if cells[:3] == ["", "0", "1"] or (
        cells[:2] == ["0", "1"] and not is_number(columns[0][row + 1])
    ):
        return True  # as pandas writes a frame without names
    if any(map(is_number, cells)):
        return False
    if any(
        cell and all(map(is_number, each.values[row + 1 :][:50] or "-"))
        for cell, each in zip(cells, columns, strict=True)
    ):
        return True
    ends = named_ends(cells) or [0, 1]
    if any(
        len(columns[end].rows_where({cells[own] for own in ends}.__contains__)) > 1 for end in ends
    ):
        return False
    if not named_ends(cells):
        warnings.warn(
            f"{sheet.place(row)}: read {listing(cells)} as column names, since no other edge has "
            "such nodes. If it is an edge, give --header 0.",
            stacklevel=2,
        )
    return True


def _is_size_line(cells: list[str], columns: list[Words], row: int) -> bool:
    """Whether the row is ``nodes edges`` or ``nodes nodes edges``."""
    counts = [cell for cell in cells if cell]
    if not all(map(str.isdecimal, counts)) or len(set(counts[:-1])) != 1:
        return False
    if int(counts[-1]) != len(columns[0]) - row - 1:
        return False
    below = np.arange(row + 1, len(columns[0]))
    nodes = {node for each in columns[:2] for node in each.take(below).values}
    # A tree or a ring has about as many edges as nodes, so those two counts could be an edge.
    is_edge = len(counts) == len(columns) == 2 and set(counts) <= nodes
    return len(nodes) <= int(counts[0]) and not is_edge


def _ends(sheet: Sheet, used: list[int]) -> list[int]:
    if sheet.names is not None:
        if ends := named_ends([name if at in used else "" for at, name in enumerate(sheet.names)]):
            return ends
        if len(used) > 2 and name_key(sheet.names[used[0]]) in (
            "",
            "id",
            "edge",
            "edgeid",
            "index",
        ):
            used = used[1:]
    elif len(used) > 4:
        raise _no_graph(sheet)
    if len(used) < 2:
        raise _no_graph(sheet)
    return used[:2]


def _weight_column(sheet: Sheet, others: list[int], options: ReadOptions) -> int | None:
    if told := listed_columns(sheet, options.features, "--features"):
        if len(told) > 1:
            raise ValueError("For an edge list, --features takes one column: the weights.")
        return told[0]
    if sheet.names is None:
        return others[0] if others else None
    keys = {column: name_key(sheet.names[column]) for column in others}
    distances = [column for column, key in keys.items() if _LENGTH.fullmatch(key)]
    named = [
        column for column in others if _WEIGHT.fullmatch(keys[column]) and column not in distances
    ]
    if distances and not named:
        error = distances_for_weights(f"{sheet.source}: {sheet.title(distances[0])!r}")
        raise ValueError(f"{error} Or give it to --ignore, so that every edge counts the same.")
    candidates = (
        [column for column in named if keys[column] == "weight"]
        or named
        or [
            column
            for column, key in keys.items()
            if not (_NO_WEIGHT.fullmatch(key) or names_an_id(sheet.names[column]))
            and any(map(is_number, sheet.words(column).values[:5]))
        ]
    )
    if len(candidates) > 1:
        raise ValueError(
            f"{sheet.source}: any of {listing(list(map(sheet.title, candidates)))} could hold the "
            "edges' weights. Name one with --features, or give them all to --ignore."
        )
    return candidates[0] if candidates else None


def _weights(sheet: Sheet, column: int) -> Array:
    weights = read_numbers(sheet, column)
    if len(bad := np.flatnonzero(~(weights >= 0))):
        fault = "missing" if np.isnan(weights[bad[0]]) else "negative"
        raise ValueError(
            f"{sheet.place(bad[0], column)} is {fault} ({counted(len(bad), 'such weight')}): "
            "give each edge a weight of zero or more."
        )
    return weights


def _no_graph(sheet: Sheet) -> ValueError:
    return ValueError(
        f"{sheet.source} is no graph: it is not square, and its rows are not two nodes and a "
        "weight. For a table of points, leave out --graph."
    )
