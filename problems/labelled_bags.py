"""A hinge loss on a few labelled bags.

Twenty pairs are too few. Ten labelled bags add a term of your own, on the same scores.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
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
    model = build()
    model

    # %%
    result, plain = sdopt.solve(model), sdopt.solve(f)
    print(result)
    for name, solved in (("pairs alone", plain), ("accuracy", result)):
        print(f"{name}: {np.mean((f.labels(solved) == truth)[len(labelled) :]):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    for ax, solved, title in (left, plain, "Pairs alone"), (right, result, "With ten labels"):
        scores = f.scores(solved)
        ax.hist([scores[truth == -1], scores[truth == 1]], 25, label=["negative", "positive"])
        ax.set(title=title, xlabel="score", ylabel="bags")
    left.legend(loc="upper left", title="true class")
    plt.show()
