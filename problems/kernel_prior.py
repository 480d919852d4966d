"""Kernel learning with a prior on β: a quadratic pull towards an even mixture, and a cap."""

import cvxpy as cp
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_moons(150, noise=0.06, random_state=1)
f = sdopt.kernel_learning([sdopt.kernels.neighbor_graph(X, k) for k in (4, 8, 12, 16)])


def build():
    return sdopt.compose(
        f, penalty=200 * cp.sum_squares(f.beta - 1 / 4), constraints=[f.beta <= 0.6]
    )


if __name__ == "__main__":
    result = sdopt.solve(build())
    print(result)
    print(f"beta without the prior: {sdopt.solve(f)[f.beta].round(3)}")
    print(f"beta: {result[f.beta].round(3)}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")
