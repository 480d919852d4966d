"""CSDP and DSDP as back ends: write an SDPA file, run the program, read its solution."""

import re
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.solving.backend import Answer, Settings, remaining
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.formats.sdpa_model import sdpa_form
from sdopt.solving.result import Status

# Both stop on a relative gap like ours, so they need less of a margin than CVXPY's solvers get.
_TOLERANCE_MARGIN = 10
_METHOD = "interior point"
_PROBLEM, _SOLUTION = "problem.dat-s", "solution.txt"


class Summary(NamedTuple):
    """A program's run in its own words. `seconds` leaves out its reading and writing of files."""

    status: Status
    steps: str | None
    seconds: float
    version: str


@dataclass(frozen=True)
class Log:
    """What a program printed, with the moment at which each line arrived."""

    lines: list[str]
    moments: list[float]
    exit_code: int

    def last(self, pattern: str) -> str | None:
        """What the pattern's group captures in the last line that matches."""
        matches = filter(None, (re.match(pattern, line) for line in reversed(self.lines)))
        return next((match[1] for match in matches), None)


@dataclass
class Executable(ABC):
    """A program that reads SDPA files. It gets a formulation's best form, unless `as_written`.

    The other fields describe the last solve: the seconds that went on files, ours and the
    program's, and the version that it printed.
    """

    as_written: bool = False
    file_time: float = 0.0
    version: str = ""
    name: ClassVar[str]
    command: ClassVar[str]
    package: ClassVar[str]

    @abstractmethod
    def _arguments(self, gap: float, folder: Path) -> list[str]:
        """Its command line after the problem's file, to be run in `folder`."""

    @abstractmethod
    def _summary(self, log: Log, folder: Path) -> Summary:
        """What its output says."""

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        started = time.perf_counter()
        if settings.options or settings.max_iter is not None:
            raise ValueError(f"{self.name} takes only tol and time_limit: leave out the others.")
        if problem.is_qp() and not problem.is_lp():
            raise SolverUnavailable(f"{self.name} takes no quadratic objective.")
        try:
            form = sdpa_form(problem, best=not self.as_written)
        except ValueError as error:
            raise SolverUnavailable(f"{self.name} cannot take this model. {error}") from error
        compiled = time.perf_counter()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            form.write(folder / _PROBLEM)
            arguments = self._arguments(settings.tol / _TOLERANCE_MARGIN, folder)
            rest = remaining(settings, time.perf_counter() - started)
            log = _listen([self.command, _PROBLEM, *arguments], folder, rest)
            if log is None:
                return Answer(status="limit", method=_METHOD, compile_time=compiled - started)
            if not (folder / _SOLUTION).exists() or log.exit_code < 0:
                last_words = " ".join(log.lines[-2:])
                raise SolveError(
                    f"{self.name} ended with status {log.exit_code} and no solution: {last_words}"
                )
            summary = self._summary(log, folder)
            y, X = _read_solution(folder / _SOLUTION, form.block_sizes)
        answer = form.answer(y, X)
        self.file_time = max(0.0, time.perf_counter() - compiled - summary.seconds)
        self.version = summary.version
        return replace(
            answer,
            status=summary.status,
            method=_METHOD,
            iterations=None if summary.steps is None else int(summary.steps),
            compile_time=compiled - started,
        )


class Csdp(Executable):
    """Borchers's CSDP. It has no clock, so we time it from its first step's line to its last."""

    name, command, package = "CSDP", "csdp", "coinor-csdp"
    _STATUSES: ClassVar[dict[int, Status]] = {
        0: "optimal",
        1: "unbounded",
        2: "infeasible",
        4: "limit",
    }

    def _arguments(self, gap: float, folder: Path) -> list[str]:
        # Its default perturbation of the objective would hold the true gap near 1e-7.
        (folder / "param.csdp").write_text(f"objtol={gap:e}\nperturbobj=0\n")
        return [_SOLUTION]

    def _summary(self, log: Log, folder: Path) -> Summary:
        heard = zip(log.lines, log.moments, strict=True)
        steps = [moment for line, moment in heard if line.startswith("Iter:")]
        return Summary(
            self._STATUSES.get(log.exit_code, "inaccurate"),
            log.last(r"Iter: *(\d+)"),
            max(steps, default=0.0) - min(steps, default=0.0),
            log.last(r"CSDP (\d\S*)") or "",
        )


class Dsdp(Executable):
    """Benson and Ye's DSDP, which reports the time of its solve itself."""

    name, command, package = "DSDP", "dsdp5", "dsdp"

    def _arguments(self, gap: float, folder: Path) -> list[str]:
        return ["-gaptol", f"{gap:e}", "-save", _SOLUTION]

    def _summary(self, log: Log, folder: Path) -> Summary:
        status: Status = "optimal" if log.last(r"DSDP (Converged)") else "inaccurate"
        seconds = log.last(r"DSDP Preparation and Solve Time: *(\S+)")
        if seconds is None:
            raise SolveError(f"DSDP did not finish: {' '.join(log.lines[-2:])}")
        logs = (path.name.rpartition("-")[2] for path in folder.glob("results-dsdp-*"))
        return Summary(status, log.last(r"(\d+) +-?\d\.\d+e"), float(seconds), next(logs, ""))


EXECUTABLES: dict[str, type[Csdp | Dsdp]] = {"CSDP": Csdp, "DSDP": Dsdp}


def _listen(command: list[str], folder: Path, settings: Settings) -> Log | None:
    """Run the program to its end. None if the time limit came first."""
    lines, moments, started = [], [], time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        alarm = threading.Timer(settings.time_limit or threading.TIMEOUT_MAX, process.kill)
        alarm.start()
        try:
            for line in filter(None, map(str.strip, process.stdout or ())):
                moments.append(time.perf_counter())
                lines.append(line)
                if settings.verbose:
                    print(line, flush=True)
            process.wait()
            late = process.returncode != 0 and time.perf_counter() - started >= alarm.interval
        finally:
            alarm.cancel()
            process.kill()
    return None if late else Log(lines, moments, process.returncode)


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
