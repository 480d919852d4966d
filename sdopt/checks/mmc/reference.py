"""The three forms of the SVM on Valizadegan and Jin's slides, without any of sdopt's code."""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.checks.clustering import features
from sdopt.checks.optima import optimum


def svm_primal(K: Array, C: float, *, bias: bool = False) -> Callable[[Array], float]:
    """The SVM's primal optimum ½‖w‖² + CΣ(1 - y_i(wᵀφ_i + b))₊, as a function of the labels."""
    F = features(K)
    y, w, b = cp.Parameter(len(K)), cp.Variable(F.shape[1]), cp.Variable() if bias else 0
    errors = cp.pos(1 - cp.multiply(y, F @ w + b))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(errors)))

    def value(labels: Array) -> float:
        y.value = labels
        return float(problem.solve(cp.CLARABEL))

    return value


def _column(vector: cp.Expression) -> cp.Expression:
    return cp.reshape(vector, (vector.size, 1), order="C")


def svm_dual_optimum(K: Array, y: Array, C: float) -> float:
    """max eᵀα - ½αᵀ(yyᵀ∘K)α subject to αᵀy = 0 and 0 ≤ α ≤ C."""
    alpha = cp.Variable(len(y))
    objective = cp.sum(alpha) - cp.quad_form(alpha, np.outer(y, y) * K) / 2
    return optimum(cp.Maximize(objective), [alpha @ y == 0, alpha >= 0, alpha <= C])


def svm_lmi_optimum(K: Array, y: Array, C: float) -> float:
    """The least t in the linear matrix inequality that a Schur complement makes of the dual."""
    nu, delta = (cp.Variable(len(y), nonneg=True) for _ in range(2))
    t, lam = cp.Variable(), cp.Variable()
    u, corner = _column(1 + nu - delta + lam * y), _column(t - 2 * C * cp.sum(delta))
    return optimum(cp.Minimize(t), [cp.bmat([[np.outer(y, y) * K, u], [u.T, corner]]) >> 0])
