"""Figure 2 of Feng et al. (KDD 2021): the training time of their eight methods.

    python benchmarks/feng/training_time.py --data FOLDER

Each time is of one whole `fit` at θ = 0.7 with 500 pairs, at one λ, on one thread.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from methods import BASELINES, CONVEX, prior_for
from protocol import GROWTH, PAIRS_AT_PRIOR, draw, require_sets
from report import markdown, save
from threadpoolctl import threadpool_limits

import sdopt

MODELS = {
    **{m: sdopt.SDBagClassifier(loss, lam=1.0, scale=False) for m, loss in CONVEX.items()},
    **{m: sdopt.InstanceBaseline(loss, lam=0.01, scale=False) for m, loss in BASELINES.items()},
}


def seconds(model, trial):
    """The CPU time of one fit."""
    model.set_params(prior=prior_for(trial))
    X, started = trial.X, time.process_time()
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fitted model gives all")
        model.fit(X, trial.similar)
    return time.process_time() - started


def mean_times(folder, name, repeats):
    """Each method's mean time on one set."""
    times = np.zeros(len(MODELS))
    for repeat in range(repeats):
        print(f"{name}: repeat {repeat + 1} of {repeats}", file=sys.stderr)
        cell = {"split": "paper", "prior": 0.7, "n_pairs": PAIRS_AT_PRIOR[0.7], "repeat": repeat}
        trial = draw(folder, name, **cell)
        times += [seconds(model, trial) for model in MODELS.values()]
    return times / repeats


def bars(times):
    figure = Figure(figsize=(4.5 * len(times), 3.2), layout="constrained")
    panels = figure.subplots(1, len(times), squeeze=False)[0]
    for panel, (name, values) in zip(panels, times.items(), strict=True):
        drawn = panel.barh(list(MODELS), values, color=[f"C{i}" for i in range(len(MODELS))])
        panel.bar_label(drawn, fmt=" %.2f")
        panel.set(title=name.title(), xlabel="CPU seconds", xlim=(0, 1.15 * values.max()))
        panel.invert_yaxis()
    return figure


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out", type=Path, default=Path("build/feng"), help="for figure2.svg")
    parser.add_argument("--sets", nargs="+", choices=GROWTH, default=["musk1", "musk2"])
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    require_sets(parser, arguments)
    times = {name: mean_times(arguments.data, name, arguments.repeats) for name in arguments.sets}
    arguments.out.mkdir(parents=True, exist_ok=True)
    save(bars(times), arguments.out / "figure2.svg")
    rows = [[name.title(), *(f"{t:.2f}" for t in values)] for name, values in times.items()]
    print(markdown(["CPU seconds", *MODELS], rows))


if __name__ == "__main__":
    main()
