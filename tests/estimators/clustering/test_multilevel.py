import numpy as np
import pytest
from sklearn.datasets import make_moons

from sdopt.estimators.clustering.multilevel import Levels, conductances, contracted, improved
from sdopt.estimators.clustering.rounding import multilevel_cut
from sdopt.kernels import neighbor_graph
from tests.estimators.clustering.problems import mistakes


@pytest.mark.parametrize("seed", range(3))
def test_the_normalised_cut_is_the_same_among_groups_and_is_improved(seed):
    rng = np.random.default_rng(seed)
    graph, labels = neighbor_graph(rng.normal(size=(200, 2))), rng.integers(3, size=200)
    W = graph.toarray()
    shares = [W[labels == c][:, labels != c].sum() / W[labels == c].sum() for c in range(3)]
    np.testing.assert_allclose(conductances(graph, labels), shares)

    groups = Levels.of(graph, 20, labels).groups
    above = labels[np.unique(groups, return_index=True)[1]]
    np.testing.assert_array_equal(above[groups], labels)
    np.testing.assert_allclose(conductances(contracted(graph, groups), above), shares)

    better = conductances(graph, improved(graph, labels))
    assert len(better) == 3 and better.sum() < sum(shares) / 2


def test_groups_find_the_border_that_winds_between_many_points():
    X, truth = make_moons(25_600, noise=0.1, random_state=0)
    assert (
        mistakes(truth, multilevel_cut(neighbor_graph(X, 15), 80, np.random.default_rng(0))) < 100
    )
