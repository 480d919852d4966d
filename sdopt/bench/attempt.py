"""What happens inside the process that one solve has to itself."""

import contextlib
import math
import os
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cvxpy as cp
import psutil

from sdopt._base.memory import TooLargeError
from sdopt.bench import solvers
from sdopt.bench.catalogue import Generated, Instance, instance
from sdopt.bench.job import Job, Row
from sdopt.bench.labels import pack
from sdopt.formulations.formulation import Formulation
from sdopt.solving.backend import Answer, Backend, Settings
from sdopt.solving.backends.executables import Executable
from sdopt.solving.driver import solve
from sdopt.solving.errors import SolverUnavailable
from sdopt.solving.model import has_structure
from sdopt.solving.result import Result
from sdopt.solving.verification.as_written import FEASIBLE

Tell = Callable[[Row], None]
"""Sends columns to the supervisor as they become known, so that a crash loses none."""

LOG = "output.log"


def attempt(job: Job, scratch: Path, launched: float, tell: Tell) -> None:
    """Run the job. The last thing told is a status, unless the process dies first."""
    _isolate(job, scratch)
    try:
        outcome = _measure(job, tell, launched)
    except Exception as error:  # whatever a solver or a script raises is a row
        outcome = _failure(error)
    tell(outcome | _peak_memory())


@dataclass
class _Watched:
    """A back end whose claim and times are told before the certificate is computed."""

    backend: Backend
    tell: Tell
    name: str = field(init=False)
    seconds: float = field(default=0.0, init=False)
    ended: float = field(default=0.0, init=False)

    def __post_init__(self) -> None:
        self.name = self.backend.name

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        started = time.perf_counter()
        answer = self.backend.solve(problem, settings)
        self.ended = time.perf_counter()
        if not isinstance(answer, Answer):
            return answer  # `solve` explains what is wrong with it
        told: Row = {"stage": "certificate", "claim": answer.status, "file_time": 0.0}
        if isinstance(program := self.backend, Executable):
            told |= {"file_time": program.file_time, "solver_version": program.version}
        self.seconds = self.ended - started - told["file_time"]
        compiling = min(answer.compile_time, self.seconds)
        self.tell(told | {"compile_time": compiling, "solve_time": self.seconds - compiling})
        return answer


def _measure(job: Job, tell: Tell, launched: float) -> Row:
    subject = instance(job.instance, job.data)
    backend = solvers.named_backend(job.solver, job.form)
    name = backend if isinstance(backend, str) else str(backend.name)
    tell({"solver_name": name, "solver_version": solvers.version(job.solver, backend)})
    form = "literal" if job.form == "literal" else "compact"
    arguments = solvers.solve_arguments(job)
    tell({"stage": "warm-up"})
    _warm_up(subject, form, backend, arguments)
    base = psutil.Process().memory_info().rss
    tell({"startup_time": time.time() - launched, "base_memory": base})

    with _stage(tell, "data"):
        builder = subject.prepare(form)
    with _stage(tell, "build") as build:
        problem = builder()
    tell({"stage": "solve"})
    if isinstance(backend, str):  # "auto" chooses by its verdicts, so they are part of its time
        result = solve(problem, backend, **arguments)
        times = {"compile_time": result.compile_time, "solve_time": result.solve_time}
        tell({"claim": result.status, "file_time": 0.0, **times})
        seconds, certificate_time = sum(times.values()), 0.0
    else:
        result = solve(problem, watched := _Watched(backend, tell), **arguments)
        seconds, certificate_time = watched.seconds, time.perf_counter() - watched.ended
    seconds += build["build_time"]
    return {
        **_status(problem, result, seconds > job.time_limit),
        "time": seconds,
        "certificate_time": certificate_time,
        "labels": _labels(problem, result),
        **{name: getattr(result, name) for name in _FIGURES},
    }


_FIGURES = ("gap", "value", "lower", "upper", "certified", "method", "iterations")


def _warm_up(subject: Instance, form: str, backend: Any, arguments: dict[str, Any]) -> None:
    """Solve a tiny instance, so that late imports and first calls are no part of the times."""
    limit: dict[str, Any] = {} if isinstance(backend, Executable) else {"max_iter": 3}
    if isinstance(subject, Generated):
        with contextlib.suppress(Exception):  # a failure that matters will recur
            solve(subject.miniature().prepare(form)(), backend, **limit, **arguments)


@contextlib.contextmanager
def _stage(tell: Tell, name: str) -> Iterator[Row]:
    tell({"stage": name})
    taken: Row = {}
    started = time.perf_counter()
    yield taken
    taken[f"{name}_time"] = time.perf_counter() - started
    tell(taken)


def _status(problem: cp.Problem, result: Result, late: bool) -> Row:
    if late:
        return {"status": "timeout"}
    feasible_only = result.gap == math.inf and result.violation <= FEASIBLE
    if feasible_only and not has_structure(problem):
        return {"status": "unchecked", "message": result.remark}
    return {
        "status": {"optimal": "solved", "limit": "inaccurate"}.get(result.status, result.status)
    }


def _labels(problem: cp.Problem, result: Result) -> str:
    if isinstance(problem, Formulation):
        with contextlib.suppress(ValueError, KeyError):  # a poor answer may have none
            return pack(problem.labels(result))
    return ""


def _failure(error: Exception) -> Row:
    causes = (error, error.__context__)
    if any(isinstance(cause, MemoryError | TooLargeError) for cause in causes):
        return {"status": "memory", "message": str(error) or "Memory ran out."}
    if isinstance(error, SolverUnavailable):
        return {"status": "skipped", "message": str(error)}
    return {"status": "error", "message": f"{type(error).__name__}: {error}"}


def _isolate(job: Job, scratch: Path) -> None:
    """Give the process its own group, output and temporary files, and its memory limit."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if hasattr(os, "setsid"):
        os.setsid()
    with (scratch / LOG).open("wb") as log, Path(os.devnull).open("rb") as nothing:
        for source, descriptor in ((nothing, 0), (log, 1), (log, 2)):
            os.dup2(source.fileno(), descriptor)
    warnings.simplefilter("ignore")
    tempfile.tempdir = os.environ["TMPDIR"] = str(scratch)
    with contextlib.suppress(OSError):  # another machine may not have it
        os.chdir(job.directory)
    if hasattr(psutil, "RLIMIT_DATA"):
        # Lets the memory guards refuse in advance, and stops a leap between two samples.
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError, psutil.AccessDenied):  # the system's limit is lower
            allowed = process.memory_info().data + job.memory_limit
            process.rlimit(psutil.RLIMIT_DATA, (allowed, process.rlimit(psutil.RLIMIT_DATA)[1]))


def _peak_memory() -> Row:
    if sys.platform == "win32":
        return {"peak_memory": psutil.Process().memory_info().peak_wset}
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    marks = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {"peak_memory": unit * max(mark.ru_maxrss for mark in marks)}
