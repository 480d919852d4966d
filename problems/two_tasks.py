"""Let a task with few pairs borrow from one with many: each w is a shared part plus its own."""

import cvxpy as cp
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
    result = sdopt.solve(build())
    print(result)
    print(f"the poor task alone: {np.mean(poor.labels(sdopt.solve(poor)) == poor_truth):.3f}")
    print(f"accuracy: {np.mean(poor.labels(result) == poor_truth):.3f}")
