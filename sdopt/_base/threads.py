"""How many BLAS threads sdopt's own algorithms use.

NumPy and SciPy each bring a pool of threads that spin while they wait. On small matrices, or beside
another busy process, the pools take the cores from each other, and one thread is several times as
fast as two. So threads are kept for large work, and then only on cores that are idle.
"""

import functools
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil
import scipy.linalg  # noqa: F401  # its BLAS must be loaded before the pools are listed
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

_LARGE = 2000**3
_SAMPLE_SECONDS = 0.05

# The setting is process-wide, so one call at a time makes and undoes it; any others go along.
_in_charge = threading.Lock()


@contextmanager
def blas_threads(work: float = 0) -> Iterator[None]:
    """Limit BLAS to what suits this much dense work: n³ for an n × n matrix, nr² for n × r.

    No pool gets more threads than the user gave it, and each is left as it was found.
    """
    with ExitStack() as undo:
        if _in_charge.acquire(blocking=False):
            undo.callback(_in_charge.release)
            for pool in _pools():
                if (given := pool.num_threads) > 1:
                    allowed = _idle_cores(int(time.monotonic())) if work >= _LARGE else 1
                    undo.callback(pool.set_num_threads, given)
                    pool.set_num_threads(min(given, allowed))
        yield


@functools.cache
def _pools() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@functools.lru_cache(1)
def _idle_cores(second: int) -> int:
    """The cores that this process may use and no other is using, sampled once in each second."""
    own, started = time.process_time(), time.perf_counter()
    busy = psutil.cpu_percent(_SAMPLE_SECONDS, percpu=True)
    own = (time.process_time() - own) / (time.perf_counter() - started)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(busy))
    idle = own + sum(1 - percent / 100 for core, percent in enumerate(busy) if core in allowed)
    return max(1, min(round(idle), int(cpu_count())))
