"""Every factory and estimator, with default settings and threads, on real data.

    python -m benchmarks.gauntlet.run --data FOLDER --out gauntlet.csv [--only REGEX]

The same command resumes. A row is one solve, so an estimator gives one for each split. The exit
status is 1 unless every solve is optimal, has its bounds in order, and takes at most ten times the
median time of its programme at its size.
"""

import argparse
import re
import sys
import time
import warnings
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

import sdopt
from benchmarks.gauntlet import cases

SIMILAR_SIZE = 1.5
SLOWEST = 10


def measure(case, time_limit=None):
    """The rows of one case. A factory's time includes building the problem."""
    started = time.perf_counter()
    if isinstance(subject := case.make(), sdopt.Formulation):
        result = sdopt.solve(subject, time_limit=time_limit)
        return [_row(case, result, case.size, time.perf_counter() - started)]
    model = subject(time_limit=time_limit)
    seconds = time.perf_counter() - started
    if hasattr(model, "splits_"):
        return [_row(case, s.result, len(s.rows), s.result.solve_time) for s in model.splits_]
    return [_row(case, getattr(model, "result_", None), case.size, seconds)]


def _row(case, result, size, seconds):
    row = {"data": case.data, "programme": case.programme, "size": size, "seconds": seconds}
    if result is None:  # not a convex programme, so there is nothing to certify
        return row | {"status": "fitted", "ordered": True, "gap": None, "method": None}
    ordered = result.lower <= result.value <= result.upper
    return row | {
        "status": result.status,
        "ordered": ordered,
        "gap": result.gap,
        "method": result.method,
    }


def slowness(rows):
    """Each time over the median of its programme's times at a similar size."""

    def one(row):
        near = np.abs(np.log(rows["size"] / row["size"])) <= np.log(SIMILAR_SIZE)
        return (
            row["seconds"]
            / rows["seconds"][near & (rows["programme"] == row["programme"])].median()
        )

    return rows.apply(one, axis=1)


def report(rows):
    """Print a line for each programme, then the failures. Returns whether there were none."""
    rows = rows.assign(slowness=slowness(rows), good=rows["status"].isin(["optimal", "fitted"]))
    summary = rows.groupby("programme").agg(
        solves=("good", "size"),
        optimal=("good", "sum"),
        median=("seconds", "median"),
        longest=("seconds", "max"),
        slowness=("slowness", "max"),
    )
    print(summary.to_string(float_format="{:.3g}".format))
    failures = rows[~rows["good"] | ~rows["ordered"] | (rows["slowness"] > SLOWEST)]
    print(f"\n{len(rows):,} solves, of which {len(failures)} fail.")
    if len(failures):
        print(failures.drop(columns="good").to_string(index=False, float_format="{:.3g}".format))
    return failures.empty


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="the public data sets; without it, digits only")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--subsets", type=int, default=24, help="of the digits' classes")
    parser.add_argument("--only", default="", help="a pattern for 'DATA PROGRAMME'")
    parser.add_argument("--time-limit", type=float, default=120, help="seconds for each solve")
    options = parser.parse_args()

    warnings.simplefilter("ignore")  # the rows say as much
    done = set()
    if options.out.exists():
        done = set(pd.read_csv(options.out)[["data", "programme"]].itertuples(index=False))
    public = chain(cases.tables(options.data), cases.bag_sets(options.data)) if options.data else ()
    for data in chain(cases.digit_subsets(options.subsets), public):
        for case in data.cases():
            name = case.data, case.programme
            if name not in done and re.search(options.only, " ".join(name)):
                rows = pd.DataFrame(measure(case, options.time_limit))
                rows.to_csv(options.out, mode="a", index=False, header=not options.out.exists())
    return 0 if report(pd.read_csv(options.out)) else 1


if __name__ == "__main__":
    sys.exit(main())
