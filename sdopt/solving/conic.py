"""A compiled model in one standard form, whichever solver it was compiled for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import SOC, ExpCone, NonNeg, PowCone3D, PowConeND, SvecPSD, Zero
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
from cvxpy.reductions.solvers.solver import Solver
from cvxpy.utilities.psd_utils import TriangleKind

from sdopt._base.arrays import Array, Matrix
from sdopt.solving.cones import Cones, triangle

_ALL_CONES = (SOC, SvecPSD, ExpCone, PowCone3D, PowConeND)


@dataclass(frozen=True, eq=False)
class ConicProgram:
    """The pair

    primal   minimise   ½xᵀPx + cᵀx + offset    subject to  b - Ax ∈ K
    dual     maximise  -½xᵀPx - bᵀz + offset    subject to  Px + c + Aᵀz = 0,  z ∈ K*
    """

    P: Matrix
    c: Array
    offset: float
    A: Matrix
    b: Array
    cones: Cones

    @cached_property
    def absolute(self) -> Matrix:
        """|A|, entry by entry."""
        return abs(self.A)

    def without_objective(self) -> "ConicProgram":
        """The question whether the constraints can be met."""
        return replace(self, P=sp.csr_array(self.P.shape), c=np.zeros_like(self.c), offset=0.0)


@dataclass(frozen=True, eq=False)
class Compiled:
    """CVXPY's parametrised programme, and the solver interface whose conventions it follows."""

    stuffed: Any
    interface: Solver

    @classmethod
    def of(cls, data: Any, chain: Any) -> "Compiled | None":
        """From the outcome of `get_problem_data`. A problem without variables has no programme."""
        if not (isinstance(data, dict) and cp.settings.PARAM_PROB in data):
            return None
        return data.get("compiled") or cls(data[cp.settings.PARAM_PROB], chain.solver)

    @cached_property
    def program(self) -> ConicProgram:
        """The standard form, at the parameters' current values."""
        stuffed, dims = self.stuffed, self.stuffed.cone_dims
        if stuffed.P is None:
            P, (c, offset, A, b) = (stuffed.x.size,) * 2, stuffed.apply_parameters()
        else:
            P, c, offset, A, b = stuffed.apply_parameters(quad_obj=True)
        A = -sp.csr_array(A)
        b = b[: A.shape[0]]
        if (rows := self._rows(dual=False)) is not None:
            A, b = rows @ A, rows @ b
        if (vacuous := b == np.inf).any():  # x ≤ ∞ becomes 0 ≤ 1
            A, b = sp.diags_array(1.0 - vacuous) @ A, np.where(vacuous, 1.0, b)
        A.eliminate_zeros()
        cones = Cones(dims.zero, dims.nonneg, dims.soc, dims.psd, dims.exp, dims.p3d, dims.pnd)
        P = sp.csr_array(P)
        return ConicProgram((P + P.T) / 2, c, float(np.sum(offset)), A, b, cones)

    def primal(self, solution: Solution) -> Array | None:
        """x, if the solver returned a finite one."""
        return _finite([next(iter((solution.primal_vars or {}).values()), None)])

    def dual(self, solution: Solution) -> Array | None:
        """z, if the solver returned a finite one."""
        z = _finite([(solution.dual_vars or {}).get(c.id) for c in self.stuffed.constraints])
        if z is None or len(z) != self.stuffed.constr_size:
            return None
        rows = self._rows(dual=True)
        return z if rows is None else rows @ z

    def _rows(self, *, dual: bool) -> Matrix | None:
        """The map from the interface's rows, or their duals, to ours. None for the identity."""
        maps = [self._rows_of(constraint, dual) for constraint in self.stuffed.constraints]
        if all(rows is None for rows in maps):
            return None
        sizes = [constraint.size for constraint in self.stuffed.constraints]
        maps = [sp.eye_array(n) if m is None else m for m, n in zip(maps, sizes, strict=True)]
        return sp.block_diag(maps, format="csr")

    def _rows_of(self, constraint: cp.Constraint, dual: bool) -> Matrix | None:
        interface, size = self.interface, constraint.size
        if isinstance(constraint, Zero) and not (dual or self.stuffed.formatted):
            return -sp.eye_array(size)
        if isinstance(constraint, ExpCone) and not dual:
            order = np.eye(3)[interface.EXP_CONE_ORDER]
            return sp.kron(sp.eye_array(size // 3), sp.csr_array(order), format="csr")
        if not isinstance(constraint, cp.PSD | SvecPSD):
            return None
        n, count = constraint.cone_sizes()[0], constraint.num_cones()
        i, j, weights = (np.tile(entries, count) for entries in triangle(n))
        ours, block = np.arange(len(i)), np.repeat(np.arange(count), len(i) // count)
        if isinstance(constraint, cp.PSD):  # whole matrices, of which the symmetric part counts
            places = np.concatenate([i * n + j, j * n + i]) * count + np.tile(block, 2)
            return sp.csr_array((np.tile(weights / 2, 2), (np.tile(ours, 2), places)))
        if interface.PSD_SQRT2_SCALING:
            weights = np.ones(len(i))
        if interface.PSD_TRIANGLE_KIND == TriangleKind.UPPER:
            return None if interface.PSD_SQRT2_SCALING else sp.diags_array(weights)
        places = block * (size // count) + j * n - j * (j + 1) // 2 + i
        return sp.csr_array((weights, (ours, places)))


class StandardForm(ConicSolver):
    """The base of our own CVXPY interfaces: its data is a `ConicProgram` and nothing else."""

    PSD_TRIANGLE_KIND = TriangleKind.UPPER
    PSD_SQRT2_SCALING = True
    EXP_CONE_ORDER = (0, 1, 2)

    def import_solver(self) -> None:
        """There is nothing to import."""

    def cite(self, data: Any) -> str:
        return ""

    def apply(self, problem: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        stuffed, data, inverse_data = self._prepare_data_and_inv_data(problem)
        data["compiled"] = compiled = Compiled(stuffed, self)
        program = compiled.program
        # Under these names CVXPY checks them for NaN.
        data |= {"P": program.P, "c": program.c, "A": program.A, "b": program.b}
        inverse_data[cp.settings.OFFSET] = program.offset
        return data, inverse_data


class _Compiler(StandardForm):
    """Stands in for a solver, so that CVXPY compiles to the cones that are asked for."""

    MIP_CAPABLE = True

    def __init__(self, cones: Sequence[type], quadratic: bool) -> None:
        self.SUPPORTED_CONSTRAINTS = [Zero, NonNeg, *cones]
        self._quadratic = quadratic

    def name(self) -> str:
        return "STANDARD_FORM"

    def supports_quad_obj(self) -> bool:
        return self._quadratic

    def solve_via_data(self, *_: Any) -> None:
        raise cp.SolverError("This interface compiles a problem, and solves none.")


def compile_problem(
    problem: cp.Problem, cones: Sequence[type] = _ALL_CONES, *, quadratic: bool = True
) -> Compiled | None:
    """Compile without touching the problem's cache. Raises `SolverError` if it needs other cones."""
    fresh = cp.Problem(problem.objective, problem.constraints)
    data, chain, _ = fresh.get_problem_data(_Compiler(cones, quadratic), ignore_dpp=True)
    return Compiled.of(data, chain)


def _finite(pieces: list[Any]) -> Array | None:
    if any(piece is None for piece in pieces):
        return None
    joined = np.concatenate([[], *(np.ravel(piece, order="F") for piece in pieces)])
    return joined if np.isfinite(joined).all() else None
