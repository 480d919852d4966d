"""A compiled model in one standard form, whichever solver it was compiled for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import SOC, ExpCone, NonNeg, PowCone3D, PowConeND, SvecPSD, Zero
from cvxpy.reductions.solution import Solution, failure_solution
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
from cvxpy.reductions.solvers.solver import Solver
from cvxpy.reductions.solvers.utilities import extract_dual_value, get_dual_values
from cvxpy.utilities.psd_utils import TriangleKind

from sdopt._base.arrays import Array, Matrix
from sdopt._base.memory import require_memory
from sdopt.solving.conic.cones import Cones, arrow, triangle

PROGRAM = "program"
"""Where the data of a `StandardForm` interface holds its `ConicProgram`."""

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

    def objective(self, x: Array) -> float:
        return float(self.c @ x + x @ (self.P @ x) / 2 + self.offset)

    def with_arrows(self) -> tuple["ConicProgram", Matrix]:
        """The same programme with each ‖u‖ ≤ t as [t uᵀ; u tI] ⪰ 0, and the map T of the rows.

        Multipliers come back as Tᵀz.
        """
        cones = self.cones
        if not cones.soc:
            return self, sp.eye_array(len(self.b), format="csr")
        what = f"A second-order cone of size {max(cones.soc):,} as a block"
        require_memory(100 * sum(float(n) ** 2 for n in cones.soc), what, "Use Clarabel or SCS.")
        rest = len(self.b) - cones.linear - sum(cones.soc)
        pieces = [sp.eye_array(cones.linear), *map(arrow, cones.soc), sp.eye_array(rest)]
        T = sp.block_diag(pieces, format="csr")
        cones = replace(cones, soc=(), psd=[*cones.soc, *cones.psd])
        return replace(self, A=T @ self.A, b=T @ self.b, cones=cones), T

    def without_objective(self) -> "ConicProgram":
        """The question whether the constraints can be met."""
        return replace(self, P=sp.csr_array(self.P.shape), c=np.zeros_like(self.c), offset=0.0)


@dataclass(frozen=True, eq=False)
class Compiled:
    """What `get_problem_data` returns for a problem that has variables."""

    data: Any
    chain: Any
    inverse_data: Any

    @property
    def stuffed(self) -> Any:
        """CVXPY's parametrised programme, in the conventions of the chain's solver."""
        return self.data[cp.settings.PARAM_PROB]

    @cached_property
    def program(self) -> ConicProgram:
        """The standard form, at the parameters' current values."""
        return self.data.get(PROGRAM) or _standard_form(self.stuffed, self.chain.solver)

    def columns(self, problem: cp.Problem) -> list[tuple[str, int]]:
        """A distinct plain name and the size of each variable in x: the model's own, or "aux"."""
        own = {variable.name() for variable in problem.variables()}
        named: dict[str, int] = {}
        for variable in self.stuffed.variables:
            stem = variable.name() if variable.name() in own else "aux"
            name = stem = re.sub(r"\W", "_", stem[:40], flags=re.ASCII)
            if name in named:
                name = f"{stem}.{len(named)}"
            named[name] = variable.size
        return list(named.items())

    def primal(self, solution: Solution) -> Array | None:
        """x, if the solver returned a finite one."""
        return _finite([next(iter((solution.primal_vars or {}).values()), None)])

    def dual(self, solution: Solution) -> Array | None:
        """z, if the solver returned a finite one."""
        z = _finite([(solution.dual_vars or {}).get(c.id) for c in self.stuffed.constraints])
        if z is None or len(z) != self.stuffed.constr_size:
            return None
        rows = _rows(self.stuffed, self.chain.solver, dual=True)
        return z if rows is None else rows @ z


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one of our own interfaces found: a CVXPY status, and whatever vectors go with it."""

    status: str
    x: Array | None = None
    z: Array | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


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
        require_cones(problem, self)
        stuffed, data, inverse_data = self._prepare_data_and_inv_data(problem)
        data[PROGRAM] = inverse_data[PROGRAM] = program = _standard_form(stuffed, self)
        # Under these names CVXPY checks them for NaN.
        data |= {"P": program.P, "c": program.c, "A": program.A, "b": program.b}
        return data, inverse_data

    def invert(self, solution: Outcome, inverse_data: Any) -> Solution:
        constraints = inverse_data[self.EQ_CONSTR] + inverse_data[self.NEQ_CONSTR]
        x, z = solution.x, solution.z
        duals = {} if z is None else get_dual_values(z, extract_dual_value, constraints)
        if x is None:
            return failure_solution(solution.status, solution.attributes, duals)
        value, primal = inverse_data[PROGRAM].objective(x), {inverse_data[self.VAR_ID]: x}
        return Solution(solution.status, value, primal, duals, solution.attributes)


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
) -> Compiled:
    """Compile a problem that has variables, and leave its cache alone.

    Raises `cvxpy.SolverError` if it needs other cones.
    """
    fresh = cp.Problem(problem.objective, problem.constraints)
    return Compiled(*fresh.get_problem_data(_Compiler(cones, quadratic), ignore_dpp=True))


def require_cones(stuffed: Any, interface: Solver) -> None:
    """Refuse cones that the solver lacks. CVXPY's check misses those of complex variables."""
    if not {type(c) for c in stuffed.constraints} <= set(interface.SUPPORTED_CONSTRAINTS):
        raise cp.SolverError(f"The solver {interface.name()} cannot solve this problem.")


