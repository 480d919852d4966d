"""Runs a solver in a child process, where it may exit, print from C, or be stopped on time."""

import contextlib
import ctypes
import faulthandler
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn, TypeVar

T = TypeVar("T")

CAN_ISOLATE = sys.platform == "linux"
"""Elsewhere a fork is missing or unsafe, and a fresh process would cost seconds for each solve."""


def run_isolated(work: Callable[[], T], time_limit: float | None, verbose: bool) -> T:
    """Return or raise what `work` does in a fork of this process.

    Raises `TimeoutError` at the limit, and `ChildProcessError` if the child dies.
    """
    receiver, sender = Pipe(duplex=False)
    sys.stdout.flush()  # or the child would print the buffer again
    if (child := os.fork()) == 0:
        _serve(work, sender, verbose)
    sender.close()
    try:
        if not receiver.poll(time_limit):
            raise TimeoutError
        outcome: T | Exception = receiver.recv()
    except EOFError:
        raise ChildProcessError("it ended its process without an answer") from None
    finally:
        receiver.close()
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _serve(work: Callable[[], object], sender: Connection, verbose: bool) -> NoReturn:
    try:
        faulthandler.disable()  # the parent reports a crash
        for descriptor in () if verbose else (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        try:
            outcome = work()
        except Exception as error:
            outcome = error
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        sender.send(outcome)
    finally:
        os._exit(0)  # never return into the parent's code
