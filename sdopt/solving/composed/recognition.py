"""Finds the formulations in a model, by the marks on their constraints and summands."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt.solving.component import Claim, Component, Key, mark_of
from sdopt.solving.conic.cvxpy_internals import (
    AddExpression,
    DivExpression,
    MulExpression,
    NegExpression,
)

Summand = tuple[Any, cp.Expression]
"""A coefficient, which is a number or an expression of parameters, and what it multiplies."""


@dataclass(frozen=True, eq=False)
class Member:
    """A formulation that is part of a model.

    Attributes
    ----------
    constraints
        All of its constraints by name, or none.
    weights
        The weight of each of its terms that is there whole, with the model as a minimisation.
    """

    component: Component
    constraints: Mapping[str, cp.Constraint]
    weights: Mapping[str, float]
    claim: Claim | None

    @property
    def parts(self) -> Mapping[str, Any]:
        return {**self.component.unknowns, **self.constraints}


@dataclass(frozen=True, eq=False)
class Recognised:
    """A model as a minimisation: its members, and the summands and constraints that none claims."""

    problem: cp.Problem
    members: list[Member]
    summands: list[Summand]
    constraints: list[cp.Constraint]

    @property
    def claims(self) -> list[Claim]:
        return [member.claim for member in self.members if member.claim]

    @property
    def objective(self) -> cp.Expression:
        """The sum of `summands`."""
        terms = [term if _is_one(factor) else factor * term for factor, term in self.summands]
        return AddExpression(terms) if terms else cp.Constant(0.0)

    def lone_member(self) -> tuple[Member, float, float] | None:
        """A member, a weight and a constant, if the objective is that of the member so scaled."""
        if len(self.members) != 1 or (member := self.members[0]).component.composed:
            return None
        own, key = member.component.own_weights, member.component.key
        ratios = {member.weights.get(term, 0.0) / weight for term, weight in own.items()}
        others = [s for s in _summands_of(self.problem) if not _is_in(s[1], key, own)]
        whole = len(member.constraints) == len(member.component.constraints)
        if (
            not whole
            or len(ratios) > 1
            or min(ratios) <= 0
            or any(t.variables() for _, t in others)
        ):
            return None
        return member, min(ratios), sum(_number(f) * _number(term) for f, term in others)


def recognise(problem: cp.Problem, *, claiming: bool = True) -> Recognised:
    """Split a convex problem. Without `claiming`, all of it is left to the remainder."""
    summands = _summands_of(problem)
    constraints = list({id(constraint): constraint for constraint in problem.constraints}.values())
    components: dict[Key, Component] = {}
    named: dict[Key, dict[str, cp.Constraint]] = defaultdict(dict)
    factors: dict[tuple[Key, str, int], float] = defaultdict(float)
    for factor, part in [*summands, *((None, constraint) for constraint in constraints)]:
        if mark := mark_of(part):
            components |= {mark.key: mark.component} if mark.component else {}
            if factor is None:
                named[mark.key][mark.name] = part
            else:
                factors[mark.key, mark.name, mark.index] += _number(factor)

    members = []
    for key, component in components.items():
        weights = {}
        for term, count in component.summands.items():
            first, *others = (factors[key, term, index] for index in range(count))
            if first and all(math.isclose(first, other, rel_tol=1e-15) for other in others):
                weights[term] = first
        own = named[key] if len(named[key]) == len(component.constraints) else {}
        claim = component.claim(weights, constrained=bool(own)) if claiming else None
        if claim:
            taken = {term for term in claim.terms if term in weights}
            rest = [summand for summand in summands if not _is_in(summand[1], key, taken)]
            held = {id(own[name]) for name in claim.constraints}
            left = [constraint for constraint in constraints if id(constraint) not in held]
            if _mention([*(term for _, term in rest), *left], claim.private):
                claim = None
            else:
                summands, constraints = rest, [*left, *claim.instead]
        members.append(Member(component, own, weights, claim))
    return Recognised(problem, members, summands, constraints)


def _summands_of(problem: cp.Problem) -> list[Summand]:
    sign = 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0
    return list(_summands(sign, problem.objective.expr))


def _summands(factor: Any, node: cp.Expression) -> Iterator[Summand]:
    """Sums and multiples are opened, as far as needed to lay the marked summands bare."""
    inner: list[Summand] = []
    if not mark_of(node) and node.shape == () and all(arg.shape == () for arg in node.args):
        if isinstance(node, AddExpression):
            inner = [(factor, arg) for arg in node.args]
        elif isinstance(node, NegExpression):
            inner = [(-factor, node.args[0])]
        elif isinstance(node, DivExpression) and not node.args[1].variables():
            inner = [(factor / _coefficient(node.args[1]), node.args[0])]
        elif isinstance(node, MulExpression):
            constant, other = sorted(node.args, key=lambda arg: bool(arg.variables()))
            inner = [] if constant.variables() else [(factor * _coefficient(constant), other)]
    opened = [summand for each in inner for summand in _summands(*each)]
    yield from opened if any(mark_of(term) for _, term in opened) else [(factor, node)]


def _coefficient(constant: cp.Expression) -> Any:
    return constant if constant.parameters() else _number(constant)


def _number(value: Any) -> float:
    return float(np.real(np.sum(value.value if isinstance(value, cp.Expression) else value)))


def _is_one(factor: Any) -> bool:
    return isinstance(factor, float) and factor == 1


def _is_in(node: cp.Expression, key: Key, terms: Any) -> bool:
    return (mark := mark_of(node)) is not None and mark.key is key and mark.name in terms


def _mention(parts: list[Any], variables: Any) -> bool:
    sought = {id(variable) for variable in variables}
    return bool(sought) and any(id(v) in sought for part in parts for v in part.variables())
