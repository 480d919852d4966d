"""Finds the header, the two ids and the answer in a list of pairs."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sdopt.io.columns.answers import (
    answer_of,
    holds_answers,
    is_constraint,
    is_outright,
    may_name_answers,
    names_answers,
)
from sdopt.io.columns.ids import with_row_names
from sdopt.io.formats.sheet import TOP_ROWS, Sheet, Words
from sdopt.io.text.column_names import name_key
from sdopt.io.text.messages import listing
from sdopt.io.text.numbers import spelling_key

_ID_NAME = re.compile(
    r"(bag|id|row|item|mol|molecule|compound|index|idx|point|node)(id)?[ab12ij]?|[abij]"
    r"|(first|second|left|right).*"
)


def below_header(table: Sheet, positions: Mapping[str, int]) -> Sheet:
    """Take the names from the header, if there is one, and drop it with all that is above it.

    Names and data can look the same ("a, b, same"), so the known ids help to tell them apart.
    """
    columns = [table.words(column) for column in range(len(table.columns))]
    header, start = None, 0
    for row in range(min(len(table.lines), TOP_ROWS)):
        cells = table.row(row)
        if _is_header(cells, columns, positions):
            header = cells
        elif sum(cell not in ("", "-") for cell in cells) > 1 and (
            header or any(cell in positions or answer_of(cell) for cell in cells)
        ):
            break
        start = row + 1
    rows = np.arange(start, len(table.lines))
    if len(rows) and columns[0][rows[-1]].startswith("```"):
        rows = rows[:-1]
    if len(rows) == 0:
        raise ValueError(f"{table.source} lists no pairs of known ids: add a row for each pair.")
    table = table.take(rows)
    return replace(table, names=header and with_row_names(header, table))


def _is_header(cells: list[str], columns: list[Words], positions: Mapping[str, int]) -> bool:
    filled = [column for column, cell in enumerate(cells) if cell]
    if len(filled) < 3 or cells[:3] == ["0", "1", "2"] or cells[1:4] == ["0", "1", "2"]:
        return len(filled) >= 3  # pandas numbers the columns of a frame that has no names
    answers = [column for column in filled if answer_of(cells[column]) is not None]
    named = [column for column in filled if may_name_answers(cells[column])]
    # ML and CL name a column of 0 and 1, but are answers in a column of their like.
    named = [
        at
        for at in named
        if not (is_constraint(cells[at]) and is_constraint(columns[at].values[-1]))
    ]
    if not any(cell in positions for cell in cells):
        if len(filled) > 3:  # "No." above a column of row numbers is no answer
            answers = [column for column in answers if holds_answers(columns[column])]
        return bool(named) or not answers
    if not named or sum(bool(_ID_NAME.fullmatch(name_key(cell))) for cell in cells) < 2:
        return False
    # Bags may really be called a and b. Then "same" is data if the other answers are such words.
    others = {spelling_key(value) for value in columns[named[0]].values[1:]}
    return named[0] not in answers or not ("n" in others or any(map(is_outright, others)))


def find_columns(table: Sheet, positions: Mapping[str, int]) -> list[int]:
    """The two id columns and the answer's: by name, and else by content."""
    every = range(len(table.columns))
    keys = [name_key(name) for name in table.names or [""] * len(every)]

    def holds_ids(column: int) -> bool:
        return 2 * len(table.words(column).rows_where(positions.__contains__)) > len(table.lines)

    answer = [column for column in every if names_answers(keys[column])]
    if len(answer) != 1:
        answer = [column for column in answer or every if holds_answers(table.words(column))]
    if len(answer) > 1:
        answer = [column for column in answer if may_name_answers(keys[column])] or answer
    if len(every) == 3 and (not answer or 2 in answer):
        answer = [2]
    sides = [column for column in every if column not in answer]
    if len(sides) > 2:
        named = [column for column in sides if _ID_NAME.fullmatch(keys[column])]
        sides = named if len(named) == 2 else [column for column in sides if holds_ids(column)]
    if len(sides) != 2 or len(answer) != 1:
        raise ValueError(
            f"{table.source}: it is unclear which of {listing(list(map(table.title, every)))} "
            "are the two ids and the answer. Name them with --pairs-columns FIRST,SECOND,ANSWER."
        )
    return [*sides, *answer]
