"""Tighten the bound on the best ±1 labelling by rounds of triangle cuts.

Any labels have M_ij + M_jk + M_ik ≥ -1, and the same with two of the signs changed. Each round adds
the cuts that the last M violates most, and starts from the last result.
"""

from itertools import combinations

import cvxpy as cp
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
    result = sdopt.solve(model := build())
    for _ in range(3):
        print(f"no labels cost less than {result.lower:.4f}")
        model = sdopt.compose(model, constraints=[most_violated(result[f.M], 80)])
        result = sdopt.solve(model, warm_start=result)
    print(result)
    y = f.labels(result)
    print(f"these labels cost {f.structure.energies(1.0 * y[:, None])[0][0]:.4f}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, y):.3f}")
