"""Reading a list of ids and the class of each."""

import difflib
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from sdopt._base.arrays import Indices
from sdopt.io.columns.roles import listed_columns
from sdopt.io.formats.detection import read_sheet
from sdopt.io.formats.sheet import Sheet
from sdopt.io.formats.source import PathLike
from sdopt.io.options import ReadOptions
from sdopt.io.pairs import check_counting, id_positions, positions_in
from sdopt.io.text.column_names import LABEL_NAME, name_key, names_a_role
from sdopt.io.text.messages import counted, listing
from sdopt.io.text.numbers import spelling_key

_CLASS_NAME = re.compile(f"{LABEL_NAME.pattern}|category|cluster|group|type|y")
_DEFUSED = re.compile(r"^'(?=[=+\-@])")  # as sdopt writes text, so that it is no formula
_UNSURE = ("unsure", "not sure", "unknown", "unlabelled", "unlabeled", "don't know", "skip")
_TOP_ROWS = 30
_MOST_IDS = 20_000


@dataclass(frozen=True, eq=False)
class LabelList:
    """Distinct positions in a list of ids, and the class of each as typed.

    `skipped` counts the rows left blank or unsure, and `columns` names the two that were read.
    """

    rows: Indices
    classes: list[str]
    skipped: int
    source: str
    columns: tuple[str, ...]


def read_label_list(
    path: PathLike,
    ids: Sequence[object],
    *,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    count_from: int | None = None,
) -> LabelList:
    """Read a table with an id and its class in each row, with or without column names."""
    positions = id_positions(ids, count_from)
    table = read_sheet(path, ReadOptions(sheet=sheet, encoding=encoding), "labels")
    table = _below_header(table, positions)
    chosen = listed_columns(table, columns, "--labels-columns") or _find_columns(table, positions)
    if len(set(chosen)) != 2 or len(chosen) != 2:
        raise ValueError("--labels-columns takes two columns: the id, then the class.")
    names = table.categories(chosen[1])
    filled = names.rows_where(lambda name: name and spelling_key(name) not in _UNSURE)
    if len(filled) == 0:
        raise ValueError(
            f"{table.source} has no classes in {table.title(chosen[1])!r}: "
            "write the class beside each id whose class you know."
        )
    if count_from is None:
        check_counting(table, chosen[:1], ids, "--labels-from")
    found = positions_in(table, chosen[0], filled, positions)
    rows, first, same = np.unique(found, return_index=True, return_inverse=True)
    earlier = filled[first][same]
    if len(clashes := np.flatnonzero(names.codes[filled] != names.codes[earlier])):
        row, other = filled[clashes[0]], earlier[clashes[0]]
        raise ValueError(
            f"{table.place(row)}: {table.words(chosen[0])[row]!r} is {names[row]!r} here, but "
            f"{names[other]!r} in {table.unit} {table.lines[other]}. Keep one."
        )
    titles = tuple(map(table.title, chosen))
    classes = [_DEFUSED.sub("", names[row]) for row in filled[first]]
    _warn_of_slips(table.source, classes)
    return LabelList(rows, classes, len(names) - len(filled), table.source, titles)


def _warn_of_slips(source: str, classes: list[str]) -> None:
    """A lone class that nearly spells another, unless a number or a prefix parts them."""
    counts = Counter(classes)
    common = [name for name, count in counts.items() if count > 1]
    for name in [name for name, count in counts.items() if count == 1][:100]:
        for near in difflib.get_close_matches(name, common, 1, cutoff=0.8):
            if not (
                re.search(r"\d|\b\w\b|\b[IVX]+\b", name)
                or name.endswith(near)
                or near.endswith(name)
            ):
                warnings.warn(
                    f"{source}: {name!r} occurs once, and is read as a class of its own. "
                    f"If it is {near!r}, type them alike.",
                    stacklevel=3,
                )


def _below_header(table: Sheet, positions: Mapping[str, int]) -> Sheet:
    """Take the names from the header, if there is one, and drop it with all that is above it."""
    if table.names is not None:
        return table
    columns = [table.words(column) for column in range(len(table.columns))]
    if len(columns) < 2:
        raise ValueError(
            f"{table.source} has {counted(len(columns), 'column')}, but each row of a list of "
            "labels needs two: an id, or a row's number from 1, and the class."
        )
    header, start, loose = None, 0, set(map(spelling_key, islice(positions, _MOST_IDS)))
    for row in range(min(len(table.lines), _TOP_ROWS)):
        cells = [column[row] for column in columns]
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
    rules = [not set("".join(column[row] for column in columns)) - set("-:`") for row in rows]
    if len(rows := rows[~np.array(rules, dtype=bool)]) == 0:
        raise ValueError(
            f"{table.source} lists no known ids: they are {listing(list(positions), 3)}."
        )
    kept = [column.take(rows) for column in columns]
    return replace(table, columns=kept, names=header, lines=table.lines[rows])


def _find_columns(table: Sheet, positions: Mapping[str, int]) -> list[int]:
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
