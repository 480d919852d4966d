"""The forms in which general solvers solve MMC best: its duals, in O(n) variables and not n²."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array
from sdopt.algorithms.certificate import Point
from sdopt.formulations.mmc.record import MmcRecord
from sdopt.kernels.factors import clipped_factor
from sdopt.solving.conic.cones import smat
from sdopt.solving.conic.programme import one_block, symmetric_entries
from sdopt.solving.model import ConicForm, Form

_MOST_COEFFICIENTS = 5e6


def hyperbolic_dual(record: MmcRecord) -> Form | None:
    """max 2eᵀα - eᵀμ s.t. Lᵀdiag(γ)L ⪯ I, μ_i γ_i ≥ α_i², α ≤ C.

    None with a balance, or where the inequality's dense coefficients would be too many.
    """
    L, C = record.L, record.C
    n, rank = L.shape
    if record.balance is not None or n * rank**2 > _MOST_COEFFICIENTS:
        return None
    alpha, mu, gamma = cp.Variable(n), cp.Variable(n), cp.Variable(n)
    outer_products = np.einsum("ij,ik->jki", L, L).reshape(rank**2, n)
    lmi = np.eye(rank) - cp.reshape(outer_products @ gamma, (rank, rank), order="C") >> 0
    hyperbolic = cp.SOC(mu + gamma, cp.vstack([2 * alpha, mu - gamma]))
    problem = cp.Problem(cp.Maximize(2 * cp.sum(alpha) - cp.sum(mu)), [lmi, hyperbolic, alpha <= C])

    def point() -> Point:
        return {"alpha": alpha.value, "mu": mu.value, "V": L @ clipped_factor(lmi.dual_value)}

    return Form(problem, point)


def one_block_dual(record: MmcRecord) -> ConicForm:
    """max 2eᵀα - eᵀμ - ℓeᵀσ s.t. [diag μ + sym(ρeᵀ), diag(α)L; ·, I] ⪰ 0, 0 ≤ α ≤ C, |ρ| ≤ σ."""
    n, rank = record.L.shape
    side, each = n + rank, np.arange(n)
    row, column = np.indices((n, rank)).reshape(2, -1)
    F = [symmetric_entries(side, row, n + column, row, record.L.ravel())]
    F.append(symmetric_entries(side, each, each, each, 1.0))
    rows, gains = [[-1, 0], [1, 0]], [2.0, -1.0]
    if record.balance is not None:
        k, other = np.indices((n, n)).reshape(2, -1)
        F.append(
            symmetric_entries(
                side, k, np.maximum(k, other), np.minimum(k, other), 0.5 + (k == other) / 2
            )
        )
        F.append(sp.csr_array(F[0].shape))
        rows = [[-1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 1, -1], [0, 0, -1, -1]]
        gains += [0.0, -record.balance]
    G = sp.kron(rows, sp.eye_array(n), format="csr")
    h = np.repeat([0.0, record.C, 0.0, 0.0][: len(rows)], n)
    constant = np.diag(1.0 * (np.arange(side) >= n))

    def point(x: Array, z: Array) -> Point:
        dual = dict(zip(("alpha", "mu", "rho"), x.reshape(-1, n), strict=False))
        V = clipped_factor(smat(z[len(h) :], side)[:n, :n])
        return dual | {"V": V}

    return ConicForm(one_block(np.repeat(gains, n), G, h, constant, sp.hstack(F)), point)
