"""Where sdopt's GMMC departs from the slides, and what happens if it does not."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg as la

from sdopt import gmmc
from sdopt._base.arrays import Array
from sdopt.checks.check import Check
from sdopt.checks.clustering import POINTS, count_misplaced, rbf_kernel, slide
from sdopt.checks.draw import Draw
from sdopt.checks.gmmc.reference import (
    OPERATORS,
    Instance,
    dual_of_dual,
    least_eigenvalue,
    lmi_matrix,
    with_bias,
)
from sdopt.checks.optima import cvxpy_optimum, solve_structured
from sdopt.checks.step import POINT_TOL, VALUE_TOL, Step, as_printed, at_most, counterexample, equal

N = len(POINTS)


def _example(operator: str) -> Instance:
    return Instance(rbf_kernel(POINTS, 1.0), operator, C_e=1.0)


def _leading_eigenvector(M: Array) -> Array:
    return np.asarray(la.eigh(M)[1][:, -1])


def _count_misplaced_by_gmmc(instance: Instance, C_delta: float = np.inf) -> int:
    f = instance.build(gmmc, C_delta=C_delta)
    return count_misplaced(f.labels(solve_structured(f)))


def e0() -> Iterator[Step]:
    instance = _example("inverse")
    printed = with_bias(instance.Q, instance.C_e, e0=np.eye(N + 1)[N])
    f = instance.build(gmmc, form="literal")
    w = np.append(np.ones(N), -1.0)  # one cluster, and no cost but the penalty
    statement = "With e₀ = {}, at z = e and λ = -1, C_e·(e₀ᵀw)² = C_e·(zᵀe)²"
    yield as_printed(equal(statement.format("(0; 1)"), w @ printed @ w, instance.C_e * N**2))
    ours = lmi_matrix(f, gamma=np.zeros(N))
    yield equal(statement.format("(e; 0)"), w @ ours @ w, instance.C_e * N**2)

    statement = "With e₀ = {}, the points misplaced of two groups of three = 0"
    _, M = dual_of_dual(printed, N)
    yield as_printed(equal(statement.format("(0; 1)"), count_misplaced(_leading_eigenvector(M)), 0))
    cvxpy_optimum(f)
    leading = _leading_eigenvector(f.lmi.dual_value[:N, :N])
    yield equal(statement.format("(e; 0)"), count_misplaced(leading), 0)


def ridge() -> Iterator[Step]:
    n = 30
    K = rbf_kernel(np.linspace(0, 1, n)[:, None], 0.3)
    statement = "The rank of an RBF matrix on 30 distinct points = 30 in floating point"
    yield as_printed(equal(statement, np.linalg.matrix_rank(K), n))
    instance = Instance(K, "inverse", C_e=1.0, ridge=1e-3)
    A = lmi_matrix(instance.build(gmmc), gamma=np.zeros(n))
    yield equal("gmmc's matrix = the slides' with (K + 0.001·I)⁻¹", A, instance.A, VALUE_TOL)
    yield equal(
        "gmmc's certified gap there = 0", solve_structured(instance.build(gmmc)).gap, 0, VALUE_TOL
    )


def laplacian_bias() -> Iterator[Step]:
    instance = _example("laplacian")
    printed = with_bias(instance.Q, instance.C_e)
    yield equal("The last row of PᵀLP + C_e·e₀e₀ᵀ = 0, so (0; 1) is a null vector", printed[N], 0)
    statement = "{} the bias, γ = 0 is strictly feasible: 0.1 ≤ the LMI's least eigenvalue"
    yield as_printed(at_most(statement.format("With"), 0.1, least_eigenvalue(printed)))
    ours = lmi_matrix(instance.build(gmmc), gamma=np.zeros(N))
    yield at_most(statement.format("Without"), 0.1, least_eigenvalue(ours))
    yield equal("Points misplaced without the bias = 0", _count_misplaced_by_gmmc(instance), 0)


def normalized_bias() -> Iterator[Step]:
    instance = _example("normalized")
    root = np.sqrt(instance.K.sum(axis=1))
    w = np.append(root - root.mean(), root.mean())
    w /= np.abs(w[:N]).min()
    cost = w @ with_bias(instance.Q, instance.C_e) @ w
    yield equal("With the bias, a feasible w with z + λe ∝ D^½e has the cost 0", cost, 0)
    yield counterexample(equal("The points that this w misplaces = 0", count_misplaced(w[:N]), 0))
    yield equal("Points misplaced without the bias = 0", _count_misplaced_by_gmmc(instance), 0)


def null_space() -> Iterator[Step]:
    # Three groups at the corners of a flat triangle: the relaxation mixes two splits.
    X = np.array([[0, 0], [0.3, 0.2], [0.1, 0.5], [2, 1.5], [2.2, 1.8], [3.5, 0], [3.7, 0.4]])
    instance = Instance(rbf_kernel(X, 1.0), "inverse", C_e=1.0)
    f = instance.build(gmmc)
    result = solve_structured(f)
    values, vectors = la.eigh(instance.A - np.diag(result[f.gamma]))
    null = vectors[:, values < VALUE_TOL]
    yield as_printed(equal("The dimension of the LMI's null space = 1", null.shape[1], 1))
    mixtures = np.random.default_rng(0).normal(size=(100, null.shape[1])) @ null.T
    splits = np.unique(np.sign(mixtures * mixtures[:, :1]), axis=0)
    yield as_printed(equal("The number of splits that null vectors give = 1", len(splits), 1))
    _, M = dual_of_dual(instance.literal, len(X))
    leading = _leading_eigenvector(M)
    yield equal(
        "gmmc's labels = the signs of the leading eigenvector of M, found by another solver",
        f.labels(result),
        np.sign(leading * leading[0]),
    )


def soft_margin_example() -> Iterator[Step]:
    instance = _example("inverse")
    least = least_eigenvalue(instance.A)
    slack = least_eigenvalue(instance.A - least / 2 * np.eye(N))
    yield as_printed(equal("At C_δ = λ_min(A)/2, the optimal LMI's least eigenvalue = 0", slack, 0))
    yield equal(
        "Points misplaced at C_δ = 2·λ_min(A) = 0", _count_misplaced_by_gmmc(instance, 2 * least), 0
    )


def soft_margin(draw: Draw) -> Iterator[Step]:
    instance = Instance.drawn(draw, draw.choice(OPERATORS))
    C_delta = draw.number(0.1, 0.9) * least_eigenvalue(instance.A)
    f = instance.build(gmmc, C_delta=C_delta)
    value = cvxpy_optimum(f)
    yield equal("Below λ_min(A), the optimum = n·C_δ", value, len(instance.K) * C_delta, VALUE_TOL)
    yield equal("There, M = 0", f.lmi.dual_value, 0, POINT_TOL)


CHECKS: tuple[Check, ...] = (
    Check(
        "gmmc-e0",
        slide("GMMC: Dual Approximation"),
        "e₀ must be (e; 0) to give the earlier slide's penalty C_e·(zᵀe)². With (0; 1), all points "
        "fall in one cluster.",
        e0,
        is_correction=True,
    ),
    Check(
        "gmmc-ridge",
        slide("Generalized Maximum Margin Clustering"),
        "K⁻¹ exists in theory but not in floating point, so sdopt adds a ridge.",
        ridge,
        is_correction=True,
    ),
    Check(
        "gmmc-laplacian-bias",
        slide("Unsupervised Kernel Learning"),
        "Le = 0, so with a Laplacian the bias λ does nothing but make the LMI singular.",
        laplacian_bias,
        is_correction=True,
    ),
    Check(
        "gmmc-normalized-bias",
        slide("GMMC: Dual Approximation"),
        "With I - D^-½KD^-½ in place of K⁻¹, the printed programme's bias brings the optimum to 0, "
        "at a split that reflects only the degrees. The slides themselves do not use this matrix.",
        normalized_bias,
        is_correction=True,
    ),
    Check(
        "gmmc-null-space",
        slide("GMMC: Procedure"),
        "The zero eigenvector need not be unique. The leading eigenvector of the dual M picks one.",
        null_space,
        is_correction=True,
    ),
    Check(
        "gmmc-soft-margin",
        slide("GMMC: Soft Margin"),
        "If C_δ is below the least eigenvalue of A, the LMI has no null vector to give labels.",
        soft_margin_example,
        soft_margin,
        is_correction=True,
    ),
)
