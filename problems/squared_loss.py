"""The squared loss.

Classify bags from similar and dissimilar pairs, and hold a general solver's answer against the
closed form.
"""

import matplotlib.pyplot as plt
import numpy as np

import sdopt

rng = np.random.default_rng(0)
truth = rng.choice([1, -1], size=200, p=[0.7, 0.3])
bags = rng.normal(size=(200, 8, 3))
bags[truth == 1, 0, 0] += 5  # a positive bag hides one instance that stands out
pairs, similar = sdopt.bags.sample_pairs(truth, 400, random_state=rng)
Phi = sdopt.MinimaxBasis(degree=1).fit(bags, pairs=pairs).transform(bags)


def build():
    return sdopt.sd_squared(Phi, pairs, similar, lam=0.1)


if __name__ == "__main__":
    f = build()
    f

    # %%
    result = sdopt.solve(f, "clarabel")
    print(result)
    exact = sdopt.sd_closed_form(Phi, pairs, similar, lam=0.1)
    print(f"distance to the closed form: {np.linalg.norm(result[f.w] - exact):.1e}")
    print(f"accuracy: {np.mean(f.labels(result) == truth):.3f}")

    # %%
    scores = f.scores(result)
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    ax.hist([scores[truth == -1], scores[truth == 1]], 25, label=["negative", "positive"])
    ax.set(title="Scores learned from pairs alone", xlabel="score", ylabel="bags")
    ax.legend(title="true class")
    plt.show()
