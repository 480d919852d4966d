"""The double hinge loss.

Learn from pairs among 200 bags, and label 200 others that were never seen.
"""

import matplotlib.pyplot as plt
import numpy as np

import sdopt

rng = np.random.default_rng(1)
truth = rng.choice([1, -1], size=400, p=[0.7, 0.3])
bags = rng.normal(size=(400, 8, 3))
bags[truth == 1, 0, 0] += 5  # a positive bag hides one instance that stands out
seen, unseen = slice(0, 200), slice(200, None)
pairs, similar = sdopt.bags.sample_pairs(truth[seen], 400, random_state=rng)
basis = sdopt.MinimaxBasis(degree=1).fit(bags[seen], pairs=pairs)


def build():
    return sdopt.sd_double_hinge(basis.transform(bags[seen]), pairs, similar, lam=10.0)


if __name__ == "__main__":
    f = build()
    f

    # %%
    result = sdopt.solve(f)
    print(result)
    scores = basis.transform(bags[unseen]) @ result[f.w]
    print(f"accuracy: {np.mean(np.sign(scores) == truth[unseen]):.3f}")

    # %%
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    ax.hist(
        [scores[truth[unseen] == -1], scores[truth[unseen] == 1]],
        25,
        label=["negative", "positive"],
    )
    ax.set(title="Scores of the unseen bags", xlabel="score", ylabel="bags")
    ax.legend(loc="upper left", title="true class")
    plt.show()
