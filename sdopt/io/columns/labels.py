"""A label column as classes, and as -1/+1 where there are two."""

import warnings
from dataclasses import dataclass

import numpy as np

from sdopt._base.arrays import Indices
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.text.messages import counted, listing
from sdopt.io.text.numbers import is_number, spelling_key
from sdopt.io.text.spelling import NO, YES

_POSITIVE = YES | {"+", "positive", "pos", "active", "present", "musk"}
_NEGATIVE = NO | {"-", "-1", "negative", "neg", "inactive", "absent", "normal", "control"}
_NEGATIONS = ("non", "not", "no ", "in", "un")


@dataclass(frozen=True, eq=False)
class Labels:
    """Each item's class as typed, empty where it has none; and the classes' signs, if two."""

    classes: list[str]
    signs: Indices | None
    positive: str | None


def read_labels(sheet: Sheet, column: int, owners: Words | None, positive: str | None) -> Labels:
    """The label of each row or, given the rows' `owners`, of each bag."""
    words = sheet.categories(column)
    names = words.values
    classes = [name for name in names if name]
    if positive is not None:
        chosen = [name for name in classes if spelling_key(name) == spelling_key(str(positive))]
        if not chosen and len(classes) > 1:
            raise ValueError(
                f"{sheet.source} has no class {positive!r}: give --positive one of "
                f"{listing(classes)}."
            )
        positive = chosen[0] if chosen and positive not in chosen else str(positive)
    elif 1 <= len(classes) <= 2:
        positive = positive_class(classes)
    signs = np.array([0 if not name else 1 if name == positive else -1 for name in names])
    codes = words.codes if owners is None else _of_bags(sheet, words, owners, signs)
    binary = positive is not None or len(classes) == 1
    each = np.array(names, dtype=object)[codes].tolist()
    return Labels(each, signs[codes] if binary else None, positive)


def polarity(name: str) -> int:
    """+1 or -1 where a class's name says which it is, as ``active`` and ``0`` do; else 0."""
    key = spelling_key(name)
    return 1 if key in _POSITIVE else -1 if key in _NEGATIVE or key.startswith("non") else 0


def positive_class(classes: list[str]) -> str | None:
    """The larger number, the class whose name says so, or the later in the alphabet."""
    if len(classes) == 1:
        return classes[0] if polarity(classes[0]) >= 0 else None
    if all(map(is_number, classes)):
        return max(classes, key=lambda name: float(spelling_key(name)))
    keys = [spelling_key(name) for name in classes]

    def rank(name: str) -> tuple[int, bool, str, str]:
        key = spelling_key(name)
        denies = key.startswith(_NEGATIONS) and any(
            key != own and key.endswith(own) for own in keys
        )
        return polarity(name), not denies, key, name

    return max(classes, key=rank)


def _of_bags(sheet: Sheet, words: Words, owners: Words, signs: Indices) -> Indices:
    """Each bag's class: a positive row outranks a negative one, which outranks a blank."""
    order = np.argsort(signs + 2 * np.abs(signs), kind="stable")
    rank = np.argsort(order)[words.codes]
    best = np.zeros(len(owners.values), dtype=np.intp)
    np.maximum.at(best, owners.codes, rank)
    differing = np.flatnonzero(rank != best[owners.codes])
    differing = differing[signs[words.codes[differing]] != 0]
    if len(differing):
        row = differing[0]
        other = words.values[order[best[owners.codes[row]]]]
        problem = (
            f"{sheet.place(row)}: the rows of bag {owners[row]!r} have different labels, "
            f"{words[row]!r} and {other!r}"
        )
        if signs.max() < 1:
            raise ValueError(f"{problem}. Correct them, or name the positive one with --positive.")
        warnings.warn(
            f"{problem} ({counted(len(set(owners.codes[differing])), 'such bag')}). They are "
            "read as the instances' labels: a bag is positive if any of its rows is.",
            stacklevel=2,
        )
    return order[best]
