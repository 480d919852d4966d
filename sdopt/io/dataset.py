"""What the readers return."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.io.columns.schema import Schema
from sdopt.io.formats.sheet import Words
from sdopt.io.text.column_names import Role
from sdopt.io.text.messages import counted


class RowNumbers(list[str]):
    """The ids of items that have none in their file, so that a user may count them from 0 or 1."""

    @classmethod
    def up_to(cls, count: int) -> "RowNumbers":
        return cls([f"{number}" for number in range(1, count + 1)])


@dataclass(frozen=True)
class Column:
    """A column of the file, the role it was given, and what it holds or why it is left out."""

    name: str
    role: Role
    detail: str = ""
    missing: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The items of a file: its bags, or the rows of a plain table.

    Attributes
    ----------
    X
        One row for each instance, with each bag's rows together.
    ids
        Each item's id as typed, in order of first appearance; numbers from 1 where it has none.
    labels
        Each item's label, -1 or +1, and 0 where the cell is blank. None without a label column,
        or with more than two classes and no `positive`.
    classes
        Each item's class as typed, or None without a label column.
    positive
        The class that is +1.
    columns
        Each column's `name` and `role`.
    sizes
        The number of instances in each bag; None for a plain table.
    lines, instance_ids
        For each row of `X`, its line in the file, and its entry in the id column if there is one.
    source, format, notes
        The file's name and format, and what was skipped or assumed.
    """

    X: Array
    ids: list[str]
    labels: Indices | None
    classes: list[str] | None
    positive: str | None
    columns: tuple[Column, ...]
    sizes: Indices | None
    lines: Indices
    instance_ids: Words | None
    source: str
    format: str
    notes: tuple[str, ...]
    schema: Schema

    @cached_property
    def bags(self) -> list[Array]:
        """One (instances, features) view of `X` for each item."""
        return [self.X[start:stop] for start, stop in pairwise(self.bounds.tolist())]

    @property
    def bounds(self) -> Indices:
        """Item i has the rows from ``bounds[i]`` up to ``bounds[i + 1]``."""
        if self.sizes is None:
            return np.arange(len(self.X) + 1)
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `X`."""
        return self.schema.feature_names

    @property
    def counts(self) -> str:
        """The numbers of bags, instances and features, in words."""
        rows, width = self.X.shape
        items = counted(rows, "row")
        if self.sizes is not None:
            items = f"{counted(len(self.sizes), 'bag')}, {counted(rows, 'instance')}"
        return f"{items}, {counted(width, 'feature')}"

    def __repr__(self) -> str:
        roles = [f"{each.role}: {each.name}" for each in self.columns if each.role != "feature"]
        return "; ".join([f"{self.source}: {self.counts}", *roles])
