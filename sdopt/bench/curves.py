"""curves.jsonl: certified gap against time, a line for each instance and solver."""

import json
import math
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from sdopt.bench.job import Row
from sdopt.bench.measures import judged
from sdopt.bench.results import KEY

CURVES = "curves.jsonl"
_KEY = KEY[:-1]
_SHARES = (0.03, 0.12, 0.35, 0.6, 0.8)

Curves = dict[tuple[Any, ...], list[Row]]
"""Points with an `iteration`, a `time` and a `gap`, by instance, solver, form and tolerance."""


def ladder(iterations: int | None) -> list[int]:
    """Limits on the way to a solve of so many iterations; fixed ones if it gave no count."""
    if iterations is None:
        return [4**rung for rung in range(6)]
    return sorted({math.ceil(share * iterations) for share in _SHARES} - {iterations})


def read_curves(folder: Path) -> Curves:
    """The curves, if there are any. One whose line was cut off is left to be traced again."""
    curves, path = {}, folder / CURVES
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, KeyError, TypeError):
            curve = json.loads(line)
            curves[_key_of(curve)] = curve["points"]
    return curves


class CurveJournal:
    """Appends each curve as it arrives."""

    def __init__(self, folder: Path) -> None:
        self._path, self._known, self._lock = folder / CURVES, read_curves(folder), threading.Lock()

    def __contains__(self, row: Row) -> bool:
        return _key_of(row) in self._known

    def add(self, row: Row, points: list[Row]) -> None:
        """The points on the way to this row's solve, without those that have no certificate."""
        curve = {name: row[name] for name in _KEY}
        curve["points"] = [point for point in points if math.isfinite(point["gap"])]
        with self._lock, self._path.open("a+b") as stream:
            stream.seek(max(stream.tell() - 1, 0))
            mending = b"" if stream.read() in (b"", b"\n") else b"\n"
            stream.write(mending + json.dumps(curve).encode() + b"\n")


def convergence(cases: pd.DataFrame, curves: Curves) -> pd.DataFrame:
    """`label`, `variant`, `time` and `gap` of each curve's points, and of the solve that ends it.

    A solver without a curve has its solves at the run's tolerances, loosest first.
    """
    points = []
    answered = judged(cases[(cases["time"] > 0) & (cases["gap"] < math.inf) & cases["certified"]])
    answered = answered[answered["form"] == cases["form"].iloc[0]]
    ordered = answered.sort_values(["series", "size", "tolerance"], ascending=[True, True, False])
    for (label, variant), own in ordered.groupby(["label", "variant"], sort=False):
        solves = own.to_dict("records")
        traced = [[*curve, solve] for solve in solves if (curve := curves.get(_key_of(solve)))]
        points += [(label, variant, p["time"], p["gap"]) for p in (traced or [solves])[-1]]
    return pd.DataFrame(points, columns=["label", "variant", "time", "gap"])


def _key_of(row: Row) -> tuple[Any, ...]:
    return tuple(row[name] for name in _KEY)
