"""Reading answers to "are these two alike?"."""

import difflib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from sdopt._base.arrays import Indices
from sdopt.io.columns.answers import read_signs
from sdopt.io.columns.pair_columns import below_header, find_columns
from sdopt.io.columns.roles import listed_columns
from sdopt.io.dataset import Dataset, RowNumbers
from sdopt.io.formats.detection import read_sheet
from sdopt.io.formats.sheet import Sheet
from sdopt.io.formats.source import PathLike
from sdopt.io.options import ReadOptions
from sdopt.io.text.messages import counted, listing
from sdopt.io.text.numbers import is_number, spelling_key

MODEL_CHOSEN = "model-chosen"
"""The cell, in any further column, that marks a pair as no part of a random sample."""


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """The answered pairs of a file.

    Attributes
    ----------
    pairs
        An (N, 2) array of positions in the list of ids.
    similar
        The N answers, as booleans.
    lines
        The line of the file on which each stands.
    skipped
        How many pairs were left blank or unsure.
    source, columns
        The file's name, and the columns read as the two ids and the answer.
    chosen
        For each pair, whether ``sdopt pairs --model`` chose it. Such pairs are no random sample:
        they suit `PairLikelihoodClassifier`, but not the unbiased risks.
    """

    pairs: Indices
    similar: NDArray[np.bool_]
    lines: Indices
    skipped: int
    source: str
    columns: tuple[str, ...]
    chosen: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))

    def __repr__(self) -> str:
        alike = int(self.similar.sum())
        return (
            f"{self.source}: {counted(len(self.similar), 'answer')}, {alike:,} similar and "
            f"{len(self.similar) - alike:,} dissimilar; {self.skipped:,} blank or unsure skipped; "
            f"ids: {self.columns[0]} and {self.columns[1]}; answer: {self.columns[2]}"
        )


def read_pairs(
    path: PathLike,
    ids: Sequence[object],
    *,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    count_from: int | None = None,
) -> Answers:
    r"""Read a table with two ids and an answer in each row.

    An answer is 1/0, 1/-1, yes/no, true/false, same/different, similar/dissimilar,
    must-link/cannot-link or ML/CL, in any letter case. Blank and "unsure" ones are skipped and
    counted. Under a column name such as "different" or "distance", yes and 1 mean dissimilar. One
    workbook can hold the data and a sheet named "pairs" or "answers".

    Parameters
    ----------
    path
        CSV and its kin, or xlsx, with or without column names.
    ids
        The ids that the file refers to, such as ``read_bags(...).ids``.
    columns
        The columns of the first id, the second id and the answer, by name or by position from 1,
        where the file leaves them in doubt.
    sheet, encoding
        As for `read_bags`.
    count_from
        0 or 1, if the file gives positions in `ids`, counted from there, and not the ids.

    Returns
    -------
    Answers
        With `pairs`, as positions in `ids`, and `similar`.

    Examples
    --------
    >>> import pathlib, tempfile, sdopt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pairs.csv")
    ...     _ = path.write_text("first,second,answer\nm1,m3,Same\nm2,m1,unsure\nm2,m3,no\n")
    ...     answers = sdopt.read_pairs(path, ["m1", "m2", "m3"])
    >>> answers.pairs.tolist(), answers.similar.tolist(), answers.skipped
    ([[0, 2], [1, 2]], [True, False], 1)
    """
    positions = id_positions(ids, count_from)
    table = read_sheet(path, ReadOptions(sheet=sheet, encoding=encoding), "pairs")
    table = below_header(table, positions)
    chosen = listed_columns(table, columns, "--pairs-columns") or find_columns(table, positions)
    if len(set(chosen)) != 3 or len(chosen) != 3:
        raise ValueError("--pairs-columns takes three columns: the two ids, then the answer.")
    signs = read_signs(table, chosen[2])
    answered = np.flatnonzero(signs)
    if len(answered) == 0:
        raise ValueError(
            f"{table.source} has no answers in {table.title(chosen[2])!r}: write yes or no "
            "beside each pair, according to whether the two are alike."
        )
    if count_from is None:
        check_counting(table, chosen[:2], ids, "--pairs-from")
    pairs = np.column_stack([positions_in(table, side, answered, positions) for side in chosen[:2]])
    if len(alone := answered[pairs[:, 0] == pairs[:, 1]]):
        warnings.warn(
            f"{table.place(alone[0])} pairs {table.words(chosen[0])[alone[0]]!r} with itself, "
            f"which tells nothing: skipped {counted(len(alone), 'such pair')}.",
            stacklevel=2,
        )
    kept = pairs[:, 0] != pairs[:, 1]
    return Answers(
        pairs=pairs[kept],
        similar=signs[answered][kept] > 0,
        lines=table.lines[answered][kept],
        skipped=len(signs) - len(answered),
        source=table.source,
        columns=tuple(table.title(column) for column in chosen),
        chosen=np.isin(answered[kept], _marked_rows(table)),
    )


def _marked_rows(table: Sheet) -> Indices:
    columns = (table.words(column) for column in range(len(table.columns)))
    return np.concatenate(
        [each.rows_where(lambda x: x.lower() == MODEL_CHOSEN) for each in columns]
    )


def id_positions(ids: Sequence[object], count_from: int | None = None) -> dict[str, int]:
    """The position of each id, under every spelling that it may have in a file."""
    if isinstance(ids, str | Dataset) or isinstance(next(iter(ids), None), np.ndarray):
        raise TypeError("ids must list the bags' ids: pass read_bags(...).ids.")
    if count_from is not None:
        if count_from not in (0, 1):
            raise ValueError(f"count_from must be 0 or 1, not {count_from!r}.")
        return {str(position + int(count_from)): position for position in range(len(ids))}
    positions = {str(name): position for position, name in enumerate(ids)}
    if len(positions) < len(ids):
        raise ValueError("ids has repeats, so a pair could mean several rows: pass distinct ids.")
    return dict(_other_spellings(positions)) | positions


def check_counting(table: Sheet, columns: list[int], ids: Sequence[object], option: str) -> None:
    """Rows are numbered from 1, and a file that counts from 0 would be off by one throughout."""
    if any(str(name) != str(number) for number, name in enumerate(ids, 1)):
        return
    for column in columns:
        if len(zeros := table.words(column).rows_where(lambda name: _whole(name) == "0")):
            raise ValueError(
                f"{table.place(zeros[0], column)} is 0, but rows are counted from 1. If the file "
                f"counts from 0, give {option} 0 (in Python, count_from=0)."
            )
    used = {_whole(name) for column in columns for name in table.words(column).values} - {""}
    if isinstance(ids, RowNumbers) and used <= set(ids[:-1]):
        warnings.warn(
            f"{table.source}: rows are taken to be counted from 1, though counting from 0 would "
            f"fit too. Settle it with {option} 0 or 1 (in Python, count_from).",
            stacklevel=3,
        )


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


def positions_in(table: Sheet, column: int, rows: Indices, positions: Mapping[str, int]) -> Indices:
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
