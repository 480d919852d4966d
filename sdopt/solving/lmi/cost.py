"""Estimates of solvers' work and memory. Some abort the process when memory runs out."""

from collections.abc import Sequence

import cvxpy as cp

from sdopt._base.memory import fits, require_memory
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.lmi.form import LmiForm

_COMPILE_BYTES_PER_ENTRY = 400
_CLARABEL_BYTES_PER_SIDE4 = 13


def semidefinite_sides(problem: cp.Problem) -> list[int]:
    """The sides of the semidefinite blocks that are visible before compiling."""
    blocks = [c.args[0] for c in problem.constraints if isinstance(c, cp.PSD)]
    blocks += [v for v in problem.variables() if v.attributes["PSD"] or v.attributes["NSD"]]
    return [block.shape[-1] for block in blocks]


def require_room(solver: str, sides: Sequence[int]) -> None:
    """Raise `TooLargeError` unless `solver` can hold semidefinite blocks of these sides."""
    if sides:
        what = f"{solver} on a semidefinite block of side {max(sides)}"
        lighter = "'auto' or 'SCS'" if solver == "CLARABEL" else "fewer points"
        remedy = f"Use solver='structured' for a formulation, or {lighter} for a composed model."
        require_memory(_bytes_needed(solver, sides), what, remedy)


def has_room(solver: str, sides: Sequence[int]) -> bool:
    """Whether `solver` can hold semidefinite blocks of these sides."""
    return fits(_bytes_needed(solver, sides))


def lmi_is_cheapest(form: LmiForm) -> bool:
    """Whether the LMI solver fits in memory, and Clarabel either does not or would take longer."""
    programme = form.original
    if not fits(form.newton_bytes) or not fits(form.bytes):  # the first is quicker to tell
        return False
    return form.flops < clarabel_flops(programme) or not has_room("CLARABEL", programme.cones.psd)


def clarabel_flops(programme: ConicProgramme) -> float:
    """An estimate of the work in one of Clarabel's steps: each block is dense in its KKT matrix."""
    entries = [side * (side + 1) / 2 for side in programme.cones.psd]
    coupled = min(len(programme.c), sum(entries))
    return float(sum((size + min(coupled, size)) ** 3 / 3 + 500 * size**2 for size in entries))


def _bytes_needed(solver: str, sides: Sequence[int]) -> float:
    entries = sorted((float(side) ** 2 for side in sides), reverse=True)
    needed = _COMPILE_BYTES_PER_ENTRY * sum(entries)
    if solver == "CLARABEL":
        # Each block is a dense part of the KKT matrix, and two blocks fill in between them.
        fill = entries[0] * entries[1] if len(entries) > 1 else 0.0
        needed += _CLARABEL_BYTES_PER_SIDE4 * (sum(size**2 for size in entries) + fill)
    return needed
