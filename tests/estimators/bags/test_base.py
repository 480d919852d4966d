"""One battery for all three bag estimators."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks

from sdopt import BagKFold, InstanceBaseline, PairLikelihoodClassifier, SDBagClassifier
from tests.estimators.bags.problems import problem

TRAIN, TEST = problem(), problem(n_bags=200, seed=1)
MODELS = [
    SDBagClassifier(),
    PairLikelihoodClassifier(lam=[1e-3, 1e-4], cv=3),
    InstanceBaseline(epochs=100, learning_rate=0.01, cv=3),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def test_learns_and_reports(model):
    model.fit(TRAIN.X, TRAIN.similar)
    assert TEST.accuracy(model) > 0.93
    assert model.prior_ == pytest.approx(0.75, abs=0.06)
    assert model.agreement_ == pytest.approx(model.score(TEST.X, TEST.similar), abs=0.08)
    assert model.lam_ == model.lams_[np.argmin(model.cv_losses_)]
    assert (model.n_bags_, model.n_features_in_) == (len(np.unique(TRAIN.pairs)), 3)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learn_checks_that_need_no_pairs(model, check):
    getattr(estimator_checks, check)(type(model).__name__, type(model)())


def test_pickles_and_refits_alike(model):
    scores = model.fit(TRAIN.X, TRAIN.similar).decision_function(TEST.bags)
    refitted = clone(model).fit(TRAIN.X, TRAIN.similar)
    for other in (pickle.loads(pickle.dumps(model)), refitted):
        np.testing.assert_array_equal(other.decision_function(TEST.bags), scores)


def test_grid_search(model):
    search = GridSearchCV(model, {"lam": [1e-3, 1e-2]}, cv=BagKFold(3), error_score="raise")
    search.fit(TRAIN.X, TRAIN.similar, known=TRAIN.known())
    assert search.best_score_ > 0.85
    assert TEST.accuracy(search) > 0.9


def test_equal_arrays_are_one_bag_and_answers_come_in_any_code(model):
    scores = model.fit(TRAIN.X, TRAIN.similar).decision_function(TEST.bags)
    copies = [(first.tolist(), second.copy()) for first, second in TRAIN.X]
    model.fit(copies, np.where(TRAIN.similar, 1, -1))
    np.testing.assert_array_equal(model.decision_function(TEST.bags), scores)


@pytest.mark.parametrize("hint", ["prior", "known"])
def test_a_rare_positive_class(model, hint):
    train, test = problem(prior=0.25), problem(prior=0.25, seed=1)
    model.set_params(prior=0.25 if hint == "prior" else None)
    model.fit(train.X, train.similar, known=train.known() if hint == "known" else None)
    assert test.accuracy(model) > 0.9
    assert model.prior_ == pytest.approx(0.25, abs=0.06)


def test_known_bags_that_cancel_warn(model):
    with pytest.warns(UserWarning, match="do not settle"):
        model.fit(TRAIN.X, TRAIN.similar, known=([TRAIN.bags[0]] * 2, [1, 0]))
    assert model.prior_ > 0.5


def test_known_bags_overrule_a_prior_aloud(model):
    with pytest.warns(UserWarning, match="contradict prior=0.25"):
        model.set_params(prior=0.25).fit(TRAIN.X, TRAIN.similar, known=TRAIN.known())
    assert TEST.accuracy(model) > 0.9


def test_units_and_constant_columns_do_not_matter(model):
    def changed(bag, constant):
        return np.column_stack([bag * [1e-6, 1, 1e6] + [0, 1e4, 0], np.full(len(bag), constant)])

    model.set_params(scale=True)
    scores = model.fit(TRAIN.X, TRAIN.similar).decision_function(TEST.bags)
    model.fit([(changed(a, 0.3), changed(b, 0.3)) for a, b in TRAIN.X], TRAIN.similar)
    found = model.decision_function([changed(bag, 7.0) for bag in TEST.bags])
    np.testing.assert_allclose(found, scores, atol=0.02)


def test_data_frames_keep_their_names(model):
    frames = [pd.DataFrame(bag, columns=["a", "b", "c"]) for bag in TRAIN.bags]
    model.fit([(frames[i], frames[j]) for i, j in TRAIN.pairs], pd.Series(TRAIN.similar))
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    np.testing.assert_array_equal(model.predict(frames), model.predict(TRAIN.bags))
    with pytest.raises(ValueError, match="'c' where the training bags have 'a'"):
        model.predict([frames[0][["c", "b", "a"]]])
    assert not hasattr(model.fit(TRAIN.X, TRAIN.similar), "feature_names_in_")


def test_one_reference_bag_in_every_pair(model):
    anchor = TRAIN.bags[np.argmax(TRAIN.labels)]
    unbiased = not isinstance(model, PairLikelihoodClassifier)
    with pytest.warns(match="80 of the 80 pairs") if unbiased else nullcontext():
        model.fit([(anchor, bag) for bag in TRAIN.bags], TRAIN.labels)
    assert model.agreement_ > 0.7


@pytest.mark.filterwarnings("ignore:The fitted model gives all")
def test_too_few_pairs_to_hold_any_out(model):
    model.fit([([0.0], [0.1]), ([0.1], [0.2]), ([0.0], [5.0])], [1, 1, 0])
    assert np.isnan(model.agreement_)
    assert np.isfinite(model.decision_function([[0.0], [5.0]])).all()


def test_a_one_class_fit_warns():
    with pytest.warns(UserWarning, match="training bags the same class"):
        PairLikelihoodClassifier(lam=100).fit(TRAIN.X, TRAIN.similar)


def test_a_refused_fit_leaves_the_model_as_it_was(model):
    with pytest.raises(NotFittedError):
        model.predict(TEST.bags)
    before = model.fit(TRAIN.X, TRAIN.similar).predict(TEST.bags)
    bag = TRAIN.bags[0]
    for y, known, message in [
        (np.ones(300), None, "All 300 pairs are similar"),
        (np.zeros(300), None, "All 300 pairs are dissimilar"),
        (TRAIN.similar[1:], None, "each of the 300 pairs"),
        (TRAIN.similar, ([bag], [2]), "known labels must be"),
        (TRAIN.similar, ([bag], [1, 1]), "one label for each"),
        (TRAIN.similar, ([bag[:, :2]], [1]), "known bags have 2 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(TRAIN.X, y, known=known)
    with pytest.raises(ValueError, match="nothing tells them apart"):
        model.fit([(bag, bag)] * 3, [1, 1, 0])
    with pytest.raises(ValueError, match="have 2 features, but the training bags have 3"):
        model.predict([bag[:, :2]])
    np.testing.assert_array_equal(model.predict(TEST.bags), before)


@pytest.mark.parametrize(
    "setting",
    [{"lam": 0}, {"lam": []}, {"lam": "auto"}, {"cv": 1}, {"prior": 1.5}, {"scale": "no"}],
)
def test_bad_settings_are_named(model, setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        model.set_params(**setting).fit(TRAIN.X, TRAIN.similar)
