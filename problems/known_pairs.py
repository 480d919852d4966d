"""Guide GMMC with similar and dissimilar pairs. The model stays plain, fast and certified."""

from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdopt

# The wider gap is between left and right, but the split that is wanted is top from bottom.
X, corner = make_blobs(
    200, centers=[(-4, -2), (4, -2), (-4, 2), (4, 2)], cluster_std=0.6, random_state=0
)
truth = corner // 2
pairs, similar = sdopt.bags.sample_pairs(truth, 20, random_state=0)
K = sdopt.kernels.rbf(X, width=2.0)


def build():
    return sdopt.gmmc(K, pairs=pairs, similar=similar)


if __name__ == "__main__":
    f, unguided = build(), sdopt.gmmc(K)
    result = sdopt.solve(f)
    print(result)
    print(f"unguided: {adjusted_rand_score(truth, unguided.labels(sdopt.solve(unguided))):.3f}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")
