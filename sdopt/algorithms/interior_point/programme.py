"""The programmes that the interior-point method solves.

    minimise    f(y)
    subject to  C - Σ y_i A_i ⪰ 0   for each block,    h - Gy ∈ K,    Ey = d

K is linear and second-order cones, and f is convex. Each A_i is a few outer products, or else one
of a few dense matrices; that is what makes a step cost O(n³), where a general solver pays O(n⁴) or
O(n⁶).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix


class Objective(Protocol):
    """A smooth convex function to minimise."""

    def expand(self, y: Array) -> tuple[float, Array, Matrix | None]:
        """Its value, gradient and Hessian at y. The Hessian is None if it is linear."""


@dataclass(frozen=True, eq=False)
class Quadratic:
    """cᵀy + ½ yᵀPy."""

    c: Array
    P: Matrix | None = None

    def expand(self, y: Array) -> tuple[float, Array, Matrix | None]:
        slope = self.c if self.P is None else self.c + self.P @ y
        return float((self.c + slope) @ y / 2), slope, self.P


@dataclass(frozen=True, eq=False)
class Block:
    """The inequality C - A(y) ⪰ 0, with

        A(y) = Σ_k (Wy)_k · sym(u_left[k] u_right[k]ᵀ) + Σ_i y_i D_i.

    Attributes
    ----------
    constant
        C, of side n.
    vectors
        The u's, as the columns of an (n, p) array. Terms may share them.
    left, right
        The two vectors of each term.
    weights
        W, sparse, with a row for each term and a column for each variable.
    dense
        D_i by variable, for the coefficients that are not of low rank.
    """

    constant: Array
    vectors: Array
    left: Indices
    right: Indices
    weights: Matrix
    dense: Mapping[int, Array] = field(default_factory=dict)

    @classmethod
    def of_squares(
        cls, constant: Array, vectors: Array, dense: Mapping[int, Array] | None = None
    ) -> "Block":
        """The block whose first coefficients are u_i u_iᵀ, and whose others are `dense`."""
        terms = np.arange(vectors.shape[1])
        weights = sp.eye_array(len(terms), len(terms) + len(dense or {}), format="csr")
        return cls(constant, vectors, terms, terms, weights, dense or {})

    def combine(self, y: Array) -> Array:
        """A(y)."""
        U = self.vectors
        middle = sp.csr_array((self.weights @ y, (self.left, self.right)), (U.shape[1],) * 2)
        total = symmetric_part(U @ (middle @ U.T))
        for i, D in self.dense.items():
            total += y[i] * D
        return total

    def adjoint(self, X: Array) -> Array:
        """The vector of tr(A_i X), for a symmetric X."""
        rows = self.vectors.T
        terms = np.einsum("ki,ki->k", rows[self.left], (rows @ X)[self.right])
        traces: Array = self.weights.T @ terms
        for i, D in self.dense.items():
            traces[i] += np.einsum("ij,ij->", D, X)
        return traces

    def schur(self, X: Array, root: Array) -> Array:
        """The matrix of tr(A_i X A_j), where X = root·rootᵀ and `root` is lower triangular."""
        U, a, b = self.vectors, self.left, self.right
        half = la.blas.dtrmm(1.0, root, U, lower=True, trans_a=True)
        P, Q = half.T @ half, U.T @ U
        if np.array_equal(a, b):
            terms = (P * Q)[a][:, a]
        else:
            Pa, Pb, Qa, Qb = P[a], P[b], Q[a], Q[b]
            crossed = Pa[:, b] * Qb[:, a]
            terms = (Pa[:, a] * Qb[:, b] + Pb[:, b] * Qa[:, a] + crossed + crossed.T) / 4
        H: Array = self.weights.T @ (self.weights.T @ terms).T
        low_rank = replace(self, dense={})
        for j, D in self.dense.items():
            product = symmetric_part(X @ D)
            mixed = low_rank.adjoint(product)
            H[j] += mixed
            H[:, j] += mixed
            for i, other in self.dense.items():
                H[i, j] += np.einsum("ij,ij->", other, product)
        return H

    def rescaled(self, L: Array) -> "Block":
        """The same coefficients as L⁻¹ A_i L⁻ᵀ, for a lower triangular L. C is left alone."""
        vectors = la.blas.dtrsm(1.0, L, self.vectors, lower=True)
        dense = {i: inverse_congruence(L, D) for i, D in self.dense.items()}
        return replace(self, vectors=vectors, dense=dense)


@dataclass(frozen=True, eq=False)
class LmiProgramme:
    """An objective, semidefinite blocks, Gy ≤ h and Ey = d. G and E are sparse, maybe empty.

    The last rows of G and h belong to second-order cones of the sizes in `second_order`.
    """

    objective: Objective
    blocks: Sequence[Block]
    G: Matrix
    h: Array
    E: Matrix | None = None
    d: Array | None = None
    second_order: Sequence[int] = ()


def box(lower: Array, upper: Array) -> tuple[Matrix, Array]:
    """G and h for lower ≤ y ≤ upper, without the infinite bounds."""
    identity = sp.eye_array(len(lower), format="csr")
    h = np.concatenate([-lower, upper])
    finite = np.isfinite(h)
    return sp.vstack([-identity, identity], format="csr")[finite], h[finite]


def symmetric_part(matrix: Array) -> Array:
    """(M + Mᵀ)/2."""
    total = matrix + matrix.T
    total *= 0.5
    return total


def inverse_congruence(L: Array, matrix: Array) -> Array:
    """L⁻¹ M L⁻ᵀ for a symmetric M and a lower triangular L."""
    triangle = np.tril(la.lapack.dsygst(matrix, L, lower=True)[0])
    return np.asarray(triangle + np.tril(triangle, -1).T)
