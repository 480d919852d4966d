"""Estimates of solvers' work and memory. Some abort the process when memory runs out."""

import cvxpy as cp
import scipy.sparse as sp

from sdopt._base.memory import fits, require_memory
from sdopt.solving.conic.clarabel import clarabel_bytes, clarabel_fits
from sdopt.solving.conic.cvxpy_internals import MulExpression
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.lmi.form import LmiForm

_COMPILE_BYTES_PER_COEFFICIENT, _COMPILE_BYTES_PER_ROW = 200, 400
_BYTES_PER_ENTRY, _BYTES_PER_ROW = 150, 1000
_REMEDY = (
    "Use fewer points or features, or terms that read fewer of them. Of all solvers, 'auto' needs "
    "the least, since it compiles no structured part."
)


def semidefinite_sides(problem: cp.Problem) -> list[int]:
    """The sides of the semidefinite blocks that are visible before compiling."""
    blocks = [c.args[0] for c in problem.constraints if isinstance(c, cp.PSD)]
    blocks += [v for v in problem.variables() if v.attributes["PSD"] or v.attributes["NSD"]]
    return [block.shape[-1] for block in blocks]


def require_room_to_compile(problem: cp.Problem) -> None:
    """Raise `TooLargeError` unless CVXPY's compiler has the memory for this problem."""
    parts = [problem.objective, *problem.constraints]
    coefficients = sum(map(_coefficients, parts))
    rows = (
        sum(c.size for c in problem.constraints)
        + sum(s**2 for s in semidefinite_sides(problem)) / 4
    )
    needed = _COMPILE_BYTES_PER_COEFFICIENT * coefficients + _COMPILE_BYTES_PER_ROW * rows
    require_memory(needed, f"Compiling {max(coefficients, rows):,.0f} coefficients", _REMEDY)


def require_room(solver: str, programme: ConicProgramme) -> None:
    """Raise `TooLargeError` unless `solver` can hold this programme."""
    entries, rows, sides = (
        programme.A.nnz + programme.P.nnz,
        sum(programme.A.shape),
        programme.cones.psd,
    )
    needed: float = _BYTES_PER_ENTRY * entries + _BYTES_PER_ROW * rows
    if solver == "CLARABEL":
        needed = clarabel_bytes(entries, rows, list(sides))
    what = f"a semidefinite block of side {max(sides)}" if sides else f"{entries:,} coefficients"
    require_memory(needed, f"{solver} on {what}", _REMEDY)


def lmi_is_cheapest(form: LmiForm) -> bool:
    """Whether the LMI solver fits in memory, and Clarabel either does not or would take longer."""
    programme = form.original
    if not fits(form.newton_bytes) or not fits(form.bytes):  # the first is quicker to tell
        return False
    return form.flops < clarabel_flops(programme) or not clarabel_fits(programme)


def clarabel_flops(programme: ConicProgramme) -> float:
    """An estimate of the work in one of Clarabel's steps: each block is dense in its KKT matrix."""
    entries = [side * (side + 1) / 2 for side in programme.cones.psd]
    coupled = min(len(programme.c), sum(entries))
    return float(sum((size + min(coupled, size)) ** 3 / 3 + 500 * size**2 for size in entries))


def _coefficients(node: cp.Expression) -> float:
    """About how many non-zeros the compiler makes of an expression or a constraint."""
    if not node.variables():
        return 0.0
    if not node.args:
        return float(node.size)
    own = sum(map(_coefficients, node.args))
    if type(node) is MulExpression:
        constant, other = sorted(node.args, key=lambda arg: bool(arg.variables()))
        held = constant.value if isinstance(constant, cp.Constant) else None
        entries = held.nnz if sp.issparse(held) else constant.size  # type: ignore[union-attr]
        inner = node.args[0].shape[-1] if node.args[0].ndim else 1
        return float(own + entries * other.size / inner)
    if isinstance(node, cp.Expression) and not node.is_atom_affine():  # an epigraph, and its rows
        return float(2 * own + 3 * max(arg.size for arg in node.args))
    return float(own)
