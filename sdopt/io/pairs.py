"""Reading answers to "are these two alike?"."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdopt._base.arrays import Indices
from sdopt.io.columns.answers import read_signs
from sdopt.io.columns.pair_columns import below_header, find_columns
from sdopt.io.formats.sheet import Sheet
from sdopt.io.formats.source import PathLike
from sdopt.io.id_list import IdList, ListKind
from sdopt.io.options import ReadOptions
from sdopt.io.text.messages import counted

MODEL_CHOSEN = "model-chosen"
"""The cell, in any further column, that marks a pair as no part of a random sample."""

_PAIRS = ListKind("pairs", 3, "three columns: two ids, then the answer", below_header, find_columns)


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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"chosen": np.zeros(len(state["lines"]), bool)} | state)  # older pickles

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
    options = ReadOptions(sheet=sheet, encoding=encoding)
    listed = IdList.read(_PAIRS, path, ids, columns, options, count_from)
    table, (first, _, answer) = listed.table, listed.columns
    signs = read_signs(table, answer)
    answered = np.flatnonzero(signs)
    if len(answered) == 0:
        raise ValueError(
            f"{table.source} has no answers in {table.title(answer)!r}: write yes or no "
            "beside each pair, according to whether the two are alike."
        )
    pairs = listed.items(answered)
    if len(alone := answered[pairs[:, 0] == pairs[:, 1]]):
        warnings.warn(
            f"{table.place(alone[0])} pairs {table.words(first)[alone[0]]!r} with itself, "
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
        columns=listed.titles,
        chosen=np.isin(answered[kept], _marked_rows(table)),
    )


def _marked_rows(table: Sheet) -> Indices:
    columns = (table.words(column) for column in range(len(table.columns)))
    return np.concatenate(
        [each.rows_where(lambda x: x.lower() == MODEL_CHOSEN) for each in columns]
    )
