"""`--known ID=CLASS`: which class is +1, and what the two are called."""

from collections.abc import Sequence
from dataclasses import dataclass

from sdopt.io.columns.labels import polarity, positive_class
from sdopt.io.dataset import Dataset
from sdopt.io.text.messages import listing
from sdopt.io.text.numbers import is_number, spelling_key

_OPPOSITES = (
    *(("1", "-1"), ("0", "1"), ("yes", "no"), ("true", "false")),
    *(("positive", "negative"), ("active", "inactive"), ("present", "absent")),
)


@dataclass(frozen=True)
class Known:
    """The positions of the known bags, their labels, and the names of the classes -1 and +1."""

    bags: list[int]
    labels: list[int]
    classes: tuple[str, str]


def parse_known(items: Sequence[str], data: Dataset) -> Known:
    """The first class named is +1, unless the names say otherwise, as 0 and "inactive" do."""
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
    classes = list(names.values())
    if len(classes) > 2:
        raise ValueError(f"--known names the classes {listing(classes)}, but there are only two.")
    if len(classes) == 1:
        classes.append(_other_class(classes[0], data))
    first, second = classes
    telling = all(map(is_number, classes)) or polarity(first) != polarity(second)
    if telling and positive_class(classes) == second:
        first, second = second, first
    labels = [1 if key == spelling_key(first) else -1 for key in keys.values()]
    return Known(list(keys), labels, (second, first))


def _other_class(name: str, data: Dataset) -> str:
    """From the file's own two classes, from a usual pair of words, or else by denial."""
    key = spelling_key(name)
    for pair in (tuple(dict.fromkeys(filter(None, data.classes or ()))), *_OPPOSITES):
        if len(pair) == 2 and key in map(spelling_key, pair):
            return pair[spelling_key(pair[0]) == key]
    return f"not {name}"
