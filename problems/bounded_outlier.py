"""A bound on an outlier.

In plain GMMC, one far point can absorb the whole class balance by taking a huge score.
`gmmc_primal` has $M$ as its variable, so a bound on its diagonal forbids that.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_blobs(100, centers=[(-2.5, 0), (2.5, 0)], cluster_std=0.8, random_state=2)
points = np.vstack([X, (0, 9)])
K = sdopt.kernels.rbf(points, width=1.5)
f = sdopt.gmmc_primal(K, operator="laplacian")


def build():
    return sdopt.compose(f, constraints=[cp.diag(f.M) <= 1.5])


if __name__ == "__main__":
    model = build()
    model

    # %%
    result, plain = sdopt.solve(model), sdopt.solve(f)
    print(result)
    print(f"the outlier's M_ii: {plain[f.M][-1, -1]:.0f} before, {result[f.M][-1, -1]:.1f} after")
    print(f"without the bound: {adjusted_rand_score(truth, f.labels(plain)[:-1]):.3f}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)[:-1]):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    for ax, solved, title in (left, plain, "Plain GMMC"), (right, result, "With the bound"):
        ax.scatter(*points.T, c=f.labels(solved), cmap="coolwarm", s=14)
        ax.set_title(title)
    plt.show()
