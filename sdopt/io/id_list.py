"""Lists whose rows name items by their ids, and say something of them: pairs, and labels."""

import difflib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self
from unicodedata import normalize

import numpy as np

from sdopt._base.arrays import Indices
from sdopt.io.columns.roles import listed_columns
from sdopt.io.dataset import Dataset, RowNumbers
from sdopt.io.formats.detection import read_sheet
from sdopt.io.formats.sheet import Sheet
from sdopt.io.formats.source import PathLike
from sdopt.io.options import ReadOptions
from sdopt.io.text.messages import counted, listing
from sdopt.io.text.numbers import is_number, spelling_key


@dataclass(frozen=True)
class ListKind:
    """What sets one kind of list apart.

    Attributes
    ----------
    name
        As in the options --pairs-columns and --labels-columns.
    width, contents
        How many columns it needs, and that in words.
    below_header, find_columns
        Given the ids' positions, these find its column names, and the columns that it needs.
    """

    name: Literal["pairs", "labels"]
    width: int
    contents: str
    below_header: Callable[[Sheet, Mapping[str, int]], Sheet]
    find_columns: Callable[[Sheet, Mapping[str, int]], list[int]]


@dataclass(frozen=True, eq=False)
class IdList:
    """A list's cells, and its `columns`: those of the ids, and last that of what it says."""

    kind: ListKind
    table: Sheet
    columns: list[int]
    ids: Sequence[object]
    positions: Mapping[str, int]
    count_from: int | None

    @classmethod
    def read(
        cls,
        kind: ListKind,
        path: PathLike,
        ids: Sequence[object],
        columns: Sequence[str],
        options: ReadOptions,
        count_from: int | None,
    ) -> Self:
        """The list at `path`. Its columns are found unless `columns` names them."""
        positions, option = _id_positions(ids, count_from), f"--{kind.name}-columns"
        table = read_sheet(path, options, kind.name)
        if table.names is None:
            if (width := len(table.columns)) < kind.width:
                raise ValueError(
                    f"{table.source} has {counted(width, 'column')}, but each row of a list of "
                    f"{kind.name} needs {kind.contents}."
                )
            as_text = replace(table, columns=list(map(table.words, range(width))))
            table = kind.below_header(as_text, positions)
        used = listed_columns(table, columns, option) or kind.find_columns(table, positions)
        if not len(set(used)) == len(used) == kind.width:
            raise ValueError(f"{option} takes {kind.contents}.")
        return cls(kind, table, used, ids, positions, count_from)

    @property
    def titles(self) -> tuple[str, ...]:
        return tuple(map(self.table.title, self.columns))

    def items(self, rows: Indices) -> Indices:
        """The position in `ids` of each id in these rows. An unknown id is refused."""
        if self.count_from is None:
            self._check_counting()
        found = [_positions_in(self.table, at, rows, self.positions) for at in self.columns[:-1]]
        return np.column_stack(found)

    def _check_counting(self) -> None:
        """Rows are numbered from 1, and a file that counts from 0 would be off by one."""
        if any(str(name) != str(number) for number, name in enumerate(self.ids, 1)):
            return
        table, columns, option = self.table, self.columns[:-1], f"--{self.kind.name}-from"
        for column in columns:
            if len(zeros := table.words(column).rows_where(lambda name: _whole(name) == "0")):
                raise ValueError(
                    f"{table.place(zeros[0], column)} is 0, but rows are counted from 1. If the "
                    f"file counts from 0, give {option} 0 (in Python, count_from=0)."
                )
        used = {_whole(name) for column in columns for name in table.words(column).values} - {""}
        if isinstance(self.ids, RowNumbers) and used <= set(self.ids[:-1]):
            warnings.warn(
                f"{table.source}: rows are taken to be counted from 1, though counting from 0 "
                f"would fit too. Settle it with {option} 0 or 1 (in Python, count_from).",
                stacklevel=4,
            )


def _id_positions(ids: Sequence[object], count_from: int | None) -> dict[str, int]:
    """The position of each id, under every spelling that it may have in a file."""
    if isinstance(ids, str | Dataset) or isinstance(next(iter(ids), None), np.ndarray):
        raise TypeError("ids must list the bags' ids: pass read_bags(...).ids.")
    if count_from is not None:
        if count_from not in (0, 1):
            raise ValueError(f"count_from must be 0 or 1, not {count_from!r}.")
        return {str(position + int(count_from)): position for position in range(len(ids))}
    positions = {str(name): position for position, name in enumerate(ids)}
    if len(positions) < len(ids):
        raise ValueError("ids has repeats, so an id could mean several rows: pass distinct ids.")
    return dict(_other_spellings(positions)) | positions


def _whole(name: str) -> str:
    """7 for 7.0, as a matrix of floats spells it. 007 stays as it is."""
    return spelling_key(name) if "." in name and is_number(name) else name


def _other_spellings(positions: dict[str, int]) -> Iterator[tuple[str, int]]:
    """What an id can become in another file, and still be the same text to its reader."""
    for name, position in positions.items():
        if name.startswith(("=", "+", "-", "@")):  # as sdopt writes it, so that it is no formula
            yield f"'{name}", position
        if not name.isascii():  # é as one character, or as two
            yield normalize("NFC", name), position
            yield normalize("NFD", name), position


def _positions_in(
    table: Sheet, column: int, rows: Indices, positions: Mapping[str, int]
) -> Indices:
    """The positions of the ids in these rows of a column. An unknown id is refused."""
    words = table.words(column)
    each = [positions.get(name if name in positions else _whole(name), -1) for name in words.values]
    found = np.array(each)[words.codes[rows]]
    if found.min() >= 0:
        return found
    row = rows[np.argmin(found)]
    name = words[row]
    if not name:
        raise ValueError(f"{table.place(row, column)} is empty: write an id there.")
    known = list({position: own for own, position in positions.items()}.values())
    respelled = [own for own in known if spelling_key(own) == spelling_key(name)]
    near = respelled or difflib.get_close_matches(name, known[:20_000], 1, cutoff=0.8)
    hint = f"Is it {near[0]!r}?" if near else f"The ids are {listing(known, 3)}."
    raise ValueError(
        f"{table.place(row, column)}: no bag or row has the id {name!r} "
        f"({counted(int(np.sum(found < 0)), 'unknown id')} in this column). "
        f"Ids must be typed exactly as in the data. {hint}"
    )
