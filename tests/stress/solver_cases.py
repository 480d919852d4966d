"""Seeded hard problems for the structured solvers.

Each must end in a certified answer, an honest status or a clear refusal. An answer is checked
through the CVXPY expression, which shares no arithmetic with the certificate.
"""

import warnings

import cvxpy as cp
import numpy as np

import sdopt
from sdopt import kernels

TIME_LIMIT = 60


class Dice(np.random.Generator):
    def pick(self, *choices):
        return choices[self.integers(len(choices))]


def points(dice, n):
    d = dice.pick(1, 2, 5, 20)
    X = dice.standard_normal((n, d))
    match dice.pick("noise", "two", "far", "many", "repeated", "outliers", "flat", "equal"):
        case "two":
            X[: n // 2] += 3
        case "far":
            X[: n // 3] += 100
        case "many":
            X += 10 * dice.choice(dice.standard_normal((5, d)), n)
        case "repeated":
            X = dice.choice(X[: max(2, n // 3)], n)
        case "outliers":
            X[:2] *= 30
        case "flat":
            X = X[:, :1] * dice.integers(-1, 2, d) + 1
        case "equal":
            X[1:] = X[-1]
    return X


def some_pairs(dice, n, count):
    return dice.integers(n, size=(count, 2)), dice.random(count) < 0.7


def bag_problem(dice, scale):
    n = dice.pick(2, 5, 30, 200, 3000)
    Phi = scale * points(dice, n)
    Phi *= 10 ** dice.uniform(-dice.pick(0, 4), 0, Phi.shape[1])
    if n <= 200 and dice.pick(False, False, True):
        Phi = sdopt.MinimaxBasis(dice.pick(1, 2), reduce=dice.pick(True, False)).fit_transform(Phi)
    factory = dice.pick(sdopt.sd_squared, sdopt.sd_double_hinge, sdopt.sd_logistic)
    lam = 10 ** dice.uniform(-5, 5) * dice.pick(1, np.mean(Phi**2), np.mean(Phi**2))
    prior = dice.pick(None, 0.7, 0.51, 0.2, 0.999)
    return factory(Phi, *some_pairs(dice, n, dice.pick(3, 20, n, 3 * n)), lam=lam, prior=prior)


def kernel(dice, X, scale):
    width = dice.pick(0.02, 0.1, 0.3, 1, 5, 100) * kernels.median_distance(X)
    return (scale * kernels.rbf(X, width=width)).astype(dice.pick(float, float, np.float32))


def mmc_problem(dice, scale):
    n = dice.pick(1, 2, 3, 10, 10, 30, 30, 160)
    X = points(dice, n)
    K = scale * kernels.linear(X) if dice.pick(False, False, True) else kernel(dice, X, scale)
    balance = dice.pick(None, None, 0, 1, n / 4) if n <= 30 else None
    C = dice.pick(0.01, 1, 100, 1e4) / scale
    return sdopt.mmc(K, C=C, balance=balance, center=dice.pick(True, False))


def gmmc_problem(dice, scale):
    kind = dice.pick("inverse", "laplacian", "normalized", "learning")
    sparse = kind != "inverse" and dice.pick(False, False, True)
    n = dice.pick(1, 2, 3, 10, 10, 30, 30, 160, 520 if sparse else 60)
    X = points(dice, n)
    unit = {"inverse": 1 / scale, "laplacian": scale}.get(kind, 1)
    arguments = {
        "C_e": dice.pick(None, None, None, 1e-3 * unit, unit, 1e4 * unit),
        "C_delta": dice.pick(np.inf, np.inf, 0.1 * unit, 10 * unit),
    }
    if dice.pick(False, False, True):
        arguments["pairs"], arguments["similar"] = some_pairs(dice, n, 5)

    def matrix():
        if sparse:
            return scale * kernels.neighbor_graph(X, dice.pick(2, 5, 10))
        return kernel(dice, X, scale)

    if kind == "learning":
        return sdopt.kernel_learning([matrix() for _ in range(3)], **arguments)
    if kind == "inverse":
        arguments["ridge"] = dice.pick(None, 1e-8 * scale, 1e-6 * scale, scale)
    return sdopt.gmmc(matrix(), operator=kind, **arguments)


def solver_case(seed):
    """Run one case, and return its kind and outcome. A broken promise raises."""
    dice = Dice(np.random.PCG64(seed))
    build = dice.pick(bag_problem, bag_problem, mmc_problem, gmmc_problem, gmmc_problem)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        try:
            f = build(dice, dice.pick(1, 1, 1e-8, 1e-4, 1e4, 1e8))
        except ValueError as error:
            assert type(error).__module__ in ("builtins", "sdopt._base.memory"), error
            return build.__name__, "refused"
        result = sdopt.solve(f, time_limit=TIME_LIMIT)
        assert result.status in ("optimal", "inaccurate"), result
        check_point(f, result)
        if result.status == "optimal":
            check_against_other_points(f, result, dice)
    return f.name, result.status


def magnitude(f, result):
    floor = 1.0 if f.name.startswith("sd_") else f.structure.floor
    return max(abs(result.lower), abs(result.upper), floor)


def check_point(f, result):
    assert not np.isnan([result.value, result.lower, result.upper, result.gap]).any()
    assert all(np.isfinite(variable.value).all() for variable in f.variables())
    if result.status == "optimal":
        size = magnitude(f, result)
        assert abs(f.objective.value - result.value) <= 1e-7 * size
    for constraint in f.constraints:
        if isinstance(constraint, cp.PSD):
            matrix = np.asarray(constraint.expr.value)
            terms = max(np.abs(matrix).max(), *(np.abs(v.value).max() for v in f.variables()))
            assert np.linalg.eigvalsh(matrix)[0] >= -1e-7 * len(matrix) * terms


def check_against_other_points(f, result, dice):
    """Weak duality: the bounds from a disturbed point must overlap ours."""
    values = {name: result[name] for name in f.parts}
    size = dice.pick(1e-6, 1e-3, 1)
    noisy = {name: x * (1 + size * dice.standard_normal(np.shape(x))) for name, x in values.items()}
    other = sdopt.certify(f, noisy)
    slack = 1e-7 * magnitude(f, result)
    assert other.lower <= result.upper + slack, (other, result)
    assert other.upper >= result.lower - slack, (other, result)
