"""Reading a list of ids and the class of each."""

import difflib
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdopt._base.arrays import Indices
from sdopt.io.columns.label_columns import below_header, find_columns
from sdopt.io.formats.source import PathLike
from sdopt.io.id_list import IdList, ListKind
from sdopt.io.options import ReadOptions
from sdopt.io.text.numbers import spelling_key

_LABELS = ListKind(
    "labels", 2, "two columns: an id or a row's number, then the class", below_header, find_columns
)
_DEFUSED = re.compile(r"^'(?=[=+\-@])")  # as sdopt writes text, so that it is no formula
_UNSURE = ("unsure", "not sure", "unknown", "unlabelled", "unlabeled", "don't know", "skip")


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
    options = ReadOptions(sheet=sheet, encoding=encoding)
    listed = IdList.read(_LABELS, path, ids, columns, options, count_from)
    table, (id_column, class_column) = listed.table, listed.columns
    names = table.categories(class_column)
    filled = names.rows_where(names_a_class)
    if len(filled) == 0:
        raise ValueError(
            f"{table.source} has no classes in {table.title(class_column)!r}: "
            "write the class beside each id whose class you know."
        )
    found = listed.items(filled)[:, 0]
    rows, first, same = np.unique(found, return_index=True, return_inverse=True)
    earlier = filled[first][same]
    if len(clashes := np.flatnonzero(names.codes[filled] != names.codes[earlier])):
        row, other = filled[clashes[0]], earlier[clashes[0]]
        raise ValueError(
            f"{table.place(row)}: {table.words(id_column)[row]!r} is {names[row]!r} here, but "
            f"{names[other]!r} in {table.unit} {table.lines[other]}. Keep one."
        )
    classes = [_DEFUSED.sub("", names[row]) for row in filled[first]]
    _warn_of_slips(table.source, classes)
    return LabelList(rows, classes, len(names) - len(filled), table.source, listed.titles)


def names_a_class(label: str) -> bool:
    """Whether a label is neither blank nor a word such as "unknown"."""
    return bool(label) and spelling_key(label) not in _UNSURE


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
