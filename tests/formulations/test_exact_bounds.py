"""The bounds hold in 80-digit arithmetic, on data at the edge of double precision."""

import cvxpy as cp
import mpmath
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import sdopt
from sdopt.kernels import linear
from tests import strategies

pytestmark = pytest.mark.filterwarnings("ignore:structured ended", "ignore:K rates all pairs")

mp = mpmath.mp.clone()
mp.dps = 80
exact = np.vectorize(lambda number: mp.mpf(float(number)), otypes=[object])

P = np.random.default_rng(0).normal(size=(30, 3))
LOSSES = {
    "squared": (lambda m: (m - 1) ** 2 / 4, lambda m: cp.square(m - 1) / 4),
    "double_hinge": (lambda m: max(-m, 0, (1 - m) / 2), lambda m: cp.maximum(-m, 0, (1 - m) / 2)),
    "logistic": (lambda m: max(-m, 0) + mp.log1p(mp.exp(-abs(m))), lambda m: cp.logistic(-m)),
}


class Equation7:
    """Feng et al.'s objective, over the places of the pairs."""

    def __init__(self, loss, Phi, pairs, similar, lam, prior):
        theta, z = mp.mpf(prior), np.repeat(np.where(similar, 1, -1), 2)
        shares = {1: theta**2 + (1 - theta) ** 2, -1: 2 * theta * (1 - theta)}
        self.c = np.array([shares[each] / np.count_nonzero(z == each) for each in z])
        self.X, self.lam = z[:, None] * exact(Phi[pairs.ravel()]), mp.mpf(lam)
        self.loss, self.kappa = loss, (1 - theta) / (2 * theta - 1)

    def __call__(self, w):
        losses = [LOSSES[self.loss][0](m) - self.kappa * m for m in self.X @ w]
        return self.c @ losses + self.lam / 2 * (w @ w)

    def minimiser(self):
        """Exact for the squared loss; else Clarabel's, in coordinates that are exactly whitened."""
        H = mp.matrix((self.X.T * self.c @ self.X / 2).tolist())
        H += self.lam * mp.eye(len(H))
        T = np.array((mp.cholesky(H).T ** -1).tolist())
        if self.loss == "squared":
            return T @ (T.T @ (self.c @ self.X)) * (self.kappa + 0.5)
        v = cp.Variable(len(T))
        m, ridge = (self.X @ T).astype(float) @ v, (T * mp.sqrt(self.lam / 2)).astype(float)
        risk = self.c.astype(float) @ (LOSSES[self.loss][1](m) - float(self.kappa) * m)
        cp.Problem(cp.Minimize(risk + cp.sum_squares(ridge @ v)), [cp.abs(v) <= 1e4]).solve(
            "CLARABEL"
        )
        return T @ exact(v.value)


def assert_bag_bounds_hold(loss, Phi, pairs, similar, lam, prior):
    result = sdopt.solve(getattr(sdopt, f"sd_{loss}")(Phi, pairs, similar, lam=lam, prior=prior))
    objective = Equation7(loss, Phi, pairs, similar, lam, prior)
    assert result.lower <= result.value <= result.upper
    assert objective(exact(result["w"])) <= result.upper
    assert result.lower <= objective(objective.minimiser())
    return result


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("loss", LOSSES)
@given(
    bags=strategies.paired_bags(features=3),
    size=strategies.powers_of_ten(0, 15),
    lam=strategies.powers_of_ten(-4, 1),
    prior=strategies.priors(),
)
def test_bag_bounds_hold_when_columns_nearly_cancel(loss, bags, size, lam, prior):
    Phi = bags.Phi + size * bags.Phi[:, :1]
    assert_bag_bounds_hold(loss, Phi, bags.pairs, bags.similar, lam, prior)


