"""Excel workbooks. A sheet is written out as CSV, and so reads exactly like one."""

import csv
import io
import re
import warnings
from dataclasses import replace
from itertools import islice
from typing import Any
from zipfile import ZipFile

from sdopt._base.memory import require_memory
from sdopt.io.formats.delimited import read_delimited
from sdopt.io.formats.sheet import Sheet
from sdopt.io.formats.source import Source
from sdopt.io.options import ReadOptions
from sdopt.io.text.messages import listing
from sdopt.io.text.spelling import fold

_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)\d+:\1\d+"')


def read_workbook(source: Source, options: ReadOptions, *, holds_pairs: bool) -> Sheet:
    """The sheet that `options` names, or the only one that can be meant."""
    import openpyxl

    with source.binary() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        archive = ZipFile(stream)
        unpacked = sum(member.file_size for member in archive.infolist())
        require_memory(2 * unpacked, f"Reading {source.name}", "Save the sheet as CSV.")
        # openpyxl's lean, read-only mode does not see merged cells.
        parts = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        merged = any(_MERGED_DOWN.search(archive.read(name)) for name in parts)
        if merged:
            require_memory(20 * unpacked, f"Reading {source.name}", "Unmerge its cells.")
        try:
            book = openpyxl.load_workbook(stream, read_only=not merged, data_only=True)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{source.name} is a workbook that cannot be read ({error}): save it as CSV."
            ) from None
        for each in book.worksheets:
            if merged:
                _fill_merged(each)
            else:
                each.reset_dimensions()  # some programs record them wrongly
        page = _choose(book.worksheets, options.sheet, source.name, holds_pairs)
        text = io.StringIO()
        csv.writer(text).writerows([_as_text(cell) for cell in row] for row in page.iter_rows())
    as_csv = Source(source.name, text.getvalue().encode(), "utf-8")
    sheet = read_delimited(as_csv, options, separator=",", verbatim=holds_pairs)
    return replace(sheet, format=f"xlsx, sheet {page.title!r}", unit="row")


def _fill_merged(page: Any) -> None:
    """A cell merged down over rows of numbers, such as a bag's id, holds for each of them."""
    width = page.max_column
    for span in [span for span in page.merged_cells.ranges if span.min_col == span.max_col]:
        top = page.cell(span.min_row, span.min_col)
        page.unmerge_cells(span.coord)
        for row in page.iter_rows(span.min_row + 1, span.max_row, 1, width):
            if any(isinstance(cell.value, int | float) for cell in row):  # else units, or a title
                below = row[span.min_col - 1]
                below.value, below.number_format = top.value, top.number_format


def _choose(pages: list[Any], wanted: str | None, name: str, holds_pairs: bool) -> Any:
    option = "--pairs-sheet" if holds_pairs else "--sheet"
    titles = listing([page.title for page in pages])
    if wanted is not None:
        for page in pages:
            if fold(page.title) == fold(str(wanted)):
                return page
        raise ValueError(f"{name} has no sheet {wanted!r}: give {option} one of {titles}.")
    tables = [page for page in pages if page.sheet_state == "visible" and _is_table(page)]
    of_pairs = [page for page in tables if fold(page.title) in ("pairs", "answers")]
    likely = of_pairs if holds_pairs else [page for page in tables if page not in of_pairs]
    candidates = likely or tables or pages[:1]
    if len(candidates) > 1:
        raise ValueError(f"{name} has several sheets: give {option} one of {titles}.")
    return candidates[0]


def _is_table(page: Any) -> bool:
    rows = islice(page.iter_rows(values_only=True), 50)
    return sum(sum(value is not None for value in row) > 1 for row in rows) > 1


def _as_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # an id shown as 007
    return " ".join(str(value).splitlines())
