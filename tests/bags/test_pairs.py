import math
import pickle

import numpy as np
import pytest

from sdopt.bags import LOSSES, error_bound, estimate_prior, sample_pairs

PAPER = {
    "squared": lambda m: (m - 1) ** 2 / 4,
    "double_hinge": lambda m: max(-m, max(0, 1 / 2 - m / 2)),
    "logistic": lambda m: math.log(1 + math.exp(-m)),
    "hinge": lambda m: max(0, 1 - m),
    "ramp": lambda m: max(0, min(2, 1 - m)) / 2,
    "sigmoid": lambda m: 1 / (1 + math.exp(m)),
}


@pytest.mark.parametrize("name", PAPER)
def test_losses_are_the_papers_and_derivatives_are_their_slopes(name):
    loss, margins = pickle.loads(pickle.dumps(LOSSES[name])), np.arange(-12, 13) / 4
    values = loss.value(margins)
    assert values == pytest.approx([PAPER[name](m) for m in margins])
    slopes = (loss.value(margins + 1e-7) - values) / 1e-7
    assert loss.derivative(margins) == pytest.approx(slopes, abs=1e-6)
    assert loss.convex_risk == np.allclose(values - values[::-1], -margins)
    assert np.isfinite([loss.value([-1e4, 1e4]), loss.derivative([-1e4, 1e4])]).all()


@pytest.mark.parametrize("answers", [(True, False), (1, 0), (1, -1)])
def test_the_prior_inverts_the_share_of_similar_pairs(answers):
    assert estimate_prior([answers[0]] * 68 + [answers[1]] * 32) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("similar", "message"),
    [
        ([1, 0], "prior=.*PairLikelihoodClassifier"),
        ([1, 0, 0], "Only 1 of the 3"),
        ([1, 1], "add dissimilar pairs"),
        ([0, 0], "add similar pairs"),
        ([], "no answers"),
        ([1, 2], "answer 1 is 2"),
    ],
)
def test_answers_that_give_no_prior_are_refused(similar, message):
    with pytest.raises(ValueError, match=message):
        estimate_prior(similar)


@pytest.mark.parametrize(("prior", "share"), [(None, 0.25), (0.8, 0.8), (0.1, 0.1)])
def test_pairs_are_independent_draws_at_the_prior(prior, share):
    labels = np.array(["no", "yes", "no", "no"])
    pairs, similar = sample_pairs(labels, 40_000, prior=prior, random_state=0)
    assert np.array_equal(similar, labels[pairs[:, 0]] == labels[pairs[:, 1]])
    assert np.mean(pairs == 1) == pytest.approx(share, abs=0.01)
    assert similar.mean() == pytest.approx(share**2 + (1 - share) ** 2, abs=0.01)


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_sampling_repeats_with_its_seed(seed):
    first, second = (sample_pairs([0, 1, 1], 50, random_state=seed(3))[0] for _ in range(2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([1, 1], {"prior": 0.7}, "two classes"),
        ([0, 1], {"prior": 1}, "between 0 and 1"),
        ([0, np.nan], {}, "label 1 is missing"),
        ([], {}, "one label for each bag"),
    ],
)
def test_bad_sampling_is_refused(labels, settings, message):
    with pytest.raises(ValueError, match=message):
        sample_pairs(labels, 5, **settings)


def test_the_bound_follows_its_formula():
    expected = 2 / 0.6 * (1.6 + math.sqrt(math.log(40) / 2)) * (0.68 / 20 + 0.32 / 10)
    for prior in (0.8, 0.2):
        bound = error_bound(400, 100, prior=prior, score_bound=2, delta=0.1)
        assert bound == pytest.approx(expected)
    with pytest.raises(ValueError, match="½"):
        error_bound(400, 100, prior=0.5, score_bound=1)
