"""Excel workbooks, whose cells are typed: a number is never parsed as text."""

import re
import warnings
from dataclasses import replace
from itertools import islice
from typing import Any, TypeAlias
from zipfile import ZipFile

import numpy as np

from sdopt._base.memory import require_memory
from sdopt.io.formats.blanks_and_footers import too_many_cells, trimmed
from sdopt.io.formats.preview import MISSING_NUMBERS, PREVIEW_ROWS, columns_of, preview
from sdopt.io.formats.sheet import Cells, Holds, Sheet, Words, require_room
from sdopt.io.formats.source import Source
from sdopt.io.options import ReadOptions
from sdopt.io.text.messages import listing
from sdopt.io.text.numbers import decimal_mark
from sdopt.io.text.spelling import fold

_Value: TypeAlias = str | float

_LISTS = {"pairs": "pairs", "answers": "pairs", "labels": "labels"}  # by the sheet's title
_MOST_ROWS = 2**20
_MERGED_DOWN = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d+):\1(\d+)["']""")
_FAR_COLUMN = re.compile(rb'c r="([A-Z]{3})\d')


def read_workbook(source: Source, options: ReadOptions, holds: Holds) -> Sheet:
    """The sheet that `options` names, or the only one that can be meant."""
    verbatim = holds != "table"
    title, rows = _load(source, options.sheet, holds)
    top = [list(map(str, row)) for row in rows[: PREVIEW_ROWS + (options.header or 0)]]
    table = preview(source.name, top, options, verbatim=verbatim)
    require_room(source.name, len(rows), table.width)
    for number, row in enumerate(rows[table.start :], table.start + 1):
        if any(value != "" for value in row[table.width :]):
            raise too_many_cells(f"{source.name}, row {number}")
    columns = columns_of(rows[table.start :], table.width)
    numeric = [value for column in table.numeric for value in columns[column]]
    sheet = Sheet(
        source=source.name,
        format=f"xlsx, sheet {title!r}",
        columns=[_cells(values, column in table.numeric) for column, values in enumerate(columns)],
        names=table.names,
        lines=np.arange(table.start, len(rows)) + 1,
        unit="row",
        decimal=options.decimal or _decimal_mark(numeric),
        notes=table.notes,
    )
    return trimmed(sheet, options, verbatim=verbatim)


def _decimal_mark(values: list[_Value]) -> str | None:
    """The mark of the numbers that were typed as text; None leaves it to each column."""
    texts = [value for value in values if isinstance(value, str)]
    has_fractions = any(type(value) is float for value in values)
    if mark := decimal_mark(texts):
        # Beside real numbers, 7,5 is a slip, and no proof that 4.115 elsewhere is in thousands.
        return None if mark == "," and has_fractions else mark
    return "." if has_fractions or any("." in text for text in texts) else None


def _cells(values: list[_Value], numeric: bool) -> Cells:
    texts = {value for value in values if isinstance(value, str)}
    if numeric and all(text in MISSING_NUMBERS or text.isdecimal() for text in texts):
        return np.array([np.nan if value in MISSING_NUMBERS else float(value) for value in values])
    numbers = np.array([np.nan if isinstance(value, str) else value for value in values], float)
    return replace(Words.of(list(map(str, values))), numbers=numbers)


def _load(source: Source, wanted: str | None, holds: Holds) -> tuple[str, list[list[_Value]]]:
    """The chosen sheet's title and rows."""
    import openpyxl
    from openpyxl.utils import column_index_from_string

    with source.binary() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        archive = ZipFile(stream)
        unpacked = sum(member.file_size for member in archive.infolist())
        require_memory(2 * unpacked, f"Reading {source.name}", "Save the sheet as CSV.")
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{source.name} is a workbook that cannot be read ({error}): save it as CSV."
            ) from None
        for each in book.worksheets:
            each.reset_dimensions()  # some programs record them wrongly
        page = _choose(book.worksheets, wanted, source.name, holds)
        # The read-only mode does not see merged cells; the other makes an object for each one.
        xml = archive.read(page._worksheet_path)
        far = [column_index_from_string(each.decode()) for each in set(_FAR_COLUMN.findall(xml))]
        require_room(source.name, xml.count(b"<row"), max(far, default=1))  # rows are padded
        spans = [
            (column_index_from_string(letters.decode()) - 1, int(top) - 1, int(bottom))
            for letters, top, bottom in _MERGED_DOWN.findall(xml)
        ]
        del xml
        rows = [list(map(_value, row)) for row in islice(page.iter_rows(), _MOST_ROWS)]
    for span in spans:
        _fill_merged(rows, *span)
    return page.title, rows


def _fill_merged(rows: list[list[_Value]], column: int, top: int, stop: int) -> None:
    """A cell merged down over rows of numbers, such as a bag's id, holds for each of them."""
    if top >= len(rows) or column >= len(rows[top]):
        return
    for row in rows[top + 1 : stop]:
        if not all(isinstance(value, str) for value in row):  # else units, or a title
            row += [""] * (column + 1 - len(row))
            row[column] = rows[top][column]


def _choose(pages: list[Any], wanted: str | None, name: str, holds: Holds) -> Any:
    option = f"--{holds}-sheet" if holds in _LISTS.values() else "--sheet"
    titles = listing([page.title for page in pages])
    if wanted is not None:
        for page in pages:
            if fold(page.title) == fold(str(wanted)):
                return page
        raise ValueError(f"{name} has no sheet {wanted!r}: give {option} one of {titles}.")
    tables = [page for page in pages if page.sheet_state == "visible" and _is_table(page)]
    own = holds if holds in _LISTS.values() else None
    likely = [page for page in tables if _LISTS.get(fold(page.title)) == own]
    candidates = likely or tables or pages[:1]
    if len(candidates) > 1:
        raise ValueError(f"{name} has several sheets: give {option} one of {titles}.")
    return candidates[0]


def _is_table(page: Any) -> bool:
    rows = islice(page.iter_rows(values_only=True), 50)
    return sum(sum(value is not None for value in row) > 1 for row in rows) > 1


def _value(cell: Any) -> _Value:
    """A number, or the text of anything else."""
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # an id shown as 007
    if type(value) is int or type(value) is float:
        return value
    return "" if value is None else " ".join(str(value).splitlines()).strip()
