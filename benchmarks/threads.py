"""Default BLAS threads against one thread, on an idle machine and beside a busy process.

    python -m benchmarks.threads [--sizes 100 360 1000 2500]

Run it without OMP_NUM_THREADS. Each time includes building the problem.
"""

import argparse
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext

import numpy as np
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import sdopt

LARGEST_COMPOSED = 700


def composed(K):
    f = sdopt.gmmc(K)
    return sdopt.compose(f, constraints=[f.gamma <= 1])


PROGRAMMES = {
    "gmmc": sdopt.gmmc,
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


def times(build, K, repeats):
    """The median seconds with one thread and with the default, taken in turn."""
    seconds = np.empty((repeats, 2))
    for repeat, default in np.ndindex(seconds.shape):
        with nullcontext() if default else threadpool_limits(1):
            started = time.perf_counter()
            assert sdopt.solve(build(K)).status == "optimal"
            seconds[repeat, default] = time.perf_counter() - started
    return np.median(seconds, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 360, 1000, 2500])
    digits = load_digits().data
    X = np.vstack([digits, digits + np.random.default_rng(0).normal(size=digits.shape)])
    print("| programme | points | one thread | default ÷ one | with a core busy |")
    print("|---|--:|--:|--:|--:|")
    for n in parser.parse_args().sizes:
        K, repeats = sdopt.kernels.rbf(X[:n]), 9 if n <= 400 else 3 if n <= 1000 else 1
        for name, build in PROGRAMMES.items():
            if build is not composed or n <= LARGEST_COMPOSED:
                one, default = times(build, K, repeats)
                with busy_core():
                    one_busy, busy = times(build, K, repeats)
                cells = f"{one:.3g} s | {default / one:.2f} | {busy / one_busy:.2f}"
                print(f"| {name} | {n:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
