"""Removes what surrounds a table's data: blank rows and columns, sizes, totals and remarks."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from sdopt.io.formats.layout import COMMENT_MARKS
from sdopt.io.formats.sheet import Cells, Sheet, Words
from sdopt.io.options import ReadOptions
from sdopt.io.text.numbers import is_fraction
from sdopt.io.text.spelling import fold

_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?")
# These could be ids, so they count only beside one of the above.
_STATISTIC = re.compile(r"(s\.?d|std|st(d|andard)?\.? ?dev\w*|sem|median|count|n|min|max)[.:]?")


def trimmed(sheet: Sheet, options: ReadOptions, *, verbatim: bool) -> Sheet:
    """The table alone. `verbatim` keeps every row that has a cell."""
    sheet = _without_blanks(sheet)
    if verbatim:
        return sheet
    sheet = _without_footer(sheet)
    return _without_size_line(sheet) if options.header is None else sheet


def _without_blanks(sheet: Sheet) -> Sheet:
    """Drop the rows that have no cell, and the unnamed columns at either side that have none."""
    blank = np.arange(len(sheet.lines))
    for cells in sheet.columns:
        if len(blank):
            blank = blank[_empty(cells, blank)]
    sheet = _without_rows(sheet, blank)

    def is_used(column: int) -> bool:
        named = sheet.names and sheet.names[column]
        return bool(named) or not _empty(sheet.columns[column], slice(None)).all()

    every = range(len(sheet.columns))
    first, last = next(filter(is_used, every)), next(filter(is_used, reversed(every)))
    names = sheet.names and sheet.names[first : last + 1]
    return replace(sheet, columns=sheet.columns[first : last + 1], names=names)


def _without_footer(sheet: Sheet) -> Sheet:
    """Drop last rows of totals or closing remarks, and refuse cells beyond the last name."""
    summaries = len(sheet.lines)  # the row where they begin
    while len(sheet.lines) > 1:
        last = len(sheet.lines) - 1
        texts = [cells for cells in sheet.columns if isinstance(cells, Words) and cells[last]]
        if not texts or np.count_nonzero(texts[0].codes == texts[0].codes[last]) > 1:
            break
        word = texts[0][last]
        alone = sum(not _empty(cells, last) for cells in sheet.columns) == 1 < len(sheet.columns)
        comment = alone and word.startswith(COMMENT_MARKS)
        apart = alone and (": " in word or sheet.lines[last] > sheet.lines[last - 1] + 1)
        summaries = min(summaries, _first_summary(texts[0]))
        if not (comment or apart or last >= summaries):
            break
        if not comment:
            warnings.warn(f"{sheet.place(last)}: skipped the row {word!r}.", stacklevel=2)
        sheet = _without_rows(sheet, np.array([last]))
    if sheet.names and not sheet.names[-1]:
        filled = ~_empty(sheet.columns[-1], slice(None))
        raise too_many_cells(sheet.place(np.argmax(filled)))
    return sheet


def _without_size_line(sheet: Sheet) -> Sheet:
    """Drop a first row ``n d`` that gives the table's size, and warn of one unlike the rest."""
    if sheet.names is not None or len(sheet.lines) < 4:
        return sheet
    top = [cell for cell in sheet.row(0) if cell]
    if len(top) < 2 or not all(map(str.isdecimal, top)):
        return sheet
    counts = list(map(int, top))
    rows, width = len(sheet.lines) - 1, len(np.trim_zeros([bool(cell) for cell in sheet.row(1)]))
    # The count of features may leave out an id or a class; a count of classes may follow.
    fits = len(counts) <= 3 and rows in counts[:2] and sum(counts[:2]) - rows in (width, width - 1)
    if fits and sheet.row(1)[0] != str(rows - 1):  # else ids that count down
        note = f"Skipped {sheet.unit} {sheet.lines[0]}, which gives the table's size."
        sheet = replace(sheet, notes=(*sheet.notes, note))
        return _without_blanks(_without_rows(sheet, np.array([0])))
    below = [cell for row in range(1, min(rows, 20) + 1) for cell in sheet.row(row)[:20]]
    if len(below) > 10 and all(counts) and sum(map(is_fraction, below)) > 0.9 * len(below):
        warnings.warn(
            f"{sheet.place(0)} is read as data, but unlike the rest has only whole numbers. "
            "If they are names or sizes, give its line to --header; if not, give --header 0.",
            stacklevel=2,
        )
    return sheet


def too_many_cells(place: str) -> ValueError:
    """The refusal of a row that is too long."""
    return ValueError(
        f"{place} has more cells than the table has columns. Put quotes around a cell that "
        "holds the separator, or give the line of the column names with --header."
    )


def _first_summary(words: Words) -> int:
    """Where a closing block such as Mean, SD, Max begins; past the end if there is none."""
    start, certain = len(words), False
    while start > 0:
        word = fold(words[start - 1])
        if not (_SUMMARY.fullmatch(word) or _STATISTIC.fullmatch(word)):
            break
        start, certain = start - 1, certain or bool(_SUMMARY.fullmatch(word))
    return start if certain else len(words)


def _without_rows(sheet: Sheet, rows: Any) -> Sheet:
    if len(rows) == len(sheet.lines):
        raise ValueError(f"{sheet.source} has no rows of data: export it again.")
    if len(rows) == 0:
        return sheet
    return sheet.take(np.delete(np.arange(len(sheet.lines)), rows))


def _empty(cells: Cells, rows: Any) -> Any:
    if not isinstance(cells, Words):
        return np.isnan(cells[rows])
    return cells.codes[rows] == (cells.values.index("") if "" in cells.values else -1)
