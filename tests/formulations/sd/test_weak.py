"""`weak_supervision` against risks written out by hand, and solved by CVXPY alone."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdopt
from sdopt.bags import sample_pairs
from sdopt.bags.supervision import Supervision

THETA, LAM = 0.7, 0.05
EVEN = {
    "squared": lambda g: (cp.square(g) + 1) / 4,
    "double_hinge": lambda g: cp.maximum(1, cp.abs(g)) / 2,
    "logistic": lambda g: cp.logistic(g) - g / 2,
}
every_loss = pytest.mark.parametrize("loss", EVEN)


def world(n=720, r=4, seed=0):
    """Φ, the labels, and by name each combination's arguments."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.where(np.arange(n) < THETA * n, 1, -1))
    Phi = np.column_stack([rng.normal(size=(n, r - 1)) + 1.2 * y[:, None], np.ones(n)])
    pairs, similar = sample_pairs(y[: n // 2], n, random_state=seed)
    rest, plus, minus = np.arange(n // 2, n), np.flatnonzero(y > 0), np.flatnonzero(y < 0)
    few, k = np.arange(n - n // 8, n), n // 24
    alike = {"pairs": pairs[similar], "similar": similar[similar]}
    unlike = {"pairs": pairs[~similar], "similar": similar[~similar]}
    both, labels = {"pairs": pairs, "similar": similar}, {"labeled": (few, y[few])}
    sets = [(np.r_[plus[: 9 * k], minus[:k]], 0.9), (np.r_[plus[-k:], minus[-4 * k :]], 0.2)]
    return Phi, y, {
        "SU": alike | {"unlabeled": rest},
        "DU": unlike | {"unlabeled": rest},
        "SDU": both | {"unlabeled": rest},
        "PU": {"labeled": (plus[: 4 * k], [1] * 4 * k), "unlabeled": rest},
        "NU": {"labeled": (minus[: 3 * k], [0] * 3 * k), "unlabeled": rest},
        "UU": {"proportions": sets},
        "SD+labels": both | labels,
        "labels": labels,
        "all": both | labels | {"unlabeled": rest, "proportions": sets},
    }  # fmt: skip


PHI, Y, CASES = world()


def least_variance(sizes, shares, theta):
    a, b = cp.Variable(len(sizes)), cp.Variable(len(sizes))
    unbiased = [cp.sum(a) == 1, a @ shares == theta, a >= 0]
    unbiased += [b @ shares == theta, b @ (1 - shares) == theta - 1]
    variance = cp.sum((a**2 + b**2) * sizes.mean() / sizes)
    cp.Problem(cp.Minimize(variance), unbiased).solve("HIGHS")
    return a.value.clip(0), b.value


def by_hand(g, loss, pairs=None, similar=None, unlabeled=(), labeled=((), ()), proportions=()):
    groups = [(unlabeled, THETA), *proportions]
    rows, labels = map(np.array, labeled)
    groups += [(rows[labels > 0], 1), (rows[labels <= 0], 0)]
    if pairs is not None:
        alike = THETA**2 / (THETA**2 + (1 - THETA) ** 2)
        groups += [(pairs[similar].ravel(), alike), (pairs[~similar].ravel(), 0.5)]
    members, shares = zip(*(group for group in groups if len(group[0])), strict=True)
    a, b = least_variance(np.array([len(each) for each in members]), np.array(shares), THETA)
    return sum(
        cp.mean(a_k * EVEN[loss](g[rows]) - b_k * g[rows] / 2)
        for a_k, b_k, rows in zip(a, b, members, strict=True)
    )


def optimum(objective, constraints=()):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve("CLARABEL")


def assert_reaches(result, value):
    assert result.status == "optimal" and result.certified
    assert result.value == pytest.approx(value, rel=1e-5, abs=1e-5)


@every_loss
@pytest.mark.parametrize("case", CASES)
def test_each_combination_reaches_its_optimum_and_learns(case, loss):
    f = sdopt.weak_supervision(PHI, **CASES[case], prior=THETA, lam=LAM, loss=loss)
    result, w = sdopt.solve(f), cp.Variable(4)
    risk = by_hand(PHI @ w, loss, **CASES[case])
    assert_reaches(result, optimum(risk + LAM / 2 * cp.sum_squares(w)))
    assert result.solver == "structured" and np.mean(f.labels(result) == Y) > 0.85
    assert f.objective.value == pytest.approx(result.value, abs=1e-9)
    w.value = result["w"]
    assert result["risk"] == pytest.approx(risk.value, abs=1e-5)


@every_loss
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
@pytest.mark.parametrize("shape", [(240, 4), (48, 40), (2400, 4)], ids=str)
def test_the_linear_term_alone_and_in_a_larger_model(shape, solver, loss):
    Phi, _, cases = world(*shape)
    Phi = np.hstack([Phi, Phi[:, :1]])
    shift, w = np.linspace(-1, 1, len(Phi)), cp.Variable(Phi.shape[1])
    settings = cases["PU"] | {"prior": THETA, "lam": LAM, "loss": loss}
    penalty = LAM / 2 * cp.sum_squares(w)

    f = sdopt.weak_supervision(Phi, **settings, offset=shift)
    value = optimum(by_hand(Phi @ w + shift, loss, **cases["PU"]) + penalty)
    assert_reaches(sdopt.solve(f, solver), value)
    assert sdopt.certify(f, {"w": w.value}).gap < 1e-5

    b = cp.Variable()
    f = sdopt.weak_supervision(Phi, **settings, offset=b + shift)
    model = sdopt.compose(f, penalty=0.02 * cp.norm1(f.w), constraints=[f.w[0] <= 0.1])
    result = sdopt.solve(model, solver)
    risk = by_hand(Phi @ w + b + shift, loss, **cases["PU"])
    assert_reaches(result, optimum(risk + penalty + 0.02 * cp.norm1(w), [w[0] <= 0.1]))


@every_loss
def test_a_feature_of_the_positives_alone_is_held_back_by_lam_alone(loss):
    data = {"labeled": ([0], [1]), "unlabeled": [1, 2], "prior": 0.5, "loss": loss}
    Phi = [[0, 3.0], [1, 0], [-1, 0]]
    assert sdopt.solve(sdopt.weak_supervision(Phi, **data, lam=0.1))["w"][1] == pytest.approx(15)
    with pytest.raises(ValueError, match="unbounded"):
        sdopt.solve(sdopt.weak_supervision(Phi, **data, lam=0))


@every_loss
def test_pairs_alone_are_the_sd_factory(loss):
    pairs, similar = CASES["SDU"]["pairs"], CASES["SDU"]["similar"]
    f = sdopt.weak_supervision(PHI, pairs=pairs, similar=similar, lam=LAM, loss=loss)
    same = getattr(sdopt, f"sd_{loss}")(PHI, pairs, similar, lam=LAM)
    assert (f.solve(), list(f.parts), f.prior) == (same.solve(), list(same.parts), same.prior)


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 20)), max_size=6))
def test_the_weights_are_those_of_least_variance(extra):
    sizes, shares = np.array([(7, 19), (3, 2), *extra]).T
    rows = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
    known = Supervision(proportions=tuple(zip(rows, shares / 20, strict=True)))
    found = [[each[group].sum() for group in rows] for each in known.weights(0.85, sizes.sum())]
    np.testing.assert_allclose(found, least_variance(sizes, shares / 20, 0.85), atol=1e-5)


