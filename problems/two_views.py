"""Cluster digits by two views, their upper and their lower halves, with one γ for both.

Each view has its own M. Their sum has the unit diagonal, and gives the labels.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import sdopt

digits = load_digits(n_class=2)
upper, lower = (sdopt.kernels.rbf(half) for half in np.split(digits.data, 2, axis=1))
f = sdopt.gmmc(upper)
g = sdopt.gmmc(lower, gamma=f.gamma)


def build():
    return sdopt.compose(f, g)


if __name__ == "__main__":
    result = sdopt.solve(build())
    print(result)
    scores = np.linalg.eigh(result[f.lmi] + result[g.lmi])[1][:, -1]
    print(f"adjusted Rand index: {adjusted_rand_score(digits.target, scores > 0):.3f}")
