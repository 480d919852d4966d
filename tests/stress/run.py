"""The long stress run: `python -m tests.stress.run [STOP [START]]` runs seeds START to STOP."""

import sys
from collections import Counter

from joblib import Parallel, delayed
from rich.progress import track

from tests.stress.reader_cases import reader_case
from tests.stress.solver_cases import solver_case


def case(seed):
    """Seven cases in ten are for the solvers."""
    return solver_case(seed) if seed % 10 < 7 else reader_case(seed)


def attempt(seed):
    try:
        return seed, *case(seed)
    except Exception as error:
        print(f"seed {seed}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
        return seed, "any", "FAILED"


def main(stop=5000, start=0):
    seeds = range(start, stop)
    outcomes = Parallel(n_jobs=-1, return_as="generator")(map(delayed(attempt), seeds))
    outcomes = list(track(outcomes, "Stress cases", total=len(seeds)))
    for (kind, outcome), count in sorted(Counter(row[1:] for row in outcomes).items()):
        print(f"{kind:<18}{outcome:<14}{count:>5}")
    print("inaccurate seeds:", *(seed for seed, _, outcome in outcomes if outcome == "inaccurate"))
    return any(outcome == "FAILED" for *_, outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
