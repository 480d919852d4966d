"""What the first rows of a text file or a worksheet say about its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sdopt.io.formats.layout import Layout, find_layout
from sdopt.io.options import ReadOptions
from sdopt.io.text.column_names import may_name_ids, names_a_role, names_an_id
from sdopt.io.text.messages import counted
from sdopt.io.text.numbers import is_fraction
from sdopt.io.text.spelling import fold, is_missing

PREVIEW_ROWS = 120
MISSING_NUMBERS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan")
_PLAIN_NUMBER = re.compile(r"[+-]?[\d.,]*\d[.,]?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Preview:
    """A table, as far as its first rows show it.

    Attributes
    ----------
    names, width
        The columns' names, if they have any, and their number.
    start
        The first row of data, counted from 0.
    numeric
        The columns that seem to hold numbers, with their first cells. The rest stay text.
    notes
        What was skipped.
    """

    names: list[str] | None
    width: int
    start: int
    numeric: dict[int, Sequence[str]]
    notes: tuple[str, ...]


def preview(name: str, rows: list[list[str]], options: ReadOptions, *, verbatim: bool) -> Preview:
    """Find the table among these rows. `verbatim` keeps every row, and every cell as text."""
    if not any(map(any, rows)):
        raise ValueError(f"{name} is empty: export it again.")
    if (options.header or 0) > len(rows):
        raise ValueError(f"{name} has no line {options.header}: check --header.")
    layout = Layout(None, 0) if verbatim else find_layout(rows, options.header)
    data = [row for row in rows[layout.start :] if any(row)]
    names = None if layout.header is None else rows[layout.header]
    notes = _notes(rows, layout)
    if names and data and names[0] == "#" and len(names) == len(data[0]) + 1:
        names = names[1:]  # as numpy.savetxt writes them
    elif names and data and _lacks_row_names(names, data):
        names = ["", *names]
        notes += ("The header is one name short, so the first column names the rows, as in R.",)
    width = max(map(len, [names or [], *data]))
    if names is not None:
        names = names + [""] * (width - len(names))
    numeric: dict[int, Sequence[str]] = {
        column: cells
        for column, cells in enumerate(columns_of(data, width))
        if not verbatim and _is_numeric(column, names[column] if names else "", cells, options)
    }
    return Preview(names, width, layout.start, numeric, notes)


def columns_of(rows: Sequence[Sequence[Any]], width: int) -> list[list[Any]]:
    """The first `width` columns, with an empty cell where a row is short."""
    return [[row[column] if column < len(row) else "" for row in rows] for column in range(width)]


def _lacks_row_names(names: list[str], data: list[list[str]]) -> bool:
    """Whether each row has a cell more than the header, and begins with a name of its own."""
    if len(data) < 2 or not all(len(row) == len(names) + 1 and row[-1] for row in data):
        return False
    first, second = columns_of(data, 2)
    # Under "id", it is rather the last name that is missing, unless ids follow.
    if not _could_name_rows(first) or (names_a_role(names[0]) and not _could_be(names[0], second)):
        return False
    # Unquoted decimal commas make a cell too many as well, and leave only whole numbers.
    if all(cell.lstrip("-").isdecimal() for row in data for cell in row):
        return first == sorted(first, key=int)
    return True


def _could_name_rows(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and not any(map(is_fraction, cells))


def _could_be(role_name: str, cells: list[str]) -> bool:
    return _could_name_rows(cells) if names_an_id(role_name) else not any(map(is_fraction, cells))


def _is_numeric(column: int, name: str, cells: Sequence[str], options: ReadOptions) -> bool:
    """Mostly numbers, and surely not ids, among which 007 is not 7."""
    chosen = {fold(str(each)) for each in (options.bag, options.id, options.label)}
    filled = [cell for cell in cells if not is_missing(cell)]
    if str(column + 1) in chosen or fold(name) in chosen or names_a_role(name):
        return False
    if (may_name_ids(name) or (not name and column < 2)) and all(map(str.isdecimal, filled)):
        return False
    return sum(map(bool, map(_PLAIN_NUMBER.fullmatch, filled))) >= len(filled) / 2


def _notes(rows: list[list[str]], layout: Layout) -> tuple[str, ...]:
    notes = []
    top = layout.start if layout.header is None else layout.header
    if titles := sum(map(any, rows[:top])):
        notes.append(f"Skipped {counted(titles, 'row')} above the table.")
    if layout.header is not None and all(map(str.isdecimal, filter(None, rows[layout.header]))):
        notes.append("Read the first row's numbers as column names; --header 0 keeps them as data.")
    if layout.header is not None and layout.start > layout.header + 1:
        notes.append("Skipped a row of units below the column names.")
    return tuple(notes)
