"""The tolerance and the limits that one solve shares among its algorithms."""

import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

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
    _next_step: float = field(default=0.0, init=False)
    _started: float = field(default_factory=time.perf_counter, init=False)

    @property
    def elapsed(self) -> float:
        """Seconds since the budget was made."""
        return time.perf_counter() - self._started

    @property
    def spent(self) -> bool:
        """Whether the caller's limit on steps or on time is reached."""
        return (self.max_iter is not None and self.iterations >= self.max_iter) or (
            self.time_limit is not None and self.elapsed + self._next_step >= self.time_limit
        )

    def paced(self, path: Iterable[T]) -> Iterator[T]:
        """A start and its iterates, timed: `spent` is then true if the next would come too late."""
        began, factor = self.elapsed, _STEP_OVER_START
        for iterate in path:
            self._next_step, factor = factor * (self.elapsed - began), 1
            yield iterate
            began = self.elapsed

    def step(self, method: str, **figures: float) -> None:
        """Count one step, and show its figures on standard error when verbose."""
        self.iterations += 1
        if self.verbose:
            shown = "  ".join(f"{name} {value:<13.7g}" for name, value in figures.items())
            line = f"{method} {self.iterations:4d} {self.elapsed:8.2f} s  {shown}"
            print(line.rstrip(), file=sys.stderr, flush=True)
