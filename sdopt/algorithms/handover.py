"""The low-rank method first, and the interior-point method where that is too slow or stalls."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import scipy.linalg as la

from sdopt._base.memory import TooLargeError
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Run

Record = TypeVar("Record")

_LOW_RANK_FROM = 100


def low_rank_then_interior_point(
    low_rank: Callable[[Record, Budget], Run],
    interior: Callable[[Record, Budget], Run],
    record: Record,
    n: int,
    budget: Budget,
) -> Run:
    """The better of the runs that were needed on a record of n points."""
    first = None
    if n >= _LOW_RANK_FROM:
        with suppress(la.LinAlgError):  # too ill-conditioned to precondition
            first = low_rank(record, budget)
    if first is None:
        return interior(record, budget)
    if not (first.certificate.settles(budget.tol) or budget.spent):
        with suppress(TooLargeError):
            return min(interior(record, budget), first, key=lambda run: run.certificate.gap)
    return first
