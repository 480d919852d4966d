"""`--known ID=CLASS` and `--labels`: which class is +1, and what the classes are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice

from sdopt.io.columns.labels import polarity, positive_class
from sdopt.io.dataset import Dataset
from sdopt.io.labels import names_a_class
from sdopt.io.text.messages import listing
from sdopt.io.text.numbers import is_number, spelling_key

_OPPOSITES = (
    *(("1", "-1"), ("0", "1"), ("yes", "no"), ("true", "false")),
    *(("positive", "negative"), ("active", "inactive"), ("present", "absent")),
)


@dataclass(frozen=True)
class Known:
    """The positions of the known bags, and each one's place in `classes`.

    Of two classes, the second is the positive one.
    """

    bags: list[int]
    codes: list[int]
    classes: tuple[str, ...]

    @property
    def labels(self) -> list[int]:
        """The classes as the estimators number them."""
        return [2 * code - 1 for code in self.codes] if len(self.classes) == 2 else self.codes


def parse_known(items: Sequence[str], data: Dataset) -> dict[int, str]:
    """The class of each bag that is named, in one spelling."""
    positions = {name: position for position, name in enumerate(data.ids)}
    keys: dict[int, str] = {}
    names: dict[str, str] = {}
    for item in items:
        whole = item.rpartition("=")[0].strip() in positions
        for part in [item] if whole else item.split(","):
            bag, _, name = (each.strip() for each in part.rpartition("="))
            if not (bag and name):
                raise ValueError(f"--known takes ID=CLASS, such as {data.ids[0]}=active: {part!r}.")
            if bag not in positions:
                raise ValueError(
                    f"--known: {data.source} has no bag {bag!r}. It has {listing(data.ids, 3)}."
                )
            names.setdefault(key := spelling_key(name), name)
            if keys.setdefault(positions[bag], key) != key:
                raise ValueError(f"--known gives bag {bag!r} two classes: keep one.")
    return {bag: names[key] for bag, key in keys.items()}


def positive_of(labels: Mapping[int, str], named: str | None) -> str | None:
    """The class `named` by --positive or, of two, the one that a label column would make +1."""
    classes = list(set(labels.values()))
    return named or (positive_class(classes) if len(classes) == 2 else None)


def one_against_rest(labels: Mapping[int, str], positive: str) -> dict[int, str]:
    """The labels, with all classes but `positive` made one if there are several such."""
    classes = set(labels.values())
    others = {name for name in classes if spelling_key(name) != spelling_key(positive)}
    if len(others) < 2:
        return dict(labels)
    if others == classes:
        raise ValueError(
            f"--positive {positive} is none of the classes {listing(sorted(classes))}."
        )
    return {bag: f"not {positive}" if name in others else name for bag, name in labels.items()}


def order_classes(
    given: Mapping[int, str], in_file: Sequence[str] | None, wanted: int, positive: str | None
) -> Known:
    """Name all `wanted` classes, and put them in the estimator's order.

    Of two, `positive` is +1. Without one that is the first, unless the names say otherwise, as 0
    and "inactive" do.
    """
    names = list(dict.fromkeys(given.values()))
    if wanted > 2:
        numbers = all(map(is_number, names))
        names.sort(key=lambda name: float(spelling_key(name)) if numbers else name)
        keys = set(map(spelling_key, names))
        spare = (str(number) if numbers else f"class {number}" for number in count())
        names += islice((name for name in spare if name not in keys), wanted - len(names))
    else:
        first, second = names if len(names) == 2 else (names[0], _other_class(names[0], in_file))
        names = [second, first]
        if positive is None:
            telling = all(map(is_number, names)) or polarity(first) != polarity(second)
            positive = positive_class(names) if telling else first
        if spelling_key(str(positive)) not in map(spelling_key, names):
            raise ValueError(f"--positive {positive} is neither of the classes {listing(names)}.")
        names.sort(key=lambda name: spelling_key(name) == spelling_key(str(positive)))
    return Known(list(given), [names.index(name) for name in given.values()], tuple(names))


def _other_class(name: str, in_file: Sequence[str] | None) -> str:
    """From the file's own two classes, from a usual pair of words, or else by denial."""
    key = spelling_key(name)
    for pair in (tuple(filter(names_a_class, dict.fromkeys(in_file or ()))), *_OPPOSITES):
        if len(pair) == 2 and key in map(spelling_key, pair):
            return pair[spelling_key(pair[0]) == key]
    return f"not {name}"
