"""Where a table starts among a file's first rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from statistics import median_high

from sdopt.io.text.column_names import names_a_role
from sdopt.io.text.numbers import is_fraction, is_number
from sdopt.io.text.spelling import is_missing

_NO_UNIT = re.compile(r"|[-–—]|[(\[].*[)\]]")
_MOST_METADATA = 4
COMMENT_MARKS = ("#", "%", "```")


@dataclass(frozen=True)
class Layout:
    """The row of column names, if there is one, and the first row of data, counted from 0."""

    header: int | None
    start: int


def find_layout(rows: list[list[str]], header_line: int | None) -> Layout:
    """Tell titles, column names and units from data. `header_line` counts from 1; 0 means none."""
    used = [index for index, row in enumerate(rows) if any(row)]
    wide = [rows[index] for index in used if _filled(rows[index]) > 1]
    table = wide if len(wide) > 1 else [rows[index] for index in used]
    lower_half = table[len(table) // 2 :]
    typical, numeric = median_high(map(_filled, lower_half)), _numeric_columns(lower_half[-25:])
    if header_line is None:
        header = _find_header(rows, used, typical, numeric)
    else:
        header = header_line - 1 if header_line else None
    if header is None:
        data = (index for index in used if not _is_title(rows[index], typical))
        return Layout(None, next(data, used[0]))
    below = [index for index in used if index > header]
    if len(below) > 1 and _is_units(rows[below[0]], numeric):
        return Layout(header, below[0] + 1)
    return Layout(header, header + 1)


def _find_header(
    rows: list[list[str]], used: list[int], typical: int, numeric: list[int]
) -> int | None:
    """Of the rows above the data: the fullest one that names a role, or the fullest."""
    candidates, like_data = [], 0
    for index in used:
        row = rows[index]
        if _is_title(row, typical) or _filled(row) < typical / 2:
            continue
        # Below a row such as "Runs,3" only a name like "bag" shows that the data have not begun.
        if like_data == 0 and _is_header(row, rows[index + 1 :], numeric):
            candidates.append(index)
            if not numeric and _filled(row) >= typical:
                break
        elif _is_wordy(row, numeric) and any(map(names_a_role, row)):
            if not any(any(map(names_a_role, rows[other])) for other in candidates):
                candidates.append(index)
        elif _filled(row) >= typical or candidates:
            like_data += 1
            if like_data > _MOST_METADATA:
                break

    def merit(index: int) -> tuple[int, bool, int]:
        row = rows[index]
        return min(len(set(row) - {""}), typical), any(map(names_a_role, row)), -index

    return max(candidates, key=merit, default=None)


def _is_header(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    def recurs(column: int) -> bool:
        return any(other[column : column + 1] == [row[column]] for other in below)

    if _numbers_columns(row, below) or _is_wordy(row, numeric):
        return True
    # Numbers can be names too, such as wavelengths; then a name like "bag" gives the row away.
    if any(names_a_role(cell) and not recurs(column) for column, cell in enumerate(row)):
        return True
    return not numeric and not any(recurs(column) for column, cell in enumerate(row) if cell)


def _numbers_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row counts the columns, as pandas' default names do, perhaps beside words."""
    if "0" not in row[:3] and "1" not in row[:3]:
        return False
    counts = {column: cell for column, cell in enumerate(row) if is_number(cell)}
    cells = list(counts.values())
    start = int(cells[:1] == ["1"])
    if not cells or cells != [str(start + number) for number in range(len(cells))]:
        return False
    if start == 0 and len(cells) == _filled(row) > 2:
        return True
    if len(cells) == 1 and (start == 1 or _filled(row) > 1):
        return False
    # 0,1 could be a point, but is not written like those below it, nor the first of a count.
    under = [
        [other[at] for other in below if other[at : at + 1] not in ([], [""])] for at in counts
    ]
    words = [(column, cell) for column, cell in enumerate(row) if _is_word(cell)]
    return (
        any(sum(map(is_fraction, each)) > 0.9 * len(each) > 2 for each in under)
        and under[0][:2] != [str(start + 1), str(start + 2)]
        and not any(other[at : at + 1] == [cell] for at, cell in words for other in below)
        and (not words or start == 0)
    )


def _is_wordy(row: list[str], numeric: list[int]) -> bool:
    """Whether the row has words where the table has numbers."""
    cells = [row[column] for column in numeric if column < len(row)]
    return sum(map(_is_word, cells)) > len(cells) / 2


def _is_title(row: list[str], typical: int) -> bool:
    first = next(cell for cell in row if cell)
    if first.startswith(COMMENT_MARKS) or first.endswith(":"):
        return _filled(row) < typical or first.endswith(":")
    return _filled(row) == 1 < typical or first.lower().startswith("sep=")


def _is_units(row: list[str], numeric: list[int]) -> bool:
    """A row without numbers, and without anything that could be an id or a category."""
    return bool(numeric) and all(
        not is_number(cell) and (_is_word(cell) or not cell)
        if column in numeric
        else _NO_UNIT.fullmatch(cell)
        for column, cell in enumerate(row)
    )


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    spells_number = cache(is_number)
    numbers: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row):
            if not is_missing(cell):
                numbers[column] += 1 if spells_number(cell) else -1
    return [column for column, lead in numbers.items() if lead > 0]


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))
