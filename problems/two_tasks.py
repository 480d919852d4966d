"""Two tasks that share weights.

A task with 30 pairs borrows from one with 1,000. The weights of each are a shared part plus its
own.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import sdopt

rng = np.random.default_rng(5)
shared = cp.Variable(20, name="shared")


def task(n_pairs):
    """Its formulation, its own part of the weights, and its bags' true labels."""
    truth = rng.choice([1, -1], size=200, p=[0.7, 0.3])
    bags = rng.normal(size=(200, 8, 10))
    bags[truth == 1, 0, 0] += 5
    data = sdopt.bags.minimax(bags), *sdopt.bags.sample_pairs(truth, n_pairs, random_state=rng)
    own = cp.Variable(20)
    f = sdopt.sd_squared(*data, lam=0.05, prior=0.7, w=shared + own, offset=cp.Variable())
    return f, own, truth


rich, rich_own, _ = task(1000)
poor, poor_own, poor_truth = task(30)


def build():
    # A problem can be scaled, so each task counts by the evidence that it has.
    differences = cp.sum_squares(rich_own) + cp.sum_squares(poor_own)
    return sdopt.compose(rich, 0.03 * poor, penalty=differences)


if __name__ == "__main__":
    model = build()
    model

    # %%
    result, alone = sdopt.solve(model), sdopt.solve(poor)
    print(result)
    print(f"the poor task alone: {np.mean(poor.labels(alone) == poor_truth):.3f}")
    print(f"accuracy: {np.mean(poor.labels(result) == poor_truth):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    for ax, solved, title in (
        (left, alone, "The poor task alone"),
        (right, result, "Sharing weights"),
    ):
        scores = poor.scores(solved)
        ax.hist(
            [scores[poor_truth == -1], scores[poor_truth == 1]], 25, label=["negative", "positive"]
        )
        ax.set(title=title, xlabel="score", ylabel="bags")
    left.legend(loc="upper left", title="true class")
    plt.show()
