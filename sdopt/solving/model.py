"""`Model`: all that `solve` knows of a formulation."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeGuard

import cvxpy as cp

from sdopt._base.arrays import Array
from sdopt.algorithms.certificate import Certificate, Point
from sdopt.solving.backend import Answer
from sdopt.solving.component import Component, Part
from sdopt.solving.conic.programme import ConicProgramme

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
    """A CVXPY problem that its component's record describes, unless it is `composed`."""

    name: str
    component: Component
    composed: bool

    @property
    @abstractmethod
    def parts(self) -> Mapping[str, Part]:
        """Its variables, expressions and constraints by name."""

    @abstractmethod
    def best_form(self, solver: str) -> Form | ConicForm | None:
        """The form that suits this solver better than the model as written, if there is one."""


def has_structure(problem: cp.Problem) -> TypeGuard[Model]:
    """Whether a record describes the whole of this problem."""
    return isinstance(problem, Model) and not problem.composed
