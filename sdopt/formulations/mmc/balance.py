"""MMC's dual with the balance constraint, as the interior-point method takes it.

    max 2eᵀα - eᵀμ - ℓeᵀσ   s.t.  diag μ + sym(ρeᵀ) - K∘ααᵀ ⪰ 0,   0 ≤ α ≤ C,   |ρ| ≤ σ

General solvers need a Schur complement to make that inequality linear, which doubles its side.
Kept quadratic, it takes as many steps, and each has a fifth of the arithmetic.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices
from sdopt.algorithms.interior_point.matrices import symmetric_part, times_triangle
from sdopt.algorithms.interior_point.programme import LmiProgramme, Quadratic


def balanced_programme(K: Array, C: float, balance: float) -> tuple[LmiProgramme, Array, float]:
    """The programme in y = (α, μ, ρ, σ), a strictly feasible y, and the path's parameter there."""
    n, norm = len(K), float(np.linalg.norm(K))
    rows = [[-1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 1, -1], [0, 0, -1, -1]]
    G, h = sp.kron(rows, sp.eye_array(n), format="csr"), np.repeat([0.0, C, 0.0, 0.0], n)
    # With ℓ = 0 exactly no M is strictly feasible, and σ would run off to infinity.
    balance = max(balance, 1e-9 * n)
    cost = np.repeat([-2.0, 1.0, 0.0, balance], n)
    # Then M is near I, and the multipliers of |ρ| ≤ σ add up to ℓ, as they must in the end.
    alpha = min(C, 1 / np.sqrt(norm * np.trace(K) / n)) / 2
    mu = alpha + 2 * alpha**2 * norm
    sigma = mu * min(2 / balance, n)
    inequality = DualSlack(K, np.full(n, alpha), np.eye(n))
    programme = LmiProgramme(Quadratic(cost), [inequality], G, h)
    return programme, np.repeat([alpha, mu, 0.0, sigma], n), mu


@dataclass(frozen=True, eq=False)
class DualSlack:
    """The `Inequality` Fᵀ(diag μ + sym(ρeᵀ) - K∘ααᵀ)F ⪰ 0, for an upper triangular `frame` F.

    With f_i and w_i the rows of F and of K·diag(α)·F, and u = Fᵀe, the coefficients of α_i, μ_i and
    ρ_i are sym(f_i vᵀ) for v = 2w_i, -f_i and -u.
    """

    K: Array
    alpha: Array
    frame: Array

    @property
    def variables(self) -> Indices:
        return np.arange(3 * len(self.K))

    columns = variables

    @cached_property
    def _partners(self) -> tuple[Array, Array, Array]:
        """The v's of α, μ and ρ, as rows."""
        F = self.frame
        return times_triangle(self.K * (2 * self.alpha), F), -F, -F.sum(axis=0, keepdims=True)

    def slack(self, y: Array) -> Array:
        return self.bend(y) - self.combine(y)  # `combine` counts K∘ααᵀ twice

    def combine(self, dy: Array) -> Array:
        (alpha, mu, rho, _), partners = dy.reshape(4, -1, 1), self._partners
        V = alpha * partners[0] + mu * partners[1] + rho * partners[2]
        return symmetric_part(times_triangle(V.T, self.frame))

    def bend(self, dy: Array) -> Array:
        step = dy[: len(self.K)]
        half = times_triangle(self.K * np.outer(step, step), self.frame)
        return times_triangle(half.T, self.frame)

    def adjoint(self, X: Array) -> Array:
        FX = times_triangle(X, self.frame, transposed=True).T
        return np.concatenate([*(np.vecdot(FX, v) for v in self._partners), np.zeros(len(X))])

    def schur(self, X: Array, root: Array) -> Array:
        n, U = len(X), np.vstack(self._partners)
        half = times_triangle(U, root, transposed=True)
        P, Q = half @ half.T, U @ U.T / 4
        places = _, f, _ = slice(n), slice(n, 2 * n), slice(2 * n, None)
        H = np.empty((3, n, 3, n))
        for (i, a), (j, b) in combinations_with_replacement(enumerate(places), 2):
            part = P[f, f] * Q[a, b] + P[a, b] * Q[f, f] + P[f, b] * Q[a, f] + P[a, f] * Q[f, b]
            H[i, :, j], H[j, :, i] = part, part.T
        H[0, :, 0] += 2 * P[f, f] * self.K
        return H.reshape(3 * n, 3 * n)

    def moved(self, dy: Array, T: Array) -> "DualSlack":
        return DualSlack(self.K, self.alpha + dy[: len(T)], times_triangle(self.frame, T))
