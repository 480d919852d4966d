"""Add a few labelled bags to a few pairs: a hinge loss on the same scores."""

import cvxpy as cp
import numpy as np

import sdopt

rng = np.random.default_rng(4)
truth = rng.choice([1, -1], size=300, p=[0.7, 0.3])
bags = rng.normal(size=(300, 8, 3))
bags[truth == 1, 0, 0] += 5
pairs, similar = sdopt.bags.sample_pairs(truth, 20, random_state=rng)
labelled = np.arange(10)

Phi, intercept = sdopt.bags.minimax(bags), cp.Variable()
f = sdopt.sd_squared(Phi, pairs, similar, lam=0.1, prior=0.7, offset=intercept)


def build():
    margins = cp.multiply(truth[labelled], Phi[labelled] @ f.w + intercept)
    return sdopt.compose(f, penalty=cp.mean(cp.pos(1 - margins)))


if __name__ == "__main__":
    result = sdopt.solve(build())
    print(result)
    for name, solved in (("pairs alone", sdopt.solve(f)), ("accuracy", result)):
        print(f"{name}: {np.mean((f.labels(solved) == truth)[len(labelled) :]):.3f}")
