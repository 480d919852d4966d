"""The SDP factories against published optima and against the equations, transcribed afresh."""

import cvxpy as cp
import numpy as np
import pytest

import sdopt
from sdopt import gmmc, gmmc_primal, kernel_learning, mmc
from tests.digits import digit_kernel, gaussian
from tests.real_data import labelled_points

pytestmark = pytest.mark.filterwarnings("ignore:Every point falls in one cluster")


def three_kernels(n):
    return [digit_kernel(n, fraction) for fraction in (0.25, 0.4, 0.7)]


REFERENCES = [
    (mmc, 30, {"C": 0.5, "center": False}, 10.726506),
    (mmc, 30, {"C": 0.5}, 16.697301),
    (mmc, 30, {"C": 1, "balance": 3, "center": False}, 16.665363),
    (mmc, 60, {"C": 1}, 21.879640),
    (gmmc, 30, {"C_e": 10, "ridge": 1e-3}, 17.823183),
    (gmmc, 30, {"C_e": 10, "ridge": 1e-3, "C_delta": 0.7}, 17.339347),
    (gmmc, 100, {"operator": "laplacian", "C_e": 1}, 389.60542),
    (gmmc, 360, {"operator": "laplacian", "C_e": 1}, 5383.0957),
    (gmmc, 1000, {"operator": "laplacian", "C_e": 1}, 41810.666),
    (kernel_learning, 30, {"C_e": 10}, 56.692919),
    (kernel_learning, 30, {"C_e": 10, "scale": "none"}, 295.9402),
]


@pytest.mark.parametrize(("factory", "n", "arguments", "optimum"), REFERENCES)
def test_reference_optima(factory, n, arguments, optimum):
    f = factory(three_kernels(n) if factory is kernel_learning else digit_kernel(n), **arguments)
    for solver in ["structured", "clarabel"] if n == 30 else ["structured"]:
        result = sdopt.solve(f, solver)
        assert (result.status, result.certified) == ("optimal", True)
        assert result.value == pytest.approx(optimum, rel=1e-6)


N = 12
K, E = digit_kernel(N), np.ones(N)
PAIRS = {"pairs": [[0, 1], [2, 5], [3, 9]], "similar": [1, 0, 1], "pair_weight": 0.7}
LABELS = {"labeled": ([7, 4, 10], ["b", "a", "a"]), "pair_weight": 0.7}


def guidance(side, pairs=(), similar=(), labeled=None, pair_weight=0):
    """Σ weight·(e_i - z·e_j)(e_i - z·e_j)ᵀ, where a label counts four times."""
    links = [(i, j, same, 1) for (i, j), same in zip(pairs, similar, strict=True)]
    if labeled:
        (first, its), *rest = sorted(zip(*labeled, strict=True))
        links += [(row, first, label == its, 4) for row, label in rest]
    unit, G = np.eye(side), np.zeros((side, side))
    for i, j, same, times in links:
        link = unit[i] - (1 if same else -1) * unit[j]
        G += times * pair_weight * np.outer(link, link)
    return G


def printed_mmc(C, balance=None, center=True, **known):
    H = np.eye(N) - 1 / N
    kernel = H @ K @ H if center else K
    kernel = np.linalg.solve(np.eye(N) + kernel @ guidance(N, **known), kernel)
    M, t = cp.Variable((N, N), PSD=True), cp.Variable((1, 1))
    nu, delta = cp.Variable((N, 1), nonneg=True), cp.Variable((N, 1), nonneg=True)
    G, column = cp.multiply(M, (kernel + kernel.T) / 2), 1 + nu - delta
    constraints = [cp.bmat([[G, column], [column.T, t - 2 * C * cp.sum(delta)]]) >> 0]
    constraints += [cp.diag(M) == 1] + ([] if balance is None else [cp.abs(M @ E) <= balance])
    return cp.Problem(cp.Minimize(t[0, 0]), constraints).solve("CLARABEL")


def printed_dual(A, C_e, C_delta=np.inf, constraints=(), **known):
    unit = np.eye(A.shape[0])
    e0, gamma = unit[:N].sum(axis=0), cp.Variable(N, bounds=[0, C_delta])
    A = A + guidance(len(unit), **known)
    lmi = A + C_e * np.outer(e0, e0) - sum(gamma[i] * np.diag(unit[i]) for i in range(N)) >> 0
    return cp.Problem(cp.Maximize(cp.sum(gamma)), [lmi, *constraints]).solve("CLARABEL")


def printed_gmmc(operator="inverse", ridge=None, **rest):
    D = K.sum(axis=1)
    if operator == "inverse":
        P = np.column_stack([np.eye(N), E])
        return printed_dual(P.T @ np.linalg.inv(K + ridge * np.eye(N)) @ P, **rest)
    A = np.diag(D) - K if operator == "laplacian" else np.eye(N) - K / np.sqrt(np.outer(D, D))
    return printed_dual(A, **rest)


def printed_learning(scale="spectral", operator="laplacian", **rest):
    laplacians = [np.diag(kernel.sum(axis=1)) - kernel for kernel in three_kernels(N)]
    if operator == "normalized":
        roots = [np.sqrt(kernel.sum(axis=1)) for kernel in three_kernels(N)]
        laplacians = [L / np.outer(root, root) for L, root in zip(laplacians, roots, strict=True)]
    if scale == "spectral":
        laplacians = [L / max(np.linalg.eigvalsh(L)[1], 1e-3 * L.trace() / N) for L in laplacians]
    beta = cp.Variable(3, nonneg=True)
    A = sum(beta[i] * L for i, L in enumerate(laplacians))
    return printed_dual(A, constraints=[cp.sum(beta) == 1], **rest)


