"""CSV and its kin. The first rows settle the layout; pandas' C parser then reads the rest."""

import csv
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sdopt._base.memory import require_memory
from sdopt.io.formats.blanks_and_footers import too_many_cells, trimmed
from sdopt.io.formats.preview import MISSING_NUMBERS, PREVIEW_ROWS, preview
from sdopt.io.formats.separator import SEPARATORS, find_separator
from sdopt.io.formats.sheet import Cells, Sheet, Words, require_room
from sdopt.io.formats.source import Source
from sdopt.io.options import ReadOptions
from sdopt.io.text.numbers import decimal_mark, is_ambiguous

_SAMPLE_CELLS = 10_000
_LARGE_BYTES = 5 * 2**20
_PLAIN_LINES = re.compile(r'(?:[^"]|"[\w .-]*")*')


@dataclass(frozen=True)
class _Body:
    """How the rows of data are written, and how many lines stand above them."""

    separator: str
    skip: int
    width: int
    decimal: str | None


def read_delimited(source: Source, options: ReadOptions, *, verbatim: bool) -> Sheet:
    """A delimited text file. `verbatim` keeps every row, and every cell as text."""
    with source.text() as stream:
        lines = list(islice(stream, PREVIEW_ROWS + (options.header or 0)))
    require_memory(
        16 * sum(map(len, lines)), f"Reading the long lines of {source.name}", "Split them."
    )
    separator = find_separator(source.name, lines, options)
    rows, starts = _split(source.name, lines, separator)
    table = preview(source.name, rows, options, verbatim=verbatim)
    require_room(source.name, source.estimated_lines(), table.width)

    numeric, sample = set(table.numeric), list(chain(*table.numeric.values()))
    decimal = options.decimal or decimal_mark(sample[:_SAMPLE_CELLS])
    if decimal is None and separator == ";":
        # Where semicolons separate, 1.234 may well be a thousand: leave it to be judged as text.
        numeric = {each for each in numeric if not any(map(is_ambiguous, table.numeric[each]))}
    elif decimal is None and any("." in cell for cell in sample):
        decimal = "."
    body = _Body(separator, starts[table.start], table.width, decimal)
    sheet = Sheet(
        source=source.name,
        format=f"text separated by {SEPARATORS.get(separator, repr(separator))}",
        columns=(columns := _read_columns(source, body, numeric)),
        names=table.names,
        lines=np.arange(len(columns[0])) + body.skip + 1,
        decimal=decimal,
        notes=table.notes + (("Read commas as decimal marks.",) if decimal == "," else ()),
    )
    return trimmed(sheet, options, verbatim=verbatim)


def _split(name: str, lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of lines above each: a quoted cell can span several."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
    except csv.Error as error:
        raise ValueError(f"{name} is not a table ({error}): check its quotes.") from None
    return rows, starts


def _read_columns(source: Source, body: _Body, numeric: Collection[int]) -> list[Cells]:
    """Every column of the data: numbers where it holds nothing else, and else text."""
    text = {column: object for column in range(body.width) if column not in numeric}
    columns = _parse(source, body, dtype=text, na_values=dict.fromkeys(numeric, MISSING_NUMBERS))
    if mixed := [column for column in numeric if columns[column].dtype.kind not in "iuf"]:
        columns |= _parse(source, body, dtype=object, usecols=mixed)
    return [Words.of(cells) if cells.dtype == object else cells for cells in columns.values()]


def _parse(source: Source, body: _Body, **settings: Any) -> dict[int, Any]:
    with source.text() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
        above = "".join(islice(stream, body.skip))
        by_path = _suits_several_cores(source, above)
        try:
            frame = pd.read_csv(
                source.content if by_path else stream,
                skiprows=body.skip if by_path else 0,
                sep=r"\s+" if body.separator == " " else body.separator,
                # Looking for padding slows the parser by far more than this search does.
                skipinitialspace=any(b" " in block for block in source.blocks(len(above))),
                decimal=body.decimal or ".",
                compression=None,
                header=None,
                names=range(body.width),
                index_col=False,
                keep_default_na=False,
                skip_blank_lines=False,  # so that a row's index gives its line
                **settings,
            )
        except pd.errors.ParserError as error:
            raise _explained(error, source.name, 0 if by_path else body.skip) from None
    return {column: cells.to_numpy() for column, cells in frame.items()}


def _suits_several_cores(source: Source, above: str) -> bool:
    """pandas uses them when given a path, but then miscounts lines with odd quotes or ends."""
    return (
        isinstance(source.content, Path)
        and source.size > _LARGE_BYTES
        and source.codec == "utf-8-sig"
        and bool(_PLAIN_LINES.fullmatch(above))
        and not re.search(rb"\r[^\n]", source.head)
    )


def _explained(error: Exception, name: str, unseen_lines: int) -> BaseException:
    if long := re.search(r"in line (\d+), saw (\d+)", str(error)):
        return too_many_cells(f"{name}, line {int(long[1]) + unseen_lines}")
    if quote := re.search(r"inside string starting at row (\d+)", str(error)):
        line = int(quote[1]) + unseen_lines + 1
        return ValueError(f"{name}, line {line}: a quote is never closed. Close or remove it.")
    if "out of memory" in str(error):
        return MemoryError()
    if "Calling read" in str(error):  # how pandas reports Ctrl-C
        return KeyboardInterrupt()
    return ValueError(f"{name} is not a table: {str(error).strip()}")