def _standard_form(stuffed: Any, interface: Solver) -> ConicProgram:
    if stuffed.P is None:
        P, (c, offset, A, b) = (stuffed.x.size,) * 2, stuffed.apply_parameters()
    else:
        P, c, offset, A, b = stuffed.apply_parameters(quad_obj=True)
    P, A = sp.csr_array(P), -sp.csr_array(A)
    b = b[: A.shape[0]]
    if (rows := _rows(stuffed, interface, dual=False)) is not None:
        A, b = rows @ A, rows @ b
    if (vacuous := b == np.inf).any():  # x ≤ ∞ becomes 0 ≤ 1
        A, b = sp.diags_array(1.0 - vacuous) @ A, np.where(vacuous, 1.0, b)
    A.eliminate_zeros()
    dims = stuffed.cone_dims
    cones = Cones(dims.zero, dims.nonneg, dims.soc, dims.psd, dims.exp, dims.p3d, dims.pnd)
    return ConicProgram((P + P.T) / 2, c, float(np.sum(offset)), A, b, cones)


def _rows(stuffed: Any, interface: Solver, *, dual: bool) -> Matrix | None:
    """The map from the interface's rows, or their duals, to ours. None for the identity."""

    def rows_of(constraint: cp.Constraint) -> Matrix | None:
        if isinstance(constraint, Zero) and not (dual or stuffed.formatted):
            return -sp.eye_array(constraint.size)
        if isinstance(constraint, ExpCone) and not dual:
            order = sp.csr_array(np.eye(3)[list(interface.EXP_CONE_ORDER)])
            return sp.kron(sp.eye_array(constraint.size // 3), order, format="csr")
        if isinstance(constraint, cp.PSD | SvecPSD):
            return _to_svec(constraint, interface)
        return None

    maps = [(rows_of(constraint), constraint.size) for constraint in stuffed.constraints]
    if all(rows is None for rows, _ in maps):
        return None
    return sp.block_diag([sp.eye_array(n) if rows is None else rows for rows, n in maps], "csr")


def _to_svec(constraint: cp.Constraint, interface: Solver) -> Matrix | None:
    upper = interface.PSD_TRIANGLE_KIND == TriangleKind.UPPER
    if upper and interface.PSD_SQRT2_SCALING:
        return None
    n, count = constraint.cone_sizes()[0], constraint.num_cones()
    i, j, weights = (np.tile(entries, count) for entries in triangle(n))
    ours, block = np.arange(len(i)), np.repeat(np.arange(count), len(i) // count)
    if isinstance(constraint, cp.PSD):  # whole matrices, of which the symmetric part counts
        places = np.concatenate([i * n + j, j * n + i]) * count + np.tile(block, 2)
        return sp.csr_array((np.tile(weights / 2, 2), (np.tile(ours, 2), places)))
    places = ours if upper else block * (len(i) // count) + j * n - j * (j + 1) // 2 + i
    return sp.csr_array((weights ** (not interface.PSD_SQRT2_SCALING), (ours, places)))


def _finite(pieces: list[Any]) -> Array | None:
    if any(piece is None for piece in pieces):
        return None
    joined = np.concatenate([[], *(np.ravel(piece, order="F") for piece in pieces)])
    return joined if np.isfinite(joined).all() else None
