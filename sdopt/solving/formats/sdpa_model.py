"""Models posed for solvers that read SDPA files, with the way back from their solutions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import SOC, SvecPSD

from sdopt._base.arrays import Array, Indices, Matrix, dense
from sdopt.formulations.formulation import Formulation
from sdopt.kernels.factors import clipped_factor
from sdopt.solving.backend import Answer, Settings
from sdopt.solving.conic.cones import Cones, smat, svec
from sdopt.solving.conic.cvxpy_internals import ConicProgram, Outcome, compile_problem
from sdopt.solving.conic.answer import ConicAnswer
from sdopt.solving.lmi.cost import require_room, semidefinite_sides
from sdopt.solving.formats.sdpa import SdpaFile
from sdopt.solving.backends.structured import CertifiedAnswer, has_structure
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.algorithms.interior_point.programme import box
from sdopt.formulations.mmc.record import MmcRecord

_Reader: TypeAlias = Callable[[Array, Array, float], Answer]


@dataclass(frozen=True, eq=False)
class SdpaForm:
    """A file to be written, and the means to read a solver's solution of it as an `Answer`."""

    file: SdpaFile
    read: _Reader

    @property
    def block_sizes(self) -> list[int]:
        return self.file.block_sizes

    def lines(self) -> Iterator[str]:
        return self.file.lines()

    def write(self, path: Path) -> None:
        with path.open("w", encoding="ascii") as stream:
            stream.writelines(f"{line}\n" for line in self.lines())

    def answer(self, y: Array, X: Sequence[Array], tol: float = Settings.tol) -> Answer:
        """What a `Backend` returns for a solver's y and blocks, the diagonal one as a vector."""
        return self.read(*self.file.point(y, X), tol)


def sdpa_form(problem: cp.Problem, *, best: bool = False) -> SdpaForm:
    """The problem as written; or with `best`, a clustering formulation's dual in O(n) variables."""
    require_room("An SDPA file", semidefinite_sides(problem))
    if best and isinstance(problem, Formulation) and has_structure(problem):
        if isinstance(record := problem.structure, GmmcRecord):
            return _gmmc_form(record)
        if isinstance(record, MmcRecord):
            return _mmc_form(record)
    return _written_form(problem)


def _written_form(problem: cp.Problem) -> SdpaForm:
    if problem.is_mixed_integer():
        raise ValueError("SDPA files hold no integer variables. Use .mps, if the rest is linear.")
    try:
        compiled = compile_problem(problem, cones=[SOC, SvecPSD], quadratic=False)
    except cp.SolverError:
        raise ValueError(
            "SDPA files hold only linear, second-order and semidefinite cones, and this model has "
            "exponential or power ones, as the logistic loss does. Use another loss or penalty."
        ) from None
    program, rows = compiled.program.with_arrows()
    require_room("An SDPA file", program.cones.psd)
    used = SdpaFile(program).used
    if not len(used) or np.delete(program.c, used).any():
        raise ValueError(
            "SDPA files cannot hold a model without constraints, or with a variable that has a "
            "cost and appears in none. Bound that variable."
        )
    maximises = isinstance(problem.objective, cp.Maximize)
    comments = [
        f"The model {'maximises' if maximises else 'minimises'}: "
        f"its optimum is {'-1 times ' * maximises}this file's."
    ]
    start = 0
    for name, size in compiled.columns(problem):
        first, end = np.searchsorted(used, [start, start := start + size])
        if end - first == size:
            comments.append(f"{name}: variables {first + 1} to {end}")

    def read(x: Array, z: Array, tol: float) -> Answer:
        outcome = Outcome(cp.OPTIMAL, x, rows.T @ z)
        solution = compiled.chain.solver.invert(outcome, compiled.inverse_data[-1])
        answer = ConicAnswer(compiled=compiled, solution=solution).examined(problem, Settings(tol))
        answer.store(problem)
        return answer

    return SdpaForm(SdpaFile(program, comments), read)


