"""The part of a model that no formulation claims, as a CVXPY problem of its own."""

import weakref
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.solving.composed.entries import Entries
from sdopt.solving.composed.recognition import Recognised
from sdopt.solving.conic.cvxpy_internals import Compiled, compile_again
from sdopt.solving.lmi.cost import require_room_to_compile


@dataclass(frozen=True, eq=False)
class Remainder:
    """A minimisation in which each link of each claim is a variable.

    Attributes
    ----------
    entries
        For each claim, the entries of its matrix that are read.
    links
        For each claim, its other links: the link itself, or a copy that is tied to it.
    rewritten
        The model's constraints that read a matrix, each with its counterpart in `problem`.
    """

    problem: cp.Problem
    entries: list[Entries | None]
    links: list[list[cp.Variable]]
    rewritten: list[tuple[cp.Constraint, cp.Constraint]]
    _compiled: list[Compiled] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, model: Recognised) -> "Remainder":
        """Kept from one solve to the next, so that a parametrised model is compiled once."""
        parts = [*(term for _, term in model.summands), *model.constraints]
        key = tuple(map(id, parts)), tuple(len(claim.links) for claim in model.claims)
        kept = _kept.setdefault(model.problem, {})
        if key not in kept:
            if len(kept) > 1:
                kept.clear()
            kept[key] = parts, cls._new(model)
        return kept[key][1]

    @classmethod
    def _new(cls, model: Recognised) -> Self:
        links = [[_as_variable(link) for link in claim.links] for claim in model.claims]
        ties = [
            variable == link
            for claim, variables in zip(model.claims, links, strict=True)
            for link, variable in zip(claim.links, variables, strict=True)
            if variable is not link
        ]
        parts = stated = [model.objective, *model.constraints, *ties]
        entries: list[Entries | None] = []
        for claim in model.claims:
            entries.append(found := None if claim.matrix is None else Entries(claim.matrix, parts))
            if found:
                parts = [_substituted(part, claim.matrix, found) for part in parts]
        objective, *constraints = parts

        # A link that nothing else mentions still needs its columns.
        mentioned = {id(variable) for part in parts for variable in part.variables()}
        needed = [*(v for each in links for v in each), *(e.vector for e in entries if e)]
        objective = sum((0 * cp.sum(v) for v in needed if id(v) not in mentioned), objective)
        rewritten = [(a, b) for a, b in zip(stated[1:], constraints, strict=True) if a is not b]
        return cls(cp.Problem(cp.Minimize(objective), constraints), entries, links, rewritten)

    def compile(self) -> Compiled:
        """Raises `TooLargeError` if there is no room."""
        if self.problem.parameters() or not self._compiled:
            require_room_to_compile(self.problem)
            self._compiled[:] = [compile_again(self.problem)]
        return self._compiled[0]

    def store(self, compiled: Compiled, x: Array, z: Array) -> None:
        """Leave a point in the variables and constraints. z is NaN where there is no dual."""
        compiled.store(compiled.solution(x, z), self.problem)
        for original, counterpart in self.rewritten:
            for dual, found in zip(
                original.dual_variables, counterpart.dual_variables, strict=True
            ):
                dual.save_value(found.value)
        if np.isnan(z).any():
            for constraint in (*self.problem.constraints, *(c for c, _ in self.rewritten)):
                for dual in constraint.dual_variables:
                    if dual.value is not None and np.isnan(dual.value).any():
                        dual.save_value(None)


_kept: weakref.WeakKeyDictionary[cp.Problem, dict[Hashable, tuple[Any, Remainder]]]
_kept = weakref.WeakKeyDictionary()


def _as_variable(link: cp.Expression) -> cp.Variable:
    is_whole = isinstance(link, cp.Variable) and link.ndim < 2 and not link.attributes["sparsity"]
    return link if is_whole else cp.Variable(link.shape)


def _substituted(part: Any, M: cp.Variable, entries: Entries) -> Any:
    return part.tree_copy(entries.substitutes) if any(v is M for v in part.variables()) else part
