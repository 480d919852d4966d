"""Run the experiments of Feng et al. (KDD 2021), then write their tables and figures.

    python benchmarks/feng/run.py --data FOLDER

FOLDER holds mil/musk1.csv.gz and so on, with a row for each instance and the columns `bag`, `label`
(-1 or +1) and the features. docs/results-bags.md says where the sets can be had, and
`sdopt.read_bags` opens the downloads. Component and Function go without their last column, which
repeats the label. The paper itself points to
http://www.cs.columbia.edu/~andrews/mil/datasets.html and https://veronikach.com/research/data-code/.

It takes about 25 minutes, and prints every cell of the tables with its deviation.
Each finished trial is appended to OUT/trials.jsonl, so a run that is stopped resumes where it was.
"""

import argparse
import json
import sys
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

from methods import GROUPS
from protocol import GROWTH, PAIRS_AT_PRIOR, TEXT_SETS, draw, require_sets
from report import write_report

EXPERIMENTS = ("table2", "table4", "figure1", "harder")


class Job(NamedTuple):
    """One group of methods on one draw of pairs."""

    name: str
    split: str
    prior: float
    n_pairs: int
    wrong: float
    repeat: int
    group: str


def settings(experiment, name):
    """(split, prior, pairs, share of wrong answers, groups) for each cell of an experiment."""
    if experiment == ("table2" if name in GROWTH else "table4"):
        splits = ("paper", "original") if name in GROWTH else ("paper",)
        for split, (prior, n_pairs) in product(splits, PAIRS_AT_PRIOR.items()):
            yield split, prior, n_pairs, 0.0, GROUPS
    elif experiment == "figure1":
        for n_pairs in range(100, 501, 100):
            yield "paper", 0.7, n_pairs, 0.0, ("convex", "baselines")
    elif experiment == "harder":
        yield "paper", 0.7, 500, 0.1, ("sd_default", "likelihood")
        yield "paper", 0.5, 600, 0.0, ("likelihood",)


def plan(arguments):
    """Every job asked for, once, with each set's jobs together."""
    jobs = []
    for name, experiment in product(arguments.sets, arguments.experiments):
        for *cell, groups in settings(experiment, name):
            for group in (group for group in groups if group in arguments.groups):
                few = group == "baselines" or not experiment.startswith("table")
                repeats = arguments.few_repeats if few else arguments.repeats
                jobs += [Job(name, *cell, repeat, group) for repeat in range(repeats)]
    return list(dict.fromkeys(jobs))


def finished(log):
    """The records in the log, without a last line that an interruption cut short."""
    text = log.read_text() if log.exists() else ""
    whole = text[: text.rfind("\n") + 1]
    if whole != text:
        log.write_text(whole)
    return [json.loads(line) for line in whole.splitlines()]


def run(job, folder):
    """The record of one job."""
    cell = {key: value for key, value in job._asdict().items() if key not in ("name", "group")}
    trial, started = draw(folder, job.name, **cell), time.process_time()
    accuracies = {method: found.tolist() for method, found in GROUPS[job.group](trial).items()}
    return {**job._asdict(), "accuracies": accuracies, "cpu": time.process_time() - started}


def parse():
    names = [*GROWTH, *TEXT_SETS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out", type=Path, default=Path("build/feng"), help="for all output")
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--experiments", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--repeats", type=int, default=10, help="for Tables 2 and 4")
    parser.add_argument("--few-repeats", type=int, default=3, help="for baselines, and the rest")
    arguments = parser.parse_args()
    require_sets(parser, arguments)
    return arguments


def main():
    arguments = parse()
    arguments.out.mkdir(parents=True, exist_ok=True)
    log = arguments.out / "trials.jsonl"
    done = {Job(*(record[field] for field in Job._fields)) for record in finished(log)}
    jobs = plan(arguments)
    for number, job in enumerate(jobs, 1):
        if job not in done:
            record = run(job, arguments.data)
            with log.open("a") as file:
                print(json.dumps(record), file=file)
            print(f"[{number}/{len(jobs)}] {job} {record['cpu']:.1f} s", file=sys.stderr)

    print(write_report(finished(log), arguments.data, arguments.sets, arguments.out))


if __name__ == "__main__":
    main()
