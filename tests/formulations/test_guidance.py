"""Known pairs and labels in the four clustering factories."""

import cvxpy as cp
import numpy as np
import pytest

import sdopt
from tests.digits import digit_kernel

# Four blobs at the corners of a rectangle, which parts more easily into left and right.
CORNERS = np.repeat([[0.0, 0], [0, 2], [2.2, 0], [2.2, 2]], 6, axis=0)
K = sdopt.kernels.rbf(CORNERS + 0.1 * np.random.default_rng(0).normal(size=(24, 2)), width=1.0)
LEFT, TOP = np.where(CORNERS[:, 0] == 0, 1, -1), np.where(CORNERS[:, 1] > 0, 1, -1)
ROWS = [0, 6, 12, 18, 1, 7, 13, 19]

FACTORIES = {
    "mmc": lambda **known: sdopt.mmc(K, **known),
    "gmmc": lambda **known: sdopt.gmmc(K, operator="laplacian", **known),
    "gmmc_primal": lambda **known: sdopt.gmmc_primal(K, operator="laplacian", **known),
    "kernel_learning": lambda **known: sdopt.kernel_learning([K, K**2], **known),
}
each_factory = pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)


def labels_of(f):
    result = sdopt.solve(f)
    assert (result.status, result.certified) == ("optimal", True)
    return f.labels(result).tolist()


@each_factory
def test_labels_choose_the_split_and_its_sign(factory):
    assert labels_of(factory()) == LEFT.tolist()
    for truth in (TOP, -TOP):
        assert labels_of(factory(labeled=(ROWS, truth[ROWS]))) == truth.tolist()


@each_factory
def test_pairs_choose_the_split(factory):
    pairs = np.array([(i, j) for i in ROWS for j in ROWS if i < j])
    guided = factory(pairs=pairs, similar=np.equal(*TOP[pairs.T]))
    assert labels_of(guided) == (-TOP).tolist()


@pytest.mark.parametrize(
    ("labeled", "sign"),
    [(([0, 12], ["cat", "dog"]), -1), (([0], [False]), -1), (([12], ["dog"]), -1), (([], []), 1)],
)
def test_the_greater_class_is_positive(labeled, sign):
    assert labels_of(FACTORIES["gmmc"](labeled=labeled)) == (sign * LEFT).tolist()


def test_mmc_with_pairs_is_the_svm_that_pays_for_them():
    kernel, y = digit_kernel(8), np.array([1, 1, -1, 1, -1, -1, 1, -1])
    f = sdopt.mmc(kernel, C=2, center=False, pairs=[[0, 2], [1, 3]], similar=[1, 0], pair_weight=3)
    w = cp.Variable(8)
    out = np.linalg.cholesky(kernel) @ w
    pairs = 3 * (cp.square(out[0] - out[2]) + cp.square(out[1] + out[3]))
    svm = cp.sum_squares(w) + pairs + 4 * cp.sum(cp.pos(1 - cp.multiply(y, out)))
    expected = cp.Problem(cp.Minimize(svm)).solve("CLARABEL")
    assert f.structure.certify({"V": 1.0 * y[:, None]}).upper == pytest.approx(expected, rel=1e-6)


@each_factory
def test_the_weight_may_be_a_parameter_in_a_composed_or_exported_model(factory, tmp_path):
    weight, known = cp.Parameter(nonneg=True), {"labeled": (ROWS, TOP[ROWS])}

    def composed(f):
        extra = f.M[0, 23] >= 0.5 if "M" in f.parts else f.gamma[0] <= f.gamma[23] / 2
        return sdopt.compose(f, constraints=[extra])

    def exported(f):
        sdopt.export(f, path := tmp_path / "guided.dat-s")
        lines = [line for line in path.read_text().splitlines() if not line.startswith("*")]
        return np.array(" ".join(lines).split(), dtype=float)

    f = factory(pair_weight=weight, **known)
    larger = composed(f)
    for weight.value in (0.05, 2.0):
        fixed = factory(pair_weight=weight.value, **known)
        assert sdopt.solve(f).value == pytest.approx(sdopt.solve(fixed).value, rel=1e-5)
        result = sdopt.solve(larger, tol=1e-5)
        assert (result.status, result.certified) == ("optimal", True)
        assert result.value == pytest.approx(composed(fixed).solve("CLARABEL"), rel=1e-4)
        np.testing.assert_allclose(exported(f), exported(fixed), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"labeled": [0, 1, 1]}, r"must be \(rows, labels\)"),
        ({"labeled": ([0, 24], [0, 1])}, "row 24, which does not exist"),
        ({"labeled": (TOP > 0, TOP)}, "not a mask"),
        ({"labeled": ([0, 1], [1])}, "must hold 2 labels"),
        ({"labeled": ([0, 1], [1, np.nan])}, "missing"),
        ({"labeled": ([3, 3], [0, 1])}, "row 3 both classes"),
        ({"labeled": ([0, 1, 2], [0, 1, 2])}, "n_clusters=3"),
        ({"pairs": [[0, 1]]}, "both pairs= and similar="),
        ({"pair_weight": 1}, "to weigh"),
    ],
)
@pytest.mark.parametrize("name", ["mmc", "gmmc"])
def test_bad_guidance_is_refused(name, known, message):
    with pytest.raises((ValueError, TypeError), match=message):
        FACTORIES[name](**known)
