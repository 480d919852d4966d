"""Lines of ``index:value`` features, after Andrews' ``inst:bag:label`` or MILL's three cells."""

import re
from array import array
from dataclasses import replace

import numpy as np

from sdopt.io.formats.arrays import sheet_of_instances
from sdopt.io.formats.sheet import Sheet, require_room
from sdopt.io.formats.source import Source

FORMS = {
    "inst:bag:label text": re.compile(r"[^\s:,]+:([^\s:,]+):([+-]?[\d.]+)((?:\s+\d+:\S+)*)"),
    "sparse MILL text": re.compile(r"[^,]+,([^,]+),([^,:]+)((?:,\s*\d+:[^\s,:]+)*),?"),
}


def sparse_form(lines: list[str]) -> str | None:
    """The form in which these first lines are written, if any."""
    for form, pattern in FORMS.items():
        matches = [pattern.fullmatch(line) for line in lines]
        if all(matches) and any(match and match[3].count(":") for match in matches):
            return form
    return None


def read_sparse_text(source: Source, form: str) -> Sheet:
    """Features count from 1, or from 0 if any line has that index; an absent one is zero."""
    require_room(source.name, source.size / 4, 1)
    bags, labels, lines, lengths = [], [], [], []
    indices, values = array("q"), array("d")
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            if not (line := line.partition(" #")[0].strip()) or line.startswith("#"):
                continue
            try:
                bag, label, entries = _parse(line, form)
                indices.extend(entries)
            except (ValueError, OverflowError):
                raise ValueError(
                    f"{source.name}, line {number} is not {form} like the lines above it: "
                    "write each feature once, as index:value."
                ) from None
            values.extend(entries.values())
            bags.append(bag)
            labels.append(label)
            lines.append(number)
            lengths.append(len(entries))
    columns = np.array(indices) - min(1, min(indices))
    width = int(columns.max()) + 1
    require_room(source.name, len(lines), width)
    X = np.zeros((len(lines), width))
    X[np.repeat(np.arange(len(lines)), lengths), columns] = values
    sheet = sheet_of_instances(source.name, form, X, bags, labels)
    return replace(sheet, lines=np.array(lines), unit="line", sparse=True)


def _parse(line: str, form: str) -> tuple[str, str, dict[int, float]]:
    if not (match := FORMS[form].fullmatch(line)):
        raise ValueError(line)
    tokens = [token.split(":") for token in match[3].replace(",", " ").split()]
    entries = {int(index): float(value) for index, value in tokens}
    if len(entries) < len(tokens):
        raise ValueError(line)
    return match[1], match[2], entries
