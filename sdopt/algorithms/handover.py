"""Chooses the algorithm for each clustering programme.

The low-rank method goes first where it applies. The interior-point method takes small problems,
MMC with a balance, and whatever the low-rank method stalls or diverges on.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import scipy.linalg as la

from sdopt._base.memory import TooLargeError
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Run
from sdopt.algorithms.interior_point.certifying import gmmc_interior, mmc_interior
from sdopt.algorithms.low_rank.search import gmmc_low_rank, mmc_low_rank
from sdopt.formulations.gmmc.components import by_components
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.formulations.mmc.record import MmcRecord

Record = TypeVar("Record", GmmcRecord, MmcRecord)

_LOW_RANK_FROM = 80
_LARGEST_DENSIFIED = 2000
"""A sparse problem of up to this many points is made dense if the low-rank method stalls on it."""


def solve_gmmc(record: GmmcRecord, budget: Budget) -> Run:
    """Solve GMMC or kernel learning."""
    split = by_components(record, lambda rest: solve_gmmc(rest, budget))
    if split is not None and (split.certificate.settles(budget.tol) or budget.spent):
        return split
    if record.is_large_and_sparse and record.n > _LARGEST_DENSIFIED:
        return split or gmmc_low_rank(record, budget)
    return _in_turn(gmmc_low_rank, gmmc_interior, record, budget)


def solve_mmc(record: MmcRecord, budget: Budget) -> Run:
    """Solve MMC."""
    if record.balance is not None:
        return mmc_interior(record, budget)
    return _in_turn(mmc_low_rank, mmc_interior, record, budget)


def _in_turn(
    low_rank: Callable[[Record, Budget], Run],
    interior: Callable[[Record, Budget], Run],
    record: Record,
    budget: Budget,
) -> Run:
    first = None
    if record.n >= _LOW_RANK_FROM:
        with suppress(la.LinAlgError):  # too ill-conditioned to precondition
            first = low_rank(record, budget)
    if first is None:
        return interior(record, budget)
    if not (first.certificate.settles(budget.tol) or budget.spent):
        with suppress(TooLargeError):
            return min(interior(record, budget), first, key=lambda run: run.certificate.gap)
    return first
