"""The roles of columns that have no names, from the layouts that the field uses."""

import numpy as np

from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.text.column_names import Role
from sdopt.io.text.numbers import is_number, spelling_key
from sdopt.io.text.spelling import is_missing

_MOST_CLASSES = 10
_PROBE_ROWS = 2000


def guess_roles(sheet: Sheet, *, bag: int | None, label: int | None) -> dict[int, Role]:
    """The bag, id and label columns. `bag` and `label` are those that the user has named."""
    last = len(sheet.columns) - 1
    edges = {
        column: words
        for column in sorted({0, 1, 2, last})
        if column <= last and (words := _discrete(sheet, column)) is not None
    }
    # (bag, label, id): UCI's Musk; MILL; label,bag; bag,label; the label last.
    layouts = [(0, last, 1), (1, 2, 0), (1, 0, None), (0, 1, None), (0, last, None)]
    for own_bag, own_label, own_id in layouts:
        used = [column for column in (own_bag, own_label, own_id) if column is not None]
        if (
            len(set(used)) == len(used) <= last
            and all(column in edges for column in used)
            and bag in (None, own_bag)
            and label in (None, own_label)
            and (own_id is None or _is_instance_name(edges[own_id], edges[own_bag], own_id))
            and _is_bag_with_label(edges[own_bag], edges[own_label], given=bag is not None)
        ):
            roles: dict[int, Role] = {own_bag: "bag", own_label: "label"}
            return roles if own_id is None else {**roles, own_id: "id"}
    return _table_roles(sheet, edges, bag, label) if last else {}


def _table_roles(
    sheet: Sheet, edges: dict[int, Words], bag: int | None, label: int | None
) -> dict[int, Role]:
    """A bag or an id first; a class first, after that, or last."""
    roles: dict[int, Role] = {}
    if 0 in edges and 0 not in (bag, label):
        if _is_id(edges[0]):
            roles[0] = "id"
        elif bag is None and _is_lone_bag(edges[0]):
            roles[0] = "bag"
    if label is not None:
        return roles
    ends = {1 if roles or bag == 0 else 0, len(sheet.columns) - 1} - {bag}
    classes = [end for end in sorted(ends) if end in edges and _is_class(sheet, end, edges[end])]
    if bag is not None or roles.get(0) == "bag":
        owner = sheet.words(bag or 0)
        classes = [end for end in classes if is_constant_within(edges[end], owner)]
    if len(sheet.columns) - len(roles) < 2 or not classes:
        return roles
    best, last = classes[-1], len(sheet.columns) - 1
    # Files are often sorted by their class. Otherwise the last column is the likelier one.
    has_bags = bag is not None or roles.get(0) == "bag"
    if (
        last in edges
        and not (has_bags or edges[best].is_grouped)
        and _stands_out(sheet, edges[last])
    ):
        best = last
    if best == 0 and bag is None and len(sheet.columns) > 2 and 1 in edges and _is_id(edges[1]):
        roles[1] = "id"  # label,bag,features with one instance in each bag
    return {**roles, best: "label"}


def is_constant_within(values: Words, groups: Words) -> bool:
    """Whether all the rows of each group have the same value."""
    of_group = np.empty(len(groups.values), dtype=np.intp)
    of_group[groups.codes] = values.codes
    return bool(np.array_equal(of_group[groups.codes], values.codes))


def _discrete(sheet: Sheet, column: int) -> Words | None:
    """A column as text, unless it holds fractions, which are never ids or classes."""
    cells = sheet.columns[column]
    if not isinstance(cells, Words):
        return None if np.any(cells[np.isfinite(cells)] % 1) else Words.of(cells)
    keys = [spelling_key(value) for value in cells.values[:_PROBE_ROWS] if is_number(value)]
    return None if any("." in key for key in keys) else cells


