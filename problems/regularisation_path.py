"""Trace the lasso path. The weights are parameters, so CVXPY compiles the model only once."""

import cvxpy as cp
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
    model, path = build(), []
    print("     lam  weights  held-out risk")
    for lam.value in np.geomspace(1, 1e-3, 7):
        result = sdopt.solve(model)
        risk = sdopt.sd_risk(f.scores(result)[200:], *held_out, loss="squared", prior=f.prior)
        print(f"{lam.value:8.3f} {np.sum(np.abs(result[f.w]) > 1e-4):8d} {risk:14.3f}")
        path.append((risk, result))
    _, best = min(path, key=lambda step: step[0])
    print(best)
    print(f"accuracy: {np.mean((f.labels(best) == truth)[200:]):.3f}")
