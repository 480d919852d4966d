"""The forms that suit general solvers better than a factory's own, and the way back from them.

Each was chosen by timing the alternatives; docs/benchmarking.md lists who gets which.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.memory import require_memory
from sdopt.solving.backend import Answer, Backend, Settings
from sdopt.solving.backends.structured import has_structure

Rewritten = tuple[cp.Problem, Callable[[], dict[str, Any]]]
"""An equivalent problem, and the original's values once that is solved."""


def scaled_double_hinge(f: Any) -> Rewritten:
    """The compact form in v = diag(d)·w, with d_j² = Σ c_i F_ij² + λ, and weights near 1."""
    rows, lam = f.structure.rows, f.structure.lam
    d = np.sqrt(rows.column_norms**2 + lam)
    weight = rows.c / rows.c.mean()
    v, g, xi = cp.Variable(len(d)), cp.Variable(len(weight)), cp.Variable(len(weight))
    link = g == (rows.F / d) @ v + rows.offset
    risk = (weight / 2) @ xi - (weight * rows.t / 2) @ g
    penalty = (lam / (2 * rows.c.mean() * d**2)) @ cp.square(v)
    problem = cp.Problem(cp.Minimize(risk + penalty), [link, xi >= 1, xi >= g, xi >= -g])
    return problem, lambda: {"w": v.value / d, "link": link.dual_value * rows.c.mean()}


def primal_gmmc(f: Any) -> Rewritten:
    """min tr(AM) over M ⪰ 0 and M_ii ≥ 1, on which operator splitting takes half the steps."""
    record = f.structure
    M = cp.Variable((record.n, record.n), symmetric=True)
    margin = cp.diag(M) >= 1
    energy = cp.sum(cp.multiply(record.matrix(record.uniform, record.C_e), M))
    problem = cp.Problem(cp.Minimize(energy), [M >> 0, margin])
    return problem, lambda: {"gamma": margin.dual_value, "lmi": M.value}


def dual_mmc(f: Any) -> Rewritten:
    """max 2eᵀα - eᵀμ over Lᵀdiag(γ)L ⪯ I, μ_i γ_i ≥ α_i² and α ≤ C: 3n variables, not n²."""
    L, C = f.structure.L, f.structure.C
    n, rank = L.shape
    require_memory(100 * n * rank**2, f"The dual of MMC on {n} points", "Use the compact form.")
    alpha, mu, gamma = cp.Variable(n), cp.Variable(n), cp.Variable(n)
    outer_products = np.einsum("ij,ik->jki", L, L).reshape(rank**2, n)
    lmi = np.eye(rank) - cp.reshape(outer_products @ gamma, (rank, rank), order="C") >> 0
    hyperbolic = cp.SOC(mu + gamma, cp.vstack([2 * alpha, mu - gamma]))
    problem = cp.Problem(cp.Maximize(2 * cp.sum(alpha) - cp.sum(mu)), [lmi, hyperbolic, alpha <= C])

    def way_back() -> dict[str, Any]:
        # The certificate scales M to a unit diagonal, and reads α off the original LMI's dual.
        multiplier = np.append(-np.asarray(alpha.value), 1.0)
        M = L @ lmi.dual_value @ L.T
        return {"M": M, "lmi": np.outer(multiplier, multiplier), "unit_diagonal": mu.value}

    return problem, way_back


@dataclass(frozen=True)
class OnBestForm:
    """A CVXPY solver, handed the form that suits it in place of the compact one."""

    backend: Backend

    @property
    def name(self) -> str:
        return self.backend.name

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        rewrite = self._rewriting(problem) if has_structure(problem) else None
        if rewrite is None:
            return self.backend.solve(problem, settings)
        started = time.perf_counter()
        rewritten, way_back = rewrite(problem)
        rewriting = time.perf_counter() - started
        answer = self.backend.solve(rewritten, settings)
        has_point = all(variable.value is not None for variable in rewritten.variables())
        values = way_back() if has_point else {}
        return replace(answer, values=values, compile_time=answer.compile_time + rewriting)

    def _rewriting(self, f: Any) -> Callable[[Any], Rewritten] | None:
        if f.name == "sd_double_hinge":
            return scaled_double_hinge
        if f.name == "mmc" and f.structure.balance is None:
            return dual_mmc
        if f.name == "gmmc" and self.name == "SCS" and "cap" not in f.parts:
            return primal_gmmc
        return None
