"""Finds the header, the id and the class in a list of labels."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from sdopt.io.formats.sheet import TOP_ROWS, Sheet
from sdopt.io.text.column_names import LABEL_NAME, name_key, names_a_role
from sdopt.io.text.messages import listing
from sdopt.io.text.numbers import spelling_key

_CLASS_NAME = re.compile(f"{LABEL_NAME.pattern}|category|cluster|group|type|y")
_MOST_IDS = 20_000


def below_header(table: Sheet, positions: Mapping[str, int]) -> Sheet:
    """Take the names from the header, if there is one, and drop it with all that is above it."""
    columns = [table.words(column) for column in range(len(table.columns))]
    header, start, loose = None, 0, set(map(spelling_key, islice(positions, _MOST_IDS)))
    for row in range(min(len(table.lines), TOP_ROWS)):
        cells = table.row(row)
        filled = [column for column in columns if column[row]]
        # A name stands once in its column; a class recurs, even beside a mistyped id.
        recurs = any(np.sum(column.codes == column.codes[row]) > 1 for column in filled[1:])
        named = any(_CLASS_NAME.fullmatch(name_key(cell)) for cell in cells)
        has_id = any(cell in positions or spelling_key(cell) in loose for cell in cells if cell)
        if named and not recurs and (len(filled) > 1 or not cells[0]):
            header, start = cells, row + 1
            break
        if has_id or (len(filled) > 1 and recurs):
            break
        if len(filled) > 1 and set("".join(cells)) - set("-: "):
            header = cells
        start = row + 1
    rows = np.arange(start, len(table.lines))
    is_markdown = [set("".join(table.row(row))) <= set("-:`") for row in rows]  # a rule or a fence
    if len(rows := rows[~np.array(is_markdown, dtype=bool)]) == 0:
        raise ValueError(
            f"{table.source} lists no known ids: they are {listing(list(positions), 3)}."
        )
    return replace(table.take(rows), names=header)


def find_columns(table: Sheet, positions: Mapping[str, int]) -> list[int]:
    """The id's column and the class's: by name, and else by content."""
    every = range(len(table.columns))
    keys = [name_key(name) for name in table.names or [""] * len(every)]

    def known_ids(column: int) -> int:
        return sum(value in positions for value in table.words(column).values)

    classes = [column for column in every if LABEL_NAME.fullmatch(keys[column])]
    classes = classes or [column for column in every if _CLASS_NAME.fullmatch(keys[column])]
    others = [column for column in every if len(classes) > 1 or column not in classes]
    if len(every) == 2:
        ids = [max(others, key=known_ids)]
        classes = [1 - ids[0]]
    else:
        # A data frame's index looks like row numbers, and so only a name tells the ids from it.
        ids = [c for c in others if 2 * known_ids(c) > len(table.words(c).values)]
        ids = [c for c in ids if names_a_role(keys[c]) and keys[c] != "unnamed0"] or ids
        classes = classes or [c for c in others if c not in ids and (keys[c] or not any(keys))]
    if len(ids) != 1 or len(classes) != 1:
        raise ValueError(
            f"{table.source}: it is unclear which of {listing(list(map(table.title, every)))} "
            "are the id and the class. Name them with --labels-columns ID,CLASS."
        )
    return [*ids, *classes]
