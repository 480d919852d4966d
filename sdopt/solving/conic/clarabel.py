"""Clarabel on a `ConicProgramme`, for the small programmes that sdopt poses itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt._base.memory import fits
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.result import Status

_BYTES_PER_ENTRY, _BYTES_PER_ROW, _BYTES_PER_SIDE4 = 220, 900, 13
_STATUSES: dict[str, Status] = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "AlmostPrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
    "AlmostDualInfeasible": "unbounded",
    "MaxTime": "limit",
    "MaxIterations": "limit",
    "CallbackTerminated": "limit",
}


@dataclass(frozen=True, eq=False)
class Found:
    """A solver's claim about a programme, with its point and multipliers or its ray."""

    status: Status
    x: Array
    z: Array
    iterations: int
    descent: tuple[Array, Array] | None = None


class Clarabel:
    """Solves programmes that differ in the numbers of their objective. `options` are Clarabel's.

    `on_step` gets Clarabel's figures at each iterate, and says whether to stop.
    """

    def __init__(self, on_step: Callable[[Any], bool] | None = None, **options: Any) -> None:
        self._solver, self._pattern, self._on_step = None, -1, on_step
        self._settings = clarabel.DefaultSettings()
        for name, value in {"verbose": False, "max_threads": 1, **options}.items():
            setattr(self._settings, name, value)

    def solve(self, programme: ConicProgramme, tol: float = 1e-8) -> Found:
        for name in ("tol_gap_abs", "tol_gap_rel", "tol_feas"):
            setattr(self._settings, name, tol)
        P = sp.triu(programme.P, format="csc")
        try:
            if (
                self._solver is None
                or not self._solver.is_data_update_allowed()
                or P.nnz != self._pattern
            ):
                self._solver, self._pattern = self._built(programme, P), P.nnz
            else:
                self._solver.update(P=P.data, q=programme.c, settings=self._settings)
            found = _watched(self._solver, self._on_step) if self._on_step else self._solver.solve()
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
                raise
            self._solver = None
            return Found("inaccurate", 0 * programme.c, np.zeros(len(programme.b)), 0)
        status = _STATUSES.get(str(found.status), "inaccurate")
        x, z = (np.nan_to_num(v, posinf=0.0, neginf=0.0) for v in (found.x, found.z))
        return Found(status, x, z, found.iterations)

    def _built(self, programme: ConicProgramme, P: Matrix) -> Any:
        cones = programme.cones
        listed = [
            clarabel.ZeroConeT(int(cones.zero)),
            clarabel.NonnegativeConeT(int(cones.nonneg)),
            *map(clarabel.SecondOrderConeT, cones.soc),
            *map(clarabel.PSDTriangleConeT, cones.psd),
            *(clarabel.ExponentialConeT() for _ in range(cones.exp)),
            *map(clarabel.PowerConeT, cones.p3d),
            *(clarabel.GenPowerConeT(alpha, 1) for alpha in cones.pnd),
        ]
        A = programme.A.tocsc()
        return clarabel.DefaultSolver(P, programme.c, A, programme.b, listed, self._settings)


def _watched(solver: Any, on_step: Callable[[Any], bool]) -> Any:
    """Solve. Clarabel would print what its callback raises, and go on."""
    raised: list[BaseException] = []

    def should_stop(info: Any) -> bool:
        try:
            return on_step(info)
        except BaseException as error:
            raised.append(error)
            return True

    solver.set_termination_callback(should_stop)
    found = solver.solve()
    if raised:
        raise raised[0]
    return found


def run_clarabel(
    programme: ConicProgramme, time_limit: float | None, tol: float = 1e-8, **options: Any
) -> Found:
    """Solve once."""
    seconds = math.inf if time_limit is None else max(time_limit, 0.0)
    return Clarabel(time_limit=seconds, **options).solve(programme, tol)


def clarabel_bytes(entries: float, rows: float, sides: list[int]) -> float:
    """Clarabel's memory for so many non-zeros, rows and columns, and semidefinite blocks."""
    squares = sorted((float(side) ** 2 for side in sides), reverse=True)
    # Each block is a dense part of the KKT matrix, and two blocks fill in between them.
    fill = squares[0] * squares[1] if len(squares) > 1 else 0.0
    dense = _BYTES_PER_SIDE4 * (sum(size**2 for size in squares) + fill)
    return _BYTES_PER_ENTRY * entries + _BYTES_PER_ROW * rows + dense


def clarabel_fits(programme: ConicProgramme) -> bool:
    """Whether there is memory for it. Clarabel ends the process when there is not."""
    entries, rows = programme.A.nnz + programme.P.nnz, sum(programme.A.shape)
    return fits(clarabel_bytes(entries, rows, list(programme.cones.psd)))
