"""Writes the fixtures of a release: `python -m tests.releases.freeze tests/releases/COMMIT`.

Run it once, at the released commit. The folders of earlier releases never change.
"""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np

import sdopt
from tests.cli import file_commands as commands
from tests.fitted_models import BAGS, LABELS, PAIRS, POINTS, SETTINGS, fitted, new_data, output
from tests.releases.surface import surface

FIGURES = ("status", "value", "lower", "upper", "gap", "certified", "solver", "method")


def write_models(folder):
    expected = {}
    for name in SETTINGS:
        sdopt.save(fitted(name), folder / f"{name}.sdopt")
        X = new_data(name)
        expected[name] = {"X": X.tolist(), "output": output(fitted(name), X).tolist()}
    write_json(folder / "expected.json", expected)

    model, bags = folder / "from_command.sdopt", folder / "new_bags.csv"
    bags.write_text(
        "molecule,h_bond,dipole,twist,length\np,yes,?,10,12\np,no,2,70,9\nq,no,1,60,9\n"
    )
    options = ["--kernel", "linear", "--known", "m001=active", "--out", model]
    commands.sdopt("fit", commands.MOLECULES, "--pairs", commands.PAIRS, *options)
    commands.sdopt(
        "predict", model, bags, "--impute", "--explain", "-o", folder / "predictions.csv"
    )


def write_pickles(folder):
    K = sdopt.kernels.rbf(POINTS[:6])
    f = sdopt.gmmc(K)
    problems = {
        "gmmc": f,
        "mmc": sdopt.mmc(K),
        "hinge": sdopt.sd_double_hinge(
            sdopt.bags.minimax(BAGS), PAIRS, np.equal(*LABELS[PAIRS.T]), lam=0.1
        ),
        "composed": sdopt.compose(f, penalty=cp.sum_squares(f.gamma)),
    }
    results = {name: sdopt.solve(problem) for name, problem in problems.items()}
    parts = {"gmmc": "lmi", "mmc": "M", "hinge": "w", "composed": "gamma"}
    expected = {
        name: {figure: getattr(result, figure) for figure in FIGURES}
        | {"parts": {parts[name]: result[parts[name]].tolist()}}
        for name, result in results.items()
    }
    write_json(folder / "expected.json", expected)

    # What an estimator or a search can hold among its parameters.
    hooked = sdopt.GeneralizedMMC(solver=sdopt.LMISolver(), extend=partial(sdopt.compose))
    pickles = {name: fitted(name) for name in SETTINGS} | {
        "results": results,
        "hooked": hooked.fit(POINTS[:12]),
        "losses": dict(sdopt.bags.LOSSES),
        "public": {name: getattr(sdopt, name) for name in _public_callables()},
        "folds": sdopt.BagKFold(3),
    }
    for name, thing in pickles.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing))


def _public_callables():
    return [name for name in sdopt.__all__ if callable(getattr(sdopt, name))]


def write_json(path, content):
    """One entry to a line, so that the file can be read and compared."""
    lines = (f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def freeze(folder):
    for name in ("models", "pickles"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    write_models(folder / "models")
    write_pickles(folder / "pickles")
    for name, content in surface().items():
        write_json(folder / f"{name}.json", content)
    sdopt.bench.run("gmmc-digits-12", out=folder / "run", solvers=["structured", "scs"], repeats=1)


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
