"""A constraint with its multiplier: its term of the Lagrangian, and its own three conditions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, dense
from sdopt.checks.optimality.subproblems import optimum
from sdopt.solving.conic.cvxpy_internals import Equality, Inequality


@dataclass(frozen=True, eq=False)
class Priced(ABC):
    """A constraint whose variables hold the point. `price` is None if it has no multiplier."""

    name: str
    constraint: cp.Constraint
    price: Any

    @abstractmethod
    def term(self) -> cp.Expression:
        """What it adds to the Lagrangian of a minimisation."""

    @property
    @abstractmethod
    def slacks(self) -> tuple[Array, Array]:
        """How far inside it the point is, and the price along each of those distances."""

    @property
    def size(self) -> float:
        """The largest magnitude on either side."""
        return max(largest(side.value) for side in self.constraint.args)

    def violation(self) -> float:
        return float(np.max(-self.slacks[0], initial=0.0)) + 0.0

    @abstractmethod
    def dual_violation(self) -> float:
        """How far the multiplier is outside the dual cone."""

    def complementarity(self) -> float:
        """Σ|slack·price|, which is 0 at an optimum."""
        slacks, prices = self.slacks
        return float(np.abs(slacks[prices != 0] * prices[prices != 0]).sum())


class Equation(Priced):
    """h(x) = 0. Its multiplier is free, and it has no slack to pay for."""

    def term(self) -> cp.Expression:
        return _inner(self.price, self.constraint.expr)

    @cached_property
    def slacks(self) -> tuple[Array, Array]:
        miss = np.abs(dense(self.constraint.expr.value))
        return -miss, np.zeros(miss.shape)

    def dual_violation(self) -> float:
        return 0.0


class Entrywise(Priced):
    """g(x) ≤ 0 with a multiplier λ ≥ 0, entry by entry."""

    @property
    def _excess(self) -> cp.Expression:
        g = self.constraint.expr
        return -g if isinstance(self.constraint, cp.NonNeg) else g

    def term(self) -> cp.Expression:
        # A negative price would make it concave, and dual feasibility reports one.
        prices = self.price if self._excess.is_affine() else np.maximum(self.price, 0)
        return _inner(prices, self._excess)

    @cached_property
    def slacks(self) -> tuple[Array, Array]:
        slacks = -dense(self._excess.value)
        return slacks, np.broadcast_to(0.0 if self.price is None else self.price, slacks.shape)

    def dual_violation(self) -> float:
        return largest(np.minimum(self.price, 0))


class Semidefinite(Priced):
    """S(x) ⪰ 0 with a multiplier Z ⪰ 0. Its slacks are the eigenvalues of S."""

    def term(self) -> cp.Expression:
        return _inner(-symmetric(self.price), self.constraint.expr)

    @cached_property
    def slacks(self) -> tuple[Array, Array]:
        values, U = np.linalg.eigh(symmetric(dense(self.constraint.expr.value)))
        return values, 0 * values if self.price is None else np.sum(U * (self.price @ U), axis=-2)

    @property
    def size(self) -> float:
        return largest(self.slacks[0])

    def dual_violation(self) -> float:
        return largest(np.minimum(np.linalg.eigvalsh(symmetric(self.price)), 0))


class Conic(Priced):
    """Any other cone, taken as a whole, with a multiplier for each of its arguments."""

    def term(self) -> cp.Expression:
        return -sum(map(_inner, self.price, self.constraint.args))

    @cached_property
    def slacks(self) -> tuple[Array, Array]:
        if self.price is None:
            return np.array(np.nan), np.array(0.0)
        if not (price := largest(np.concatenate(self.price, axis=None))):
            return np.array(np.inf), np.array(0.0)
        return np.array(-self.term().value / price), np.array(price)

    def violation(self) -> float:
        cone, y = self._anew()
        x = np.concatenate([side.value for side in self.constraint.args], axis=None)
        return max(optimum(cp.Problem(cp.Minimize(cp.norm_inf(y - x)), [cone]))[0], 0.0)

    def dual_violation(self) -> float:
        """The most that the multiplier can be negative on the cone's unit ball."""
        cone, y = self._anew()
        z = np.concatenate(self.price, axis=None)
        return max(optimum(cp.Problem(cp.Maximize(-z @ y), [cone, cp.norm1(y) <= 1]))[0], 0.0)

    def _anew(self) -> tuple[cp.Constraint, cp.Expression]:
        """The same cone in new variables, and those as one vector."""
        sides = [cp.Variable(side.shape) for side in self.constraint.args]
        return self.constraint.copy(sides), cp.hstack([cp.vec(y, order="C") for y in sides])


def priced(name: str, constraint: cp.Constraint, price: Any) -> Priced:
    """The constraint as one of its kind."""
    if isinstance(constraint, Equality | cp.Zero):
        return Equation(name, constraint, _shaped(price, constraint))
    is_nonpos = type(constraint).__name__ == "NonPos"  # by name, since CVXPY means to remove it
    if is_nonpos or isinstance(constraint, Inequality | cp.NonNeg):
        return Entrywise(name, constraint, _shaped(price, constraint))
    if isinstance(constraint, cp.PSD):
        return Semidefinite(name, constraint, _shaped(price, constraint))
    prices = None if price is None else [*map(_shaped, price, constraint.args)]
    return Conic(name, constraint, prices)


def largest(values: Any) -> float:
    """The largest magnitude. An infinite bound does not count."""
    magnitudes = np.abs(dense(values))
    return float(np.max(magnitudes, initial=0.0, where=magnitudes != np.inf))


def symmetric(matrix: Array) -> Array:
    return (matrix + np.swapaxes(matrix, -1, -2)) / 2


def _shaped(price: Any, part: Any) -> Any:
    return None if price is None else np.reshape(price, part.shape)[()]


def _inner(price: Array, expression: cp.Expression) -> cp.Expression:
    return cp.sum(cp.multiply(price, expression))
