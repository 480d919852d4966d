"""Small models that the tests of composition share."""

from functools import cache

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_digits

import sdopt

_digits = cache(lambda: load_digits().data)


def kernel(n, width=0.4):
    X = _digits()[:n]
    return sdopt.kernels.rbf(X, width=width * sdopt.kernels.median_distance(X))


def kernels(n):
    return [kernel(n, width) for width in (0.25, 0.4, 0.7)]


def bag_data(seed=0, bags=30, features=4):
    """Φ, pairs and answers, from two overlapping classes of unequal size."""
    rng = np.random.default_rng(seed)
    labels = np.where(np.arange(bags) < 0.75 * bags, 1, -1)
    Phi = rng.normal(size=(bags, features)) + labels[:, None]
    pairs = rng.integers(bags, size=(4 * bags, 2))
    return Phi, pairs, labels[pairs[:, 0]] == labels[pairs[:, 1]]


def sparse_hinge():
    f = sdopt.sd_double_hinge(*bag_data(), lam=0.1, prior=0.75, offset=cp.Variable())
    return sdopt.compose(f, penalty=0.01 * cp.norm1(f.w), constraints=[f.w <= 0.3])


def bounded_gmmc(n=12):
    f = sdopt.gmmc(kernel(n))
    limits = [f.gamma[0] <= 0.1, f.gamma[1] == f.gamma[2]]
    return sdopt.compose(f, penalty=0.1 * cp.norm1(f.gamma - 0.5) + 3, constraints=limits)


def smooth_kernel_learning(n=12):
    f = sdopt.kernel_learning(kernels(n))
    return sdopt.compose(f, penalty=5 * cp.sum_squares(f.beta))


def linked_mmc(n=8):
    f = sdopt.mmc(kernel(n), C=1)
    return sdopt.compose(f, constraints=[f.M[0, 1] >= 0.9])


def linked_primal(n=10):
    f = sdopt.gmmc_primal(kernel(n))
    return sdopt.compose(f, constraints=[f.M[0, 1] >= 1, f.M[2, 3] == -1])


def bounds_fault():
    """Its optimum is 8.3. A solver that is given CVXPY's derived bounds returns 20."""
    w, A = cp.Variable(2), np.array([[1, 2], [3, -1]])
    return cp.Problem(cp.Minimize(cp.sum(cp.abs(2 * (A @ w))) + 10 * cp.sum_squares(w - 1)))


def random_model(seed):
    """A clustering formulation or a bare LMI with random additions. Some have no optimum."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, 15))
    X = rng.normal(size=(n, 2))
    Ks = [sdopt.kernels.rbf(X, width=width) for width in rng.uniform(0.6, 2, size=3)]
    cap = {"C_delta": rng.uniform(0.5, 3)} if rng.random() < 0.4 else {}
    match rng.integers(4):
        case 0:
            f = sdopt.gmmc(Ks[0], operator=rng.choice(["inverse", "laplacian"]), **cap)
            x = f.gamma
        case 1:
            f = sdopt.kernel_learning(Ks, **cap)
            x = cp.hstack([f.beta, f.gamma])
        case 2:
            f = sdopt.gmmc_primal(Ks[0], **cap)
            x = f.M[0]
        case _:
            x = cp.Variable(int(rng.integers(2, 6)))
            factors = [rng.normal(size=(n, rng.choice([1, 2, n]))) for _ in range(x.size)]
            terms = [
                x[k] * (U * rng.choice([-1, 1, 1], U.shape[1]) @ U.T) for k, U in enumerate(factors)
            ]
            lmi = sum(terms) + rng.choice([-1, 1, 1]) * Ks[0] + 0.1 * np.eye(n) >> 0
            f = cp.Problem(cp.Minimize(rng.normal(size=x.size) @ x), [lmi])

    def row():
        return rng.normal(size=x.size) @ x

    penalties = [
        cp.norm1(x - rng.random()),
        cp.sum_squares(x[:2] - 1),
        cp.norm(x - 1),
        cp.pos(row()),
    ]
    limits = [
        row() <= rng.normal(),
        row() == rng.normal(),
        x[0] >= rng.exponential(),
        cp.norm(x) <= 3,
    ]
    return sdopt.compose(
        f,
        penalty=sum(10 ** rng.uniform(-2, 1) * term for term in penalties if rng.random() < 0.3),
        constraints=[limit for limit in limits if rng.random() < 0.4],
    )
