"""Kernel learning.

Split two rings without choosing a kernel width, by learning a mixture of four.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_circles(150, noise=0.04, factor=0.4, random_state=0)
widths = (0.1, 0.3, 1.0, 3.0)


def build():
    return sdopt.kernel_learning([sdopt.kernels.rbf(X, width=width) for width in widths])


if __name__ == "__main__":
    f = build()
    f

    # %%
    result = sdopt.solve(f)
    print(result)
    print(f"beta for the widths {widths}: {result[f.beta].round(3)}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.scatter(*X.T, c=f.labels(result), cmap="coolwarm", s=14)
    left.set_title("The clusters")
    right.bar([str(width) for width in widths], result[f.beta])
    right.set(title="The learned weights β", xlabel="kernel width")
    plt.show()
