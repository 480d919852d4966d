"""How well `PairLikelihoodClassifier` learns more than two classes, and from chosen pairs.

python benchmarks/weak_labels.py classes --data DATA
python benchmarks/weak_labels.py asking --data DATA
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sdopt
from sdopt.bags import sample_pairs, suggest_pairs

TABLES = ("iris", "wine", "digits", "dermatology", "ecoli", "glass", "segment", "thy", "vehicle")
TABLES += ("yeast", "zoo")
BAG_SETS = ("musk1", "musk2", "elephant", "fox", "tiger", "component", "function")
PAIRS_PER_ROW = 10
# Numbers of answers, in units of the first round's.
SUGGESTED, RANDOM = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 2, 3, 4, 6, 8, 12, 16)
NEAR = 0.02


def table(folder, name):
    if hasattr(datasets, f"load_{name}"):
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    frame = pd.read_csv(folder / "multiclass" / f"{name}.csv.gz")
    return frame.drop(columns="label").to_numpy(float), frame["label"].to_numpy()


def classes(folder, name, seed):
    """Held-out ARI from ten random pairs for each training row, and from the labels."""
    X, y = table(folder, name)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    pairs, similar = sample_pairs(y, PAIRS_PER_ROW * len(y), random_state=seed)
    ours = sdopt.PairLikelihoodClassifier(n_classes=len(set(y))).fit(X[pairs], similar)
    common = np.bincount(y)[y] >= 3  # its folds need each class
    rival = make_pipeline(StandardScaler(), LogisticRegressionCV(cv=3, max_iter=300))
    models = {"from pairs": ours, "logistic regression": rival.fit(X[common], y[common])}
    return {key: adjusted_rand_score(y_test, each.predict(X_test)) for key, each in models.items()}


def asking(folder, name, seed):
    """Held-out balanced accuracy by the number of answers, random or suggested after the first."""
    data = sdopt.read_bags(folder / "mil" / f"{name}.csv.gz")
    S, y = sdopt.bags.minimax(data.bags), np.asarray(data.labels)
    bags = S.reshape(len(S), 2, -1)  # a bag's minima and maxima are all that the model sees
    pool, test, y, y_test = train_test_split(
        bags, y, train_size=min(0.7, 1000 / len(y)), stratify=y, random_state=seed
    )
    first = 10 if len(pool) < 100 else 20 if len(pool) < 500 else 40
    drawn = sample_pairs(y, first * RANDOM[-1], random_state=seed)[0]

    def fitted(pairs):
        X, similar = [(pool[i], pool[j]) for i, j in pairs], y[pairs[:, 0]] == y[pairs[:, 1]]
        return sdopt.PairLikelihoodClassifier().fit(X, similar)

    def accuracy(model):
        """Under the better naming of the classes, which is no part of what pairs teach."""
        score = balanced_accuracy_score(y_test, model.predict(test))
        return max(score, 1 - score)

    found = {("labels", 0): accuracy(sdopt.PairLikelihoodClassifier().fit(labeled=(pool, y)))}
    found |= {("random", first * k): accuracy(fitted(drawn[: first * k])) for k in RANDOM}
    asked, model = drawn[:first], None
    for size in (round(first * k) for k in SUGGESTED):
        if model is not None:
            asked = np.vstack(
                [asked, suggest_pairs(model, pool, size - len(asked), answered=asked)]
            )
        model = fitted(asked)
        found["suggested", size] = accuracy(model)
    return found


def savings(curves):
    """The answers that each way needs to come near the best accuracy that random pairs reach."""
    level = curves["random"].max() - NEAR

    def needed(curve):
        return np.interp(level, np.maximum.accumulate(curve.to_numpy()), curve.index, right=np.nan)

    random, suggested = needed(curves["random"]), needed(curves["suggested"])
    row = {"all labels": curves["labels", 0], "level": level, "random": random}
    return row | {"suggested": suggested, "share": suggested / random}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=["classes", "asking"])
    parser.add_argument("--data", type=Path, default=os.environ.get("SDOPT_DATA"))
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give the folder of data sets with --data, or in SDOPT_DATA")
    warnings.simplefilter("ignore")
    run, sets = (classes, TABLES) if arguments.experiment == "classes" else (asking, BAG_SETS)
    rows = {}
    for name in arguments.sets or sets:
        trials = [pd.Series(run(arguments.data, name, seed)) for seed in range(arguments.repeats)]
        mean = pd.concat(trials, axis=1).mean(axis=1)
        if run is asking:
            print(mean.unstack().round(3).to_string())
        rows[name] = dict(mean) if run is classes else savings(mean)
        print(name, {key: round(float(value), 3) for key, value in rows[name].items()}, flush=True)
    print(pd.DataFrame(rows).T.mean().round(3).to_string())


if __name__ == "__main__":
    main()
