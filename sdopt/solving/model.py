"""`Model`: all that `solve` knows of a formulation.

A model has two faces. To CVXPY it is a problem with named *parts*. To its own solver and
certificate it is a *record* of arrays, and a solution is a *point*: more arrays, by name.
`to_point` and `from_point` translate between the two.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard

import cvxpy as cp

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Certificate, Point, Run, Structure
from sdopt.solving.backend import Answer
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.result import Gram

Part: TypeAlias = Any
"""A CVXPY variable, expression or constraint."""

Values: TypeAlias = Mapping[str, Array | Gram]
"""Values of variables and duals of constraints, by part name."""

SDPA_FILE = "SDPA file"
"""The name under which `best_form` is asked on behalf of the solvers that read such files."""


@dataclass(frozen=True, eq=False)
class Form:
    """A problem with the model's optimum, and the record's point once that problem is solved."""

    problem: cp.Problem
    point: Callable[[], Point]


@dataclass(frozen=True, eq=False)
class ConicForm:
    """The same for `SDPA_FILE`, compiled already. Its point is made from a solver's x and z."""

    programme: ConicProgramme
    point: Callable[[Array, Array], Point]


@dataclass(frozen=True, kw_only=True)
class RecordAnswer(Answer):
    """An answer as a point of the model's record, with its certificate if that is at hand."""

    point: Point
    certificate: Certificate | None = None


class Model(cp.Problem):
    """A CVXPY problem that a record describes, unless it is `composed`."""

    name: str
    composed: bool

    @property
    @abstractmethod
    def parts(self) -> Mapping[str, Part]:
        """Its variables, expressions and constraints by name."""

    @property
    @abstractmethod
    def structure(self) -> Structure:
        """The record: the read-only arrays that define it, at its parameters' current values."""

    @abstractmethod
    def solve_structured(self, budget: Budget) -> Run:
        """Run the fast algorithm on the record."""

    @abstractmethod
    def to_point(self, values: Values) -> Point:
        """The record's point from parts' values, any of which may be missing."""

    @abstractmethod
    def from_point(self, point: Point) -> Values:
        """The value of every variable and the dual of every constraint at a certified point."""

    @abstractmethod
    def best_form(self, solver: str) -> Form | ConicForm | None:
        """The form that suits this solver better than the model as written, if there is one."""


def has_structure(problem: cp.Problem) -> TypeGuard[Model]:
    """Whether a record describes the whole of this problem."""
    return isinstance(problem, Model) and not problem.composed
