"""GMMC, kernel learning and unbalanced MMC by the low-rank method, widened until they certify."""

from collections.abc import Callable

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array
from sdopt._base.memory import require_memory
from sdopt.structured.budget import Budget
from sdopt.structured.certificate import Certificate, Run
from sdopt.structured.gmmc_record import GmmcRecord
from sdopt.structured.low_rank import AugmentedLagrangian, Progress
from sdopt.structured.margins import GmmcMargin, Margin, MmcMargin
from sdopt.structured.mmc_record import MmcRecord
from sdopt.structured.pencils import KernelPencil, Pencil

METHOD = "low rank"

# A dense product is bound by memory, so spare columns are nearly free; a sparse one pays for each.
_DENSE_COLUMNS, _SPARSE_COLUMNS = 10, 4
# It has stalled when this many steps do not halve the gap.
_DENSE_PATIENCE, _SPARSE_PATIENCE = 300, 3000
# After this many such steps, it is widened if it has no column to spare.
_CRAMPED_STEPS, _MOST_COLUMNS = 150, 64


def gmmc_low_rank(record: GmmcRecord, budget: Budget) -> Run:
    """Solve GMMC or kernel learning, or return the best that was reached before stalling."""
    n, m, sparse = record.n, len(record.operators), record.is_large_and_sparse
    needed = 8 * n * ((600 + 50 * m) if sparse else (4 + 2 * m) * n)
    require_memory(
        needed, f"The low-rank method at n = {n}", "Use fewer points, or a sparse graph."
    )
    pencil = record.pencil()

    def bounds(state: Progress, gamma: Array) -> Certificate:
        return record.bounds(gamma, state.beta, state.V, proven=pencil.can_prove)

    return _iterate(pencil, GmmcMargin(record.C_delta), record, bounds, budget, sparse=sparse)


def mmc_low_rank(record: MmcRecord, budget: Budget) -> Run:
    """Solve MMC without a balance, or return the best that was reached before stalling."""
    n = record.n
    require_memory(48 * n**2, f"The low-rank method at n = {n}", "Use gmmc with a sparse graph.")

    def bounds(state: Progress, gamma: Array) -> Certificate:
        return record.unbalanced_bounds(gamma, record.L.T @ state.AV)

    return _iterate(KernelPencil(record.K), MmcMargin(record.C), record, bounds, budget)


def _iterate(
    pencil: Pencil,
    margin: Margin,
    record: GmmcRecord | MmcRecord,
    bounds: Callable[[Progress, Array], Certificate],
    budget: Budget,
    *,
    sparse: bool = False,
) -> Run:
    """`bounds` trusts the γ that it is given, so each is put to the pencil's test."""
    method = AugmentedLagrangian(
        pencil, margin, record.n, _SPARSE_COLUMNS if sparse else _DENSE_COLUMNS
    )
    patience = _SPARSE_PATIENCE if sparse else _DENSE_PATIENCE
    state, demand = method.progress(), budget.tol / 2
    record_gap, record_step = np.inf, 0
    failures: list[float] = []
    while not budget.spent and method.steps - record_step < patience:
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                state = method.round(budget)
        except (FloatingPointError, la.LinAlgError):
            break
        gap = state.gap / max(abs(state.value), record.floor, 1e-300)
        budget.step(
            METHOD, value=state.value, gap=gap, columns=state.V.shape[1], steps=method.steps
        )
        if gap < record_gap / 2:
            record_gap, record_step = gap, method.steps
        if gap > demand:
            if method.steps - record_step > _CRAMPED_STEPS and _is_cramped(state):
                spectrum = pencil.spectrum(state.gamma, state.beta, state.V)
                method.widen(spectrum.leading(state.excess))
                record_gap, record_step = np.inf, method.steps
            continue

        # Back γ off by part of the tolerance, so that a factorisation can confirm it.
        hoped = bounds(state, state.gamma / state.excess)
        if hoped.gap > 0.8 * budget.tol:
            demand = gap / 2
            continue
        spare = (budget.tol - hoped.gap) * max(1.0, record.floor / max(hoped.lower, 1e-300))
        gamma = state.gamma / state.excess * max(1 - spare / 2, 0.0)
        if not gamma.any() or pencil.admits(gamma, state.beta):
            return Run(bounds(state, gamma), METHOD)
        spectrum = pencil.spectrum(state.gamma, state.beta, state.V)
        certificate = bounds(state, state.gamma * spectrum.feasible_scale)
        # When two widenings running have not halved the gap, rounding is in the way, not the rank.
        failures.append(certificate.gap)
        if certificate.gap <= budget.tol or (len(failures) > 2 and failures[-1] > failures[-3] / 2):
            return Run(certificate, METHOD)
        method.widen(spectrum.leading(state.excess))
        record_gap, record_step = np.inf, method.steps

    spectrum = pencil.spectrum(state.gamma, state.beta, state.V)
    return Run(bounds(state, state.gamma * spectrum.feasible_scale), METHOD)


def _is_cramped(state: Progress) -> bool:
    """Whether V uses every column, and could gain by more. At γ = 0 no direction is violated."""
    if state.V.shape[1] >= _MOST_COLUMNS or not state.gamma.any():
        return False
    strengths = np.linalg.eigvalsh(state.V.T @ state.V)
    return bool(strengths[0] > 1e-2 * strengths.mean())
