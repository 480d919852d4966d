"""Selecting statistics with an L1 penalty.

Only one of 20 features matters. An L1 penalty finds it among the 40 minima and maxima.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import sdopt

rng = np.random.default_rng(3)
truth = rng.choice([1, -1], size=300, p=[0.7, 0.3])
bags = rng.normal(size=(300, 8, 20))
bags[truth == 1, 0, 7] += 5
pairs, similar = sdopt.bags.sample_pairs(truth, 900, random_state=rng)

# Sparsity needs the statistics themselves: a reduced basis mixes them.
names = [f"{statistic} of feature {k}" for statistic in ("min", "max") for k in range(20)]
f = sdopt.sd_squared(sdopt.bags.minimax(bags), pairs, similar, lam=0.01, offset=cp.Variable())


def build():
    return sdopt.compose(f, penalty=0.1 * cp.norm1(f.w))


if __name__ == "__main__":
    model = build()
    model

    # %%
    result = sdopt.solve(model)
    print(result)
    print("selected:", ", ".join(np.compress(np.abs(result[f.w]) > 1e-4, names)))
    print(f"accuracy: {np.mean(f.labels(result) == truth):.3f}")

    # %%
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    ax.plot(sdopt.solve(f)[f.w], "o", fillstyle="none", label="plain")
    ax.plot(result[f.w], ".", label="with the L1 penalty")
    ax.set(title="The weights", xlabel="statistic: 20 minima, then 20 maxima")
    ax.legend()
    plt.show()
