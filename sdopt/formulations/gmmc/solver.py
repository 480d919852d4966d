"""The structured solver of GMMC and kernel learning.

A graph that falls apart is solved through its components. Otherwise the low-rank method goes first,
and the interior-point method takes small problems and whatever the other does not finish, unless
that is a graph too large to make dense.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Certificate, Point, Run
from sdopt.algorithms.handover import low_rank_then_interior_point
from sdopt.algorithms.interior_point.blocks import Block
from sdopt.algorithms.interior_point.certifying import (
    feasible_start,
    follow_until_certified,
    require_matrices,
)
from sdopt.algorithms.interior_point.matrices import symmetric_part
from sdopt.algorithms.interior_point.path import Iterate, central_path
from sdopt.algorithms.interior_point.programme import LmiProgramme, Quadratic, box
from sdopt.algorithms.low_rank.lagrangian import Progress
from sdopt.algorithms.low_rank.objectives import CappedSum
from sdopt.algorithms.low_rank.search import low_rank_search
from sdopt.formulations.gmmc.disconnected import by_components
from sdopt.formulations.gmmc.record import GmmcRecord

_LARGEST_DENSIFIED = 2000
"""A sparse problem of up to this many points is made dense if the low-rank method stalls on it."""


def solve_gmmc(record: GmmcRecord, budget: Budget, start: Point | None = None) -> Run:
    """The best certificate that the budget allows."""
    split = by_components(record, lambda rest: solve_gmmc(rest, budget))
    if split is not None and (split.certificate.settles(budget.tol) or budget.spent):
        return split
    low_rank = partial(gmmc_low_rank, start=record.usable(start))
    if record.is_large_and_sparse and record.n > _LARGEST_DENSIFIED:
        return split or low_rank(record, budget)
    whole = low_rank_then_interior_point(low_rank, gmmc_interior, record, record.n, budget)
    return min(whole, split or whole, key=lambda run: run.certificate.gap)


def gmmc_low_rank(record: GmmcRecord, budget: Budget, start: Point | None = None) -> Run:
    """Solve GMMC or kernel learning, or return the best that was reached before stalling."""
    pencil = record.pencil()

    def bounds(state: Progress, gamma: Array) -> Certificate:
        return record.bounds(gamma, state.beta, state.V, proven=pencil.can_prove)

    objective, sparse = CappedSum(record.C_delta), record.is_large_and_sparse
    return low_rank_search(
        pencil, objective, bounds, budget, floor=record.floor, sparse=sparse, start=start
    )


def gmmc_interior(record: GmmcRecord, budget: Budget) -> Run:
    """max Σγ s.t. Rᵀ(A(β) - diag γ)R ⪰ 0, where R whitens A at the uniform β."""
    n, m, uniform = record.n, len(record.operators), record.uniform
    require_matrices(n, 30 + 4 * m)
    R = (whitener := record.whitener(uniform)).R
    gamma, mu = feasible_start(R, record.C_delta)
    # The last β is one less the sum of the others, so the variables are γ and m - 1 of them.
    is_gamma = np.arange(n + m - 1) < n
    G, h = box(np.zeros(n + m - 1), np.where(is_gamma, record.C_delta, np.inf))
    if m == 1:
        block = Block.of_squares(np.eye(R.shape[1]), R)
    else:
        A = symmetric_part(np.array([R.T @ (each.matrix @ R) for each in record.operators]))
        block = Block.of_squares(np.eye(n) - A.mean(axis=0) + A[-1], R, A[-1] - A[:-1])
        G, h = sp.vstack([G, sp.csr_array([1.0 * ~is_gamma])], format="csr"), np.append(h, 1.0)

    def certify(iterate: Iterate) -> Certificate:
        gamma, beta, V = iterate.y[:n], iterate.y[n:], R @ iterate.blocks[0].factor
        point = {"gamma": gamma, "beta": np.append(beta, 1 - beta.sum()), "V": V}
        return record.certify(point, whitener if m == 1 else None)

    programme = LmiProgramme(Quadratic(np.where(is_gamma, -1.0, 0.0)), [block], G, h)
    path = central_path(programme, np.append(gamma, uniform[1:]), mu)
    return follow_until_certified(path, certify, record.floor, budget)