@pytest.mark.parametrize(
    ("size", "status"), [(1e6, "optimal"), (1e12, "inaccurate"), (1e14, "inaccurate")]
)
def test_cancelling_scores_are_named_as_the_cause(size, status, recwarn):
    Phi = np.column_stack([P[:, 1] * size + P[:, 0], P[:, 1] * size])
    pairs, similar = sdopt.bags.sample_pairs(P[:, 0] > -0.5, 80, random_state=0)
    assert assert_bag_bounds_hold("squared", Phi, pairs, similar, 0.01, 0.7).status == status
    assert any("nearly dependent" in str(w.message) for w in recwarn) == (status != "optimal")


def exact_operator(K, operator, ridge):
    K, n = exact(K), len(K)
    if operator == "inverse":
        Q = np.array(((mp.matrix(K.tolist()) + mp.mpf(ridge) * mp.eye(n)) ** -1).tolist())
        return Q - np.outer(Q.sum(axis=1), Q.sum(axis=1)) / Q.sum()
    degrees = K.sum(axis=1)
    root = np.array([1 / mp.sqrt(d) if operator == "normalized" else 1 for d in degrees])
    return (np.diag(degrees) - K) * np.outer(root, root)


def assert_gmmc_bounds_hold(f, result, operators, beta):
    """γ, scaled down to the lower bound, is feasible; and M costs no more than the upper bound."""
    matrices = [A + mp.mpf(f.structure.C_e) for A in operators]
    gamma, V = exact(result["gamma"]), exact(result.factor("lmi"))
    assert result.lower <= result.value <= result.upper
    if result.lower > 0:
        A = sum(share * A for share, A in zip(beta / beta.sum(), matrices, strict=True))
        slack = A - np.diag(gamma * mp.mpf(result.lower) / gamma.sum())
        assert min(mp.eigsy(mp.matrix(slack.tolist()), eigvals_only=True)) >= 0
    assert max(np.sum(A @ V * V) for A in matrices) / min((V * V).sum(axis=1)) <= result.upper


@pytest.mark.parametrize("operator", ["inverse", "laplacian", "normalized"])
@given(
    X=strategies.arrays(7, 2),
    width=strategies.powers_of_ten(-0.7, 3),
    ridge=strategies.powers_of_ten(-12, -2),
    tol=strategies.powers_of_ten(-15, -5),
)
def test_gmmc_bounds_hold_when_the_operator_is_nearly_singular(operator, X, width, ridge, tol):
    K = sdopt.kernels.rbf(X, width=width)
    assume(np.triu(K, 1).max() > 1e-50)
    f = sdopt.gmmc(K, operator=operator, ridge=ridge if operator == "inverse" else None)
    result = sdopt.solve(f, tol=tol)
    assert_gmmc_bounds_hold(f, result, [exact_operator(K, operator, ridge)], exact([1]))


@given(kernels=strategies.rbf_kernels(6, 3), tol=strategies.powers_of_ten(-15, -5))
def test_kernel_learning_bounds_hold_at_any_tolerance(kernels, tol):
    f = sdopt.kernel_learning(kernels, scale="none")
    result = sdopt.solve(f, tol=tol)
    laplacians = [exact_operator(K, "laplacian", None) for K in kernels]
    assert_gmmc_bounds_hold(f, result, laplacians, exact(result["beta"]))


@settings(max_examples=50)
@given(
    X=strategies.arrays(8, 3, elements=st.integers(-3000, 3000).map(lambda k: k / 1024)),
    shift=st.integers(0, 10**6),
    C=strategies.powers_of_ten(-1, 2),
)
def test_mmc_bounds_survive_a_shift_that_centring_removes(X, shift, C):
    assume(np.ptp(X, axis=0).max() > 1)
    plain = sdopt.solve(sdopt.mmc(linear(X), C=C), tol=1e-10)
    shifted = sdopt.solve(sdopt.mmc(linear(X + shift), C=C))
    assert shifted.lower <= plain.upper and plain.lower <= shifted.upper


def test_a_shifted_kernel_is_named_as_the_cause():
    with pytest.warns(UserWarning, match="Centre the points"):
        result = sdopt.solve(sdopt.mmc(linear(P * [3, 1, 1] + 1e6), C=1))
    assert result.status == "inaccurate" and result.lower <= 2.378162 <= result.upper
