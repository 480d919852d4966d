"""Finds the header of a list of edges, and the other rows that are no edges."""

import re
import warnings
from dataclasses import replace

import numpy as np

from sdopt.io.columns.ids import with_row_names
from sdopt.io.formats.sheet import TOP_ROWS, Sheet, Words
from sdopt.io.text.column_names import name_key
from sdopt.io.text.messages import listing
from sdopt.io.text.numbers import is_number

_NODE = r"(node|vertex)?(id|name)?"
_FIRST = re.compile(
    rf"{_NODE}(source|src|from|start|head|origin){_NODE}|[ui]|row|(node|vertex)[1a]"
)
_SECOND = re.compile(
    rf"{_NODE}(target|tgt|dst|dest(ination)?|to|end|tail){_NODE}|[vj]|col(umn)?|(node|vertex)[2b]"
)
_CLOSING = re.compile(r"(?i)(grand )?total:?|sum:?|```")


def named_ends(names: list[str]) -> list[int]:
    """The two columns with names such as source and target; none if there are no such two."""
    keys = list(map(name_key, names))
    ends = [
        next((column for column, key in enumerate(keys) if pattern.fullmatch(key)), -1)
        for pattern in (_FIRST, _SECOND)
    ]
    return [] if -1 in ends else ends


def below_header(sheet: Sheet, line: int | None) -> Sheet:
    """Take the column names, if there are any, and drop titles or a line of counts."""
    columns = [sheet.words(column) for column in range(len(sheet.columns))]
    rows = [sheet.row(row) for row in range(min(len(sheet.lines), TOP_ROWS))]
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
    sheet = replace(sheet, columns=columns).take(np.arange(start, len(sheet.lines)))
    names = names and with_row_names(names, sheet)
    kept = [at for at in range(len(columns)) if at < 2 or sheet.words(at).values != [""]]
    return replace(
        sheet,
        columns=[sheet.columns[column] for column in kept],
        names=names and [names[column] for column in kept],
        notes=notes,
    )


def without_margins(sheet: Sheet, ends: list[int]) -> Sheet:
    """Drop a first row of units and a last row of totals, which name no two nodes."""
    top, bottom = sheet.row(0), sheet.row(-1)
    has_units = not any(top[end] for end in ends) and not any(map(is_number, top))
    has_total = not all(bottom[end] for end in ends) and any(map(_CLOSING.fullmatch, bottom))
    if not (has_units or has_total) or len(sheet.lines) < 3:
        return sheet
    return sheet.take(np.arange(has_units, len(sheet.lines) - has_total))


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
