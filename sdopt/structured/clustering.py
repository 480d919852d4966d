"""Chooses the algorithm for each clustering programme."""

from sdopt.structured.budget import Budget
from sdopt.structured.certificate import Run
from sdopt.structured.clustering_interior import gmmc_interior, mmc_interior
from sdopt.structured.gmmc_record import GmmcRecord
from sdopt.structured.mmc_record import MmcRecord


def solve_gmmc(record: GmmcRecord, budget: Budget) -> Run:
    """Solve GMMC or kernel learning."""
    return gmmc_interior(record, budget)


def solve_mmc(record: MmcRecord, budget: Budget) -> Run:
    """Solve MMC."""
    return mmc_interior(record, budget)
