"""GMMC as Valizadegan and Jin's slides define it, transcribed without any of sdopt's code.

The checks compare sdopt with these definitions, which are written for clarity and not for speed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.linalg as la
from scipy.optimize import nnls

from sdopt._base.arrays import Array
from sdopt.checks.clustering import draw_kernel, features, labellings
from sdopt.checks.draw import Draw
from sdopt.checks.optima import optimum

OPERATORS = ("inverse", "laplacian", "normalized")


def laplacian(K: Array) -> Array:
    """L(K) = D(K) - K."""
    return np.asarray(np.diag(K.sum(axis=1)) - K)


def least_eigenvalue(A: Array) -> float:
    return float(la.eigvalsh(A)[0])


def min_quadratic_form(A: Array, y: Array) -> float:
    """min zᵀAz over z = (e + ν)∘y with ν ≥ 0."""
    root = features(A).T * y
    return float(nnls(root, -root.sum(axis=1))[1] ** 2)


def brute_force(A: Array) -> float:
    """min zᵀAz subject to z_i² ≥ 1, by trying every sign pattern."""
    return min(min_quadratic_form(A, y) for y in labellings(len(A)))


def with_bias(Q: Array, C_e: float, e0: Array | None = None) -> Array:
    """PᵀQP + C_e·e₀e₀ᵀ with P = (I, e). By default e₀ = (e; 0)."""
    n = len(Q)
    P = np.column_stack([np.eye(n), np.ones(n)])
    e0 = np.append(np.ones(n), 0) if e0 is None else e0
    return P.T @ Q @ P + C_e * np.outer(e0, e0)


def dual_of_dual(A: Array, n: int, C_delta: float = np.inf) -> tuple[float, Array]:
    """min tr(AM) + C_δ·Σ(1 - M_ii)₊ over M ⪰ 0 and i ≤ n; and M without the bias."""
    M = cp.Variable(A.shape, PSD=True)
    short = 1 - cp.diag(M)[:n]
    if np.isinf(C_delta):
        value = optimum(cp.Minimize(cp.trace(A @ M)), [short <= 0])
    else:
        value = optimum(cp.Minimize(cp.trace(A @ M) + C_delta * cp.sum(cp.pos(short))), [])
    return value, M.value[:n, :n]


@dataclass(frozen=True, eq=False)
class Instance:
    """The data of one GMMC programme."""

    K: Array
    operator: str
    C_e: float
    ridge: float = 0.01

    @classmethod
    def drawn(cls, draw: Draw, operator: str) -> Self:
        return cls(draw_kernel(draw), operator, draw.number(0.1, 3), draw.number(0.01, 0.1))

    def build(self, factory: Callable[..., Any], **options: Any) -> Any:
        """`gmmc` or `gmmc_primal`, called on this instance."""
        ridge = self.ridge if self.operator == "inverse" else None
        return factory(self.K, operator=self.operator, C_e=self.C_e, ridge=ridge, **options)

    @property
    def Q(self) -> Array:
        """K⁻¹, or the Laplacian that stands in for it."""
        identity, root = np.eye(len(self.K)), np.sqrt(self.K.sum(axis=1))
        if self.operator == "inverse":
            return np.asarray(la.inv(self.K + self.ridge * identity))
        if self.operator == "laplacian":
            return laplacian(self.K)
        return np.asarray(identity - self.K / np.outer(root, root))

    @property
    def literal(self) -> Array:
        """The matrix of the slides' programme, corrected: only the inverse keeps the bias."""
        return with_bias(self.Q, self.C_e) if self.operator == "inverse" else self.Q + self.C_e

    @property
    def A(self) -> Array:
        """`literal` with any bias minimised out, which leaves a Schur complement."""
        n, B = len(self.K), self.literal
        return B if len(B) == n else B[:n, :n] - np.outer(B[n, :n], B[n, :n]) / B[n, n]


def lmi_matrix(f: Any, **values: Array) -> Array:
    """The matrix in a formulation's `lmi`, at these values of its parts."""
    for name, value in values.items():
        f.parts[name].value = value
    return np.asarray(f.lmi.expr.value)