def _is_bag_with_label(bags: Words, labels: Words, *, given: bool) -> bool:
    if len(labels.values) > _MOST_CLASSES:
        return False
    labels = labels.merged(spelling_key)
    # A few blank or mistyped labels are no reason to doubt the layout.
    usual = np.flatnonzero(np.isin(labels.codes, np.argsort(-np.bincount(labels.codes))[:2]))
    if len(usual) < 0.95 * len(labels):
        return False
    bags, labels = bags.take(usual), labels.take(usual)
    count = len(bags.values)
    if count < 2 and not given:
        return False
    grouped = bags.is_grouped
    if not is_constant_within(labels, bags):  # then they are the instances' labels, or features
        signs = {spelling_key(value) for value in labels.values} <= {"-1", "0", "1"}
        return signs and grouped and count > _MOST_CLASSES and not _is_id(bags)
    if given:
        return True
    if count == len(bags):
        return False
    if len(labels.values) == 1:  # a constant column proves nothing
        return grouped and spelling_key(labels.values[0]) in ("-1", "0", "1")
    # A repeat that keeps its label is an even bet by chance, so scattered rows need many.
    if count == 2:
        return grouped and _is_serial(bags) and bags.values != labels.values
    return grouped or len(bags) - count >= max(20, count // 4)


def _is_instance_name(names: Words, bags: Words, column: int) -> bool:
    """Text that differs within each bag; in the first column, a serial number will do."""
    if column == 0 and len(names.values) == len(names):
        return not _is_numeric(names) or _is_id(names)
    distinct = len(np.unique(bags.codes * len(names.values) + names.codes))
    return not _is_numeric(names) and distinct == len(names) and len(names.values) > 2


def _is_lone_bag(column: Words) -> bool:
    """Repeats that are too many kinds, or too short, to be classes."""
    count, rows = len(column.values), len(column)
    if not 2 < count < rows or (count <= _MOST_CLASSES and rows >= 10 * count):
        return False
    if not _is_numeric(column):
        return count > _MOST_CLASSES or column.is_grouped
    return column.is_grouped and _is_serial(column)


def _is_id(column: Words) -> bool:
    count, rows = len(column.values), len(column)
    if not _is_numeric(column):
        return count == rows
    long = all(len(value) >= 5 and value.isdecimal() for value in column.values)
    return (count == rows > 2 and _is_serial(column)) or (long and count > 0.8 * rows)


def _is_class(sheet: Sheet, column: int, words: Words) -> bool:
    """Few values, which are not the ones that its neighbour has too."""
    values = {value for value in words.values if not is_missing(value)}
    if not 2 <= len(values) <= min(_MOST_CLASSES, len(words) / 2):
        return False
    neighbour = sheet.columns[column - 1 if column == len(sheet.columns) - 1 else column + 1]
    nearby = Words.of(neighbour[:_PROBE_ROWS]) if isinstance(neighbour, np.ndarray) else neighbour
    others = {value for value in nearby.values if not is_missing(value)}
    if _is_numeric(words) and len(values) > 2:
        return words.is_grouped or len(others) > 3 * _MOST_CLASSES
    return others != values


def _stands_out(sheet: Sheet, last: Words) -> bool:
    """Whether the last column has few values, and most of those before it have other ones."""
    values = {value for value in last.values if not is_missing(value)}
    if not 2 <= len(values) <= min(3 * _MOST_CLASSES, len(last) / 2):
        return False
    before = [_discrete(sheet, column) for column in range(1, len(sheet.columns) - 1)[-20:]]
    alike = [each for each in before if each and 2 * len(values & set(each.values)) > len(values)]
    return 2 * len(alike) < max(len(before), 1)


def _is_serial(column: Words) -> bool:
    if not all(map(str.isdecimal, column.values)):
        return False
    return bool(np.all(np.diff([int(value) for value in column.values]) == 1))


def _is_numeric(column: Words) -> bool:
    return all(is_number(value) or is_missing(value) for value in column.values[:_PROBE_ROWS])
