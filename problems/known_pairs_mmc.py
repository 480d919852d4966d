"""Guide MMC with known pairs, as constraints on M: M_ij stands for the product of two labels."""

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
    result, wanted = sdopt.solve(build()), X[:, 1] > 0
    print(result)
    print(f"unguided: {adjusted_rand_score(wanted, f.labels(sdopt.solve(f))):.3f}")
    print(f"adjusted Rand index: {adjusted_rand_score(wanted, f.labels(result)):.3f}")
