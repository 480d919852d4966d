"""Split two blobs by maximum margin clustering, with a bound on the clusters' imbalance."""

from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdopt

X, truth = make_blobs([35, 25], centers=[(-3, 0), (3, 0)], random_state=0)


def build():
    return sdopt.mmc(sdopt.kernels.rbf(X, width=3.0), C=10, balance=12)


if __name__ == "__main__":
    f = build()
    result = sdopt.solve(f)
    print(result)
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")
