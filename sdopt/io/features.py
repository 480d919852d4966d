"""Turns a sheet's columns into numbers: parses them, encodes categories and fills gaps."""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdopt._base.arrays import Array
from sdopt.io.numerals import (
    category_key,
    decimal_mark,
    is_ambiguous,
    is_number,
    parse_number,
    spelling_key,
)
from sdopt.io.sheet import Sheet, Words
from sdopt.io.vocabulary import NO, YES, is_missing, listing

_MOST_CATEGORIES = 30
_YES_NO = ("no", "yes")
_PROBE = 1000
_LARGEST = 1e150  # its square is still a number
_QUANTITY = re.compile(
    r"[$€£¥<>≤≥~≈]\s*[+-]?[\d.,]+|[+-]?\d[\d.,]*\s*[^\W\d_]{1,4}|[\d.,]+\s*[€$£°].?"
    r"|[+−-]?\d[\d.,]*(\s*(±|\+/-|[×x] ?10).*|\(\d+\)|[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}:\d\d(:\d\d)?")


@dataclass(frozen=True)
class Feature:
    """How one column becomes numbers.

    Attributes
    ----------
    name
        The column's name; f1, f2, ... where the file has none.
    categories
        Empty for a column of numbers. Two categories make one indicator, of the second; any
        other number makes one indicator for each.
    means
        The mean of each resulting feature, which fills missing cells on request.
    """

    name: str
    categories: tuple[str, ...] = ()
    means: tuple[float, ...] = ()

    @property
    def names(self) -> list[str]:
        """The names of the resulting features."""
        if self.categories in ((), _YES_NO):
            return [self.name]
        return [f"{self.name}={self.categories[index]}" for index in self.indicated]

    @property
    def indicated(self) -> Sequence[int]:
        """The categories that have an indicator."""
        return [1] if len(self.categories) == 2 else range(len(self.categories))

    @property
    def kind(self) -> str:
        """What the column holds, in a few words."""
        if self.categories in ((), _YES_NO):
            return "yes/no" if self.categories else "number"
        return f"categories {listing(list(self.categories), 4)}"


def why_unusable(sheet: Sheet, column: int) -> str | None:
    """Why a column that nobody has asked for is no feature; None if it is one."""
    cells = sheet.columns[column]
    if not isinstance(cells, Words):
        if np.isnan(cells[0]) and np.isnan(cells).all():
            return "no values"
        counts_rows = sheet.guessable and column == 0 and len(cells) >= 10 and cells[0] in (0, 1)
        return "row numbers" if counts_rows and np.all(np.diff(cells) == 1) else None
    values = [value for value in cells.values[:_PROBE] if not is_missing(value)]
    if not values:
        return "no values"
    if column in sheet.nominal and len(values) < len(cells):
        return None
    if all(map(_DATE.fullmatch, values)):
        return "dates or times"
    if _holds_numbers(cells):
        return None
    if len(values) > _MOST_CATEGORIES or len(set(map(spelling_key, values))) == len(cells) > 3:
        return f"text with {len(cells.values):,} different values"
    return None


def describe(sheet: Sheet, column: int, name: str, *, categorical: bool) -> Feature:
    """Decide whether a column holds numbers, yes and no, or other categories."""
    cells = sheet.columns[column]
    if not categorical and not isinstance(cells, Words):
        return Feature(name)
    words = sheet.words(column)
    if _holds_yes_no(words):
        return Feature(name, _YES_NO)
    if not categorical and _holds_numbers(words):
        return Feature(name)
    values = [value for value in words.merged(category_key).values if not is_missing(value)]
    return Feature(name, tuple(sorted(values, key=spelling_key)))


