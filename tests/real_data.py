"""The public data sets, read in place. Tests that need them skip where they are absent."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(os.environ.get("SDOPT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_path(relative):
    path = FOLDER / relative
    if not path.exists():
        pytest.skip(f"{relative} is absent: set SDOPT_DATA to the folder of public data sets")
    return path


@cache
def labelled_bags(name):
    """A multiple-instance set as (bags, labels in -1/+1)."""
    groups = pd.read_csv(data_path(f"mil/{name}.csv.gz")).groupby("bag")
    bags = [rows.iloc[:, 2:].to_numpy(float) for _, rows in groups]
    return bags, groups["label"].first().to_numpy()


@cache
def labelled_points(name):
    """A clustering set as (X, labels in -1/+1), with gaps filled by the column's mean."""
    table = pd.read_csv(data_path(f"clustering/{name}.csv"))
    labels = np.asarray(table.pop("label"))
    return table.fillna(table.mean()).to_numpy(float), labels
