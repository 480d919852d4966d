"""Reads a column as numbers, or names the cell that is none."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from sdopt._base.arrays import Array
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.text.numbers import decimal_mark, is_ambiguous, is_number, parse_number
from sdopt.io.text.spelling import is_missing

_LARGEST = 1e150  # its square is still a number


def read_numbers(sheet: Sheet, column: int) -> Array:
    """The numbers of a column, with NaN where a cell is missing."""
    cells = sheet.columns[column]
    numbers = _from_words(sheet, column, cells) if isinstance(cells, Words) else cells
    if np.fmax.reduce(numbers) > _LARGEST or np.fmin.reduce(numbers) < -_LARGEST:
        row = np.argmax(np.abs(numbers) > _LARGEST)
        raise ValueError(
            f"{sheet.place(row, column)} is infinite or beyond {_LARGEST:g}: "
            "correct it, or empty the cell."
        )
    return numbers


def _from_words(sheet: Sheet, column: int, words: Words) -> Array:
    """Only text is parsed: a workbook's numeric cells have no decimal mark to mistake."""
    if words.numbers is None:
        numbers = _parsed(sheet, column, words)
    else:
        numbers, rows = words.numbers.copy(), np.flatnonzero(np.isnan(words.numbers))
        numbers[rows] = _parsed(replace(sheet, lines=sheet.lines[rows]), column, words.take(rows))
    _warn_of_mixed_percentages(sheet, column, words, numbers)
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
    return numbers[words.codes]


def _warn_of_mixed_percentages(sheet: Sheet, column: int, words: Words, numbers: Array) -> None:
    """Beside 50%, which is 0.5, a bare 45 has probably lost its sign."""
    marked = np.array(["%" in value for value in words.values])
    bare = ~marked[words.codes] & (np.abs(numbers) > 1)
    if marked.any() and bare.any():
        row = np.argmax(bare)
        warnings.warn(
            f"{sheet.place(row, column)}: {words[row]!r} has no % sign, unlike "
            f"{words.values[np.argmax(marked)]!r}, which is divided by 100. Write them all alike.",
            stacklevel=2,
        )