@pytest.mark.parametrize("names", [(-1, 1), (1, 0), ("no", "yes"), (True, False)], ids=str)
def test_labels_settle_which_class_the_estimated_prior_belongs_to(names):
    rows = [np.argmin(Y), np.argmax(Y)]
    f = sdopt.weak_supervision(PHI, **CASES["SD+labels"] | {"labeled": (rows, names)}, lam=LAM)
    sign = 1 if names[1] > names[0] else -1
    assert sign * (f.prior - 0.5) > 0.1
    assert np.mean(f.labels(sdopt.solve(f)) == sign * Y) > 0.9


def test_labels_make_up_for_a_prior_of_one_half():
    f = sdopt.weak_supervision(PHI, **CASES["SD+labels"], prior=0.5, lam=LAM)
    assert sdopt.solve(f).status == "optimal"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to learn"),
        ({"unlabeled": [0, 1]}, "only unlabelled rows.*Add pairs, labels"),
        ({"pairs": [(0, 1)], "similar": [1]}, "add dissimilar pairs, or .* unlabeled"),
        ({"pairs": [(0, 1)]}, "both pairs= and similar="),
        ({"labeled": ([0, 1], [1, 1]), "prior": 0.6}, "only positive labels"),
        (CASES["PU"], "give the share .* as prior="),
        (CASES["SU"] | {"prior": 0.5}, "prior is ½"),
        (CASES["UU"] | {"prior": 0.95}, "from 0.2 to 0.9.*positive labels"),
        ({"proportions": [([0], 0.4), ([1], 0.4)]}, "one share of positives"),
        ({"proportions": [([0], 40), ([1], 0.4)]}, "from 0 to 1"),
        ({"proportions": ([0, 1], 0.4)}, r"list of \(rows, share"),
        ({"labeled": ([0, 1, 2], ["a", "b", "c"])}, "n_classes=3"),
        ({"labeled": ([0, 1], [1, np.nan])}, "missing"),
        ({"labeled": ([0, 999], [1, 0])}, "row 999"),
        (CASES["PU"] | {"unlabeled": Y > 0}, "not a mask"),
        (CASES["labels"] | {"loss": "hinge"}, "not convex"),
        (CASES["labels"] | {"loss": lambda m: cp.pos(1 - m)}, "must be linear.*check_loss"),
        (CASES["labels"] | {"loss": lambda m: -cp.logistic(m)}, "DCP"),
        (CASES["labels"] | {"loss": lambda m: max(0, 1 - m)}, "CVXPY's atoms"),
        (CASES["labels"] | {"loss": cp.logistic}, "lower for a right sign"),
    ],
)
def test_what_does_not_identify_a_convex_risk_is_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sdopt.weak_supervision(PHI, **arguments, lam=LAM)


