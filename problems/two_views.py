"""Two views of one data set.

Cluster the digits 0 and 1 by their upper and their lower halves, with one γ for both. Each view has
its own $M$. Their sum has the unit diagonal, and gives the labels.
"""

import matplotlib.pyplot as plt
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
    model = build()
    model

    # %%
    result = sdopt.solve(model)
    print(result)
    scores = np.linalg.eigh(result[f.lmi] + result[g.lmi])[1][:, -1]
    print(f"adjusted Rand index: {adjusted_rand_score(digits.target, scores > 0):.3f}")

    # %%
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    ax.hist([scores[digits.target == 0], scores[digits.target == 1]], 25, label=["0", "1"])
    ax.set(title="The leading eigenvector of the two views' M", xlabel="score", ylabel="images")
    ax.legend(title="digit")
    plt.show()
