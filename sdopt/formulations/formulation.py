"""`Formulation`: a CVXPY problem with named parts and a structure record."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.solving.result import Gram, Result
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point, Run, Structure

Part: TypeAlias = Any
"""A CVXPY variable, expression or constraint."""

Values: TypeAlias = Mapping[str, Array | Gram]
"""Values of variables and duals of constraints, by part name."""


class Formulation(cp.Problem):
    """One of the papers' programmes: a `cvxpy.Problem` with named parts.

    The factories (`sd_squared`, `gmmc`, ...) make these. Each part is an attribute, such as
    ``f.w`` or ``f.lmi``. Sums, multiples and copies are plain problems, so a changed model is
    never mistaken for the original.

    Attributes
    ----------
    name : str
        The factory that made it.
    parts : mapping
        Its variables, expressions and constraints by name.
    composed : bool
        True when the caller's own expression stands in for a variable. `structure` then no longer
        describes the whole problem, which is solved like any other composed model.
    """

    def __init__(
        self,
        name: str,
        objective: cp.Minimize | cp.Maximize,
        constraints: Mapping[str, cp.Constraint],
        expressions: Mapping[str, cp.Expression],
        *,
        composed: bool = False,
    ) -> None:
        super().__init__(objective, list(constraints.values()))
        self.name = name
        self.composed = composed
        self._parts = {**expressions, **constraints}
        self.__dict__.update(self._parts)
        for label, constraint in constraints.items():
            constraint.label = label  # so that a larger model's result knows it by name too

    @property
    def parts(self) -> Mapping[str, Part]:
        return MappingProxyType(self._parts)

    @property
    @abstractmethod
    def structure(self) -> Structure:
        """The read-only arrays that define the programme, at its parameters' current values."""

    @abstractmethod
    def scores(self, result: Result) -> Array:
        """One real score for each bag or point, from its own result or a larger model's."""

    def labels(self, result: Result) -> Indices:
        """The signs of `scores`, as -1 and +1."""
        if not isinstance(result, Result):
            raise TypeError(
                f"labels takes the Result of sdopt.solve(f), not a {type(result).__name__}."
            )
        return np.where(self.scores(result) >= 0, 1, -1)

    def solve(self, solver: Any = None, **arguments: Any) -> float:
        """Solve through `sdopt.solve` and return the optimal value, as CVXPY's method does.

        Keywords that `sdopt.solve` does not take go to the named solver as its options.
        """
        from sdopt.solving.driver import solve_like_cvxpy

        return solve_like_cvxpy(self, solver, arguments)

    @abstractmethod
    def _to_point(self, values: Values) -> Point:
        """The record's point from parts' values, any of which may be missing."""

    @abstractmethod
    def _from_point(self, point: Point) -> Values:
        """The value of every variable and the dual of every constraint at a certified point."""

    @abstractmethod
    def _solve_structured(self, budget: Budget) -> Run:
        """Run the fast algorithm for `structure`."""

    def copy(self, args: Any = None, id_objects: Any = None) -> cp.Problem:
        """A plain problem with the same objective and constraints."""
        return cp.Problem(*(self.args if args is None else args))

    def __add__(self, other: Any) -> cp.Problem:
        if isinstance(other, cp.Expression | cp.Constraint | list):
            raise TypeError(
                "Only problems add to a problem: use sdopt.compose(f, penalty=, constraints=)."
            )
        return super().__add__(other)

    def __copy__(self) -> cp.Problem:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> cp.Problem:
        return copy.deepcopy(self.copy(), memo)

    def __repr__(self) -> str:
        return f"<Formulation {self.name} with parts {', '.join(self._parts)}>"
