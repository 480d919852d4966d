"""GMMC, kernel learning and MMC, posed for the interior-point engine."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from sdopt._base.arrays import Array, squared_row_norms
from sdopt._base.memory import fits, require_memory
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Certificate, Point, Run
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.algorithms.interior_point.path import Iterate, central_path
from sdopt.algorithms.interior_point.programme import Block, Program, Quadratic, box, symmetric_part
from sdopt.algorithms.low_rank.objectives import MmcMargin
from sdopt.formulations.mmc.record import MmcRecord

METHOD = "interior point"

_PATIENCE = 60
_BALANCED_BYTES = 1600


def gmmc_interior(record: GmmcRecord, budget: Budget) -> Run:
    """max Σγ s.t. Rᵀ(A(β) - diag γ)R ⪰ 0, where R whitens A at the uniform β."""
    n, m, uniform = record.n, len(record.operators), record.uniform
    _require_room(n, 30 + 4 * m)
    R = record.whitener(uniform).R
    gamma, mu = _feasible_start(R, record.C_delta)
    if m == 1:
        block = Block.of_squares(np.eye(R.shape[1]), R.T)
        bounds = box(np.zeros(n), np.full(n, record.C_delta))
        path = central_path(Program(Quadratic(np.full(n, -1.0)), [block], *bounds), gamma, mu)
    else:
        whitened = [symmetric_part(R.T @ (operator.matrix @ R)) for operator in record.operators]
        dense = {n + i: -A for i, A in enumerate(whitened)}
        block = Block.of_squares(np.eye(n) - sum(whitened) / m, R.T, dense)
        is_gamma = np.arange(n + m) < n
        bounds = box(np.zeros(n + m), np.where(is_gamma, record.C_delta, np.inf))
        simplex = sp.csr_array([1.0 * ~is_gamma]), np.ones(1)
        program = Program(Quadratic(np.where(is_gamma, -1.0, 0.0)), [block], *bounds, *simplex)
        path = central_path(program, np.append(gamma, uniform), mu)

    def point(iterate: Iterate) -> Point:
        beta = iterate.y[n:] if m > 1 else uniform
        return {"gamma": iterate.y[:n], "beta": beta, "V": R @ iterate.blocks[0].factor}

    return _follow(path, point, record, budget)


def mmc_interior(record: MmcRecord, budget: Budget) -> Run:
    """MMC's dual in n variables, or with the balance constraint in 4n."""
    if record.balance is not None:
        return _balanced_mmc(record, record.balance, budget)
    n, L, C = record.n, record.L, record.C
    _require_room(n, 30)
    block = Block.of_squares(np.eye(L.shape[1]), L.T)
    program = Program(MmcMargin(C), [block], *box(np.zeros(n), np.full(n, np.inf)))

    def point(iterate: Iterate) -> Point:
        return record.unbalanced_point(iterate.y, iterate.blocks[0].factor)

    path = central_path(program, *_feasible_start(L, 2 * C))
    run = _follow(islice(path, _PATIENCE), point, record, budget)
    if run.certificate.settles(budget.tol) or budget.spent or not fits(_BALANCED_BYTES * n**2):
        return run
    # Newton's method can cycle where h's curvature jumps. The larger form is purely conic, and
    # |Me| ≤ 2n is no constraint.
    return min(run, _balanced_mmc(record, 2.0 * n, budget), key=lambda run: run.certificate.gap)


def _balanced_mmc(record: MmcRecord, balance: float, budget: Budget) -> Run:
    """max 2eᵀα - eᵀμ - ℓeᵀσ s.t. [diag μ + sym(ρeᵀ), diag(α)L; ·, I] ⪰ 0 and |ρ| ≤ σ."""
    L, C = record.L, record.C
    n, rank = L.shape
    _require_room(n, _BALANCED_BYTES // 8)
    ones, each = np.ones(n), np.arange(n)
    # The vectors are the e_i, then e, then the rows of L in the lower part.
    block = Block(
        constant=np.diag(np.append(np.zeros(n), np.ones(rank))),
        vectors=la.block_diag(np.column_stack([np.eye(n), ones]), L.T),
        left=np.tile(each, 3),
        right=np.concatenate([n + 1 + each, each, np.full(n, n)]),
        weights=sp.diags_array(np.repeat([-2.0, -1.0, -1.0], n), shape=(3 * n, 4 * n)).tocsr(),
    )
    rows = [[-1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 1, -1], [0, 0, -1, -1]]
    G, h = sp.kron(rows, sp.eye_array(n), format="csr"), np.repeat([0.0, C, 0.0, 0.0], n)
    # With ℓ = 0 exactly no M is strictly feasible, and σ would run off to infinity.
    cost = np.repeat([-2.0, 1.0, 0.0, max(balance, 1e-9 * n)], n)
    alpha = C / (2 + C * np.sum(L**2) / n)
    mu = alpha + 2 * alpha**2 * np.sum(L**2)
    start = np.repeat([alpha, mu, 0.0, mu], n)

    def point(iterate: Iterate) -> Point:
        alpha, mu, rho, _ = iterate.y.reshape(4, n)
        return {"alpha": alpha, "mu": mu, "rho": rho, "V": iterate.blocks[0].factor[:n]}

    path = central_path(Program(Quadratic(cost), [block], G, h), start, mu)
    return _follow(path, point, record, budget)


def _feasible_start(R: Array, cap: float) -> tuple[Array, float]:
    """A γ with Rᵀdiag(γ)R ⪯ I/2 and γ ≤ cap/2, and a μ at which the rows of M are long enough."""
    reach = np.maximum(squared_row_norms(R), 1 / cap)
    unit = R / np.sqrt(reach)[:, None]
    return 0.5 / (reach * max(la.norm(unit.T @ unit), 1.0)), float(1 / reach.min())


def _follow(
    path: Iterable[Iterate],
    point: Callable[[Iterate], Point],
    record: GmmcRecord | MmcRecord,
    budget: Budget,
) -> Run:
    """Walk the path, certifying only where the engine's own gap says that it may pay."""
    certificates: list[Certificate] = []
    pending, least = None, np.inf
    for steps, iterate in enumerate(budget.paced(path)):
        size = max(abs(iterate.value), record.floor)
        gap = (iterate.complementarity + np.abs(iterate.stationarity) @ np.abs(iterate.y)) / size
        if steps:
            budget.step(METHOD, value=-iterate.value, gap=gap)
        if gap < least:
            pending, least = iterate, gap
        if budget.spent or iterate.complementarity < 1e-16 * size:
            break
        if pending is iterate and gap <= budget.tol / 2:
            certificates.append(record.certify(point(iterate)))
            pending = None
            if certificates[-1].settles(budget.tol):
                break
    if pending is not None:
        certificates.append(record.certify(point(pending)))
    return Run(min(certificates, key=lambda certificate: certificate.gap), METHOD)


def _require_room(n: int, matrices: int) -> None:
    require_memory(
        8 * matrices * n**2,
        f"The interior-point method at n = {n}",
        "Use fewer points, or gmmc with a sparse graph.",
    )
