"""The quick part of the gauntlet. With SDOPT_DATA, it takes in small public data sets too."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from benchmarks.gauntlet import cases, run

X, DIGITS = load_digits(return_X_y=True)
DATA = [
    cases.Points("digits", X[np.isin(DIGITS, (1, 7, 8))][:240], 3),
    cases.Points("wine raw", load_wine().data, 3),
    cases.Points("cancer raw", load_breast_cancer().data[:200], 2),
    cases.Bags("digits", list(X[:300].reshape(300, 8, 8)), DIGITS[:300] > 2),
]
if folder := os.environ.get("SDOPT_DATA"):
    DATA += [table for table in cases.tables(Path(folder)) if len(table.X) <= 160]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("data", DATA, ids=lambda data: data.name)
def test_every_solve_is_optimal_and_has_its_bounds_in_order(data):
    rows = pd.DataFrame([row for case in data.cases() for row in run.measure(case)])
    failures = rows[~rows["status"].isin(["optimal", "fitted"]) | ~rows["ordered"]]
    assert len(rows) >= 11 and failures.empty, failures.to_string()


def test_slowness_is_judged_among_the_same_programme_and_size():
    rows = pd.DataFrame(
        {
            "programme": ["a", "a", "a", "a", "b"],
            "size": [100, 110, 120, 1000, 100],
            "seconds": [1, 2, 40, 50, 60],
        }
    )
    assert run.slowness(rows).tolist() == [0.5, 1, 20, 1, 1]
