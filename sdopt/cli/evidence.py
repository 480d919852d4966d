"""What the user knows about the items: the answers in any number of files, and labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from sdopt._base.arrays import Indices
from sdopt.cli.inputs import LabelOptions, PairOptions
from sdopt.cli.messages import say, tally, working
from sdopt.io.dataset import Dataset
from sdopt.io.labels import names_a_class, read_label_list
from sdopt.io.pairs import Answers, read_pairs
from sdopt.io.text.messages import counted

if TYPE_CHECKING:
    from sdopt.io.graphs import Graph


@dataclass(frozen=True, eq=False)
class AllAnswers:
    """The fields of `Answers`, and for each answer its file in `sources`. There may be none."""

    pairs: Indices
    similar: NDArray[np.bool_]
    chosen: NDArray[np.bool_]
    lines: Indices
    files: Indices
    sources: list[str]
    skipped: int

    @classmethod
    def of(cls, files: Sequence[Answers]) -> Self:
        return cls(
            np.vstack([np.empty((0, 2), np.intp), *(each.pairs for each in files)]),
            np.hstack([np.empty(0, bool), *(each.similar for each in files)]),
            np.hstack([np.empty(0, bool), *(each.chosen for each in files)]),
            np.hstack([np.empty(0, np.intp), *(each.lines for each in files)]),
            np.repeat(np.arange(len(files)), [len(each.lines) for each in files]),
            [each.source for each in files],
            sum(each.skipped for each in files),
        )

    def __len__(self) -> int:
        return len(self.similar)

    def at_random(self) -> Self:
        """Without the pairs that a model chose."""
        fields = ("pairs", "similar", "chosen", "lines", "files")
        return replace(self, **{name: getattr(self, name)[~self.chosen] for name in fields})

    def place(self, answer: int) -> str:
        """Where an answer stands, with its file if there are several."""
        source = f"{self.sources[self.files[answer]]}, " if len(self.sources) > 1 else ""
        return f"{source}line {self.lines[answer]}"

    def line(self, answer: int) -> int | str:
        """The same, but only the line's number if there is one file."""
        return self.place(answer) if len(self.sources) > 1 else int(self.lines[answer])


def load_answers(paths: Sequence[Path], ids: list[str], options: PairOptions) -> AllAnswers:
    """Read the answers in each file, and say what was read."""
    files = []
    for number, path in enumerate(paths):
        if path.resolve() in map(Path.resolve, paths[:number]):
            raise ValueError(f"--pairs {path} is given twice, so it would count double: drop one.")
        with working(f"Reading {path}"):
            answers = read_pairs(path, ids, **_keywords(options))
        say(repr(answers).replace("; ids", "\n  ids").replace("; answer", "\n  answer"))
        files.append(answers)
    return AllAnswers.of(files)


def load_labels(
    path: Path, data: "Dataset | Graph", data_path: Path, options: LabelOptions
) -> dict[int, str]:
    """The class of each labelled item, from a list or from the data's own label column."""
    if not path.exists() and not path.suffix:
        raise ValueError(
            f"--labels takes a file, and there is none named {path}. To learn from a column of "
            f"the data, give --label {path} --labels {data_path}."
        )
    if path.resolve() == data_path.resolve() and options.labels_sheet is None:
        labels, columns = _own_labels(data, options), ""
        skipped = len(data.ids) - len(labels)
    else:
        with working(f"Reading {path}"):
            found = read_label_list(path, data.ids, **_keywords(options))
        labels = dict(zip(found.rows.tolist(), found.classes, strict=True))
        columns, skipped = "id: {}; class: {}; ".format(*found.columns), found.skipped
    say(
        f"{path}: {counted(len(labels), 'label')}: {tally(Counter(labels.values()))}",
        f"  {columns}{skipped:,} blank or unsure skipped",
    )
    return labels


def _own_labels(data: "Dataset | Graph", options: LabelOptions) -> dict[int, str]:
    if options.labels_columns:
        raise ValueError(
            f"{data.source} holds the data too: name its column of classes with --label, which "
            "keeps it out of the features, and leave out --labels-columns."
        )
    classes = data.classes if isinstance(data, Dataset) else None
    known = set(filter(names_a_class, set(classes or ())))
    if not (classes and known):
        raise ValueError(
            f"{data.source} has no labels: name their column with --label, or their sheet with "
            "--labels-sheet."
        )
    return {item: name for item, name in enumerate(classes) if name in known}


def _keywords(options: PairOptions | LabelOptions) -> dict[str, Any]:
    """The options as both readers take them."""
    columns, sheet, encoding, start = astuple(options)
    return {"columns": columns or (), "sheet": sheet, "encoding": encoding, "count_from": start}
