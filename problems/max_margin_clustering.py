"""Maximum margin clustering.

Split two blobs, with a bound on the difference between the clusters' sizes. The matrix $M$ relaxes
the products of the labels.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_blobs([35, 25], centers=[(-3, 0), (3, 0)], random_state=0)


def build():
    return sdopt.mmc(sdopt.kernels.rbf(X, width=3.0), C=10, balance=12)


if __name__ == "__main__":
    f = build()
    f

    # %%
    result = sdopt.solve(f)
    print(result)
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")

    # %%
    order = f.scores(result).argsort()
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.scatter(*X.T, c=f.labels(result), cmap="coolwarm")
    left.set_title("The clusters")
    plt.colorbar(right.imshow(result[f.M][order][:, order], cmap="coolwarm", vmin=-1, vmax=1))
    right.set_title("M, with the points sorted by score")
    plt.show()
