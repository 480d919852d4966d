"""The method's cones: each holds a slack and its multiplier, and steps them.

A `Direction` solves the linearised complementarity condition, slack × multiplier = target·I,
less Mehrotra's second-order term from the predictor.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt.algorithms.interior_point.blocks import Inequality
from sdopt.algorithms.interior_point.matrices import (
    cholesky,
    longest_step,
    symmetric_part,
    times_triangle,
    triangular_inverse,
)


class Direction(NamedTuple):
    slack: Array
    multiplier: Array
    dy: Any = None
    bend: Array | None = None
    """A step of length a adds a·slack - a²·bend to a block's slack, and a·dy to its point."""


class Cone(Protocol):
    """What the method asks of each. `a` and `b` are the step lengths of slack and multiplier."""

    @property
    def degree(self) -> float:
        """Its complementarity on the central path, divided by μ."""

    @property
    def columns(self) -> Indices | None:
        """The variables that `schur` is about, if not all."""

    def complementarity(self, move: Direction | None = None, a: float = 0, b: float = 0) -> float:
        """slack × multiplier, now or after a step."""

    def force(self) -> Array:
        """Its share of the Lagrangian's gradient."""

    def schur(self) -> Matrix:
        """How fast `force` grows with y along Newton's step: sparse or dense."""

    def centring(self, target: float, predictor: Direction) -> Any:
        """What the corrector adds to the predictor's equations."""

    def load(self, centring: Any) -> Array | float:
        """`force` after a full step in which y stays put. `centring` is None in the predictor."""

    def direction(self, dy: Array, centring: Any) -> Direction:
        """Its own part of Newton's step."""

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        """The reciprocals of the longest steps that the slack and the multiplier allow."""

    def advanced(self, move: Direction, a: float, b: float) -> Self:
        """The cone after the step. Raises `LinAlgError` if that leaves its interior."""


class Term(Cone, Protocol):
    """A part of the objective that keeps a state of its own, and steps it as a cone does."""

    @property
    def value(self) -> float:
        """Its share of the objective."""


@dataclass(frozen=True, eq=False)
class LinearCone:
    """Gy + s = h - residual, with s > 0 and multipliers z > 0. G is dense or CSR."""

    G: Matrix
    s: Array
    z: Array
    residual: Array
    transposed: Matrix

    columns = None

    @classmethod
    def start(cls, G: Matrix, h: Array, y: Array, mu: float, shift: float) -> Self:
        room = h - G @ y
        s = np.maximum(room, 0.0) + shift
        return cls(G, s, mu / s, room - s, G.T)

    def relaxed(self, stationarity: Array) -> "LinearCone":
        """With less of those multipliers that push harder than the rest of the gradient asks."""
        return replace(self, z=np.clip(self.z - self.G @ stationarity, self.z / 20, self.z))

    @property
    def degree(self) -> int:
        return len(self.s)

    def complementarity(self, move: Direction | None = None, a: float = 0, b: float = 0) -> float:
        if move is None:
            return float(self.s @ self.z)
        return float((self.s + a * move.slack) @ (self.z + b * move.multiplier))

    def force(self) -> Array:
        return np.asarray(self.transposed @ self.z)

    def schur(self) -> Matrix:
        G = self.G
        if isinstance(G, np.ndarray):
            return (self.transposed * (self.z / self.s)) @ G
        weighted = G.data * np.repeat(self.z / self.s, np.diff(G.indptr))
        return self.transposed @ sp.csr_array((weighted, G.indices, G.indptr), G.shape)

    def centring(self, target: float, predictor: Direction) -> Array:
        return (target - predictor.slack * predictor.multiplier) / self.s

    def load(self, centring: Array | None) -> Array:
        pull = -self.z / self.s * self.residual
        return np.asarray(self.transposed @ (pull if centring is None else pull + centring))

    def direction(self, dy: Array, centring: Array | None) -> Direction:
        ds = self.residual - self.G @ dy
        dz = -self.z - self.z / self.s * ds
        return Direction(ds, dz if centring is None else dz + centring)

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        return -(move.slack / self.s).min(initial=0.0), -(move.multiplier / self.z).min(initial=0.0)

    def advanced(self, move: Direction, a: float, b: float) -> "LinearCone":
        s, z = self.s + a * move.slack, self.z + b * move.multiplier
        return LinearCone(self.G, s, z, (1 - a) * self.residual, self.transposed)


