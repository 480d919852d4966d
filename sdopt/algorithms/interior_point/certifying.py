"""Follows a central path until one of its points is certified."""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array, squared_row_norms
from sdopt._base.memory import require_memory
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Certificate, Run
from sdopt.algorithms.interior_point.path import Iterate

METHOD = "interior point"


def feasible_start(R: Array, cap: float) -> tuple[Array, float]:
    """A γ with Rᵀdiag(γ)R ⪯ I/2 and γ ≤ cap/2, and a μ at which the rows of M are long enough."""
    reach = np.maximum(squared_row_norms(R), 1 / cap)
    unit = R / np.sqrt(reach)[:, None]
    return 0.5 / (reach * max(la.norm(unit.T @ unit), 1.0)), float(1 / reach.min())


def follow_until_certified(
    path: Iterable[Iterate],
    certify: Callable[[Iterate], Certificate],
    floor: float,
    budget: Budget,
) -> Run:
    """Walk the path, certifying only where the method's own gap says that it may pay."""
    certificates: list[Certificate] = []
    pending, least = None, np.inf
    for steps, iterate in enumerate(budget.paced(path)):
        size = max(abs(iterate.value), floor)
        gap = (iterate.complementarity + np.abs(iterate.stationarity) @ np.abs(iterate.y)) / size
        if steps:
            budget.step(METHOD, value=-iterate.value, gap=gap)
        if gap < least:
            pending, least = iterate, gap
        if budget.spent or iterate.complementarity < 1e-16 * size:
            break
        if pending is iterate and gap <= budget.tol:
            certificates.append(certify(iterate))
            pending = None
            if certificates[-1].settles(budget.tol):
                break
    if pending is not None:
        certificates.append(certify(pending))
    return Run(min(certificates, key=lambda certificate: certificate.gap), METHOD)


def require_matrices(n: int, matrices: int) -> None:
    """Refuse unless this many n × n matrices fit in memory."""
    require_memory(
        8 * matrices * n**2,
        f"The interior-point method at n = {n}",
        "Use fewer points, or a sparse graph.",
    )
