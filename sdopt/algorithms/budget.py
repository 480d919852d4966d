"""The tolerance and the limits that one solve shares among its algorithms."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

FLOPS_PER_SECOND = 3e10
"""About what one core does in a factorisation."""

_STEP_OVER_START = 8


@dataclass
class Budget:
    """Counts steps and seconds. An algorithm checks `spent` before a step and calls `step` after.

    The clock starts when the budget is made.
    """

    tol: float = 1e-6
    time_limit: float | None = None
    max_iter: int | None = None
    verbose: bool = False
    iterations: int = field(default=0, init=False)
    _reserved: float = field(default=0.0, init=False)
    _started: float = field(default_factory=time.perf_counter, init=False)

    @property
    def elapsed(self) -> float:
        """Seconds since the budget was made."""
        return time.perf_counter() - self._started

    @property
    def left(self) -> float | None:
        """Seconds until the time limit, if there is one."""
        return None if self.time_limit is None else self.time_limit - self.elapsed

    @property
    def spent(self) -> bool:
        """Whether the caller's limit on steps or on time is reached."""
        return (self.max_iter is not None and self.iterations >= self.max_iter) or (
            self.time_limit is not None and self.elapsed + self._reserved >= self.time_limit
        )

    @contextmanager
    def aiming_at(self, tol: float) -> Iterator[None]:
        """Another tolerance for one stage, on the same clock."""
        usual, self.tol = self.tol, tol
        try:
            yield
        finally:
            self.tol = usual

    def say(self, line: str) -> None:
        """Show a line on standard error when verbose."""
        if self.verbose:
            print(line, file=sys.stderr, flush=True)

    def reserve(self, seconds: float) -> None:
        """Count as `spent` this long before the limit, to leave time for work that must follow."""
        self._reserved = seconds

    def paced(self, path: Iterable[T], flops: float = 0.0) -> Iterator[T]:
        """A start and its iterates, timed: `spent` is then true if the next would come too late.

        Until a step has been timed, its cost is guessed from the start's, or from its `flops`.
        """
        began, factor, guess = self.elapsed, _STEP_OVER_START, flops / FLOPS_PER_SECOND
        for iterate in path:
            self.reserve(max(factor * (self.elapsed - began), guess))
            yield iterate
            began, factor, guess = self.elapsed, 1, 0.0

    def step(self, method: str, **figures: float) -> None:
        """Count one step, and show its figures on standard error when verbose."""
        self.iterations += 1
        if self.verbose:
            shown = "  ".join(f"{name} {value:<13.7g}" for name, value in figures.items())
            self.say(f"{method} {self.iterations:4d} {self.elapsed:8.2f} s  {shown}".rstrip())
