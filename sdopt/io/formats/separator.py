"""What separates the cells of a text file.

csv.Sniffer and CleverCSV often take decimal commas for the separator, above all below a title.
"""

import re
from collections import Counter

from sdopt.io.formats.layout import COMMENT_MARKS
from sdopt.io.options import ReadOptions

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_QUOTED = re.compile(r'(?<![^\s;|,])"(?:[^"]|"")*"')  # only where a cell begins: 5" is inches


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
    return _most_even(_QUOTED.sub("_", "".join(content or lines)).split("\n"))


def _most_even(lines: list[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def even_rows(separator: str | None) -> int:
        widths = Counter(len(line.split(separator)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max("\t;|,", key=even_rows)  # a tie goes to the first: decimal commas cut evenly too
    if even_rows(best):
        return best
    return " " if even_rows(None) > sum(map(bool, lines)) / 2 else ","


def _may_be_decimal_commas(lines: list[str]) -> bool:
    """Whether one name stands above cells such as 1,5."""
    first, *rest = (line.strip() for line in lines)
    numbers = all(re.fullmatch(r"(-?\d+(,\d+)?)?", line) for line in rest)
    return numbers and "," in "".join(rest) and bool(first) and "," not in first
