"""A fairness constraint and its price.

Bound the difference between two groups' mean scores. The constraint's multiplier is the slope of
the optimum as the bound is loosened.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import sdopt

rng = np.random.default_rng(6)
group = rng.random(300) < 0.5
truth = np.where(rng.random(300) < np.where(group, 0.85, 0.6), 1, -1)
bags = rng.normal(size=(300, 8, 3))
bags[truth == 1, 0, 0] += 5
bags[group, :, 1] += 2  # feature 1 gives the group away
pairs, similar = sdopt.bags.sample_pairs(truth, 900, random_state=rng)

Phi = sdopt.bags.minimax(bags)
f = sdopt.sd_squared(Phi, pairs, similar, lam=0.05, offset=cp.Variable())
disparity = (Phi[group].mean(axis=0) - Phi[~group].mean(axis=0)) @ f.w
fair = (cp.abs(disparity) <= 0.05).set_label("fair")


def build():
    return sdopt.compose(f, constraints=[fair])


if __name__ == "__main__":
    model = build()
    model

    # %%
    result = sdopt.solve(model)
    print(result)
    print(f"disparity without the bound: {sdopt.solve(f)[disparity]:.3f}")
    print(f"disparity: {result[disparity]:.3f}")
    print(f"objective saved by each unit of slack: {result[fair]:.3f}")
    print(f"accuracy: {np.mean(f.labels(result) == truth):.3f}")

    # %%
    sdopt.checks.kkt(model, result)

    # %%
    limits = np.linspace(0.01, 0.35, 12)
    models = [sdopt.compose(f, constraints=[cp.abs(disparity) <= limit]) for limit in limits]
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    ax.plot(limits, [sdopt.solve(each).value for each in models], label="the optimum")
    ax.axline(
        (0.05, result.value), slope=-result[fair], c="black", ls=":", label="the price at 0.05"
    )
    ax.set(title="What fairness costs", xlabel="bound on the disparity", ylabel="objective")
    ax.legend()
    plt.show()
