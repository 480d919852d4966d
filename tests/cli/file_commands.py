"""Runs the commands that read files, in this process."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from sdopt.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
MOLECULES, PAIRS = EXAMPLES / "molecules.csv", EXAMPLES / "pairs.csv"
NEW_MOLECULES, RINGS = EXAMPLES / "new_molecules.csv", EXAMPLES / "rings.csv"


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The message, which is the last line, with nothing on standard output."""
        assert self.status != 0 and self.out == ""
        return self.err.splitlines()[-1]


def sdopt(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(list(map(str, arguments)))
    return Outcome(status, out.getvalue(), err.getvalue())
