"""Triangle cuts.

Tighten the bound on the best ±1 labelling. Any labels have $M_{ij} + M_{jk} + M_{ik} ≥ -1$, and the
same with two of the signs changed. Each round adds the cuts that the last $M$ violates most, and
starts from the last result.
"""

from itertools import combinations

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_blobs(41, centers=[(-2, 0), (2, 0)], cluster_std=1.2, random_state=7)
f = sdopt.gmmc_primal(sdopt.kernels.rbf(X, width=1.5), operator="laplacian")
i, j, k = np.array(list(combinations(range(len(X)), 3))).T
signs = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


def build():
    return sdopt.compose(f, constraints=[cp.diag(f.M) <= 1])


def most_violated(M, count):
    sums = signs @ [M[i, j], M[j, k], M[i, k]]
    kind, t = np.unravel_index(np.argsort(sums, axis=None)[:count], sums.shape)
    entries = cp.vstack([f.M[i[t], j[t]], f.M[j[t], k[t]], f.M[i[t], k[t]]])
    return cp.sum(cp.multiply(signs[kind].T, entries), axis=0) >= -1


if __name__ == "__main__":
    model = build()
    model

    # %%
    results = [sdopt.solve(model)]
    for _ in range(3):
        model = sdopt.compose(model, constraints=[most_violated(results[-1][f.M], 80)])
        results.append(sdopt.solve(model, warm_start=results[-1]))
    y = f.labels(results[-1])
    cost = f.structure.energies(1.0 * y[:, None])[0][0]
    print(results[-1])
    print(f"these labels cost {cost:.4f}, and none cost less than {results[-1].lower:.4f}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, y):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.scatter(*X.T, c=y, cmap="coolwarm")
    left.set_title("The clusters")
    right.axhline(cost, color="black", linestyle=":", label="the cost of these labels")
    right.plot([result.lower for result in results], "o-", label="the lower bound")
    right.set(title="The cuts raise the bound", xlabel="round", xticks=range(4))
    right.legend()
    plt.show()
