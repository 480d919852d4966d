"""Writes the example files beside this script. The data are simulated; no molecule is real.

A molecule is a bag of conformations. It is active if one of them fits an imagined pocket, which
takes a long and flat shape. The other columns are noise. Three molecules in ten are active, those
whose number ends in 1, 4 or 7. Three of the answers are wrong.

Run with: python examples/make_examples.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

WRONG_ANSWERS = 3


def molecules(rng: np.random.Generator, prefix: str, count: int) -> pd.DataFrame:
    """One row for each conformation, with its molecule's class in `label`."""
    frames = []
    for number in range(1, count + 1):
        size, active = rng.integers(2, 7), number % 10 in (1, 4, 7)
        length, twist = rng.normal(9.0, 0.9, size), rng.uniform(25, 90, size)
        if active:
            fitting = rng.integers(size)
            length[fitting], twist[fitting] = rng.normal(12.0, 0.8), rng.uniform(0, 35)
        columns = {
            "molecule": f"{prefix}{number:03}",
            "label": "active" if active else "inactive",
            "length": length.round(2),
            "twist": twist.round(1),
            "dipole": rng.gamma(4.0, 0.5, size).round(2),
            "h_bond": rng.choice(["yes", "no"], size),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def answers(rng: np.random.Generator, table: pd.DataFrame, count: int) -> pd.DataFrame:
    """Random pairs of molecules, and whether the two are of one class."""
    labels = table.groupby("molecule")["label"].first()
    first, second = np.triu_indices(len(labels), 1)
    drawn = rng.choice(len(first), count, replace=False)
    a, b = labels.iloc[first[drawn]], labels.iloc[second[drawn]]
    similar = a.to_numpy() == b.to_numpy()
    similar[rng.choice(count, WRONG_ANSWERS, replace=False)] ^= True
    words = np.where(similar, "yes", "no")
    return pd.DataFrame({"bag_a": a.index, "bag_b": b.index, "similar": words})


def rings(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Points on two concentric rings, which k-means cannot separate."""
    outer = np.arange(count) % 2 == 1
    radius = np.where(outer, 3.0, 1.0) + rng.normal(0, 0.15, count)
    angle = rng.uniform(0, 2 * np.pi, count)
    x, y = radius * np.cos(angle), radius * np.sin(angle)
    label = np.where(outer, "outer", "inner")
    return pd.DataFrame({"x": x.round(3), "y": y.round(3), "label": label})


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    training = molecules(rng, "m", 120)
    tables = {
        "molecules.csv": training.drop(columns="label"),
        "pairs.csv": answers(rng, training, 200),
        "new_molecules.csv": molecules(rng, "n", 60),
        "rings.csv": rings(rng, 200),
    }
    for name, table in tables.items():
        table.to_csv(folder / name, index=False, lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
