"""One solve to be run, as it travels to the process or the machine that runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
"""A line of results.csv, or the part of it that is known so far."""


@dataclass(frozen=True)
class Job:
    """Limits are in seconds and bytes. Relative paths start from `directory`.

    With a `ladder` of limits on iterations, the job is to trace a curve, not to time one solve.
    """

    instance: str
    solver: str
    form: str
    tolerance: float
    repeat: int
    threads: int
    time_limit: float
    memory_limit: int
    data: str | None
    directory: str
    ladder: Sequence[int] = ()