def encode(sheet: Sheet, column: int, feature: Feature, *, lenient: bool) -> list[Array]:
    """A column's features, NaN where a cell is missing or, if `lenient`, of a new category."""
    cells = sheet.columns[column]
    if not feature.categories and isinstance(cells, Words) and _holds_yes_no(cells):
        feature = Feature(feature.name, _YES_NO)  # an earlier file wrote them as 0 and 1
    if not feature.categories:
        return [_numbers(sheet, column)]
    words = sheet.words(column)
    if feature.categories == _YES_NO:
        known = dict.fromkeys(NO, 0) | dict.fromkeys(YES, 1)
    else:
        known = {spelling_key(value): index for index, value in enumerate(feature.categories)}
    new = words.rows_where(lambda value: spelling_key(value) not in known and not is_missing(value))
    if len(new) and not lenient:
        raise ValueError(
            f"{sheet.place(new[0], column)}: {words[new[0]]!r} is none of the model's categories, "
            f"{listing(list(feature.categories))}. Correct it, or count it missing with --impute."
        )
    index = np.array([known.get(category_key(value), math.nan) for value in words.values])
    return [
        np.where(np.isnan(index), math.nan, index == category)[words.codes]
        for category in feature.indicated
    ]


def _holds_yes_no(words: Words) -> bool:
    if len(words.values) > _MOST_CATEGORIES:
        return False
    keys = {spelling_key(value) for value in words.values if not is_missing(value)}
    # T and F beside each other are truth values; alone they may be anything.
    return keys <= YES | NO and not keys <= {"0", "1"} and keys not in ({"t"}, {"f"})


def _holds_numbers(words: Words) -> bool:
    """Whether a good part of the cells are numbers or quantities, so that the rest are slips."""
    counts = np.bincount(words.codes)[:_PROBE].tolist()
    numeric = other = 0
    for value, count in zip(words.values, counts, strict=False):
        if is_number(value) or _QUANTITY.fullmatch(value):
            numeric += count
        elif not is_missing(value):
            other += count
    return numeric > 0 and 3 * numeric >= other


def _numbers(sheet: Sheet, column: int) -> Array:
    cells = sheet.columns[column]
    numbers = _parsed(sheet, column, cells) if isinstance(cells, Words) else cells
    if np.fmax.reduce(numbers) > _LARGEST or np.fmin.reduce(numbers) < -_LARGEST:
        row = np.argmax(np.abs(numbers) > _LARGEST)
        raise ValueError(
            f"{sheet.place(row, column)} is infinite or beyond {_LARGEST:g}: "
            "correct it, or empty the cell."
        )
    return numbers


def _parsed(sheet: Sheet, column: int, words: Words) -> Array:
    decimal = sheet.decimal or decimal_mark(words.values)
    if decimal is None and len(doubtful := words.rows_where(is_ambiguous)):
        text = words[doubtful[0]]
        raise ValueError(
            f"{sheet.place(doubtful[0], column)}: {text!r} could be {parse_number(text, '.'):g} "
            f"or {parse_number(text, ','):g}. Give the decimal mark with --decimal."
        )
    numbers = np.full(len(words.values), math.nan)
    if decimal != ",":
        numbers[:] = pd.to_numeric(np.array(words.values, dtype=object), errors="coerce")
    for index in np.flatnonzero(np.isnan(numbers)):
        text = words.values[index]
        numbers[index] = parse_number(text, decimal or ".")
        if math.isnan(numbers[index]) and not is_missing(text) and text not in "-–—":
            place = sheet.place(np.argmax(words.codes == index), column)
            if is_number(text):
                raise ValueError(
                    f"{place}: {text!r} does not have the decimal mark {decimal!r} that the "
                    "file's other numbers have. Write them all alike."
                )
            raise ValueError(
                f"{place}: {text!r} is not a number. Correct it, "
                "or give the column to --ignore or --categorical."
            )
    _warn_of_mixed_percentages(sheet, column, words, numbers)
    return numbers[words.codes]


def _warn_of_mixed_percentages(sheet: Sheet, column: int, words: Words, numbers: Array) -> None:
    """Beside 50%, which is 0.5, a bare 45 has probably lost its sign."""
    marked = np.array(["%" in value for value in words.values])
    bare = ~marked & (np.abs(numbers) > 1)
    if marked.any() and bare.any():
        row = np.argmax(bare[words.codes])
        warnings.warn(
            f"{sheet.place(row, column)}: {words[row]!r} has no % sign, unlike "
            f"{words.values[np.argmax(marked)]!r}, which is divided by 100. Write them all alike.",
            stacklevel=2,
        )
