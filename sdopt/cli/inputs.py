"""The options with which commands read files, and the reading of data and models."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Parameter, validators

from sdopt.cli.messages import say, say_what_was_read, working
from sdopt.io.options import ReadOptions

if TYPE_CHECKING:
    from sdopt.io.dataset import Dataset
    from sdopt.io.graphs import Graph
    from sdopt.io.model_file import Saved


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
    pairs_from
        Read the ids in the pairs as row numbers, counted from 0 or from 1.
    """

    pairs_columns: str | None = None
    pairs_sheet: str | None = None
    pairs_encoding: str | None = None
    pairs_from: Literal[0, 1] | None = None


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """How to read a list of labels.

    Parameters
    ----------
    labels_columns
        The columns of the id and the class, as ID,CLASS.
    labels_sheet
        The sheet of an xlsx workbook that holds the labels.
    labels_encoding
        The text encoding of the labels, if it is not UTF-8, UTF-16 or Windows-1252.
    labels_from
        Read the ids in the labels as row numbers, counted from 0 or from 1.
    """

    labels_columns: str | None = None
    labels_sheet: str | None = None
    labels_encoding: str | None = None
    labels_from: Literal[0, 1] | None = None


InputFile: TypeAlias = Annotated[Path, Parameter(allow_leading_hyphen=True)]
InputFiles: TypeAlias = Annotated[list[Path] | None, Parameter(allow_leading_hyphen=True)]
Output: TypeAlias = Annotated[Path | None, Parameter(alias="-o")]
TimeLimit: TypeAlias = Annotated[float | None, Parameter(validator=validators.Number(gt=0))]
Seed: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=0))]
Reading: TypeAlias = Annotated[
    ReadOptions,
    Parameter(name="*", group="Reading the data", show_default=False, show_choices=False),
]
PairReading: TypeAlias = Annotated[PairOptions, Parameter(name="*", group="Reading the pairs")]
LabelReading: TypeAlias = Annotated[LabelOptions, Parameter(name="*", group="Reading the labels")]
AS_FOUND = ReadOptions()
PAIRS_AS_FOUND = PairOptions()
LABELS_AS_FOUND = LabelOptions()


def load_data(path: Path, options: ReadOptions, **settings: Any) -> "Dataset":
    """Read a data file as `read_dataset` does, and say what was read."""
    from sdopt.io.assembly import read_dataset

    with working(f"Reading {path}"):
        data = read_dataset(path, options, **settings)
    say_what_was_read(data)
    return data


def load_graph(path: Path, options: ReadOptions) -> "Graph":
    """Read a graph, and say what was read."""
    from sdopt.io.graphs import read_graph

    with working(f"Reading {path}"):
        graph = read_graph(path, **vars(options))
    say(f"{graph!r} ({graph.format})", *(f"  {note}" for note in graph.notes))
    return graph


def load_model_and_data(model: Path, path: Path, options: ReadOptions) -> tuple["Saved", "Dataset"]:
    """Read a model that gives labels, and a data file with the features that it was fitted on."""
    from sdopt.io.model_file import load_saved

    saved = load_saved(model)
    estimator, schema = saved.estimator, saved.schema
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{model} holds a {type(estimator).__name__}, which gives no labels.")
    takes_rows = saved.is_clusterer or (schema and schema.named and schema.bag is None)
    data = load_data(path, options, items="either" if takes_rows else "bags", like=saved.columns)
    if schema and schema.bag and data.sizes is None and options.bag is None:
        warnings.warn(
            f"{path} has no column {schema.bag!r}, so each row is labelled as a bag of its "
            "own. If another column names the bags, give it to --bag.",
            stacklevel=2,
        )
    return saved, data
