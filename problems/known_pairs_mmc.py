"""Firm pairs in MMC.

An entry of $M$ stands for the product of two labels, so a pair that must be respected is an
equality.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdopt

corners = [(-4, -2), (4, -2), (-4, 2), (4, 2)]
X, _ = make_blobs([6] * 4, centers=corners, cluster_std=0.5, shuffle=False, random_state=1)
first, second, answers = [0, 12, 0], [6, 18, 12], np.array([1, 1, -1])
f = sdopt.mmc(sdopt.kernels.rbf(X, width=2.0), C=10)


def build():
    return sdopt.compose(f, constraints=[f.M[first, second] == answers])


if __name__ == "__main__":
    model = build()
    model

    # %%
    result, wanted = sdopt.solve(model), X[:, 1] > 0
    plain = f.labels(sdopt.solve(f))
    print(result)
    print(f"unguided: {adjusted_rand_score(wanted, plain):.3f}")
    print(f"adjusted Rand index: {adjusted_rand_score(wanted, f.labels(result)):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.scatter(*X.T, c=plain, cmap="coolwarm")
    left.set_title("Unguided")
    for i, j, answer in zip(first, second, answers, strict=True):
        right.plot(*X[[i, j]].T, "-" if answer > 0 else ":", color="grey", zorder=0)
    right.scatter(*X.T, c=f.labels(result), cmap="coolwarm")
    right.set_title("With three pairs: similar ones are solid")
    plt.show()
