"""Models posed for solvers that read SDPA files, with the way back from their solutions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.solving.backend import Answer
from sdopt.solving.conic.answer import ConicAnswer
from sdopt.solving.conic.cvxpy_internals import SYMMETRIC_CONES, compile_problem
from sdopt.solving.formats.sdpa import SdpaFile
from sdopt.solving.lmi.cost import require_room, require_room_to_compile
from sdopt.solving.model import SDPA_FILE, ConicForm, RecordAnswer, has_structure


@dataclass(frozen=True, eq=False)
class SdpaForm:
    """A file to be written, and the means to read a solver's solution of it as an `Answer`."""

    file: SdpaFile
    read: Callable[[Array, Array], Answer]

    @property
    def block_sizes(self) -> list[int]:
        return self.file.block_sizes

    def lines(self) -> Iterator[str]:
        return self.file.lines()

    def write(self, path: Path) -> None:
        with path.open("w", encoding="ascii") as stream:
            stream.writelines(f"{line}\n" for line in self.lines())

    def answer(self, y: Array, X: Sequence[Array]) -> Answer:
        """What a `Backend` returns for a solver's y and blocks, the diagonal one as a vector."""
        return self.read(*self.file.point(y, X))


def sdpa_form(problem: cp.Problem, *, best: bool = False) -> SdpaForm:
    """The problem as written; or with `best`, a formulation's best form for such solvers."""
    require_room_to_compile(problem)
    form = problem.best_form(SDPA_FILE) if best and has_structure(problem) else None
    if isinstance(form, ConicForm):
        return SdpaForm(SdpaFile(form.programme), lambda x, z: RecordAnswer(point=form.point(x, z)))
    return _written_form(problem)


def _written_form(problem: cp.Problem) -> SdpaForm:
    if problem.is_mixed_integer():
        raise ValueError("SDPA files hold no integer variables. Use .mps, if the rest is linear.")
    try:
        compiled = compile_problem(problem, cones=SYMMETRIC_CONES, quadratic=False)
    except cp.SolverError:
        raise ValueError(
            "SDPA files hold only linear, second-order and semidefinite cones, and this model has "
            "exponential or power ones, as the logistic loss does. Use another loss or penalty."
        ) from None
    programme, rows = compiled.programme.with_arrows()
    require_room("An SDPA file", programme)
    used = SdpaFile(programme).used
    if not len(used) or np.delete(programme.c, used).any():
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

    def read(x: Array, z: Array) -> Answer:
        answer = ConicAnswer(compiled=compiled, solution=compiled.solution(x, rows.T @ z))
        answer.store(problem)
        return answer

    return SdpaForm(SdpaFile(programme, comments), read)
