"""An estimator whose time runs out says so once, and still gives a model."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

import sdopt

X, DIGITS = (values[:200] for values in load_digits(return_X_y=True))
PAIRS, SIMILAR = sdopt.bags.sample_pairs(DIGITS > 2, 150, random_state=0)
CASES = [
    (sdopt.KernelLearningClustering(3), (X,)),
    (sdopt.GeneralizedMMC(3), (X,)),
    (sdopt.MaxMarginClustering(3), (X,)),
    (sdopt.SDBagClassifier("double_hinge"), (X[PAIRS], SIMILAR)),
    (sdopt.SDBagClassifier("logistic"), (X[PAIRS], SIMILAR)),
    (sdopt.PairLikelihoodClassifier(), (X[PAIRS], SIMILAR)),
    (sdopt.InstanceBaseline(epochs=50), (X[PAIRS], SIMILAR)),
]
every_estimator = pytest.mark.parametrize(("estimator", "data"), CASES)


@every_estimator
def test_running_out_of_time_gives_a_model_and_one_warning(estimator, data):
    with pytest.warns(UserWarning) as caught:
        model = clone(estimator).set_params(time_limit=1e-5).fit(*data)
    (warning,) = [each for each in caught if "limit" in str(each.message)]
    assert warning.category is ConvergenceWarning and warning.filename == __file__
    assert "time_limit=1e-05 ran out" in str(warning.message)
    assert np.isfinite(model.decision_function(X)).all()


@every_estimator
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_a_limit_that_is_not_reached_changes_nothing(estimator, data):
    limited = clone(estimator).set_params(time_limit=1e6).fit(*data)
    unlimited = clone(estimator).fit(*data)
    np.testing.assert_array_equal(limited.decision_function(X), unlimited.decision_function(X))


def test_a_composed_model_that_has_no_point_yet_names_the_limit():
    def bounded(f):
        return sdopt.compose(f, constraints=[f.gamma[0] == 0.01])

    with pytest.raises(sdopt.SolveError, match="time_limit=1e-05 ran out"):
        sdopt.GeneralizedMMC(extend=bounded, time_limit=1e-5).fit(X[:30])


@every_estimator
def test_a_negative_limit_is_refused(estimator, data):
    with pytest.raises(ValueError, match="time_limit must be positive"):
        clone(estimator).set_params(time_limit=-1).fit(*data)
