"""CSV and its kin. The first rows settle the layout; pandas' C parser then reads the rest."""

import csv
import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, zip_longest
from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd

from sdopt.io.formats.blanks_and_footers import too_many_cells, without_blanks, without_footer
from sdopt.io.formats.layout import SEPARATORS, Layout, find_layout, find_separator, split_rows
from sdopt.io.formats.sheet import Cells, Sheet, Words, require_room
from sdopt.io.formats.source import Source
from sdopt.io.options import ReadOptions
from sdopt.io.text.column_names import names_a_role
from sdopt.io.text.messages import counted
from sdopt.io.text.numbers import decimal_mark, is_ambiguous
from sdopt.io.text.spelling import fold, is_missing

_SAMPLE_LINES = 120
_SAMPLE_CELLS = 10_000
_LARGE_BYTES = 5 * 2**20
_MISSING_NUMBERS = ["", "?", "NA", "N/A", "n/a", "NaN", "nan"]
_PLAIN_NUMBER = re.compile(r"[+-]?[\d.,]*\d[.,]?([eE][+-]?\d+)?")
_PLAIN_LINES = re.compile(r'(?:[^"]|"[\w .-]*")*')


@dataclass(frozen=True)
class Body:
    """How the rows of data are written, and how many lines stand above them."""

    separator: str
    skip: int
    width: int
    decimal: str | None


def read_delimited(
    source: Source, options: ReadOptions, *, separator: str | None = None, verbatim: bool = False
) -> Sheet:
    """A delimited text file. `verbatim` keeps every row, and every cell as text."""
    with source.text() as stream:
        lines = list(islice(stream, _SAMPLE_LINES + (options.header or 0)))
    if not lines:
        raise ValueError(f"{source.name} is empty: export it again.")
    try:
        separator = separator or _separator(source.name, lines, options)
        rows, line_ends = _first_rows(lines, separator)
    except csv.Error as error:
        raise ValueError(f"{source.name} is not a table ({error}): check its quotes.") from None
    if not any(map(any, rows)):
        raise ValueError(f"{source.name} is empty: export it again.")
    if (options.header or 0) > len(rows):
        raise ValueError(f"{source.name} has no line {options.header}: check --header.")
    layout = Layout(None, 0) if verbatim else find_layout(rows, options.header)
    data = [row for row in rows[layout.start :] if any(row)]
    names = None if layout.header is None else rows[layout.header]
    if names and data and names[0] == "#" and len(names) == len(data[0]) + 1:
        names = names[1:]  # as numpy.savetxt writes them
    width = max(map(len, [names or [], *data]))
    if names is not None:
        names = names + [""] * (width - len(names))
    require_room(source.name, source.size * len(lines) / sum(map(len, lines)), width)

    sample = list(zip_longest(*data, fillvalue=""))
    text = set(range(width)) if verbatim else _text_columns(sample, names, options)
    numbers = {column: cells for column, cells in enumerate(sample) if column not in text}
    decimal = options.decimal or decimal_mark(islice(chain(*numbers.values()), _SAMPLE_CELLS))
    if decimal is None and separator == ";":
        # Where semicolons separate, 1.234 may well be a thousand: leave it to be judged as text.
        text |= {column for column, cells in numbers.items() if any(map(is_ambiguous, cells))}
    elif decimal is None and any("." in cell for cell in chain(*numbers.values())):
        decimal = "."
    body = Body(separator, line_ends[layout.start - 1] if layout.start else 0, width, decimal)
    sheet = Sheet(
        source=source.name,
        format=f"text separated by {SEPARATORS.get(separator, repr(separator))}",
        columns=(columns := read_body(source, body, text)),
        names=names,
        lines=np.arange(len(columns[0])) + body.skip + 1,
        decimal=decimal,
        notes=_notes(rows, layout, decimal),
    )
    sheet = without_blanks(sheet)
    return sheet if verbatim else without_footer(sheet)


def read_body(source: Source, body: Body, text: Collection[int]) -> list[Cells]:
    """Every column of the data: numbers where it holds nothing else, and else text."""
    numeric = [column for column in range(body.width) if column not in text]
    frame = _parse(
        source,
        body,
        dtype=dict.fromkeys(text, object),
        na_values=dict.fromkeys(numeric, _MISSING_NUMBERS),
    )
    columns = {column: cells.to_numpy() for column, cells in frame.items()}
    mixed = [column for column in numeric if columns[column].dtype.kind not in "iuf"]
    if mixed:
        again = _parse(source, body, dtype=object, usecols=mixed)
        columns |= {column: cells.to_numpy() for column, cells in again.items()}
    return [Words.of(cells) if cells.dtype == object else cells for cells in columns.values()]


