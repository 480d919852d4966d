"""One small fitted estimator of each stored shape.

Run as a script, this writes the model files of the current format version, with their scores, into
a folder. Do that once for each new version; the folders of earlier versions never change.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np

import sdopt

RNG = np.random.default_rng(0)
LABELS = np.repeat([1, -1], [16, 4])
BAGS = [RNG.normal(2 * label, size=(3, 2)).round(2) for label in LABELS]
NEW_BAGS = [RNG.normal(shift, size=(2, 2)).round(2) for shift in (-2, -0.5, 0.5, 2)]
PAIRS = RNG.integers(20, size=(60, 2))
POINTS = (RNG.normal(size=(36, 2)) + np.tile([[0, 0], [7, 0], [0, 9]], (12, 1))).round(2)
NEW_POINTS = np.vstack([POINTS[:2], [[0.3, 0.1], [6.5, 1.0], [1.0, 8.0]]])

SETTINGS = {
    "sd_linear": ("SDBagClassifier", {}),
    "sd_quadratic": ("SDBagClassifier", {"loss": "double_hinge", "degree": 2, "lam": 0.1}),
    "likelihood_rbf": ("PairLikelihoodClassifier", {"lam": [1e-2, 1e-3], "scale": True}),
    "instance": ("InstanceBaseline", {"lam": 0.01, "epochs": 50}),
    "basis": ("MinimaxBasis", {"scale": True}),
    "max_margin": ("MaxMarginClustering", {}),
    "generalized_rbf": ("GeneralizedMMC", {"kernel": "rbf", "n_clusters": 3}),
    "kernel_learning": ("KernelLearningClustering", {}),
    "clustered_bags": ("GeneralizedMMC", {}),
}


@cache
def fitted(name):
    kind, settings = SETTINGS[name]
    model = getattr(sdopt, kind)(**settings)
    if name in ("basis", "clustered_bags"):
        return model.fit(BAGS)
    if hasattr(model, "n_clusters"):
        return model.fit(POINTS)
    return model.fit([(BAGS[a], BAGS[b]) for a, b in PAIRS], np.equal(*LABELS[PAIRS.T]))


def new_data(name):
    takes_points = name in ("max_margin", "generalized_rbf", "kernel_learning")
    return NEW_POINTS if takes_points else np.array(NEW_BAGS)


def output(model, X):
    return model.decision_function(X) if hasattr(model, "predict") else model.transform(X)


def write_fixtures(folder):
    from tests.cli import file_commands as commands

    expected = {}
    for name in SETTINGS:
        sdopt.save(fitted(name), folder / f"{name}.sdopt")
        X = new_data(name)
        expected[name] = {"X": X.tolist(), "output": output(fitted(name), X).tolist()}
    lines = (f" {json.dumps(name)}: {json.dumps(case)}" for name, case in expected.items())
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    model, bags = folder / "from_command.sdopt", folder / "new_bags.csv"
    bags.write_text(
        "molecule,h_bond,dipole,twist,length\np,yes,?,10,12\np,no,2,70,9\nq,no,1,60,9\n"
    )
    options = ["--kernel", "linear", "--known", "m001=active", "--out", model]
    commands.sdopt("fit", commands.MOLECULES, "--pairs", commands.PAIRS, *options)
    commands.sdopt(
        "predict", model, bags, "--impute", "--explain", "-o", folder / "predictions.csv"
    )


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
