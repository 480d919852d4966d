"""Small models that the tests of composition share."""

from functools import cache

import cvxpy as cp
import numpy as np
from hypothesis import note
from hypothesis import strategies as st
from sklearn.datasets import load_digits

import sdopt
from tests.strategies import arrays, powers_of_ten, rbf_kernels, subsets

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


# Hundredths, since a coefficient near 1e-13 hides infeasibility: test_lmi_solver.py has that case.
COEFFICIENTS = st.integers(-300, 300).map(lambda k: k / 100)
# A variable without a cost can grow for ever, so that the optimum is approached but not attained.
COSTS = COEFFICIENTS.filter(bool)


@st.composite
def composed_models(draw):
    """A clustering formulation or a bare LMI, with penalties and limits. Some have no optimum."""

    def noted(name, strategy):
        """A problem's repr omits its arrays, so a failure prints them by name."""
        value = draw(strategy)
        note(f"{name} = {value!r}")
        return value

    n = draw(st.integers(3, 14))
    Ks = noted("kernels", rbf_kernels(n, 3))
    cap = noted("cap", st.fixed_dictionaries({}, optional={"C_delta": st.floats(0.5, 3)}))
    signs = st.sampled_from([1, -1])
    match noted("kind", st.sampled_from(["inverse", "laplacian", "learning", "primal", "lmi"])):
        case "inverse" | "laplacian" as operator:
            f = sdopt.gmmc(Ks[0], operator=operator, **cap)
            x = f.gamma
        case "learning":
            f = sdopt.kernel_learning(Ks, **cap)
            x = cp.hstack([f.beta, f.gamma])
        case "primal":
            f = sdopt.gmmc_primal(Ks[0], **cap)
            x = f.M[0]
        case "lmi":
            x = cp.Variable(draw(st.integers(2, 5)))
            matrix = noted("sign of K", signs) * Ks[0] + 0.1 * np.eye(n)
            for k in range(x.size):
                rank = draw(st.sampled_from([1, 2, n]))
                U = noted(f"U{k}", arrays(n, rank, elements=COEFFICIENTS))
                coefficient = U * noted(f"signs{k}", arrays(rank, elements=signs)) @ U.T
                matrix = matrix + x[k] * coefficient
            cost = noted("cost", arrays(x.size, elements=COSTS))
            f = cp.Problem(cp.Minimize(cost @ x), [matrix >> 0])

    def row():
        return noted("row", arrays(x.size, elements=COEFFICIENTS)) @ x

    penalties = {
        "norm1": lambda: cp.norm1(x - noted("centre", st.floats(0, 1))),
        "squares": lambda: cp.sum_squares(x[:2] - 1),
        "norm2": lambda: cp.norm(x - 1),
        "hinge": lambda: cp.pos(row()),
    }
    limits = {
        "inequality": lambda: row() <= noted("level", COEFFICIENTS),
        "equality": lambda: row() == noted("level", COEFFICIENTS),
        "bound": lambda: x[0] >= noted("level", COEFFICIENTS.map(abs)),
        "ball": lambda: cp.norm(x) <= 3,
    }
    return sdopt.compose(
        f,
        penalty=sum(
            noted("weight", powers_of_ten(-2, 1)) * penalties[name]()
            for name in noted("penalties", subsets(penalties))
        ),
        constraints=[limits[name]() for name in noted("limits", subsets(limits))],
    )