def _parse(source: Source, body: Body, **settings: Any) -> pd.DataFrame:
    read = partial(
        pd.read_csv,
        sep=r"\s+" if body.separator == " " else body.separator,
        decimal=body.decimal or ".",
        compression=None,
        header=None,
        names=range(body.width),
        index_col=False,
        keep_default_na=False,
        skip_blank_lines=False,  # so that a row's index gives its line
        **settings,
    )
    with source.text() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
        above = "".join(stream.readline() for _ in range(body.skip))
        # Given a path, pandas 3.1 reads on several cores; but it skips odd quotes in its own way.
        if source.size > _LARGE_BYTES and source.is_plain and _PLAIN_LINES.fullmatch(above):
            padded = b" " in source.head[len(above.encode()) :] or _has_quotes(source)
            with suppress(pd.errors.ParserError):  # the stream's errors name the right line
                return read(source.content, skiprows=body.skip, skipinitialspace=padded)
        try:
            return read(stream, skipinitialspace=True)
        except pd.errors.ParserError as error:
            raise _explained(error, source.name, body) from None


def _has_quotes(source: Source) -> bool:
    """Without any, skipping spaces changes nothing but the parser's speed, by a quarter."""
    with source.binary() as stream:
        return any(b'"' in block for block in iter(partial(stream.read, 2**18), b""))


def _explained(error: Exception, name: str, body: Body) -> BaseException:
    if long := re.search(r"in line (\d+), saw (\d+)", str(error)):
        return too_many_cells(f"{name}, line {int(long[1]) + body.skip}")
    if quote := re.search(r"inside string starting at row (\d+)", str(error)):
        line = int(quote[1]) + body.skip + 1
        return ValueError(f"{name}, line {line}: a quote is never closed. Close or remove it.")
    if "Calling read" in str(error):  # how pandas reports Ctrl-C
        return KeyboardInterrupt()
    return ValueError(f"{name} is not a table: {str(error).strip()}")


def _separator(name: str, lines: list[str], options: ReadOptions) -> str:
    """One name above cells such as 1,5 is one column with decimal commas, or a title above two."""
    first, *rest = (line.strip() for line in lines)
    below = all(re.fullmatch(r"(-?\d+(,\d+)?)?", line) for line in rest) and "," in "".join(rest)
    if not below or not first or "," in first or options.header == 0 or options.decimal == ".":
        return find_separator(lines)
    if options.decimal is None:
        raise ValueError(
            f"{name} could be one column with decimal commas, or two columns below a title. "
            "Give the decimal mark with --decimal."
        )
    return ";"


def _first_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and for each the number of lines read by its end: a quoted cell can span some."""
    remaining = iter(lines)
    rows, ends = [], []
    for row in split_rows(remaining, separator):
        rows.append(row)
        ends.append(len(lines) - length_hint(remaining))
    return rows, ends


def _text_columns(
    sample: Sequence[Sequence[str]], names: list[str] | None, options: ReadOptions
) -> set[int]:
    """The columns that hold text or may hold ids, in which 007 is not 7."""
    chosen = {fold(str(name)) for name in (options.bag, options.id, options.label)}

    def is_text(column: int, cells: Sequence[str]) -> bool:
        name = names[column] if names else ""
        filled = [cell for cell in cells if not is_missing(cell)]
        if str(column + 1) in chosen or fold(name) in chosen or names_a_role(name):
            return True
        if not name and column < 2 and all(map(str.isdecimal, filled)):
            return True
        return sum(map(bool, map(_PLAIN_NUMBER.fullmatch, filled))) < len(filled) / 2

    return {column for column, cells in enumerate(sample) if is_text(column, cells)}


def _notes(rows: list[list[str]], layout: Layout, decimal: str | None) -> tuple[str, ...]:
    notes = []
    top = layout.start if layout.header is None else layout.header
    if titles := sum(map(any, rows[:top])):
        notes.append(f"Skipped {counted(titles, 'row')} above the table.")
    if layout.header is not None and layout.start > layout.header + 1:
        notes.append("Skipped a row of units below the column names.")
    if decimal == ",":
        notes.append("Read commas as decimal marks.")
    return tuple(notes)
