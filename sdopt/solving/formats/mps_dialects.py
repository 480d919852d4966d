"""Checks an MPS file line by line, and restates it in a dialect that HiGHS reads rightly.

HiGHS names no line in its errors. It also reads on past a misspelt or repeated name, and misreads
OBJNAME, OBJSENSE MAXIMIZE on one line, and a bound that replaces an earlier one.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sdopt.solving.formats.files import DamagedFileError

_FIXED = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}) {11}.*")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([ed][+-]?\d+)?|inf(inity)?)", re.ASCII | re.I)
_QUADRATIC = ("QUADOBJ", "QSECTION", "QMATRIX")
_UNSUPPORTED = ("QCMATRIX", "CSECTION", "SOS", "SETS", "INDICATORS")
_WITH_ARGUMENT = ("NAME", "OBJSENSE", "OBJNAME", "QSECTION", "QCMATRIX", "CSECTION")
_SECTIONS = {"ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "ENDATA"}
_SECTIONS |= {*_QUADRATIC, *_UNSUPPORTED, *_WITH_ARGUMENT}
# What each kind of bound says of the lower and of the upper side, and their values if it has none.
_BOUNDS: dict[str, tuple[str, str, tuple[float, float] | None]] = {
    "LO": ("LO", "", None),
    "UP": ("", "UP", None),
    "FX": ("LO", "UP", None),
    "LI": ("LI", "", None),
    "UI": ("", "UI", None),
    "MI": ("LO", "", (-math.inf, math.inf)),
    "PL": ("", "UP", (-math.inf, math.inf)),
    "FR": ("LO", "UP", (-math.inf, math.inf)),
    "BV": ("LI", "UI", (0.0, 1.0)),
}


def restated(text: str) -> tuple[Iterator[str], list[str]]:
    """The lines for HiGHS, and warnings for the user.

    Only in the fixed format may names hold spaces. Where neither format fits, the fault is that of
    the reading which got further.
    """
    faults, lines = [], text.rstrip().split("\n")
    for split in (str.split, _fixed_fields):
        try:
            (reading := _Reading()).read(lines, split)
        except DamagedFileError as fault:
            faults.append(fault)
        else:
            return reading.lines(), list(reading.notes.values())
    raise max(faults, key=lambda fault: fault.line)


def _fixed_fields(line: str) -> list[str]:
    match = _FIXED.fullmatch(line.ljust(72))
    return [word.strip() for word in match.groups() if word.strip()] if match else line.split()


@dataclass
class _Reading:
    """What the lines so far have said. Rows and columns are numbered; free rows are left out."""

    line: int = 0
    section: str = "NAME"
    sense: str = "MIN"
    objective: str | None = None
    is_marked: bool = False
    rows: dict[str, tuple[int, str]] = field(default_factory=dict)
    columns: dict[str, int] = field(default_factory=dict)
    undeclared: dict[str, int] = field(default_factory=dict)
    marked: set[int] = field(default_factory=set)
    entries: list[dict[str, float]] = field(default_factory=list)
    sides: dict[str, dict[str, float]] = field(default_factory=lambda: {"RHS": {}, "RANGES": {}})
    sets: dict[str, str] = field(default_factory=dict)
    lower: dict[int, tuple[str, float]] = field(default_factory=dict)
    upper: dict[int, tuple[str, float]] = field(default_factory=dict)
    hessian: dict[tuple[int, int], float] = field(default_factory=dict)
    unmirrored: dict[tuple[int, int], int] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def read(self, lines: list[str], split: Callable[[str], list[str]]) -> None:
        for self.line, line in enumerate(lines, 1):
            if not (words := line.split()) or line[0] == "*":
                continue
            keyword = words[0].upper()
            has_argument = keyword in _WITH_ARGUMENT and not line[0].isspace()
            if keyword in _SECTIONS and (len(words) == 1 or has_argument):
                self._begin(keyword, words[1:])
            elif self.section != "ENDATA":
                self._take(split(line))
        self._finish()

    def lines(self) -> Iterator[str]:
        rows = {
            name: f"r{i}"
            for name, (i, kind) in self.rows.items()
            if kind != "N" or name == self.objective
        }
        yield from ("NAME", "OBJSENSE", f" {self.sense}", "ROWS")
        yield f" N {(cost := rows.get(self.objective or '', 'cost'))}"
        yield from (f" {kind} r{i}" for i, kind in self.rows.values() if kind != "N")
        yield "COLUMNS"
        for j, entries in enumerate(self.entries):
            yield from [" m 'MARKER' 'INTORG'"] * (j in self.marked)
            own = {cost: 0.0} | {rows[row]: value for row, value in entries.items() if row in rows}
            yield from (f" c{j} {row} {value!r}" for row, value in own.items())
            yield from [" m 'MARKER' 'INTEND'"] * (j in self.marked)
        for section, values in self.sides.items():
            yield section
            yield from (f" s {rows[row]} {value!r}" for row, value in values.items() if row in rows)
        yield "BOUNDS"
        for j, (kind, value) in (*self.lower.items(), *self.upper.items()):
            yield f" {kind} b c{j} {value!r}"
        yield from ["QUADOBJ"] * bool(self.hessian)
        yield from (f" c{i} c{j} {value!r}" for (i, j), value in self.hessian.items())
        yield "ENDATA"

    def _fault(self, fault: str) -> DamagedFileError:
        return DamagedFileError(self.line, fault)

    def _begin(self, section: str, arguments: list[str]) -> None:
        if self.section == "ENDATA" and section not in _QUADRATIC:  # some files append the Hessian
            if section == "ROWS":
                raise self._fault("a second problem begins. Give each a file of its own.")
            return
        of_a_row = section == "QSECTION" and arguments not in ([], [self.objective])
        if section in _UNSUPPORTED or of_a_row:
            raise self._fault(f"{section} is not supported: the constraints must be linear.")
        self.section = section
        if arguments and section in ("OBJSENSE", "OBJNAME"):
            self._take(arguments)

    def _take(self, words: list[str]) -> None:
        if self.section in ("COLUMNS", "RHS", "RANGES", "BOUNDS"):
            words = self._without_comment(words)
        match self.section, words:
            case "OBJSENSE", [sense] if sense.upper()[:3] in ("MIN", "MAX"):
                self.sense = sense.upper()[:3]
            case "OBJNAME", [name]:
                self.objective = name
            case "ROWS", [kind, name] if kind.upper() in ("N", "E", "L", "G"):
                self._row(kind.upper(), name)
            case "COLUMNS", [_, marker, kind] if marker.upper() == "'MARKER'":
                if kind.upper() not in ("'INTORG'", "'INTEND'"):
                    raise self._fault(f"the marker {kind} is neither 'INTORG' nor 'INTEND'.")
                self.is_marked = kind.upper() == "'INTORG'"
            case "COLUMNS", [name, *pairs] if len(pairs) in (2, 4):
                self._put(self.entries[self._column(name, declaring=True)], pairs, finite=True)
            case "RHS" | "RANGES", _ if 2 <= len(words) <= 5:
                named = len(words) % 2
                if not named or self._is_first_set(words[0]):
                    self._put(self.sides[self.section], words[named:], finite=False)
            case "BOUNDS", [kind, *rest] if kind.upper() in _BOUNDS and 1 <= len(rest) <= 3:
                self._bound(kind.upper(), rest)
            case section, [first, second, value] if section in _QUADRATIC:
                self._curvature(self._column(first), self._column(second), self._number(value))
            case _:
                raise self._fault(
                    f"{' '.join(words)[:60]!r} is neither a section's name nor a line that can "
                    f"stand under {self.section}."
                )

    def _without_comment(self, words: list[str]) -> list[str]:
        for place, word in enumerate(words[2:], 2):
            if word[0] == "$" and word not in self.rows and word not in self.columns:
                return words[:place]
        return words

    def _row(self, kind: str, name: str) -> None:
        if name in self.rows:
            raise self._fault(f"there is a row {name!r} already.")
        self.rows[name] = len(self.rows), kind
        if kind == "N" and self.objective is None:
            self.objective = name

    def _column(self, name: str, *, declaring: bool = False) -> int:
        if name not in self.columns:
            self.columns[name] = len(self.entries)
            self.entries.append({})
            if not declaring:
                self.undeclared[name] = self.line
        if declaring and self.is_marked:
            self.marked.add(self.columns[name])
        return self.columns[name]

    def _number(self, word: str, *, finite: bool = True) -> float:
        if not _NUMBER.fullmatch(word):
            raise self._fault(f"{word[:60]!r} is not a number.")
        if math.isinf(number := float(word.lower().replace("d", "e"))) and finite:
            raise self._fault(f"the coefficient {word[:60]} is not finite.")
        return number

    def _put(self, values: dict[str, float], pairs: list[str], *, finite: bool) -> None:
        for row, word in zip(pairs[::2], pairs[1::2], strict=True):
            if row not in self.rows:
                raise self._fault(f"there is no row {row!r} under ROWS.")
            if row in values:
                raise self._fault(f"an earlier line gives this entry of row {row!r} too.")
            values[row] = self._number(word, finite=finite or row == self.objective)
        if self.section == "RANGES":
            values.pop(self.objective or "", None)

    def _is_first_set(self, name: str) -> bool:
        if (first := self.sets.setdefault(self.section, name)) != name:
            note = f"line {self.line}: only the first set of {self.section}, {first!r}, is read."
            self.notes.setdefault(self.section, note)
        return first == name

    def _bound(self, kind: str, words: list[str]) -> None:
        lower, upper, values = _BOUNDS[kind]
        ends_in_column = values is not None and (len(words) == 1 or words[-1] in self.columns)
        if len(words) == 3 or not (ends_in_column or (values and words[0] not in self.columns)):
            number = self._number(words.pop(), finite=False)
            values = values or (number, number)
        if not words or values is None:
            raise self._fault("the bound names no column.")
        if len(words) == 1 or self._is_first_set(words[0]):
            j = self._column(words[-1])
            if lower:
                self.lower[j] = lower, values[0]
            if upper:
                self.upper[j] = upper, values[1]
            if "I" in lower + upper:
                self.marked.add(j)

    def _curvature(self, i: int, j: int, value: float) -> None:
        """QMATRIX holds both triangles, and the other sections either one."""
        place = min(i, j), max(i, j)
        if self.unmirrored.pop((j, i), None):
            if self.hessian[place] != value:
                raise self._fault("QMATRIX must be symmetric, and this entry's mirror differs.")
        elif place in self.hessian:
            raise self._fault("an earlier line gives this entry too, or its mirror image.")
        elif self.section == "QMATRIX" and i != j:
            self.unmirrored[i, j] = self.line
        self.hessian[place] = value

    def _finish(self) -> None:
        if self.section != "ENDATA":
            raise self._fault("the file ends without ENDATA, so it is cut short.")
        if not self.columns:
            raise self._fault("the file ends without a column.")
        if self.objective is not None and self.rows.get(self.objective, (0, ""))[1] != "N":
            raise self._fault(f"OBJNAME names {self.objective!r}, which is no row of type N.")
        for line in self.unmirrored.values():
            raise DamagedFileError(line, "QMATRIX holds both triangles, and this has no mirror.")
        for name, line in self.undeclared.items():
            if (self.columns[name],) * 2 not in self.hessian:
                raise DamagedFileError(line, f"there is no column {name!r} under COLUMNS.")
        for j, (_, value) in self.upper.items():
            if value < 0 and j not in self.lower:
                self.lower[j] = "LO", -math.inf
                self.notes["UP"] = "where the only bound is a negative upper one, the lower is -∞."
