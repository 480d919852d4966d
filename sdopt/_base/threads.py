"""How many threads sdopt's own algorithms use.

NumPy and SciPy each bring a pool of BLAS threads that spin while they wait. On small matrices, or
beside another busy process, the pools take the cores from each other, and one thread is several
times as fast as two. So threads are kept for large work, and then only on cores that are idle.
Work that BLAS does not share out, such as thin or sparse products, goes to `in_parallel`.
"""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple, TypeVar

import psutil
import scipy.linalg  # noqa: F401  # its BLAS must be loaded before the pools are listed
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_LARGE = 2000**3
_SHORTEST_WATCH, _LONGEST_WATCH = 0.05, 2.0  # seconds


class _Team(NamedTuple):
    """The threads of the call in charge, itself included; and each BLAS pool with its share."""

    size: int
    workers: ThreadPoolExecutor
    shares: list[tuple[Any, int]]


# The setting is process-wide, so one call at a time makes and undoes it; any others go along.
_in_charge = threading.Lock()
_team: ContextVar[_Team | None] = ContextVar("team", default=None)
_readings: list[tuple[float, float]] = []


@contextmanager
def blas_threads(work: float = 0) -> Iterator[None]:
    """Limit threads to what suits this much dense work: n³ for an n × n matrix, nr² for n × r.

    No pool gets more threads than the user gave it, and each is left as it was found.
    """
    with ExitStack() as undo:
        if _in_charge.acquire(blocking=False):
            undo.callback(_in_charge.release)
            if pools := [pool for pool in _pools() if pool.num_threads > 1]:
                allowed = _idle_cores() if work >= _LARGE else 1
                shares = [(pool, min(pool.num_threads, allowed)) for pool in pools]
                undo.enter_context(_limited(shares))
                if (size := min(count for _, count in shares)) > 1:
                    workers = undo.enter_context(ThreadPoolExecutor(size - 1))
                    undo.callback(_team.reset, _team.set(_Team(size, workers, shares)))
        yield


@contextmanager
def threaded_blas(wanted: bool) -> Iterator[None]:
    """Within `blas_threads`, give its cores to BLAS, or else keep them for `in_parallel`."""
    shares = team.shares if (team := _team.get()) else []
    with _limited([(pool, count if wanted else 1) for pool, count in shares]):
        yield


def in_parallel(task: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """The task's outcome for each item, on the threads that `blas_threads` allows."""
    if len(items) < 2 or (team := _team.get()) is None:
        return [task(item) for item in items]
    outcomes: dict[int, Outcome] = {}
    waiting = list(enumerate(items))[::-1]

    def work() -> None:
        _team.set(None)  # the others are taken, so a task cannot share out in its turn
        while True:
            try:
                place, item = waiting.pop()
            except IndexError:
                return
            outcomes[place] = task(item)

    others = min(team.size, len(items)) - 1
    helping = [team.workers.submit(copy_context().run, work) for _ in range(others)]
    try:
        copy_context().run(work)
    finally:
        waiting.clear()
        for future in helping:
            if not future.cancel():  # one that found no free core in time is not waited for
                future.result()
    return [outcomes[place] for place in range(len(items))]


def shares_of(count: int) -> list[slice]:
    """range(count) in a part for each thread of `in_parallel`."""
    parts = max(min(team.size if (team := _team.get()) else 1, count), 1)
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


@contextmanager
def _limited(shares: list[tuple[Any, int]]) -> Iterator[None]:
    with ExitStack() as undo:
        for pool, count in shares:
            undo.callback(pool.set_num_threads, pool.num_threads)
            pool.set_num_threads(count)
        yield


@functools.cache
def _pools() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _idle_cores() -> int:
    """The cores that this process may use and no other has used of late.

    It waits only if the earlier readings are all too recent or too old to tell.
    """
    now = _reading()
    _readings[:] = [each for each in _readings if now[0] - each[0] <= _LONGEST_WATCH] or [now]
    if (wait := _readings[0][0] + _SHORTEST_WATCH - now[0]) > 0:
        time.sleep(wait)
        now = _reading()
    apt = (each for each in reversed(_readings) if now[0] - each[0] >= _SHORTEST_WATCH)
    then = next(apt, _readings[0])
    _readings.append(now)
    return max(1, min(round((now[1] - then[1]) / (now[0] - then[0])), int(cpu_count())))


def _reading() -> tuple[float, float]:
    """The clock, and the seconds for which our cores have been idle or at our own work."""
    cores = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(cores))
    idle = sum(times.idle for core, times in enumerate(cores) if core in allowed)
    return time.perf_counter(), idle + time.process_time()
