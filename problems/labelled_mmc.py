"""Firm labels in MMC.

Cluster 120 images of the digits 0 and 1. Ten known labels fix entries in one row of $M$.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import sdopt

digits = load_digits(n_class=2)
X, y, known = digits.data[:120], 2 * digits.target[:120] - 1, np.arange(0, 120, 13)
f = sdopt.mmc(sdopt.kernels.rbf(X), C=1)


def build():
    return sdopt.compose(f, constraints=[f.M[0, known[1:]] == y[0] * y[known[1:]]])


if __name__ == "__main__":
    model = build()
    model

    # %%
    result = sdopt.solve(model)
    print(result)
    print(f"adjusted Rand index: {adjusted_rand_score(y, f.labels(result)):.3f}")

    # %%
    _, axes = plt.subplots(2, 1, figsize=(6, 3.6), layout="constrained")
    for ax, label in zip(axes, (1, -1), strict=True):
        images = X[f.labels(result) == label].reshape(-1, 8, 8)
        ax.imshow(np.block([[*images[k : k + 12]] for k in (0, 12, 24)]), cmap="binary")
        ax.set(title=f"The first 36 images of cluster {label:+d}", xticks=[], yticks=[])
    plt.show()
