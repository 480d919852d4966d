"""From the SVM to maximum margin clustering."""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np
import sympy as sp

from sdopt._base.arrays import Array
from sdopt.checks._check import Check
from sdopt.checks._draw import Draw
from sdopt.checks._optima import as_written, optimum, structured
from sdopt.checks._slides import (
    POINTS,
    centred,
    draw_kernel,
    features,
    gaussian,
    labellings,
    misplaced,
    slide,
    svm,
)
from sdopt.checks._step import SOLVER, Step, as_printed, at_most, equal, proved
from sdopt.formulations.max_margin import mmc
from sdopt.solving.driver import certify


def _column(vector: cp.Expression) -> cp.Expression:
    return cp.reshape(vector, (vector.size, 1), order="C")


def _svm_dual(K: Array, y: Array, C: float) -> float:
    alpha = cp.Variable(len(y))
    objective = cp.sum(alpha) - cp.quad_form(alpha, np.outer(y, y) * K) / 2
    return optimum(cp.Maximize(objective), [alpha @ y == 0, alpha >= 0, alpha <= C])


def _schur_form(K: Array, y: Array, C: float) -> float:
    nu, delta = (cp.Variable(len(y), nonneg=True) for _ in range(2))
    t, lam = cp.Variable(), cp.Variable()
    u, corner = _column(1 + nu - delta + lam * y), _column(t - 2 * C * cp.sum(delta))
    return optimum(cp.Minimize(t), [cp.bmat([[np.outer(y, y) * K, u], [u.T, corner]]) >> 0])


def prove_schur_complement() -> Iterator[Step]:
    G, u, s, alpha = sp.symbols("G u s α")
    yield proved(
        "For one point, with u = 1 + ν - δ + λy: the Lagrangian peaks at u²/(2G)",
        alpha * u - G * alpha**2 / 2,
        u**2 / (2 * G) - G * (alpha - u / G) ** 2 / 2,
    )
    yield proved(
        "The block matrix is semidefinite when s is at least twice that",
        sp.Matrix([[G, u], [u, s]]).det(),
        G * (s - u**2 / G),
    )


def svm_dual(draw: Draw) -> Iterator[Step]:
    K, C = draw_kernel(draw), draw.number(0.2, 5)
    y = draw.signs(len(K))
    dual = _svm_dual(K, y, C)
    yield equal("The SVM's dual = its primal", dual, svm(K, C, bias=True)(y), SOLVER)
    yield equal("The least t of the LMI = twice the dual", _schur_form(K, y, C), 2 * dual, SOLVER)
    without_bias = 2 * svm(K, C)(y)
    for form in ("literal", "compact"):
        f = mmc(K, C=C, center=False, form=form)
        fixed = {id(f.M): cp.Constant(np.outer(y, y))}
        rest = [f.parts[name].tree_copy(fixed) for name in ("lmi", "margin", "nonnegative")]
        statement = f"mmc's {form} form at M = yyᵀ = twice the SVM without a bias"
        yield equal(statement, optimum(f.objective, rest), without_bias, SOLVER)
    upper = certify(f, {"M": np.outer(y, y)}).upper
    yield equal("certify's upper bound at M = yyᵀ = the same", upper, without_bias, SOLVER)


def sense() -> Iterator[Step]:
    K = gaussian(POINTS, 1.0)
    even = [y for y in labellings(len(K)) if y.sum() == 0]
    value = svm(K, 10.0, bias=True)
    statement = "Points misplaced by the even split that {} the SVM's dual = 0"
    yield as_printed(equal(statement.format("maximises"), misplaced(max(even, key=value)), 0))
    yield equal(statement.format("minimises"), misplaced(min(even, key=value)), 0)


def relaxation(draw: Draw) -> Iterator[Step]:
    K, C, balance = draw_kernel(draw), draw.number(0.2, 5), draw.number(1, 3)
    every = labellings(len(K))
    yield at_most(
        "Centred mmc ≤ twice the best SVM over all labellings",
        structured(mmc(K, C=C)).value,
        2 * min(map(svm(centred(K), C), every)),
        SOLVER,
    )
    yield at_most(
        "Balanced mmc ≤ twice the best SVM over the labellings with |eᵀy| ≤ ℓ",
        structured(mmc(K, C=C, balance=balance, center=False)).value,
        2 * min(map(svm(K, C), every[np.abs(every.sum(axis=1)) <= balance])),
        SOLVER,
    )


