"""The default threads against one thread, on an idle machine and beside a busy process.

    python -m benchmarks.threads [--sizes 100 360 1000 2500] [PROGRAMME ...]

Run it without OMP_NUM_THREADS. Each time includes building the problem. "graph" has 100,000 points
in the plane whatever the sizes, and is solved to 1e-3.
"""

import argparse
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np
from sklearn.datasets import load_digits, make_moons
from threadpoolctl import threadpool_limits

import sdopt

LARGEST_COMPOSED, GRAPH_POINTS = 700, 100_000


def composed(K):
    f = sdopt.gmmc(K)
    return sdopt.compose(f, constraints=[f.gamma <= 1])


PROGRAMMES = {
    "gmmc": sdopt.gmmc,
    "laplacian": partial(sdopt.gmmc, operator="laplacian"),
    "mmc": sdopt.mmc,
    "kernel_learning": lambda K: sdopt.kernel_learning([K, K**2, K**4]),
    "composed": composed,
}


@contextmanager
def busy_core():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def times(build, K, repeats, tol):
    """The median seconds with one thread and with the default, taken in turn."""
    seconds = np.empty((repeats, 2))
    for repeat, default in np.ndindex(seconds.shape):
        with nullcontext() if default else threadpool_limits(1):
            started = time.perf_counter()
            assert sdopt.solve(build(K), tol=tol).status == "optimal"
            seconds[repeat, default] = time.perf_counter() - started
    return np.median(seconds, axis=0)


def report(name, build, K, repeats, tol=1e-6):
    one, default = times(build, K, repeats, tol)
    with busy_core():
        one_busy, busy = times(build, K, repeats, tol)
    cells = f"{one:.3g} s | {one / default:.2f} | {one_busy / busy:.2f}"
    print(f"| {name} | {K.shape[0]:,} | {cells} |", flush=True)


def main():
    every = [*PROGRAMMES, "graph"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("programmes", nargs="*", help=f"any of {', '.join(every)}; by default all")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 360, 1000, 2500])
    given = parser.parse_args()
    if unknown := set(names := given.programmes or every) - set(every):
        parser.error(f"there is no programme {', '.join(unknown)}: choose from {', '.join(every)}")
    digits = load_digits().data
    X = np.vstack([digits, digits + np.random.default_rng(0).normal(size=digits.shape)])
    print("| programme | points | one thread | speed-up by default | with a core busy |")
    print("|---|--:|--:|--:|--:|")
    for n in given.sizes:
        K, repeats = sdopt.kernels.rbf(X[:n]), 9 if n <= 400 else 3
        for name, build in PROGRAMMES.items():
            if name in names and (build is not composed or n <= LARGEST_COMPOSED):
                report(name, build, K, repeats)
    if "graph" in names:
        graph = sdopt.kernels.neighbor_graph(make_moons(GRAPH_POINTS, noise=0.1, random_state=0)[0])
        report("graph", PROGRAMMES["laplacian"], graph, 1, 1e-3)


if __name__ == "__main__":
    main()
