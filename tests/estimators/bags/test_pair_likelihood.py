import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from sdopt import PairLikelihoodClassifier
from sdopt.bags import minimax, sample_pairs
from tests.estimators.bags.problems import Problem, problem
from tests.real_data import labelled_bags


def test_maximises_the_likelihood_written_out_by_cases():
    data, lam, noise = problem(200, None, shift=2.5, wrong=0.1), 1e-3, 0.1
    S = minimax(data.bags)
    psi = (S - S.mean(axis=0)) / np.sqrt(S.var(axis=0).sum())

    def objective(x):
        p, q = expit(psi @ x[:-1] + x[-1])[data.pairs.T]
        same = p * q + (1 - p) * (1 - q)
        right = np.where(data.similar, same, 1 - same)
        likelihood = (1 - noise) * right + noise * (1 - right)
        return -np.log(likelihood).mean() / 2 + lam / 2 * x[:-1] @ x[:-1]

    x = minimize(objective, np.ones(7), tol=1e-9).x
    model = PairLikelihoodClassifier("poly", lam=lam, noise=noise, scale=False)
    model.fit(data.X, data.similar)
    np.testing.assert_allclose(S @ model.coef_ + model.intercept_, psi @ x[:-1] + x[-1], atol=0.03)


@pytest.mark.parametrize("sign", [1, -1])
def test_equal_classes_are_named_by_a_known_bag(sign):
    train, test = problem(prior=0.5), problem(prior=0.5, seed=1)
    known = [train.bags[np.argmax(sign * train.labels)]], [True]
    model = PairLikelihoodClassifier().fit(train.X, train.similar, known=known)
    assert np.mean(model.predict(test.bags) == sign * test.labels) > 0.95
    assert model.prior_ == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("wrong", [0, 0.1, 0.2])
def test_wrong_answers_are_counted_and_bias_nothing(wrong):
    train, test = (problem(2000, None, shift=3, wrong=wrong, seed=seed) for seed in (0, 1))
    model = PairLikelihoodClassifier("poly").fit(train.X, train.similar)
    assert model.noise_ == pytest.approx(wrong, abs=0.025)
    assert model.prior_ == pytest.approx(0.75, abs=0.02)
    chances = model.predict_proba(test.bags)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert test.accuracy(model) > 0.94
    assert chances.max(axis=1).mean() == pytest.approx(test.accuracy(model), abs=0.03)


def test_the_default_kernel_bends():
    points = np.random.default_rng(0).normal(size=(400, 2))
    labels = np.where(np.hypot(*points.T) < 1.4, 1, -1)
    data = Problem(list(points), labels, *sample_pairs(labels[:200], 400, random_state=0))
    model = PairLikelihoodClassifier(n_jobs=2).fit(data.X, data.similar)
    assert data.accuracy(model) > 0.93


def test_the_pairs_decide_whether_to_scale():
    data = problem()
    X = [(a * [1, 1, 1e4], b * [1, 1, 1e4]) for a, b in data.X]
    model = PairLikelihoodClassifier().fit(X, data.similar)
    assert model.scale_ and model.agreement_ > 0.95


def test_many_pairs_choose_their_settings_on_a_sample():
    data = problem(25_000, 20_000)
    model = PairLikelihoodClassifier(max_centers=30, lam=[1e-3], scale=True)
    assert data.accuracy(model.fit(data.X, data.similar)) > 0.99
    assert model.lam_ < 1e-3


def test_noise_of_a_half_is_refused():
    data = problem()
    with pytest.raises(ValueError, match="below ½"):
        PairLikelihoodClassifier(noise=0.5).fit(data.X, data.similar)


def test_raw_musk():
    bags, labels = labelled_bags("musk1")
    train = np.arange(92) % 4 > 0
    pairs, similar = sample_pairs(labels[train], 400, prior=0.7, random_state=0)
    X = [(bags[i], bags[j]) for i, j in np.flatnonzero(train)[pairs]]
    right = PairLikelihoodClassifier().fit(X, similar).predict(bags) == labels
    assert right[train].mean() > 0.95 and right[~train].mean() > 0.75
