"""The long stress runs: `python -m tests.stress.run plain|composed [STOP [START]]`."""

import sys
from collections import Counter

from joblib import Parallel, delayed
from rich.progress import track

from tests.stress.composed_cases import composed_case
from tests.stress.reader_cases import reader_case
from tests.stress.solver_cases import solver_case


def case(seed):
    """Seven cases in ten are for the solvers."""
    return solver_case(seed) if seed % 10 < 7 else reader_case(seed)


SUITES = {"plain": (case, 5000), "composed": (composed_case, 20_000)}


def attempt(case, seed):
    try:
        return seed, *case(seed)
    except Exception as error:
        print(f"seed {seed}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
        return seed, "any", "FAILED"


def main(suite="plain", stop=None, start=0):
    case, count = SUITES[suite]
    seeds = range(int(start), int(stop or count))
    outcomes = Parallel(n_jobs=-1, return_as="generator")(delayed(attempt)(case, s) for s in seeds)
    outcomes = list(track(outcomes, "Stress cases", total=len(seeds)))
    for (kind, outcome), count in sorted(Counter(row[1:] for row in outcomes).items()):
        print(f"{kind:<18}{outcome:<24}{count:>5}")
    print("inaccurate seeds:", *(seed for seed, _, outcome in outcomes if "inaccurate" in outcome))
    return any(outcome == "FAILED" for *_, outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
