"""A process that starts one child for each job, holds it to its limits, and reports its row.

It imports CVXPY once and solves nothing itself. On Linux its children are forks, which start in
milliseconds from the same untouched state; elsewhere each is a fresh interpreter.
"""

import contextlib
import gc
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from sdopt._base.memory import format_bytes
from sdopt._base.processes import Child
from sdopt.bench.attempt import LOG, attempt
from sdopt.bench.job import Job, Row
from sdopt.bench.launcher import READY, REPLY
from sdopt.bench.machine import describe_machine

# The least seconds allowed for the stages that do not count towards a solve's time.
_UNTIMED = {"start-up": 60.0, "warm-up": 5.0, "data": 120.0, "certificate": 120.0}


def serve(start_method: str) -> None:
    """Answer each job on standard input with a row on standard output."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    multiprocessing.get_context(start_method)  # fail now, and not as the crash of a solver
    parent = os.getppid()
    machine = describe_machine()
    gc.freeze()  # or each child's first collection would copy every page
    print(f"\n{READY}", flush=True)
    for line in sys.stdin:
        with tempfile.TemporaryDirectory(prefix="sdopt-") as scratch:
            row = _supervise(Job(**json.loads(line)), start_method, Path(scratch), parent)
        print(f"\n{REPLY}{json.dumps([row, machine], default=str)}", flush=True)


def _supervise(job: Job, start_method: str, scratch: Path, parent: int) -> Row:
    started = time.perf_counter()
    with Child(partial(attempt, job, scratch, time.time()), start_method) as child:
        row = _watch(job, child, parent)
    stage = row.pop("stage")
    if "status" not in row:
        row |= _post_mortem(child.process.exitcode, stage, scratch / LOG)
    return row | {"wall_time": time.perf_counter() - started}


def _watch(job: Job, child: Child, parent: int) -> Row:
    """The columns that the child tells, until it has a status, dies or passes a limit."""
    row: Row = {"stage": "start-up"}
    peak = 0
    stage_began = time.perf_counter()
    while "status" not in row:
        # Sample seldom in a long solve, so as to take no time from it.
        pause = min(max((time.perf_counter() - stage_began) / 10, 0.02), 0.2)
        try:
            with contextlib.suppress(TimeoutError):
                row |= (told := child.receive(pause))
                stage_began = time.perf_counter() if "stage" in told else stage_began
                continue
        except EOFError:
            child.process.join(1.0)
            break
        if os.getppid() != parent:
            sys.exit()
        peak = max(peak, _resident(child.family()))
        if peak > job.memory_limit:
            row |= _over_memory(job)
        elif time.perf_counter() - stage_began > (allowed := _allowance(job, row["stage"])):
            message = f"Stopped after {allowed:.3g} s in the stage {row['stage']}."
            is_ours = row["stage"] == "certificate"  # the solver has answered
            row |= {"status": "unchecked" if is_ours else "timeout", "message": message}
    row["peak_memory"] = max(peak, row.get("peak_memory", 0)) or None
    if row.get("status") == "solved" and row["peak_memory"] > job.memory_limit:
        row |= _over_memory(job)
    return row


def _allowance(job: Job, stage: str) -> float:
    """Seconds until the child is killed. A solver that minds its limit gets time to answer."""
    return max(1.2 * job.time_limit + 0.5, _UNTIMED.get(stage, 0.0))


def _over_memory(job: Job) -> Row:
    return {"status": "memory", "message": f"Passed the limit of {format_bytes(job.memory_limit)}."}


def _resident(family: list[psutil.Process]) -> int:
    """The first one's resident memory, and what the others do not share with it."""
    own = others = 0
    with contextlib.suppress(psutil.Error, IndexError):
        own = family[0].memory_info().rss
        children = (child.memory_full_info() for child in family[1:])
        # Until its exec, a program that is being started is a second view of its parent.
        others = sum(memory.uss for memory in children if memory.rss != own)
    return own + others


def _post_mortem(exit_code: int, stage: str, log: Path) -> Row:
    how = f"Exited with status {exit_code}"
    if exit_code < 0:
        how = f"Ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    last_words = ""
    with contextlib.suppress(OSError), log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - 300))
        last_words = stream.read().decode(errors="replace")
    out_of_memory = "memory allocation of" in last_words or "bad_alloc" in last_words
    return {
        "status": "memory" if out_of_memory else "crash",
        "message": f"{how} in the stage {stage}, without an answer. {last_words}",
    }
