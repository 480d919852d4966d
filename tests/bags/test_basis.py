import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import sdopt
from sdopt import MinimaxBasis
from sdopt._base import memory
from sdopt.bags import bag_kernel, minimax, sample_pairs
from tests.real_data import labelled_bags

KERNELS = [{}, {"degree": 3}, {"kernel": "rbf", "width": 3.0}]


def labelled(count, features=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(count) < 0.7, 1, -1)
    return [rng.normal(label / 2, size=(rng.integers(1, 5), features)) for label in y], y


BAGS, LABELS = labelled(40)
PAIRS, SIMILAR = sample_pairs(LABELS, 45, prior=0.75, random_state=0)
NEW = labelled(10, seed=1)[0]


def products(basis, bags):
    """ΦΦᵀ, on which alone the predictions depend."""
    Phi = basis.transform(bags)
    return Phi @ Phi.T


def assert_close(A, B, tol=1e-10):
    assert np.abs(A - B).max() <= tol * np.abs(B).max()


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_literal_basis_is_equation_8(kernel):
    Phi = MinimaxBasis(reduce=False, **kernel).fit(BAGS, pairs=PAIRS).transform(NEW)
    assert_close(Phi, bag_kernel(NEW, [BAGS[i] for i in PAIRS.ravel()], **kernel))


@pytest.mark.parametrize("factory", [sdopt.sd_squared, sdopt.sd_double_hinge])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_reduced_basis_predicts_as_the_literal_one(kernel, factory):
    outcomes = []
    for reduce in (True, False):
        basis = MinimaxBasis(reduce=reduce, scale=True, **kernel).fit(BAGS, pairs=PAIRS)
        f = factory(basis.transform(BAGS), PAIRS, SIMILAR, lam=0.05, prior=0.75)
        result = sdopt.solve(f, tol=1e-12)
        outcomes.append(np.append(basis.transform(NEW) @ result[f.w], result.value))
    assert_close(*outcomes, tol=1e-6)


def test_degree_one_needs_a_column_for_each_independent_statistic():
    assert MinimaxBasis().fit_transform(BAGS).shape == (40, 7)
    assert MinimaxBasis().fit_transform([bag[0] for bag in BAGS]).shape == (40, 4)
    assert MinimaxBasis().fit_transform(labelled(5, features=50)[0]).shape == (5, 5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_signs_do_not_depend_on_the_order_of_the_pairs(kernel):
    one, other = (MinimaxBasis(**kernel).fit(BAGS, pairs=p) for p in (PAIRS, PAIRS[::-1, ::-1]))
    assert np.array_equal(one.transform(NEW), other.transform(NEW))


def test_signs_do_not_depend_on_the_order_of_the_bags():
    one, other = MinimaxBasis().fit(BAGS), MinimaxBasis().fit(BAGS[::-1])
    assert_close(one.transform(NEW), other.transform(NEW))


@pytest.mark.parametrize("shift", [0, 1e4], ids=["by the Gram matrix", "by QR"])
def test_many_blocks_reduce_like_one_svd(shift):
    rng = np.random.default_rng(0)
    bags = rng.normal(shift, size=(20_000, 2, 3))
    pairs = rng.integers(len(bags), size=(15_000, 2))
    S = np.column_stack([minimax(bags), np.ones(len(bags))])
    sigma = np.linalg.svd(S[pairs.ravel()], compute_uv=False)
    basis = MinimaxBasis().fit(bags, pairs=pairs)
    assert basis.eigenvalues_ == pytest.approx(sigma**2, rel=1e-6)
    assert_close(products(basis, bags[:9]), S[:9] @ S[pairs.ravel()].T @ S[pairs.ravel()] @ S[:9].T)


@pytest.mark.parametrize("repeats", [1, 2], ids=["by the Gram matrix", "by QR"])
def test_more_features_than_bags_reduce_exactly(repeats):
    bags, new = labelled(8, features=50)[0] * repeats, labelled(5, features=50, seed=1)[0]
    reduced, literal = (MinimaxBasis(reduce=reduce).fit(bags) for reduce in (True, False))
    assert len(reduced.eigenvalues_) == 8
    assert_close(products(reduced, new), products(literal, new))


def test_nystrom_centres_approximate_the_same_model():
    bags = labelled(400)[0]
    pairs = np.random.default_rng(0).integers(400, size=(500, 2))
    exact, rough = (MinimaxBasis(kernel="rbf", max_centers=m) for m in (400, 150))
    exact.fit(bags, pairs=pairs), rough.fit(bags, pairs=pairs)
    assert exact.exact_ and not rough.exact_ and len(rough.centers_) == 150
    assert_close(products(rough, NEW), products(exact, NEW), tol=1e-3)


def test_scaling_maps_instances_to_the_unit_range_and_spares_constant_columns():
    instances = np.vstack(BAGS)
    low, size = instances.min(axis=0), np.ptp(instances, axis=0)
    scaled = [(bag - low) / size for bag in BAGS]
    rng = np.random.default_rng(0)
    padded = [np.column_stack([bag, 0.1 + 1e-17 * rng.normal(size=len(bag))]) for bag in BAGS]
    expected = products(MinimaxBasis().fit(scaled), scaled)
    assert_close(products(MinimaxBasis(scale=True).fit(padded), padded), expected)


def test_scaling_drops_all_of_elephants_constant_columns():
    basis = MinimaxBasis(scale=True).fit(labelled_bags("elephant")[0])
    assert np.count_nonzero(basis.scale_ == 0) == 2 * 120


def test_it_is_a_scikit_learn_transformer():
    pipeline = make_pipeline(MinimaxBasis(kernel="rbf"), LogisticRegression()).fit(BAGS, LABELS)
    restored = pickle.loads(pickle.dumps(pipeline))
    assert restored.score(BAGS, LABELS) > 0.8
    assert clone(pipeline[0]).get_params()["kernel"] == "rbf"
    assert len(pipeline[0].get_feature_names_out()) == pipeline[0].transform(NEW).shape[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "linear"}, "kernel must be one of"),
        ({"degree": 0}, "degree must be at least 1"),
        ({"kernel": "rbf", "width": -1}, "width must be positive"),
        ({"max_centers": 0}, "max_centers"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        MinimaxBasis(**settings).fit(BAGS)


def test_misuse_is_refused():
    with pytest.raises(NotFittedError):
        MinimaxBasis().transform(BAGS)
    with pytest.raises(ValueError, match="have 2 features, but the basis was fitted on 3"):
        MinimaxBasis().fit(BAGS).transform([[1, 2]])
    with pytest.raises(ValueError, match="pair 1 refers to row 40"):
        MinimaxBasis().fit(BAGS, pairs=[(0, 1), (2, 40)])


def test_a_literal_basis_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    bags = np.random.default_rng(0).normal(size=(100_000, 2))
    with pytest.raises(ValueError, match=r"80\.0 GB.*reduce=True"):
        MinimaxBasis(reduce=False).fit_transform(bags)
