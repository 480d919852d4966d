"""What separates the cells of a text file."""

import re

from sdopt.io.formats.layout import COMMENT_MARKS
from sdopt.io.options import ReadOptions

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_CHARACTERS = 100_000
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')


def find_separator(name: str, lines: list[str], options: ReadOptions) -> str:
    """The separator of a file that begins with these lines."""
    if declared := _DECLARATION.fullmatch(lines[0]):
        return declared[1]
    if _may_be_decimal_commas(lines) and options.header != 0 and options.decimal != ".":
        if options.decimal is None:
            raise ValueError(
                f"{name} could be one column with decimal commas, or two columns below a title. "
                "Give the decimal mark with --decimal."
            )
        return ";"
    content = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)]
    sample = "".join(content or lines)[:_SAMPLE_CHARACTERS]
    bare = _QUOTED.sub("_", sample)
    marks = [mark for mark in "\t;|," if mark in bare]
    if len(marks) > 1:
        return _most_consistent(sample, marks)
    spaced = [" " in line.strip() for line in bare.splitlines()]
    return marks[0] if marks else " " if sum(spaced) > len(spaced) / 2 else ","


def _most_consistent(sample: str, marks: list[str]) -> str:
    """By CleverCSV's measure. Its own search tries other quotes too, and gives up on a tie."""
    from clevercsv.consistency import ConsistencyDetector  # slow to import
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(mark, '"', "") for mark in marks]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _may_be_decimal_commas(lines: list[str]) -> bool:
    """Whether one name stands above cells such as 1,5."""
    first, *rest = (line.strip() for line in lines)
    numbers = all(re.fullmatch(r"(-?\d+(,\d+)?)?", line) for line in rest)
    return numbers and "," in "".join(rest) and bool(first) and "," not in first
