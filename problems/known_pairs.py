"""Known pairs in GMMC.

Twenty similar and dissimilar pairs pick the split that is wanted. The model stays a plain
formulation, so it is as fast as without them.
"""

import matplotlib.pyplot as plt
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
    f = build()
    f

    # %%
    unguided = sdopt.gmmc(K)
    plain = unguided.labels(sdopt.solve(unguided))
    result = sdopt.solve(f)
    print(result)
    print(f"unguided: {adjusted_rand_score(truth, plain):.3f}")
    print(f"adjusted Rand index: {adjusted_rand_score(truth, f.labels(result)):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.scatter(*X.T, c=plain, cmap="coolwarm", s=14)
    left.set_title("Unguided")
    for ends, same in zip(pairs, similar, strict=True):
        right.plot(*X[ends].T, "-" if same else ":", color="grey", linewidth=0.8, zorder=0)
    right.scatter(*X.T, c=f.labels(result), cmap="coolwarm", s=14)
    right.set_title("With pairs: similar ones are solid")
    plt.show()