def balance_example() -> Iterator[Step]:
    K = gaussian(POINTS, 1.0)
    printed, *corrected = (
        misplaced(f.labels(structured(f)))
        for f in (mmc(K, center=False), mmc(K), mmc(K, balance=1, center=False))
    )
    yield as_printed(equal("Points misplaced, of two groups of three = 0", printed, 0))
    yield equal("Points misplaced with K centred = 0", corrected[0], 0)
    yield equal("Points misplaced with -1 ≤ Me ≤ 1 = 0", corrected[1], 0)


def one_cluster(draw: Draw) -> Iterator[Step]:
    K, C = draw_kernel(draw), draw.number(0.2, 5)
    yield equal(
        "For K ≥ 0 the printed programme's optimum = twice the SVM with all labels +1",
        as_written(mmc(K, C=C, center=False, form="literal")),
        2 * svm(K, C)(np.ones(len(K))),
        SOLVER,
    )


def prove_h() -> Iterator[Step]:
    alpha, gamma = sp.symbols("α γ")
    yield proved(
        "h(γ) is the largest 2α - α²/γ with α ≤ C: it is γ at α = γ, or else 2C - C²/γ at α = C",
        2 * alpha - alpha**2 / gamma,
        gamma - (alpha - gamma) ** 2 / gamma,
    )


def n_variables(draw: Draw) -> Iterator[Step]:
    K, C, balance = draw_kernel(draw), draw.number(0.2, 5), draw.number(0.5, 3)
    L = features(centred(K))
    n, r = L.shape
    f = mmc(K, C=C, form="literal")
    t = as_written(f)

    gamma, alpha = cp.Variable(n, nonneg=True), cp.Variable(n, bounds=[0, C])
    h = sum(2 * alpha[i] - cp.quad_over_lin(alpha[i], gamma[i]) for i in range(n))
    dual = optimum(cp.Maximize(h), [L.T @ cp.diag(gamma) @ L << np.eye(r)])
    yield equal("max Σh(γ_i) with Lᵀdiag(γ)L ⪯ I = the literal t", dual, t, SOLVER)
    W = cp.Variable((r, r), PSD=True)
    errors = cp.pos(1 - cp.sqrt(cp.diag(L @ W @ L.T)))
    primal = optimum(cp.Minimize(cp.trace(W) + 2 * C * cp.sum(errors)), [])
    yield equal("min tr W + 2CΣ(1 - √(LWLᵀ)_ii)₊ = the literal t", primal, t, SOLVER)
    yield equal("The structured solver's optimum = the literal t", structured(f).value, t, SOLVER)

    f = mmc(K, C=C, balance=balance, center=False, form="literal")
    mu, rho, scaled = cp.Variable(n), cp.Variable(n), cp.diag(alpha) @ features(K)
    spread = cp.outer(rho, np.ones(n)) / 2
    lmi = cp.bmat([[cp.diag(mu) + spread + spread.T, scaled], [scaled.T, np.eye(n)]]) >> 0
    dual = optimum(cp.Maximize(2 * cp.sum(alpha) - cp.sum(mu) - balance * cp.norm1(rho)), [lmi])
    yield equal(
        "With a balance, the dual in 3n variables = the literal t and the structured optimum",
        dual,
        [as_written(f), structured(f).value],
        SOLVER,
    )


CHECKS = (
    Check(
        "svm-dual",
        slide("MMC: Convex Programming"),
        "For fixed labels, the SVM's dual is half the least t of a linear matrix inequality.",
        prove_schur_complement,
        svm_dual,
        trials=3,
    ),
    Check(
        "mmc-sense",
        slide("Maximum Margin Clustering (MMC)"),
        "The widest margin minimises the SVM's dual over y. Maximising it finds the narrowest.",
        sense,
        corrects=True,
    ),
    Check(
        "mmc-relaxation",
        slide("MMC: Final Formulism"),
        "Replacing yyᵀ by M ⪰ 0 with a unit diagonal gives a lower bound on the best labelling.",
        drawn=relaxation,
        trials=3,
    ),
    Check(
        "mmc-balance",
        slide("MMC: Final Formulism"),
        "Without class balance, M = eeᵀ is optimal. Centring K or bounding Me cures that.",
        balance_example,
        one_cluster,
        trials=3,
        corrects=True,
    ),
    Check(
        "mmc-n-variables",
        slide("MMC: Final Formulism"),
        "With K = LLᵀ, the programme in n² variables has a dual in n, or in 3n with a balance.",
        prove_h,
        n_variables,
        trials=3,
    ),
)
