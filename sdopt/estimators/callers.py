"""What scikit-learn does not tell an estimator: that it runs inside a cross-validation."""

import inspect
from collections.abc import Iterator
from typing import Any


def callers_in(*modules: str) -> Iterator[dict[str, Any]]:
    """The local variables of each calling function in these modules or packages."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith(modules):
            yield frame.f_locals
