"""What composition costs: two composed models against the plain interior-point solve.

    python benchmarks/composed.py [--n 500] [--repeats 3]

Each composed time covers all of `sdopt.solve(model)`: CVXPY's compiler, the choice of solver, the
solve and the recomputed residuals. Each model runs in a fresh process, whose peak memory is shown.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import cvxpy as cp
from sklearn.datasets import load_digits

import sdopt
from sdopt.algorithms.budget import Budget
from sdopt.formulations.gmmc.solver import gmmc_interior


def kernel(n, share):
    X = load_digits().data[:n]
    return sdopt.kernels.rbf(X, width=share * sdopt.kernels.median_distance(X))


def gmmc_with_l1(n):
    f = sdopt.gmmc(kernel(n, 0.4))
    first, second = f.gamma[: n // 2], f.gamma[n // 2 :]
    limits = [f.gamma[:20] <= 0.05, cp.sum(first) == cp.sum(second)]
    return f, sdopt.compose(f, penalty=0.3 * cp.norm1(f.gamma - 0.1), constraints=limits)


def kernel_learning_with_prior(n):
    f = sdopt.kernel_learning([kernel(n, share) for share in (0.25, 0.4, 0.7)])
    return f, sdopt.compose(f, penalty=n * cp.sum_squares(f.beta - 1 / 3))


def timed(function, *arguments):
    started = time.perf_counter()
    outcome = function(*arguments)
    return time.perf_counter() - started, outcome


def compare(build, n, repeats):
    plain, composed = [], []
    for _ in range(repeats):
        seconds, run = timed(gmmc_interior, build(n)[0].structure, budget := Budget())
        if run.certificate.gap > budget.tol:
            raise SystemExit(f"The plain solve stopped at a gap of {run.certificate.gap:.1e}.")
        plain.append(seconds)
        seconds, result = timed(sdopt.solve, build(n)[1])
        composed.append(seconds)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return (
        f"| {build.__name__} | {result.solver} | {result.status} | {result.gap:.0e} "
        f"| {min(plain):.2f} ({budget.iterations}) | {min(composed):.2f} ({result.iterations}) "
        f"| {min(composed) / min(plain):.1f} | {peak / 1e9:.2f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--n", type=int, default=500, help="the number of points")
    parser.add_argument("--repeats", type=int, default=3, help="the best of these is shown")
    arguments = parser.parse_args()
    print("| model | solver | status | gap | plain, s (steps) | composed, s (steps) | ratio | GB |")
    print("|---" * 8 + "|")
    for build in (gmmc_with_l1, kernel_learning_with_prior):
        with ProcessPoolExecutor(1) as process:
            print(process.submit(compare, build, arguments.n, arguments.repeats).result())


if __name__ == "__main__":
    main()
