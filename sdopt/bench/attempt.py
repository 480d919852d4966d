"""What happens inside the process that one solve has to itself."""

import contextlib
import os
import signal
import sys
import tempfile
import warnings
from pathlib import Path

import psutil

from sdopt._base.memory import TooLargeError
from sdopt.bench.job import Job, Row
from sdopt.bench.timing import Tell, measure, start, trace
from sdopt.solving.errors import SolverUnavailable

LOG = "output.log"


def attempt(job: Job, scratch: Path, launched: float, tell: Tell) -> None:
    """Run the job. The last thing told is a status, unless the process dies first."""
    _isolate(job, scratch)
    try:
        subject, backend = start(job, tell, launched)
        outcome = (trace if job.ladder else measure)(job, subject, backend, tell)
    except Exception as error:  # whatever a solver or a script raises is a row
        outcome = _failure(error)
    tell(outcome | _peak_memory())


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
