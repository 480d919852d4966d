import numpy as np
import pytest

from sdopt import BagKFold, PairLikelihoodClassifier
from sdopt.bags.supervision import Supervision
from sdopt.estimators.bags.folds import make_folds
from tests.estimators.bags.problems import problem


@pytest.mark.parametrize(("n_pairs", "n_bags"), [(100, 150), (300, 80), (600, 20)])
def test_no_bag_is_on_both_sides(n_pairs, n_bags):
    data = problem(n_pairs, n_bags)
    splits = list(BagKFold(4).split([(a.copy(), b.copy()) for a, b in data.X]))
    assert len(splits) == 4
    for train, test in splits:
        assert len(train) and len(test)
        assert not np.isin(data.pairs[test], data.pairs[train]).any()


def test_without_repeats_it_is_plain_k_fold():
    X = problem(100, None).X
    splits = list(BagKFold().split(X))
    assert [(len(train), len(test)) for train, test in splits] == [(80, 20)] * 5
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(100))
    assert not np.array_equal(next(BagKFold(random_state=1).split(X))[1], splits[0][1])


def test_an_impossible_split_is_refused():
    with pytest.raises(ValueError, match="reference bags"):
        BagKFold().split([([0.0], [float(i)]) for i in range(1, 30)])
    with pytest.raises(ValueError, match="n_splits"):
        BagKFold(1)


def test_a_sample_of_the_pairs_keeps_their_answers():
    data = problem(400, None)
    known = Supervision(data.pairs, 2.0 * data.similar - 1)
    folds = make_folds(known, 5, np.random.default_rng(0), lambda part: part.has_both_answers, 100)
    sample = folds.supervision
    np.testing.assert_array_equal(data.labels[folds.bags[sample.pairs]].prod(axis=1), sample.z)
    assert (len(sample.z), folds.share) == (100, 0.25)


def test_memorising_bags_earns_no_agreement():
    data = problem(600, 60, prior=0.5, shift=0, features=60)
    model = PairLikelihoodClassifier("poly", lam=[1e-5], noise=0).fit(data.X, data.similar)
    assert model.score(data.X, data.similar) > 0.99
    assert model.agreement_ < 0.6
