"""The method's cones: each holds a slack and its multiplier, and steps them.

A `Direction` solves the linearised complementarity condition, slack × multiplier = target·I,
less Mehrotra's second-order term from the predictor.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt.algorithms.interior_point.programme import Block, inverse_congruence, symmetric_part

_LANCZOS_FROM_SIDE = 200


class Direction(NamedTuple):
    slack: Array
    multiplier: Array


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

    def load(self, centring: Any) -> Array:
        """`force` after a full step in which y stays put. `centring` is None in the predictor."""

    def direction(self, dy: Array, centring: Any) -> Direction:
        """Its own part of Newton's step."""

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        """The reciprocals of the longest steps that the slack and the multiplier allow."""

    def advanced(self, move: Direction, a: float, b: float) -> Self:
        """The cone after the step. Raises `LinAlgError` if that leaves its interior."""


@dataclass(frozen=True, eq=False)
class LinearCone:
    """Gy + s = h - residual, with s > 0 and multipliers z > 0."""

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
        return (-move.slack / self.s).max(initial=0.0), (-move.multiplier / self.z).max(initial=0.0)

    def advanced(self, move: Direction, a: float, b: float) -> "LinearCone":
        s, z = self.s + a * move.slack, self.z + b * move.multiplier
        return LinearCone(self.G, s, z, (1 - a) * self.residual, self.transposed)


@dataclass(frozen=True, eq=False)
class SemidefiniteCone:
    """One block, in the coordinates where its slack is the identity.

    There the multiplier X stays near μI, so it is well conditioned however small μ becomes, and
    the HKM direction needs no inverse. `frame` maps back: the true multiplier is frameᵀ·X·frame.
    `residual` is C - A(y) - I, and None once it has vanished.
    """

    block: Block
    X: Array
    root: Array
    frame: Array
    residual: Array | None

    columns = None

    @classmethod
    def start(cls, block: Block, y: Array, mu: float, shift: float) -> Self:
        S = block.constant - block.combine(y)
        identity = np.eye(len(S))
        if shift > 0:
            shift -= min(np.linalg.eigvalsh(S)[0], 0.0)
        L = la.cholesky(S + shift * identity, lower=True)
        frame = la.solve_triangular(L, identity, lower=True)
        residual = -shift * frame @ frame.T if shift > 0 else None
        return cls(block.rescaled(L), mu * identity, np.sqrt(mu) * identity, frame, residual)

    @property
    def degree(self) -> int:
        return len(self.X)

    @property
    def factor(self) -> Array:
        """V such that VVᵀ is the multiplier in the block's own coordinates."""
        return self.frame.T @ self.root

    def complementarity(self, move: Direction | None = None, a: float = 0, b: float = 0) -> float:
        if move is None:
            return float(np.trace(self.X))
        X = self.X + b * move.multiplier
        return float(np.trace(X) + a * np.einsum("ij,ij->", X, move.slack))

    def force(self) -> Array:
        return self.block.adjoint(self.X)

    def schur(self) -> Array:
        return self.block.schur(self.X, self.root)

    def centring(self, target: float, predictor: Direction) -> Array:
        T = symmetric_part(-predictor.multiplier @ predictor.slack)
        T[np.diag_indices_from(T)] += target
        return T

    def load(self, centring: Array | None) -> Array:
        if self.residual is not None:
            pull = -symmetric_part(self.X @ self.residual)
            return self.block.adjoint(pull if centring is None else pull + centring)
        if centring is None:
            return np.zeros(self.block.weights.shape[1])
        return self.block.adjoint(centring)

    def direction(self, dy: Array, centring: Array | None) -> Direction:
        dS = self.block.combine(-dy)
        if self.residual is not None:
            dS += self.residual
        dX = -self.X - symmetric_part(self.X @ dS)
        return Direction(dS, dX if centring is None else dX + centring)

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        return -_least_eigenvalue(move.slack), -_least_eigenvalue(move.multiplier, self.root)

    def advanced(self, move: Direction, a: float, b: float) -> "SemidefiniteCone":
        L = la.cholesky(np.eye(self.degree) + a * move.slack, lower=True)
        half = la.blas.dtrmm(1.0, L, self.X + b * move.multiplier, lower=True, trans_a=True)
        X = symmetric_part(la.blas.dtrmm(1.0, L, half, lower=True, side=True))
        root = la.cholesky(X, lower=True)
        frame = la.blas.dtrsm(1.0, L, self.frame, lower=True)
        residual = None
        if self.residual is not None and a < 1:
            residual = (1 - a) * inverse_congruence(L, self.residual)
        return SemidefiniteCone(self.block.rescaled(L), X, root, frame, residual)


def _least_eigenvalue(matrix: Array, root: Array | None = None) -> float:
    """λ_min(root⁻¹·matrix·root⁻ᵀ), to about a percent: the step is verified by Cholesky."""
    n = len(matrix)
    if n >= _LANCZOS_FROM_SIDE:

        def shifted(x: Array) -> Array:  # by -1, because ARPACK's tolerance is relative
            if root is None:
                return matrix @ x - x
            image = matrix @ la.blas.dtrsv(root, x, lower=True, trans=True)
            return np.asarray(la.blas.dtrsv(root, image, lower=True) - x)

        operator = LinearOperator((n, n), shifted, dtype=float)
        start = np.random.default_rng(0).standard_normal(n)
        try:
            least = eigsh(operator, 1, which="SA", v0=start, tol=3e-3, maxiter=20)[0][0]
            return float(least + 1)
        except ArpackError:
            pass
    scaled = matrix if root is None else inverse_congruence(root, matrix)
    return float(np.linalg.eigvalsh(scaled)[0])
