"""Ids that no plain name gives away: told from their content, or else warned of."""

import re
import warnings
from collections.abc import Iterable

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.text.column_names import likely_names_ids, may_name_ids, name_key
from sdopt.io.text.spelling import is_missing

_PROBE_ROWS = 5000
_FEWEST_ROWS = 8  # fewer whole numbers often differ by chance
_MOST_DOUBTS = 2  # more such columns are counts
_GROUPED = re.compile(r"\d{1,3}([.,'\s])\d{3}(\1\d{3})*")
_R_ROW_NAMES = re.compile(r"X(\.\d+)?|\.\.\.1")
_AMOUNT = re.compile(
    r".*(age|area|amount|balance|cost|count|income|population|price|revenue|salary|sales|total"
    r"|height|length|mass|volume|weight|width)s?"
)


def holds_ids(sheet: Sheet, column: int) -> bool:
    """Whether a column's name hints at ids, and its content bears that out."""
    name = sheet.title(column)
    is_coordinate = name == "X" and "Y" in (sheet.names or ())
    is_from_r = column < 2 and _R_ROW_NAMES.fullmatch(name) and not is_coordinate
    if not (is_from_r or may_name_ids(name)):
        return False
    if (numbers := _whole_numbers(sheet, column)) is None:
        return False  # text that differs in every row is an id under any name
    if likely_names_ids(name):
        return len(np.unique(numbers)) > max(2, len(numbers) / 2)
    return len(numbers) > 3 and _all_differ(numbers)


def with_row_names(names: list[str], table: Sheet) -> list[str]:
    """The header of a list of pairs or edges, moved right if R has left its row numbers unnamed."""
    first = table.words(0).values
    is_short = not names[-1] and all(names[:-1]) and "" not in table.words(-1).values
    counts = is_short and len(first) == len(table.lines) and all(map(str.isdecimal, first))
    return ["", *names[:-1]] if counts and first == sorted(first, key=int) else names


def warn_of_possible_ids(sheet: Sheet, features: Iterable[int], bag: int | None) -> None:
    """An id that is taken for a measurement can outweigh all the true ones."""
    bags = None if bag is None else sheet.words(bag).codes[:_PROBE_ROWS]
    whole = {
        column: numbers
        for column in features
        if (numbers := _whole_numbers(sheet, column)) is not None
    }
    doubts = {
        column: f"a different whole number for nearly every {unit}"
        for column, numbers in whole.items()
        if (unit := _told_apart(numbers, bags)) and not _is_measured(sheet.title(column), numbers)
    }
    if len(doubts) > _MOST_DOUBTS:
        doubts = {at: why for at, why in doubts.items() if at == 0 or _is_serial(whole[at])}
    for column, numbers in whole.items():
        if may_name_ids(sheet.title(column)) and len(np.unique(numbers)) > 2:
            doubts.setdefault(column, "whole numbers under a name that ids often have")
    for column, why in list(doubts.items())[:_MOST_DOUBTS]:
        warnings.warn(
            f"{sheet.source}: {sheet.title(column)!r} is used as a feature, but holds {why}. If "
            "they are ids, give the column to --id or --ignore; if not, give --id none.",
            stacklevel=2,
        )


def _is_measured(name: str, numbers: Array) -> bool:
    """Whether the name is that of a coordinate or an amount, and the numbers could be one."""
    if name in ("x", "y", "z", "Y", "Z"):
        return True
    if name == "X":  # R's row names rise
        return not np.all(np.diff(numbers) > 0)
    return bool(_AMOUNT.fullmatch(name_key(name))) and not _is_serial(numbers)


def _told_apart(numbers: Array, bags: Indices | None) -> str | None:
    """What the numbers tell apart: each row, each bag, or neither."""
    if len(numbers) >= _FEWEST_ROWS and _all_differ(numbers):
        return "row"
    if bags is None or len(numbers) < len(bags):
        return None
    if np.any((np.diff(bags) == 0) & (np.diff(numbers) != 0)):
        return None
    _, first, owner = np.unique(bags, return_index=True, return_inverse=True)
    is_of_bags = len(first) >= _FEWEST_ROWS and np.array_equal(numbers, numbers[first][owner])
    return "bag" if is_of_bags and _all_differ(numbers[first]) else None


def _all_differ(numbers: Array) -> bool:
    """Real ids repeat now and then, as when a patient returns; short ones could by chance."""
    if np.ptp(numbers) + 1 < 0.9 * len(numbers):
        return False
    ordered = np.sort(numbers)
    repeats = np.count_nonzero(np.diff(ordered) == 0)
    return bool(repeats <= (len(numbers) / 10 if ordered[len(numbers) // 2] > 999 else 0))


def _is_serial(numbers: Array) -> bool:
    return bool(np.all(np.diff(np.sort(numbers)) == 1))


def _whole_numbers(sheet: Sheet, column: int) -> Array | None:
    """The first rows' numbers, if all are whole and none is negative. Gaps are left out."""
    cells = sheet.columns[column]
    if isinstance(cells, Words):
        codes = cells.codes[:_PROBE_ROWS]
        values = [_digits(value, sheet.decimal) for value in cells.values[: codes.max() + 1]]
        if not all(value.isdecimal() or is_missing(value) for value in values):
            return None
        cells = np.array([float(each) if each.isdecimal() else np.nan for each in values])[codes]
    elif cells.dtype.kind in "iu":
        return cells[:_PROBE_ROWS] if cells[:_PROBE_ROWS].min() >= 0 else None
    elif cells[0] > np.floor(cells[0]):
        return None
    numbers = cells[:_PROBE_ROWS][np.isfinite(cells[:_PROBE_ROWS])]
    is_whole = len(numbers) and np.array_equal(numbers, np.floor(np.abs(numbers)))
    return numbers if is_whole else None


def _digits(text: str, decimal: str | None) -> str:
    """A whole number without what a spreadsheet adds to it, as in 959,944 or 7.0."""
    if (grouped := _GROUPED.fullmatch(text)) and grouped[1] != (decimal or "."):
        return text.replace(grouped[1], "")
    return text.removesuffix(".0")
