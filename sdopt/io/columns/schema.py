"""The record of how a file's columns became features."""

from collections.abc import Sequence
from dataclasses import dataclass

from sdopt.io.text.messages import listing

YES_NO = ("no", "yes")


@dataclass(frozen=True)
class Feature:
    """How one column becomes numbers.

    Attributes
    ----------
    name
        The column's name; f1, f2, ... where the file has none.
    categories
        Empty for a column of numbers. Two categories make one indicator, of the second; any
        other number makes one indicator for each.
    means
        The mean of each resulting feature, which fills missing cells on request.
    """

    name: str
    categories: tuple[str, ...] = ()
    means: tuple[float, ...] = ()

    @property
    def names(self) -> list[str]:
        """The names of the resulting features."""
        if self.categories in ((), YES_NO):
            return [self.name]
        return [f"{self.name}={self.categories[index]}" for index in self.indicated]

    @property
    def indicated(self) -> Sequence[int]:
        """The categories that have an indicator."""
        return [1] if len(self.categories) == 2 else range(len(self.categories))

    @property
    def kind(self) -> str:
        """What the column holds, in a few words."""
        if self.categories in ((), YES_NO):
            return "yes/no" if self.categories else "number"
        return f"categories {listing(list(self.categories), 4)}"


@dataclass(frozen=True)
class Schema:
    """How a file's columns became features, so that another file can be read the same way."""

    features: tuple[Feature, ...]
    named: bool
    bag: str | None = None
    label: str | None = None

    @property
    def feature_names(self) -> list[str]:
        """The names of the features, after encoding."""
        return [name for feature in self.features for name in feature.names]
