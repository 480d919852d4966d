"""Second-order cones for the interior-point method, all at once, in Nesterov and Todd's scaling."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt.algorithms.interior_point.cones import Direction


@dataclass(frozen=True, eq=False)
class Jordan:
    """The algebra of cones {(t, u): ‖u‖ ≤ t} of these sizes, laid end to end."""

    sizes: Indices

    @cached_property
    def heads(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def identity(self) -> Array:
        e = np.zeros(self.sizes.sum())
        e[self.heads] = 1.0
        return e

    @cached_property
    def J(self) -> Array:
        return 2 * self.identity - 1

    def spread(self, values: Array) -> Array:
        """One value for each cone, repeated in each of its rows."""
        return np.repeat(values, self.sizes)

    def head(self, u: Array) -> Array:
        return self.spread(u[self.heads])

    def dot(self, u: Array, v: Array) -> Array:
        return self.spread(np.add.reduceat(u * v, self.heads))

    def radius(self, u: Array) -> Array:
        return np.sqrt(self.dot(u * (1 - self.identity), u))

    def root_determinant(self, u: Array) -> Array:
        t, radius = self.head(u), self.radius(u)
        return np.asarray(np.sqrt((t - radius) * (t + radius)))

    def product(self, u: Array, v: Array) -> Array:
        return np.where(self.identity, self.dot(u, v), self.head(u) * v + self.head(v) * u)

    def quotient(self, v: Array, u: Array) -> Array:
        """The x with u∘x = v."""
        first = self.dot(self.J * u, v) / self.root_determinant(u) ** 2
        return np.where(self.identity, first, (v - first * u) / self.head(u))

    def boost(self, w: Array, u: Array) -> Array:
        """u under the hyperbolic rotation that takes the identity to w, of determinant 1."""
        first = self.dot(w, u)
        return np.where(self.identity, first, u + (first + self.head(u)) / (1 + self.head(w)) * w)

    def shrinkage(self, u: Array, du: Array) -> float:
        """The reciprocal of the longest step from u along du."""
        size = self.root_determinant(u)
        seen = self.boost(self.J * u / size, du) / size
        return float((self.radius(seen) - self.head(seen)).max())


@dataclass(frozen=True, eq=False)
class SecondOrderCone:
    """Gy + s = h - residual, with the slack s and the multiplier z inside the cones."""

    algebra: Jordan
    G: Matrix
    s: Array
    z: Array
    residual: Array

    columns = None

    @classmethod
    def start(cls, sizes: Indices, G: Matrix, h: Array, y: Array, mu: float, shift: float) -> Self:
        algebra, room = Jordan(sizes), h - G @ y
        lack = np.maximum(algebra.radius(room) * 1.1 - algebra.head(room), 0.0)
        s = room + (lack + shift) * algebra.identity
        return cls(algebra, G, s, mu * algebra.J * s / algebra.root_determinant(s) ** 2, room - s)

    @cached_property
    def _scaling(self) -> tuple[Array, Array]:
        """w and η: the map W = η·boost(w, ·) has Wz = W⁻¹s."""
        algebra = self.algebra
        s_size, z_size = algebra.root_determinant(self.s), algebra.root_determinant(self.z)
        s, z = self.s / s_size, self.z / z_size
        return (s + algebra.J * z) / np.sqrt(2 + 2 * algebra.dot(s, z)), np.sqrt(s_size / z_size)

    def _scale(self, u: Array) -> Array:
        w, eta = self._scaling
        return eta * self.algebra.boost(w, u)

    def _unscale(self, u: Array) -> Array:
        w, eta = self._scaling
        return self.algebra.boost(self.algebra.J * w, u) / eta

    @property
    def degree(self) -> int:
        return len(self.algebra.sizes)

    def complementarity(self, move: Direction | None = None, a: float = 0, b: float = 0) -> float:
        if move is None:
            return float(self.s @ self.z)
        return float((self.s + a * move.slack) @ (self.z + b * move.multiplier))

    def force(self) -> Array:
        return np.asarray(self.G.T @ self.z)

    def schur(self) -> Matrix:
        """GᵀW⁻²G, where each cone's W⁻² is (2·Jw(Jw)ᵀ - J)/η²."""
        (w, eta), J, rows = self._scaling, self.algebra.J, np.arange(len(self.s))
        axes = sp.csr_array((J * w / eta, rows, np.append(self.algebra.heads, len(rows)))) @ self.G
        return 2 * axes.T @ axes - self.G.T @ (sp.diags_array(J / eta**2) @ self.G)

    def centring(self, target: float, predictor: Direction) -> Array:
        algebra = self.algebra
        curve = algebra.product(self._unscale(predictor.slack), self._scale(predictor.multiplier))
        wanted = target * algebra.identity - curve
        return self._unscale(algebra.quotient(wanted, self._scale(self.z)))

    def load(self, centring: Array | None) -> Array:
        pull = -self._unscale(self._unscale(self.residual))
        return np.asarray(self.G.T @ (pull if centring is None else pull + centring))

    def direction(self, dy: Array, centring: Array | None) -> Direction:
        ds = self.residual - self.G @ dy
        dz = -self.z - self._unscale(self._unscale(ds))
        return Direction(ds, dz if centring is None else dz + centring)

    def shrinkage(self, move: Direction) -> tuple[float, float]:
        shrinkage = self.algebra.shrinkage
        return shrinkage(self.s, move.slack), shrinkage(self.z, move.multiplier)

    def advanced(self, move: Direction, a: float, b: float) -> Self:
        s, z = self.s + a * move.slack, self.z + b * move.multiplier
        return replace(self, s=s, z=z, residual=(1 - a) * self.residual)
