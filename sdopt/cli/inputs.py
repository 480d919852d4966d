"""The options with which commands read files, and the reading itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from cyclopts import Parameter, validators

from sdopt.cli.messages import say, say_what_was_read, working
from sdopt.io.options import ReadOptions

if TYPE_CHECKING:
    from sdopt.io.dataset import Dataset
    from sdopt.io.pairs import Answers


@dataclass(frozen=True, kw_only=True)
class PairOptions:
    """How to read a list of pairs.

    Parameters
    ----------
    pairs_columns
        The columns of the two ids and the answer, as FIRST,SECOND,ANSWER.
    pairs_sheet
        The sheet of an xlsx workbook that holds the pairs.
    pairs_encoding
        The text encoding of the pairs, if it is not UTF-8, UTF-16 or Windows-1252.
    """

    pairs_columns: str | None = None
    pairs_sheet: str | None = None
    pairs_encoding: str | None = None


InputFile: TypeAlias = Annotated[Path, Parameter(allow_leading_hyphen=True)]
Output: TypeAlias = Annotated[Path | None, Parameter(alias="-o")]
TimeLimit: TypeAlias = Annotated[float | None, Parameter(validator=validators.Number(gt=0))]
Seed: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=0))]
Reading: TypeAlias = Annotated[
    ReadOptions,
    Parameter(name="*", group="Reading the data", show_default=False, show_choices=False),
]
PairReading: TypeAlias = Annotated[PairOptions, Parameter(name="*", group="Reading the pairs")]
AS_FOUND = ReadOptions()
PAIRS_AS_FOUND = PairOptions()


def load_data(path: Path, options: ReadOptions, **settings: Any) -> "Dataset":
    """Read a data file as `read_dataset` does, and say what was read."""
    from sdopt.io.assembly import read_dataset

    with working(f"Reading {path}"):
        data = read_dataset(path, options, **settings)
    say_what_was_read(data)
    return data


def load_answers(path: Path, data: "Dataset", options: PairOptions) -> "Answers":
    """Read the answers about `data`, and say what was read."""
    from sdopt.io.pairs import read_pairs

    with working(f"Reading {path}"):
        answers = read_pairs(
            path,
            data.ids,
            columns=options.pairs_columns or (),
            sheet=options.pairs_sheet,
            encoding=options.pairs_encoding,
        )
    say(repr(answers).replace("; ids", "\n  ids").replace("; answer", "\n  answer"))
    return answers