@dataclass(frozen=True, eq=False)
class SemidefiniteCone:
    """One block, in the coordinates where its slack is the identity.

    There the multiplier X stays near μI, so it is well conditioned however small μ becomes, and
    the HKM direction needs no inverse. `frame` maps back: the true multiplier is frame·X·frameᵀ.
    X is rootᵀ·root. `residual` is S(y) - I, and None once it has vanished.
    """

    block: Inequality
    X: Array
    root: Array
    frame: Array
    residual: Array | None
    identity: Array

    @classmethod
    def start(cls, block: Inequality, y: Array, mu: float, shift: float) -> Self:
        S = block.slack(y)
        identity = np.eye(len(S))
        if shift > 0:
            shift -= min(np.linalg.eigvalsh(S)[0], 0.0)
        frame = triangular_inverse(cholesky(S + shift * identity))
        residual = -shift * frame.T @ frame if shift > 0 else None
        X, root = mu * identity, np.sqrt(mu) * identity
        return cls(block.moved(0 * y, frame), X, root, frame, residual, identity)

    @property
    def degree(self) -> int:
        return len(self.X)

    @property
    def columns(self) -> Indices | None:
        return self.block.columns

    @property
    def factor(self) -> Array:
        """V such that VVᵀ is the multiplier in the block's own coordinates."""
        return self.frame @ self.root.T

    def complementarity(self, move: Direction | None = None, a: float = 0, b: float = 0) -> float:
        if move is None:
            return float(self.X.trace())
        return float(np.vdot(self._slack(move, a), self._multiplier(move, b)))

    def force(self) -> Array:
        return self.block.adjoint(self.X)

    def schur(self) -> Array:
        return self.block.schur(self.X, self.root)

    def centring(self, target: float, predictor: Direction) -> Array:
        second_order = predictor.multiplier @ predictor.slack
        if predictor.bend is not None:
            second_order -= self.X @ predictor.bend
        return target * self.identity - symmetric_part(second_order)

    def load(self, centring: Array | None) -> Array | float:
        if self.residual is not None:
            pull = -symmetric_part(self.X @ self.residual)
            return self.block.adjoint(pull if centring is None else pull + centring)
        if centring is None:
            return 0.0
        return self.block.adjoint(centring)

    def direction(self, dy: Array, centring: Array | None) -> Direction:
        dS = self.block.combine(-dy)
        if self.residual is not None:
            dS += self.residual
        dX = -self.X - symmetric_part(self.X @ dS)
        return Direction(dS, dX if centring is None else dX + centring, dy, self.block.bend(dy))

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        a = longest_step(partial(self._slack, move))
        b = longest_step(partial(self._multiplier, move))
        return 1 / a, 1 / b

    def advanced(self, move: Direction, a: float, b: float) -> "SemidefiniteCone":
        R = cholesky(self._slack(move, a))
        half = times_triangle(self._multiplier(move, b), R, transposed=True)
        X = symmetric_part(times_triangle(half.T, R, transposed=True))
        T, residual = triangular_inverse(R), None
        if self.residual is not None and a < 1:
            residual = (1 - a) * symmetric_part(T.T @ self.residual @ T)
        frame = times_triangle(self.frame, T)
        block = self.block.moved(a * move.dy, T)
        return SemidefiniteCone(block, X, cholesky(X), frame, residual, self.identity)

    def _slack(self, move: Direction, a: float) -> Array:
        S = a * (move.slack if move.bend is None else move.slack - a * move.bend)
        S += self.identity
        return S

    def _multiplier(self, move: Direction, b: float) -> Array:
        X = b * move.multiplier
        X += self.X
        return X
