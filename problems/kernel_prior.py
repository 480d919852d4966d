"""A prior on the kernel weights.

Kernel learning tends to pick a single kernel. A quadratic pull towards an even mixture, and a cap,
spread the weights β.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_moons(150, noise=0.06, random_state=1)
neighbours = (4, 8, 12, 16)
f = sdopt.kernel_learning([sdopt.kernels.neighbor_graph(X, k) for k in neighbours])


def build():
    return sdopt.compose(
        f, penalty=200 * cp.sum_squares(f.beta - 1 / 4), constraints=[f.beta <= 0.6]
    )


if __name__ == "__main__":
    model = build()
    model

    # %%
    result, plain = sdopt.solve(model), sdopt.solve(f)
    print(result)
    print(f"beta without the prior: {plain[f.beta].round(3)}")
    print(f"beta: {result[f.beta].round(3)}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.scatter(*X.T, c=f.labels(result), cmap="coolwarm", s=14)
    left.set_title("The clusters")
    right.bar(np.array(neighbours) - 0.7, plain[f.beta], 1.4, label="plain")
    right.bar(np.array(neighbours) + 0.7, result[f.beta], 1.4, label="with the prior")
    right.set(title="The weights β", xlabel="neighbours in the graph", xticks=neighbours)
    right.legend()
    plt.show()
