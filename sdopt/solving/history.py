"""The steps of one solve, as `Result.history` keeps them and the caller's callback gets them."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from sdopt.algorithms.budget import Step
from sdopt.solving.result import Result, StepRecord

Callback: TypeAlias = Callable[[StepRecord], object]


class _CallbackFailed(BaseException):
    """Carries the caller's own error past the handlers that are meant for a solver's failures."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class History:
    """An observer of steps. Its clock starts when it is made."""

    def __init__(self, callback: Callback | None) -> None:
        if not (callback is None or callable(callback)):
            raise TypeError(f"callback must be a function of one step, not {callback!r:.40}.")
        self.records: list[StepRecord] = []
        self._callback, self._started = callback, time.perf_counter()
        self._float_errors = np.geterr()  # some methods make them raise

    def __call__(self, step: Step) -> bool:
        lower, upper = step.bounds or (-math.inf, math.inf)
        record = StepRecord(
            iteration=step.iteration,
            time=time.perf_counter() - self._started,
            value=float(step.value),
            gap=float(step.gap),
            lower=float(lower),
            upper=float(upper),
            certified=step.bounds is not None,
            method=step.method,
        )
        self.records.append(record)
        if self._callback is not None:
            try:
                with np.errstate(**self._float_errors):
                    self._callback(record.copy())
            except StopIteration:
                return True
            except Exception as error:
                raise _CallbackFailed(error) from None
        return False

    def close(self, result: Result) -> tuple[StepRecord, ...]:
        """All records, the last of which is the result itself."""
        bounds = (result.lower, result.upper) if result.certified else None
        self(Step(result.method, result.iterations, result.value, result.gap, bounds))
        return tuple(self.records)


@contextmanager
def recording(callback: Callback | None) -> Iterator[History]:
    """A new history. Whatever the callback raises leaves the block as it was raised."""
    try:
        yield History(callback)
    except _CallbackFailed as failure:
        raise failure.error from failure.error.__cause__
