"""The logistic loss.

Classify bags from pairs, with an intercept that is not penalised.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import sdopt

rng = np.random.default_rng(2)
truth = rng.choice([1, -1], size=200, p=[0.7, 0.3])
bags = rng.normal(size=(200, 8, 3))
bags[truth == 1, 0, 0] += 5  # a positive bag hides one instance that stands out
pairs, similar = sdopt.bags.sample_pairs(truth, 400, random_state=rng)


def build():
    intercept = cp.Variable(name="intercept")
    return sdopt.sd_logistic(sdopt.bags.minimax(bags), pairs, similar, lam=0.05, offset=intercept)


if __name__ == "__main__":
    f = build()
    f

    # %%
    result = sdopt.solve(f)
    print(result)
    print(f"intercept: {result[f.offset]:.2f}")
    print(f"accuracy: {np.mean(f.labels(result) == truth):.3f}")

    # %%
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    dots = ax.scatter(bags[:, :, 0].max(axis=1), f.scores(result), c=truth, cmap="coolwarm", s=14)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(title="The score follows the instance that stands out", ylabel="score")
    ax.set_xlabel("a bag's largest value of feature 0")
    ax.legend(dots.legend_elements()[0], ["negative", "positive"], title="true class")
    plt.show()