def _gmmc_form(record: GmmcRecord) -> SdpaForm:
    """The variables are γ and all of β but its last entry, so that no equality is needed."""
    n, others = record.n, len(record.operators) - 1
    each = np.arange(n)
    last = record.matrix(np.eye(others + 1)[-1], record.C_e)
    gains = [svec(dense(L.matrix - record.operators[-1].matrix)) for L in record.operators[:-1]]
    F = sp.hstack([_places(n, each, each, each, -1.0), *(sp.csr_array(g[:, None]) for g in gains)])
    is_gamma = np.arange(n + others) < n
    G, h = box(np.zeros(n + others), np.where(is_gamma, record.C_delta, np.inf))
    if others:
        G, h = sp.vstack([G, sp.csr_array([1.0 * ~is_gamma])]), np.append(h, 1.0)

    def read(x: Array, z: Array, _: float) -> Answer:
        beta, V = np.append(x[n:], 1 - x[n:].sum()), clipped_factor(smat(z[len(h) :], n))
        return CertifiedAnswer(certificate=record.certify({"gamma": x[:n], "beta": beta, "V": V}))

    return SdpaForm(_one_block(is_gamma.astype(float), G, h, last, F), read)


def _mmc_form(record: MmcRecord) -> SdpaForm:
    """max 2eᵀα - eᵀμ - ℓeᵀσ s.t. [diag μ + sym(ρeᵀ), diag(α)L; ·, I] ⪰ 0, 0 ≤ α ≤ C, |ρ| ≤ σ."""
    n, rank = record.L.shape
    side, each = n + rank, np.arange(n)
    point, column = np.indices((n, rank)).reshape(2, -1)
    F = [_places(side, point, n + column, point, record.L.ravel())]
    F.append(_places(side, each, each, each, 1.0))
    rows, gains = [[-1, 0], [1, 0]], [2.0, -1.0]
    if record.balance is not None:
        k, other = np.indices((n, n)).reshape(2, -1)
        F.append(
            _places(side, k, np.maximum(k, other), np.minimum(k, other), 0.5 + (k == other) / 2)
        )
        F.append(sp.csr_array(F[0].shape))
        rows = [[-1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 1, -1], [0, 0, -1, -1]]
        gains += [0.0, -record.balance]
    G = sp.kron(rows, sp.eye_array(n), format="csr")
    h = np.repeat([0.0, record.C, 0.0, 0.0][: len(rows)], n)
    constant = np.diag(1.0 * (np.arange(side) >= n))

    def read(x: Array, z: Array, _: float) -> Answer:
        point = dict(zip(("alpha", "mu", "rho"), x.reshape(-1, n), strict=False))
        V = clipped_factor(smat(z[len(h) :], side)[:n, :n])
        return CertifiedAnswer(certificate=record.certify(point | {"V": V}))

    return SdpaForm(_one_block(np.repeat(gains, n), G, h, constant, sp.hstack(F)), read)


def _places(side: int, k: Indices, i: Indices, j: Indices, values: Array | float) -> Matrix:
    """The columns svec(F_k), where F_k has these values at (i, j) and (j, i), for i ≥ j."""
    weighted = values * np.where(i == j, 1.0, np.sqrt(2))
    return sp.csr_array((weighted, (i * (i + 1) // 2 + j, k)), (side * (side + 1) // 2, k[-1] + 1))


def _one_block(gains: Array, G: Matrix, h: Array, constant: Array, F: Matrix) -> SdpaFile:
    """max gainsᵀy s.t. Gy ≤ h and constant + Σ y_k F_k ⪰ 0."""
    A, b = sp.vstack([G, -F], format="csr"), np.append(h, svec(constant))
    A.eliminate_zeros()
    cones = Cones(nonneg=len(h), psd=[len(constant)])
    return SdpaFile(ConicProgram(sp.csr_array((len(gains),) * 2), -gains, 0.0, A, b, cones))
