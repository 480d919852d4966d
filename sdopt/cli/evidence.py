"""What the user knows about the items: the answers of several files, as one list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sdopt._base.arrays import Indices
from sdopt.io.pairs import Answers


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
