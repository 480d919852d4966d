"""A regularisation path.

Trace the lasso path, and choose a point on it by held-out pairs. The weight is a parameter, so
CVXPY compiles the model only once.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import sdopt

rng = np.random.default_rng(7)
truth = rng.choice([1, -1], size=400, p=[0.7, 0.3])
bags = rng.normal(size=(400, 8, 20))
bags[truth == 1, 0, 0] += 5
training = sdopt.bags.sample_pairs(truth[:200], 300, random_state=rng)
held_out = sdopt.bags.sample_pairs(truth[200:], 300, random_state=rng)

lam = cp.Parameter(nonneg=True, value=0.1)
f = sdopt.sd_squared(sdopt.bags.minimax(bags), *training, lam=lam, offset=cp.Variable())


def build():
    return sdopt.compose(f, penalty=lam * cp.norm1(f.w))


if __name__ == "__main__":
    model = build()
    model

    # %%
    lams, results, risks = np.geomspace(1, 1e-3, 13), [], []
    for lam.value in lams:
        results.append(sdopt.solve(model))
        scores = f.scores(results[-1])[200:]
        risks.append(sdopt.sd_risk(scores, *held_out, loss="squared", prior=f.prior))
    best = results[np.argmin(risks)]
    print(best)
    print(f"accuracy: {np.mean((f.labels(best) == truth)[200:]):.3f}")

    # %%
    _, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
    left.semilogx(lams, [result[f.w] for result in results], linewidth=1)
    left.set(title="The 40 weights", xlabel="λ")
    right.semilogx(lams, risks, "o-")
    right.set(title="The risk on held-out pairs", xlabel="λ")
    plt.show()