GMMC_ARGUMENTS = [
    {"C_e": 2, "ridge": 0.01},
    {"C_e": 0.01, "ridge": 0.01, "C_delta": 0.85, **PAIRS},
    {"operator": "laplacian", "C_e": 1, **PAIRS},
    {"operator": "normalized", "C_e": 1, "C_delta": 0.35},
    {"C_e": 2, "ridge": 0.01, **PAIRS, **LABELS},
]
VARIANTS = [
    *[(mmc, printed_mmc, {"C": C}) for C in (0.3, 100)],
    *[(mmc, printed_mmc, {"C": 1, "balance": b, "center": False}) for b in (0, 2)],
    (mmc, printed_mmc, {"C": 0.3, **PAIRS}),
    (mmc, printed_mmc, {"C": 1, "balance": 2, "center": False, **PAIRS, **LABELS}),
    *[(f, printed_gmmc, arguments) for arguments in GMMC_ARGUMENTS for f in (gmmc, gmmc_primal)],
    (kernel_learning, printed_learning, {"C_e": 3, **PAIRS}),
    (kernel_learning, printed_learning, {"C_e": 3, "C_delta": 4, "scale": "none"}),
    (kernel_learning, printed_learning, {"C_e": 3, "operator": "normalized", **LABELS}),
    (kernel_learning, printed_learning, {"C_e": 3, "operator": "normalized", "scale": "none"}),
]


def forms(factory, arguments):
    data = three_kernels(N) if factory is kernel_learning else K
    if factory is gmmc_primal:
        return [factory(data, **arguments)]
    return [factory(data, form=form, **arguments) for form in ("compact", "literal")]


@pytest.mark.parametrize(("factory", "printed", "arguments"), VARIANTS)
def test_expression_and_record_both_match_the_printed_programme(factory, printed, arguments):
    expected = printed(**arguments)
    for f in forms(factory, arguments):
        assert f.copy().solve("CLARABEL") == pytest.approx(expected, rel=1e-6)
        assert sdopt.solve(f, tol=1e-8).value == pytest.approx(expected, rel=1e-6)
        assert sdopt.solve(f, "clarabel").status == "optimal"


@pytest.mark.parametrize(("factory", "_", "arguments"), VARIANTS)
def test_filled_variables_and_duals_satisfy_the_kkt_conditions(factory, _, arguments):
    random = np.random.default_rng(0)
    for f in forms(factory, arguments):
        result = sdopt.solve(f, tol=1e-8)
        assert f.objective.value == pytest.approx(result.value, rel=1e-12)
        assert max(np.max(c.violation()) for c in f.constraints) < 1e-9

        # The Lagrangian is affine, so at an optimal dual it is the optimum at any point at all.
        sense = 1 if isinstance(f.objective, cp.Minimize) else -1
        for variable in f.variables():
            variable.value = variable.project(random.standard_normal(variable.shape))
        lagrangian = sense * f.objective.value
        for c in f.constraints:
            if isinstance(c, cp.PSD):
                assert np.linalg.eigvalsh(c.dual_value)[0] > -1e-9
            elif isinstance(c, cp.constraints.Inequality):
                assert np.min(c.dual_value) >= 0
            sign = -1 if isinstance(c, cp.PSD) else 1
            lagrangian += sign * np.sum(c.dual_value * c.expr.value)
        assert lagrangian == pytest.approx(sense * result.value, rel=1e-5)


@pytest.mark.parametrize("fraction", [0.2, 0.4, 1.0])
@pytest.mark.parametrize("operator", ["mmc", "inverse", "laplacian", "normalized"])
def test_ionosphere_certifies(operator, fraction):
    kernel = gaussian(labelled_points("ionosphere")[0], fraction)
    result = sdopt.solve(mmc(kernel) if operator == "mmc" else gmmc(kernel, operator=operator))
    assert (result.status, result.certified) == ("optimal", True)


@pytest.mark.parametrize("arguments", [{}, {"scale": "none"}, {"operator": "normalized"}])
def test_ionosphere_certifies_over_the_papers_ten_widths(arguments):
    X = labelled_points("ionosphere")[0]
    longest = np.linalg.norm(X[:, None] - X, axis=2).max()
    kernels = [sdopt.kernels.rbf(X, width=longest * step / 10) for step in range(1, 11)]
    result = sdopt.solve(kernel_learning(kernels, **arguments))
    assert (result.status, result.certified) == ("optimal", True)


@pytest.mark.parametrize("apart", [0, 50])
def test_normalised_sparse_graphs_are_scaled_and_solved_as_dense_ones(apart):
    X = np.random.default_rng(0).standard_normal((520, 4))
    X[:200, 0] += apart
    graphs = [sdopt.kernels.neighbor_graph(X, k) for k in (5, 12)]
    f = kernel_learning(graphs, operator="normalized")
    for graph, operator in zip(graphs, f.structure.operators, strict=True):
        L = sdopt.kernels.laplacian(graph.toarray(), normalized=True)
        scale = max(np.linalg.eigvalsh(L)[1], 1e-3 * L.trace() / len(L))
        np.testing.assert_allclose(operator.matrix.toarray(), L / scale, rtol=1e-5)
    result = sdopt.solve(f, tol=1e-4)
    assert (result.status, result.certified) == ("optimal", True)
    A = f.structure.matrix(result[f.beta], f.structure.C_e)
    assert np.linalg.eigvalsh(A - np.diag(result[f.gamma]))[0] > -1e-9
    if apart:
        assert f.labels(result).tolist() == [1] * 200 + [-1] * 320