OWN = {
    "smooth, for one score": lambda m: (cp.norm(cp.hstack([1, m])) - m) / 2,
    "huber": lambda m: cp.huber(m, 1) / 4 - m / 2,
    "with the label, steeper": lambda g, y: cp.square(g - y),
    "with a cost": lambda g, y: cp.logistic(-y * g) + 0.3 * (y < 0),
}


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("case", ["PU", "SD+labels"])
def test_a_loss_of_ones_own_is_trained(case, name):
    f = sdopt.weak_supervision(PHI, **CASES[case], prior=THETA, lam=LAM, loss=OWN[name])
    result = sdopt.solve(f)
    assert result.status == "optimal" and np.mean(f.labels(result) == Y) > 0.85
    loss = OWN[name] if "with" in name else lambda g, y: OWN[name](y * g)
    plus, minus = (np.ravel([loss(g, y).value for g in f.scores(result)]) for y in (1, -1))
    c, b = Supervision.checked(len(PHI), **CASES[case]).weights(THETA, len(PHI))
    assert result["risk"] == pytest.approx(((c + b) @ plus + (c - b) @ minus) / 2)


def test_a_known_loss_written_out_has_the_same_optimum():
    settings = CASES["PU"] | {"prior": THETA, "lam": LAM}
    own = sdopt.weak_supervision(PHI, **settings, loss=lambda m: cp.maximum(0, (1 - m) / 2, -m))
    assert_reaches(sdopt.solve(own), sdopt.weak_supervision(PHI, **settings).solve())
