"""Constrain GMMC's M through `gmmc_primal`, so that one outlier cannot absorb the class balance."""

import cvxpy as cp
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_blobs(100, centers=[(-2.5, 0), (2.5, 0)], cluster_std=0.8, random_state=2)
K = sdopt.kernels.rbf(np.vstack([X, (0, 9)]), width=1.5)
f = sdopt.gmmc_primal(K, operator="laplacian")


def build():
    return sdopt.compose(f, constraints=[cp.diag(f.M) <= 1.5])


if __name__ == "__main__":
    result, plain = sdopt.solve(build()), sdopt.solve(f)
    print(result)
    print(f"the outlier's M_ii: {plain[f.M][-1, -1]:.0f} before, {result[f.M][-1, -1]:.1f} after")
    print(f"without the bound: {adjusted_rand_score(truth, f.labels(plain)[:-1]):.3f}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)[:-1]):.3f}")
