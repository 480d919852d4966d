"""The caller's side of the supervisors: one for each solve that runs at the same time."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import asdict
from typing import Any

from sdopt._base.processes import CAN_FORK
from sdopt.bench.job import Job, Row

READY, REPLY = "sdopt-ready", "sdopt-row "
"""These mark a supervisor's own lines among whatever its imports may print."""

START_METHOD = "fork" if CAN_FORK else "spawn"
_THREAD_VARIABLES = (
    *(f"{pool}_NUM_THREADS" for pool in ("OMP", "OPENBLAS", "MKL", "BLIS", "RAYON", "NUMBA")),
    "VECLIB_MAXIMUM_THREADS",
)

Outcome = tuple[Row, dict[str, Any]]
"""A job's row, and the description of the machine that ran it."""


class Launcher:
    """Runs jobs on this machine, from any number of threads."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._lock = threading.Lock()
        self._all: list[subprocess.Popen[str]] = []
        self._idle: list[subprocess.Popen[str]] = []
        self._closed = False

    def __call__(self, job: Job) -> Outcome:
        supervisor = self._take()
        assert supervisor.stdin is not None and supervisor.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(asdict(job)), file=supervisor.stdin, flush=True)
        for line in supervisor.stdout:
            if line.startswith(REPLY):
                self._idle.append(supervisor)
                row, machine = json.loads(line.removeprefix(REPLY))
                return row, machine
        message = f"The supervising process ended with status {supervisor.wait()}."
        return {"status": "crash", "message": message}, {}

    def close(self) -> None:
        """End the supervisors, and with them any solves that are still running."""
        with self._lock:
            self._closed = True
        for supervisor in self._all:
            supervisor.terminate()
        for supervisor in self._all:
            with contextlib.suppress(BrokenPipeError), supervisor:  # closes its pipes, and waits
                pass

    def _take(self) -> "subprocess.Popen[str]":
        with self._lock:
            if self._closed:
                raise RuntimeError("The run has ended.")
            if self._idle:
                return self._idle.pop()
            environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(self._threads))
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
            code = f"from sdopt.bench.supervisor import serve; serve({START_METHOD!r})"
            supervisor = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the caller, and must not look like a crash
            )
            self._all.append(supervisor)
        if not any(line.startswith(READY) for line in supervisor.stdout or ()):
            raise ChildProcessError(
                f"{sys.executable} could not start a process for the solves: see its error above."
            )
        return supervisor
