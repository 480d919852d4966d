"""Feng et al.'s corrected equations, transcribed term by term with none of sdopt's code."""

import cvxpy as cp
import numpy as np

LOSS = {
    "squared": lambda g, y: (y * g - 1) ** 2 / 4,
    "double_hinge": lambda g, y: np.maximum(-y * g, np.maximum(0, 1 / 2 - y * g / 2)),
    "logistic": lambda g, y: np.log(1 + np.exp(-y * g)),
    "hinge": lambda g, y: np.maximum(0, 1 - y * g),
    "ramp": lambda g, y: np.maximum(0, np.minimum(2, 1 - y * g)) / 2,
    "sigmoid": lambda g, y: 1 / (1 + np.exp(y * g)),
}


def toy(bags=30, features=4, n_pairs=40, signal=0.6, seed=0):
    """(Phi, pairs, similar), with some bags repeated and some in no pair."""
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(bags) % 4, 1, -1)
    Phi = rng.normal(size=(bags, features)) + signal * y[:, None]
    pairs = rng.integers(1, bags, size=(n_pairs, 2))
    return Phi, pairs, y[pairs[:, 0]] == y[pairs[:, 1]]


def sides(rows, pairs, similar, theta):
    """X_S, X_D, θ_S/(2N_S), θ_D/(2N_D)."""
    X_S, X_D = rows[pairs[similar].ravel()], rows[pairs[~similar].ravel()]
    return X_S, X_D, (theta**2 + (1 - theta) ** 2) / len(X_S), 2 * theta * (1 - theta) / len(X_D)


def equation_5(g, pairs, similar, theta, loss):
    def composite(g, y):
        return (theta * LOSS[loss](g, y) - (1 - theta) * LOSS[loss](g, -y)) / (2 * theta - 1)

    g_S, g_D, c_S, c_D = sides(g, pairs, similar, theta)
    return c_S * composite(g_S, +1).sum() + c_D * composite(g_D, -1).sum()


def equation_9(Phi, pairs, similar, theta, lam):
    X_S, X_D, c_S, c_D = sides(Phi, pairs, similar, theta)
    A = c_S / 2 * X_S.T @ X_S + c_D / 2 * X_D.T @ X_D + lam * np.eye(Phi.shape[1])
    b = c_S * X_S.T @ np.ones(len(X_S)) - c_D * X_D.T @ np.ones(len(X_D))
    return (1 / 2 + (1 - theta) / (2 * theta - 1)) * np.linalg.solve(A, b)


def equation_10(Phi, pairs, similar, theta, lam):
    """The w of min ½γᵀPγ + qᵀγ subject to Gγ ≤ h."""
    X_S, X_D, c_S, c_D = sides(Phi, pairs, similar, theta)
    d, s, m = Phi.shape[1], len(X_S), len(X_D)
    P = np.diag([lam] * d + [0] * (s + m))
    q_w = (1 - theta) / (2 * theta - 1) * (-c_S * X_S.sum(axis=0) + c_D * X_D.sum(axis=0))
    q = np.concatenate([q_w, np.full(s, c_S), np.full(m, c_D)])
    G = np.block(
        [[-k * X_S, -np.eye(s), np.zeros((s, m))] for k in (0, 1 / 2, 1)]
        + [[k * X_D, np.zeros((m, s)), -np.eye(m)] for k in (0, 1 / 2, 1)]
    )
    h = np.repeat([0, -1 / 2, 0, 0, -1 / 2, 0], [s, s, s, m, m, m])
    gamma = cp.Variable(d + s + m)
    problem = cp.Problem(cp.Minimize(cp.quad_form(gamma, P) / 2 + q @ gamma), [G @ gamma <= h])
    problem.solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    return gamma.value[:d]


def logistic_minimiser(Phi, pairs, similar, theta, lam):
    from scipy.optimize import minimize

    def objective(w):
        return equation_5(Phi @ w, pairs, similar, theta, "logistic") + lam / 2 * w @ w

    return minimize(objective, np.zeros(Phi.shape[1]), jac="3-point", tol=1e-10).x


MINIMISER = {"squared": equation_9, "double_hinge": equation_10, "logistic": logistic_minimiser}
