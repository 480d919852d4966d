"""CSDP and DSDP as back ends: write an SDPA file, run the program, read its solution."""

import re
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.solving.result import Status
from sdopt.solving.backend import Answer, Settings
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.formats.sdpa_model import sdpa_form

# Both stop on a relative gap like ours, so they need less of a margin than CVXPY's solvers get.
_TOLERANCE_MARGIN = 10
_PROBLEM, _SOLUTION = "problem.dat-s", "solution.txt"


class Account(NamedTuple):
    """A program's run in its own words. `seconds` leaves out its reading and writing of files."""

    claim: Status
    steps: str | None
    seconds: float
    version: str


@dataclass(frozen=True)
class Transcript:
    """What a program printed, with the moment at which each line arrived."""

    lines: list[str]
    moments: list[float]
    exit_code: int

    def last(self, pattern: str) -> str | None:
        """What the pattern's group captures in the last line that matches."""
        matches = filter(None, (re.match(pattern, line) for line in reversed(self.lines)))
        return next((match[1] for match in matches), None)


@dataclass
class Program(ABC):
    """A program that reads SDPA files. With `best` it gets the smallest form of a formulation.

    The other fields describe the last solve: the seconds that went on files, ours and the
    program's, and those that went on checking its solution.
    """

    best: bool
    file_time: float = 0.0
    certificate_time: float = 0.0
    version: str = ""
    name: ClassVar[str]
    command: ClassVar[str]
    package: ClassVar[str]

    @abstractmethod
    def _arguments(self, gap: float, folder: Path) -> list[str]:
        """Its command line after the problem's file, to be run in `folder`."""

    @abstractmethod
    def _account(self, transcript: Transcript, folder: Path) -> Account:
        """What its output says."""

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        started = time.perf_counter()
        if problem.is_qp() and not problem.is_lp():
            raise SolverUnavailable(f"{self.name} takes no quadratic objective.")
        try:
            form = sdpa_form(problem, best=self.best)
        except ValueError as error:
            raise SolverUnavailable(f"{self.name} cannot take this model. {error}") from error
        compiled = time.perf_counter()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            form.write(folder / _PROBLEM)
            arguments = self._arguments(settings.tol / _TOLERANCE_MARGIN, folder)
            transcript = _listen([self.command, _PROBLEM, *arguments], folder, settings.verbose)
            if not (folder / _SOLUTION).exists() or transcript.exit_code < 0:
                last_words = " ".join(transcript.lines[-2:])
                raise SolveError(
                    f"{self.name} ended with status {transcript.exit_code} and no solution: "
                    f"{last_words}"
                )
            account = self._account(transcript, folder)
            y, X = _read_solution(folder / _SOLUTION, form.block_sizes)
        read = time.perf_counter()
        answer = form.answer(y, X, settings.tol)
        self.file_time = max(0.0, read - compiled - account.seconds)
        self.certificate_time, self.version = time.perf_counter() - read, account.version
        return replace(
            answer,
            status=account.claim,
            method="interior point",
            iterations=None if account.steps is None else int(account.steps),
            compile_time=compiled - started,
        )


class Csdp(Program):
    """Borchers's CSDP. It has no clock, so we time it from its first step's line to its last."""

    name, command, package = "CSDP", "csdp", "coinor-csdp"
    _CLAIMS: ClassVar[dict[int, Status]] = {
        0: "optimal",
        1: "unbounded",
        2: "infeasible",
        4: "limit",
    }

    def _arguments(self, gap: float, folder: Path) -> list[str]:
        # Its default perturbation of the objective would hold the true gap near 1e-7.
        (folder / "param.csdp").write_text(f"objtol={gap:e}\nperturbobj=0\n")
        return [_SOLUTION]

    def _account(self, transcript: Transcript, folder: Path) -> Account:
        heard = zip(transcript.lines, transcript.moments, strict=True)
        steps = [moment for line, moment in heard if line.startswith("Iter:")]
        return Account(
            self._CLAIMS.get(transcript.exit_code, "inaccurate"),
            transcript.last(r"Iter: *(\d+)"),
            max(steps, default=0.0) - min(steps, default=0.0),
            transcript.last(r"CSDP (\d\S*)") or "",
        )


class Dsdp(Program):
    """Benson and Ye's DSDP, which reports the time of its solve itself."""

    name, command, package = "DSDP", "dsdp5", "dsdp"

    def _arguments(self, gap: float, folder: Path) -> list[str]:
        return ["-gaptol", f"{gap:e}", "-save", _SOLUTION]

    def _account(self, transcript: Transcript, folder: Path) -> Account:
        claim: Status = "optimal" if transcript.last(r"DSDP (Converged)") else "inaccurate"
        seconds = transcript.last(r"DSDP Preparation and Solve Time: *(\S+)")
        if seconds is None:
            raise SolveError(f"DSDP did not finish: {' '.join(transcript.lines[-2:])}")
        logs = (path.name.rpartition("-")[2] for path in folder.glob("results-dsdp-*"))
        return Account(claim, transcript.last(r"(\d+) +-?\d\.\d+e"), float(seconds), next(logs, ""))


PROGRAMS: dict[str, type[Csdp | Dsdp]] = {"csdp": Csdp, "dsdp": Dsdp}


def _listen(command: list[str], folder: Path, verbose: bool) -> Transcript:
    lines, moments = [], []
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in filter(None, map(str.strip, process.stdout or ())):
            moments.append(time.perf_counter())
            lines.append(line)
            if verbose:
                print(line, flush=True)
    return Transcript(lines, moments, process.returncode)


def _read_solution(path: Path, block_sizes: Sequence[int]) -> tuple[Array, list[Array]]:
    """y, and the blocks of X; a diagonal block, whose size is negative, as a vector."""
    with path.open() as stream:
        y = np.array(stream.readline().split(), dtype=float)
        # The lines of the dual slack begin with 1, and are not needed.
        entries = np.loadtxt((line for line in stream if line.startswith("2")), ndmin=2)
    blocks = []
    for number, size in enumerate(block_sizes, start=1):
        own = entries[entries[:, 1] == number]
        i, j = own[:, 2:4].T.astype(int) - 1
        block = np.zeros((size, size) if size > 0 else -size)
        if size > 0:
            block[i, j] = block[j, i] = own[:, 4]
        else:
            block[i] = own[:, 4]
        blocks.append(block)
    return y, blocks
