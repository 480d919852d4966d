"""The SDPA file that a problem was read from, for the programs that read such files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.solving.backend import Answer
from sdopt.solving.conic.answer import ConicAnswer
from sdopt.solving.conic.cones import svec
from sdopt.solving.conic.cvxpy_internals import compile_problem
from sdopt.solving.formats.files import original_sdpa


@dataclass(frozen=True, eq=False)
class SdpaSource:
    """Serves as an `SdpaForm` does. The problem has a constraint for each block, in order."""

    problem: cp.Problem
    text: str

    @classmethod
    def of(cls, problem: cp.Problem) -> Self | None:
        return cls(problem, text) if (text := original_sdpa(problem)) else None

    @property
    def block_sizes(self) -> list[int]:
        blocks = self.problem.constraints
        return [block.shape[0] if isinstance(block, cp.PSD) else -block.size for block in blocks]

    def write(self, path: Path) -> None:
        path.write_text(self.text, encoding="utf-8")

    def answer(self, y: Array, X: Sequence[Array]) -> Answer:
        compiled = compile_problem(self.problem)
        diagonals = [block for block in X if block.ndim == 1]
        z = np.concatenate([*diagonals, *(svec(block) for block in X if block.ndim == 2)])
        answer = ConicAnswer(compiled=compiled, solution=compiled.solution(y, z))
        answer.store(self.problem)
        return answer
