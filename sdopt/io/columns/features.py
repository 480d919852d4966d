"""Turns a sheet's columns into numbers: parses them, encodes categories and fills gaps."""

import math
import re

import numpy as np

from sdopt._base.arrays import Array
from sdopt.io.columns.numeric import read_numbers
from sdopt.io.columns.schema import YES_NO, Feature
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.text.messages import listing
from sdopt.io.text.numbers import (
    is_number,
    spelling_key,
)
from sdopt.io.text.spelling import NO, YES, is_missing

_MOST_CATEGORIES = 30
_PROBE = 1000
_QUANTITY = re.compile(
    r"[$€£¥<>≤≥~≈]\s*[+-]?[\d.,]+|[+-]?\d[\d.,]*\s*[^\W\d_]{1,4}|[\d.,]+\s*[€$£°].?"
    r"|[+−-]?\d[\d.,]*(\s*(±|\+/-|[×x] ?10).*|\(\d+\)|[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}:\d\d(:\d\d)?")


def why_unusable(sheet: Sheet, column: int) -> str | None:
    """Why a column that nobody has asked for is no feature; None if it is one."""
    if column in sheet.unusable:
        return sheet.unusable[column]
    cells = sheet.columns[column]
    if not isinstance(cells, Words):
        if np.isnan(cells[0]) and np.isnan(cells).all():
            return "no values"
        counts_rows = sheet.guessable and column == 0 and len(cells) >= 10 and cells[0] in (0, 1)
        return "row numbers" if counts_rows and np.all(np.diff(cells) == 1) else None
    declared = sheet.nominal.get(column, ())
    values = [each for each in cells.values[:_PROBE] if not is_missing(each) or each in declared]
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
    if _holds_yes_no(sheet, column):
        return Feature(name, YES_NO)
    if not categorical and _holds_numbers(sheet.words(column)):
        return Feature(name)
    values = filter(None, sheet.categories(column).values)
    return Feature(name, tuple(sorted(values, key=lambda value: (spelling_key(value), value))))


def encode(sheet: Sheet, column: int, feature: Feature, *, lenient: bool) -> list[Array]:
    """A column's features, NaN where a cell is missing or, if `lenient`, of a new category."""
    cells = sheet.columns[column]
    if not feature.categories and isinstance(cells, Words) and _holds_yes_no(sheet, column):
        feature = Feature(feature.name, YES_NO)  # an earlier file wrote them as 0 and 1
    if not feature.categories:
        return [read_numbers(sheet, column)]
    words = sheet.categories(column)
    positions = _positions(words.values, feature.categories)
    new = words.rows_where(lambda value: value and value not in positions)
    if len(new) and not lenient:
        raise ValueError(
            f"{sheet.place(new[0], column)}: {words[new[0]]!r} is none of the model's categories, "
            f"{listing(list(feature.categories))}. Correct it, or count it missing with --impute."
        )
    index = np.array([positions.get(value, math.nan) for value in words.values])
    return [
        np.where(np.isnan(index), math.nan, index == category)[words.codes]
        for category in feature.indicated
    ]


def _positions(values: list[str], categories: tuple[str, ...]) -> dict[str, int]:
    """Which category each known value is: the one spelled exactly so, or else alike."""
    exact = {category: index for index, category in enumerate(categories)}
    alike = {spelling_key(category): index for category, index in exact.items()}
    if categories == YES_NO:
        alike = dict.fromkeys(NO, 0) | dict.fromkeys(YES, 1)
    keys = {value: spelling_key(value) for value in values if value}
    return {value: alike[key] for value, key in keys.items() if key in alike} | exact


def _holds_yes_no(sheet: Sheet, column: int) -> bool:
    if len(sheet.words(column).values) > _MOST_CATEGORIES:
        return False
    values = [value for value in sheet.categories(column).values if value]
    keys = set(map(spelling_key, values))
    if len(keys) < len(values):  # declared to differ, as Y and y can be
        return False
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
