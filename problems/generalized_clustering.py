"""Split two moons by generalised maximum margin clustering on a graph Laplacian."""

from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_moons(200, noise=0.06, random_state=0)


def build():
    return sdopt.gmmc(sdopt.kernels.rbf(X, width=0.15), operator="laplacian")


if __name__ == "__main__":
    f = build()
    result = sdopt.solve(f)
    print(result)
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")
