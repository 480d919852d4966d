"""Finds the two ends and the weight in a list of edges."""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.io.columns.edge_header import below_header, named_ends, without_margins
from sdopt.io.columns.numeric import read_numbers
from sdopt.io.columns.roles import listed_columns
from sdopt.io.formats.edge_text import distances_for_weights
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.options import ReadOptions
from sdopt.io.text.column_names import DISTANCE_NAME, name_key, names_an_id
from sdopt.io.text.messages import counted, listing
from sdopt.io.text.numbers import is_number, spelling_key

_WEIGHT = re.compile(r".*(weights?|similarity|affinity|strength|score)|w|sim|value|count|n|freq\w*")
_LENGTH = re.compile(rf"{DISTANCE_NAME.pattern}|cost|length|km|miles")
_NO_WEIGHT = re.compile(r"|.*(time|timestamp|date|year|type)|ts?|key|label|class")
_EDGE_ID = ("", "id", "edge", "edgeid", "index")


@dataclass(frozen=True, eq=False)
class Edges:
    """The nodes' names, each edge's two nodes, and its weight if the file has weights."""

    nodes: list[str]
    ends: Indices
    weights: Array | None
    notes: tuple[str, ...]


def read_edges(sheet: Sheet, options: ReadOptions) -> Edges:
    """Numbered nodes come in the order of their numbers, and named ones as they first appear."""
    if len(sheet.columns) < 2:
        raise _no_graph(sheet)
    if sheet.names is None:
        sheet = below_header(sheet, options.header)
    ignored = listed_columns(sheet, options.ignore, "--ignore")
    used = [column for column in range(len(sheet.columns)) if column not in ignored]
    ends = _ends(sheet, used)
    sheet = without_margins(sheet, ends)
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


def _ends(sheet: Sheet, used: list[int]) -> list[int]:
    if sheet.names is not None:
        if ends := named_ends([name if at in used else "" for at, name in enumerate(sheet.names)]):
            return ends
        if len(used) > 2 and name_key(sheet.names[used[0]]) in _EDGE_ID:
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
