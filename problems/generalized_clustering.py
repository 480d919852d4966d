"""Generalised maximum margin clustering.

Split two moons with a graph Laplacian. The programme has one variable γ for each point, which is
the price of that point's margin.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_moons(200, noise=0.06, random_state=0)


def build():
    return sdopt.gmmc(sdopt.kernels.rbf(X, width=0.15), operator="laplacian")


if __name__ == "__main__":
    f = build()
    f

    # %%
    result = sdopt.solve(f)
    print(result)
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.scatter(*X.T, c=f.labels(result), cmap="coolwarm", s=14)
    left.set_title("The clusters")
    gamma = result[f.gamma]
    plt.colorbar(right.scatter(*X[gamma.argsort()].T, c=sorted(gamma), s=14))
    right.set_title("γ, the price of each margin")
    plt.show()
