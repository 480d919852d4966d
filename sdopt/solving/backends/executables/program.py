"""A program as a back end: hand over an SDPA file, run it, read its solution.

The file's problem in y is the one that CSDP and DSDP call their dual.
"""

import re
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.solving.backend import NO_TIME, Answer, Settings, remaining
from sdopt.solving.errors import SolveError, SolverUnavailable
from sdopt.solving.formats.sdpa_model import SdpaForm, sdpa_form
from sdopt.solving.formats.sdpa_source import SdpaSource
from sdopt.solving.result import Status

# Both stop on a relative gap like ours, so they need less of a margin than CVXPY's solvers get.
_TOLERANCE_MARGIN = 10
_METHOD = "interior point"
_PROBLEM, SOLUTION = "problem.dat-s", "solution.txt"


class Summary(NamedTuple):
    """A program's run in its own words. `seconds` leaves out its reading and writing of files.

    `wider` are the options that would lift those of its own bounds at which it ended.
    """

    status: Status
    steps: str | None
    seconds: float
    version: str
    wider: Mapping[str, float] = {}


class Output(NamedTuple):
    """A run's summary, its y, and the blocks of its X."""

    summary: Summary
    y: Array
    X: list[Array]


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

    A problem that was read from an SDPA file reaches it as that file. The other fields describe
    the last solve: the seconds that went on anything but compiling and the run that was kept, and
    the version that it printed.
    """

    as_written: bool = False
    file_time: float = 0.0
    version: str = ""
    name: ClassVar[str]
    command: ClassVar[str]
    package: ClassVar[str]
    known_options: ClassVar[tuple[str, ...]]
    tolerance_option: ClassVar[str]
    max_iter_option: ClassVar[str]

    @abstractmethod
    def _arguments(self, options: Mapping[str, Any], folder: Path) -> list[str]:
        """Its command line after the problem's file, to be run in `folder`."""

    @abstractmethod
    def _summary(self, log: Log, folder: Path) -> Summary:
        """What its output says."""

    def _takes(self, block_sizes: Sequence[int]) -> bool:
        """Whether it can answer for a file with these blocks."""
        return True

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        started, options = time.perf_counter(), self._options(settings)
        form = self._form(problem)
        compile_time = 0.0 if isinstance(form, SdpaSource) else time.perf_counter() - started
        with tempfile.TemporaryDirectory() as name:
            form.write(Path(name, _PROBLEM))

            def run(options: Mapping[str, Any]) -> Output | None:
                rest = remaining(settings, time.perf_counter() - started)
                return self._run(Path(name), form.block_sizes, options, rest)

            if (kept := run(options)) is None:
                return Answer(status="limit", method=_METHOD, compile_time=compile_time)
            if wider := {k: v for k, v in kept.summary.wider.items() if k not in options}:
                with suppress(SolveError):
                    again = run({**options, **wider})
                    kept = again if again and _is_better(again.summary, kept.summary) else kept
        answer, summary = form.answer(kept.y, kept.X), kept.summary
        self.file_time = max(0.0, time.perf_counter() - started - compile_time - summary.seconds)
        self.version = summary.version
        return replace(
            answer,
            status=summary.status,
            method=_METHOD,
            iterations=None if summary.steps is None else int(summary.steps),
            compile_time=compile_time,
        )

    def _options(self, settings: Settings) -> dict[str, Any]:
        """The caller's options are checked here, since the program ignores a wrong one."""
        options: dict[str, Any] = {self.tolerance_option: settings.tol / _TOLERANCE_MARGIN}
        if settings.max_iter is not None:
            options[self.max_iter_option] = settings.max_iter
        for name, value in settings.options.items():
            if name not in self.known_options:
                known = ", ".join(self.known_options)
                raise ValueError(f"{self.name} has no option {name!r}. Choose from {known}.")
            if not isinstance(value, Real):
                raise ValueError(f"{self.name}'s option {name} takes a number, not {value!r}.")
            options[name] = value
        return {name: f"{float(value):.15g}" for name, value in options.items()}

    def _form(self, problem: cp.Problem) -> SdpaForm | SdpaSource:
        if (source := SdpaSource.of(problem)) and self._takes(source.block_sizes):
            return source
        if problem.is_qp() and not problem.is_lp():
            raise SolverUnavailable(f"{self.name} takes no quadratic objective.")
        try:
            return sdpa_form(problem, best=not self.as_written)
        except ValueError as error:
            raise SolverUnavailable(f"{self.name} cannot take this model. {error}") from error

    def _run(
        self, folder: Path, sizes: Sequence[int], options: Mapping[str, Any], settings: Settings
    ) -> Output | None:
        """None if the time limit came first."""
        if settings.time_limit == NO_TIME:
            return None
        (solution := folder / SOLUTION).unlink(missing_ok=True)
        log = _listen([self.command, _PROBLEM, *self._arguments(options, folder)], folder, settings)
        if log is None:
            return None
        if not solution.exists() or log.exit_code < 0:
            last_words = " ".join(log.lines[-2:])
            raise SolveError(
                f"{self.name} ended with status {log.exit_code} and no solution: {last_words}"
            )
        return Output(self._summary(log, folder), *_read_solution(solution, sizes))


def _is_better(again: Summary, first: Summary) -> bool:
    """Whether a run with wider bounds found the optimum that the first one's bounds had cut off."""
    return again.status == "optimal" and not again.wider.keys() & first.wider.keys()


def _listen(command: list[str], folder: Path, settings: Settings) -> Log | None:
    """Output the program to its end. None if the time limit came first."""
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
