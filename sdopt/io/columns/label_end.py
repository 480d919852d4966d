"""Which end of a file without names has the label, where a model's features can tell.

A guess from the file alone may fall on the other end than it did in training, as when only one of
the two files is sorted by class. Every feature would then be read from its neighbour's column.
"""

from dataclasses import replace

import numpy as np

from sdopt.io.columns.numeric import read_numbers
from sdopt.io.columns.roles import assign_roles
from sdopt.io.columns.schema import Feature, Schema
from sdopt.io.formats.sheet import Sheet
from sdopt.io.options import ReadOptions
from sdopt.io.text.numbers import category_key

_CLOSE = 0.5


def with_label_like(sheet: Sheet, options: ReadOptions, like: Schema) -> ReadOptions:
    """The options, with the label moved to the other end if the features clearly fit only so."""
    last = len(sheet.columns) - 1
    is_guessed = sheet.guessable and sheet.names is None and options.label is None
    if not is_guessed or last != len(like.features) or not like.features[0].means:
        return options

    def misfit(label: int) -> float:
        """Of the first and the last feature, one of which a wrong guess reads from the label."""
        ends = (1, last) if label == 0 else (0, last - 1)
        return sum(map(_misfit, (sheet, sheet), ends, (like.features[0], like.features[-1])))

    roles = assign_roles(sheet, options)
    for guess, other in ((0, last), (last, 0)):
        if roles == {guess: "label"} and misfit(other) < min(_CLOSE, misfit(guess) - _CLOSE):
            return replace(options, label=str(other + 1))
    return options


def _misfit(sheet: Sheet, column: int, feature: Feature) -> float:
    """From 0 to 1: the share of unknown categories, or the mean's shift in standard deviations."""
    if feature.categories:
        known, words = {"", *map(category_key, feature.categories)}, sheet.words(column)
        return len(words.rows_where(lambda text: category_key(text) not in known)) / len(words)
    try:
        numbers = read_numbers(sheet, column)
    except ValueError:
        return 1.0
    if len(numbers := numbers[~np.isnan(numbers)]) == 0:
        return 1.0
    shift = abs(numbers.mean() - feature.means[0])
    return float(shift and shift / max(numbers.std(), shift))
