"""What every structure record offers: bounds on its optimum from any point."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from sdopt._base.arrays import Array

Point: TypeAlias = Mapping[str, Array]
"""Primal and dual values under the names that a record documents."""


@dataclass(frozen=True, eq=False)
class Certificate:
    """Bounds on a programme's optimum, each the objective of a feasible point.

    Attributes
    ----------
    lower, upper
        The optimum lies between them, up to rounding.
    floor
        The least denominator of `gap`, for programmes whose optimum can be zero.
    proven
        False where a bound rests on an iterative eigenvalue estimate.
    point
        The repaired primal and dual point that attains the bounds.
    """

    lower: float
    upper: float
    floor: float
    proven: bool = True
    point: Point = field(default_factory=dict, repr=False)

    @property
    def gap(self) -> float:
        """(upper - lower)/max(|upper|, |lower|, floor); infinite when a bound is missing."""
        return relative_gap(self.lower, self.upper, self.floor)


class Structure(Protocol):
    """A frozen record of the arrays that define a programme."""

    def certify(self, point: Point) -> Certificate:
        """Repair `point`, however poor or incomplete, and bound the optimum with it."""


@dataclass(frozen=True)
class Run:
    """What a structured algorithm returns: its best certificate, and the method that found it."""

    certificate: Certificate
    method: str


def relative_gap(lower: float, upper: float, floor: float) -> float:
    """The gap between two bounds. Bounds that cross show rounding error, and count as a gap."""
    if not (math.isfinite(lower) and math.isfinite(upper)):
        return math.inf
    if lower == upper:
        return 0.0
    return abs(upper - lower) / max(abs(upper), abs(lower), floor)
