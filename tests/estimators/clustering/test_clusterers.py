import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_circles, make_moons
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import check_estimator

import sdopt
from sdopt import GeneralizedMMC, KernelLearningClustering, MaxMarginClustering
from sdopt.bags import minimax
from sdopt.kernels import neighbor_graph, rbf
from tests.estimators.clustering.problems import blobs, each_clusterer, mistakes
from tests.real_data import labelled_points

VARIANTS = [
    GeneralizedMMC(),
    GeneralizedMMC(kernel="rbf", operator="normalized"),
    GeneralizedMMC(operator="inverse"),
    GeneralizedMMC(kernel="linear", operator="inverse", rounding="margin"),
    KernelLearningClustering(),
    KernelLearningClustering(kernel="rbf"),
    MaxMarginClustering(),
    MaxMarginClustering(kernel="linear", rounding="margin"),
]


@each_clusterer
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass(Clusterer):
    results = check_estimator(Clusterer())
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("model", VARIANTS, ids=repr)
@pytest.mark.filterwarnings("error")
def test_old_and_new_points_get_their_clusters(model):
    (X, truth), (new, new_truth) = blobs(30, 20), blobs(20, 20, seed=1)
    model = pickle.loads(pickle.dumps(model.fit(X)))
    assert model.result_.status == "optimal"
    np.testing.assert_array_equal(model.labels_, truth)
    np.testing.assert_array_equal(model.decision_function(X), model.scores_)
    np.testing.assert_array_equal(model.predict(new), new_truth)


@pytest.mark.parametrize("model", [MaxMarginClustering(), GeneralizedMMC(operator="inverse")])
def test_kernel_scores_are_the_margins_of_the_svm(model):
    X, _ = blobs(15, 15)
    model.set_params(rounding="margin").fit(X, pairs=[[0, 1], [2, 20]], similar=[True, False])
    beside = model.decision_function(X + 1e-9)
    np.testing.assert_allclose(beside, model.scores_, atol=1e-6)
    # The inverse's bias and ridge shift the margins a little.
    assert np.abs(beside).min() == pytest.approx(1, abs=0.1)


def test_a_wide_kernel_does_not_give_all_new_points_to_the_larger_cluster():
    (X, truth), (new, new_truth) = blobs(40, 15), blobs(10, 10, seed=1)
    pairs = np.column_stack([np.arange(54), np.arange(1, 55)])
    model = GeneralizedMMC(width=8.0, pair_strength=100)
    model.fit(X, pairs=pairs, similar=np.diff(truth) == 0)
    np.testing.assert_array_equal(model.labels_, truth)
    np.testing.assert_array_equal(model.predict(new), new_truth)


@pytest.mark.parametrize("sizes", [(200, 100), (600, 300)])
def test_unequal_moons_that_the_widest_graph_blurs(sizes):
    X, truth = make_moons(sizes, noise=0.07, random_state=0)
    assert mistakes(truth, KernelLearningClustering().fit_predict(X)) == 0


def test_many_points_in_many_dimensions():
    truth = np.arange(3000) < 400
    X = np.random.default_rng(0).normal(1.3 * truth[:, None], size=(3000, 20))
    assert mistakes(truth, GeneralizedMMC().fit_predict(X)) < 30


@each_clusterer
def test_rings_are_not_cut_in_half(Clusterer):
    X, truth = make_circles(160, noise=0.04, factor=0.4, random_state=3)
    assert mistakes(truth, Clusterer().fit_predict(X)) == 0


@pytest.mark.parametrize("Clusterer", [GeneralizedMMC, KernelLearningClustering])
def test_rounding_finds_the_small_cluster_that_the_sign_misses(Clusterer):
    X, truth = blobs(180, 20, apart=5.5)
    assert mistakes(truth, Clusterer().fit_predict(X)) <= 2
    assert mistakes(truth, Clusterer(rounding="sign").fit_predict(X)) > 20


@each_clusterer
def test_a_cluster_of_one_point_in_twenty(Clusterer):
    X, truth = blobs(190, 10)
    assert mistakes(truth, Clusterer().fit_predict(X)) == 0


@pytest.mark.parametrize("model", [VARIANTS[i] for i in (0, 1, 4, 5, 6)], ids=repr)
def test_outliers_are_not_a_cluster(model):
    X, truth = blobs(50, 50, apart=7.0)
    labels = model.fit_predict(np.vstack([X, [[1e4, 0.0], [3.0, -500.0], [3.0, -501.0]]]))
    assert mistakes(truth, labels[:100]) == 0


@each_clusterer
def test_units_offsets_and_constant_columns_do_not_matter(Clusterer):
    X, truth = blobs(30, 30, apart=10.0)
    constant = 0.1 * np.arange(1, 61) / np.arange(1, 61)
    disguised = np.column_stack([X * [1e-4, 1e3] + [5.0, 1e9], constant])
    assert mistakes(truth, Clusterer().fit_predict(disguised)) == 0
    assert mistakes(truth, Clusterer(scale=False).fit_predict(disguised)) > 10


@each_clusterer
def test_repeated_rows_count_once(Clusterer):
    X, truth = blobs(15, 15)
    rows = np.append(np.arange(30), np.repeat([3, 20], 50))
    model = Clusterer().fit(X[rows], pairs=[[40, 100]], similar=[False])
    np.testing.assert_array_equal(model.labels_, truth[rows])
    np.testing.assert_array_equal(model.splits_[0].rows, np.arange(30))


@each_clusterer
def test_rows_that_are_all_but_equal(Clusterer):
    truth = np.repeat([0, 1], 20)
    X = np.random.default_rng(0).normal(8.0 * truth[:, None], 1e-13, size=(40, 2))
    np.testing.assert_array_equal(Clusterer().fit_predict(X), truth)


def test_a_kernel_that_says_nothing_warns():
    with pytest.warns(UserWarning, match="may mean nothing"):
        MaxMarginClustering(kernel="precomputed").fit(np.eye(8))


@each_clusterer
def test_more_clusters_by_splitting_again(Clusterer):
    (X, truth), (new, new_truth) = blobs(40, 15, 30, 20), blobs(5, 5, 5, 5, seed=1)
    model = Clusterer(4).fit(X)
    np.testing.assert_array_equal(model.labels_, truth)
    np.testing.assert_array_equal(model.predict(new), new_truth)
    assert model.scores_.shape == (105, 4)
    assert [split.result.status for split in model.splits_] == ["optimal"] * 3


@each_clusterer
def test_as_many_clusters_as_points(Clusterer):
    assert Clusterer().fit_predict([[0.0], [1.0]]).tolist() == [0, 1]
    assert Clusterer(3).fit_predict([[0.0], [1.0], [0.0], [5.0]]).tolist() == [0, 1, 0, 2]


@each_clusterer
@pytest.mark.parametrize("axis", [0, 1])
def test_known_pairs_choose_between_equally_good_splits(Clusterer, axis):
    rng = np.random.default_rng(0)
    corners = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 15, axis=0)
    pairs, truth = rng.integers(60, size=(30, 2)), corners[:, axis]
    similar = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    similar[0] = not similar[0]
    labels = Clusterer().fit_predict(rng.normal(8.0 * corners), pairs=pairs, similar=similar)
    assert mistakes(truth, labels) == 0


def test_a_strong_pair_overrules_the_neighbours_and_predict_remembers():
    X, _ = blobs(20, 20)
    model = GeneralizedMMC(pair_strength=10).fit(X, pairs=[[0, 39]], similar=[True])
    assert model.labels_[0] == model.labels_[39]
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_dissimilar_pairs_do_not_mislead_the_first_of_several_splits():
    X, truth = blobs(20, 20, 20)
    pairs = np.random.default_rng(0).integers(60, size=(200, 2))
    similar = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    labels = GeneralizedMMC(3).fit_predict(X, pairs=pairs, similar=similar)
    np.testing.assert_array_equal(labels, truth)


def test_known_pairs_cut_the_error_on_ionosphere():
    X, truth = labelled_points("ionosphere")
    pairs = np.random.default_rng(0).integers(len(X), size=(300, 2))
    similar = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    labels = KernelLearningClustering().fit_predict(X, pairs=pairs, similar=similar)
    assert mistakes(truth, labels) < 0.1 * len(X)


def test_bags_are_clustered_by_their_statistics():
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(3 + i % 4, 2)) for i in range(40)]
    for bag in bags[20:]:
        bag[0] += 10
    frames = [pd.DataFrame(bag, columns=["a", "b"]) for bag in bags]
    model = KernelLearningClustering().fit(frames)
    np.testing.assert_array_equal(
        model.scores_, KernelLearningClustering().fit(minimax(bags)).scores_
    )
    assert model.labels_.tolist() == [0] * 20 + [1] * 20
    assert model.predict([[[0, 0], [10, 10]], [0, 0]]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="column 'b'"):
        model.predict([frames[0][["b", "a"]]])
    with pytest.raises(ValueError, match="fitted on points"):
        GeneralizedMMC().fit(minimax(bags)).predict(bags)


@each_clusterer
def test_a_precomputed_kernel_gives_the_same_model(Clusterer):
    (X, _), (new, _) = blobs(20, 20, apart=4.0), blobs(5, 5, seed=1)
    mixes = Clusterer is KernelLearningClustering
    direct = Clusterer(kernel="rbf", **{"widths": [1, 2]} if mixes else {"width": 1}).fit(X)

    def kernel(rows):
        return [rbf(rows, X, width=w) for w in (1, 2)] if mixes else rbf(rows, X, width=1)

    given = Clusterer(kernel="precomputed").fit(kernel(X))
    np.testing.assert_array_equal(given.labels_, direct.labels_)
    np.testing.assert_allclose(
        given.decision_function(kernel(new)), direct.decision_function(new), atol=1e-5
    )


def test_a_sparse_graph_with_an_isolated_point():
    X, truth = blobs(30, 30, apart=5.0)
    graph = sp.block_diag([neighbor_graph(X), sp.csr_array((1, 1))])
    model = GeneralizedMMC(kernel="precomputed").fit(graph)
    assert mistakes(truth, model.labels_[:60]) <= 1
    np.testing.assert_array_equal(model.splits_[0].rows, np.arange(60))
    np.testing.assert_array_equal(model.predict(graph), model.labels_)


@pytest.mark.parametrize("Clusterer", [GeneralizedMMC, KernelLearningClustering])
def test_large_inputs_form_nothing_dense(Clusterer):
    X, truth = make_moons(3000, noise=0.1, random_state=0)
    model = Clusterer()
    tracemalloc.start()
    labels = model.fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2
    assert mistakes(truth, labels) < 20


def test_extend_constrains_the_relaxation():
    X, _ = blobs(6, 6)
    model = MaxMarginClustering(
        extend=lambda f: sdopt.compose(f, constraints=[f.M[0, 11] == 1, f.M[0, 1] == -1])
    ).fit(X)
    assert model.labels_[0] == model.labels_[11] != model.labels_[1]
    assert MaxMarginClustering().fit(X).bound_ < model.bound_ <= model.objective_
    penalised = MaxMarginClustering(extend=lambda f: sdopt.compose(f, penalty=f.M[0, 1])).fit(X)
    assert np.isnan([penalised.bound_, penalised.gap_]).all()

    def second_only(f):
        return cp.Problem(f.objective, [*f.constraints, f.beta[1] == 1])

    learned = KernelLearningClustering(n_neighbors=[3, 5], extend=second_only).fit(X)
    np.testing.assert_allclose(learned.beta_, [0, 1], atol=1e-3)


@each_clusterer
def test_a_general_solver_agrees(Clusterer):
    X, _ = blobs(7, 7, apart=2.0)
    ours, general = (Clusterer(solver=name).fit(X) for name in ("structured", "clarabel"))
    assert general.result_.solver == "CLARABEL"
    assert general.bound_ == pytest.approx(ours.bound_, rel=2e-3, abs=1e-4)
    np.testing.assert_array_equal(general.labels_, ours.labels_)


@pytest.mark.parametrize("rounding", ["cut", "margin", "sign"])
def test_sizes_are_kept(rounding):
    X, _ = blobs(24, 6)
    balanced = MaxMarginClustering(balance=4, rounding=rounding).fit(X)
    assert np.bincount(balanced.labels_).min() >= 13
    assert balanced.objective_ >= balanced.bound_
    labels = GeneralizedMMC(min_cluster_size=10, rounding=rounding).fit_predict(X)
    assert np.bincount(labels).min() >= 10


def test_threads_do_not_change_the_answer():
    X = np.random.default_rng(0).normal(size=(80, 3))
    one, two = (GeneralizedMMC(3, random_state=5, n_jobs=jobs).fit(X) for jobs in (1, 2))
    np.testing.assert_array_equal(one.scores_, two.scores_)


def test_a_grid_search_over_data_frames():
    X, truth = blobs(30, 30)
    search = GridSearchCV(
        GeneralizedMMC(),
        {"n_clusters": [2, 3]},
        scoring="adjusted_rand_score",
        cv=KFold(2, shuffle=True, random_state=0),
    ).fit(pd.DataFrame(X, columns=["a", "b"]), truth)
    assert (search.best_params_, search.best_score_) == ({"n_clusters": 2}, 1.0)
    assert search.best_estimator_.feature_names_in_.tolist() == ["a", "b"]


POINTS = blobs(6, 6)[0]


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (GeneralizedMMC(), np.ones((5, 2)), "at least 2 distinct"),
        (GeneralizedMMC(13), POINTS, "at least 13 distinct"),
        (GeneralizedMMC(0), POINTS, "n_clusters must be at least 1"),
        (GeneralizedMMC(), [[0.0], [np.nan]], "NaN at row 1, column 0"),
        (GeneralizedMMC(), [np.ones((2, 2)), np.ones((0, 2))], "bag 1 is empty"),
        (GeneralizedMMC(min_cluster_size=7), POINTS, "Lower n_clusters or min_cluster_size"),
        (GeneralizedMMC(kernel="linear"), POINTS, "does not suit"),
        (GeneralizedMMC(kernel="neighbors", width=1.0), POINTS, "width belongs to"),
        (GeneralizedMMC(rounding="best"), POINTS, "rounding must be one of"),
        (GeneralizedMMC(C_delta=1e-9, kernel="rbf"), POINTS, "C_delta"),
        (GeneralizedMMC(width=1e-6), POINTS, "wider kernel"),
        (GeneralizedMMC(kernel="precomputed"), POINTS, "square"),
        (GeneralizedMMC(kernel="precomputed"), [np.eye(3)] * 2, "KernelLearningClustering"),
        (GeneralizedMMC(extend=lambda f: None), POINTS, "extend must return"),
        (KernelLearningClustering(n_neighbors=[]), POINTS, "n_neighbors is empty"),
        (MaxMarginClustering(), np.arange(1e5)[:, None], "default graphs are sparse"),
    ],
)
@pytest.mark.filterwarnings("ignore:K rates all pairs")
def test_bad_input_is_refused(model, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X)


def test_a_data_set_as_read_is_pointed_to_its_arrays(tmp_path):
    pd.DataFrame(POINTS, columns=["a", "b"]).to_csv(tmp_path / "points.csv", index=False)
    data = sdopt.read_table(tmp_path / "points.csv")
    with pytest.raises(TypeError, match=r"pass its \.X"):
        GeneralizedMMC().fit(data)
    assert GeneralizedMMC().fit_predict(data.X).tolist() == [0] * 6 + [1] * 6


def test_a_failed_fit_leaves_the_last_one():
    model = GeneralizedMMC().fit(POINTS)
    with pytest.raises(ValueError, match="row 99"):
        model.fit(np.eye(5), pairs=[[0, 99]], similar=[True])
    np.testing.assert_array_equal(model.predict(POINTS), model.labels_)


@pytest.mark.parametrize(
    "model",
    [*(VARIANTS[i] for i in (1, 2, 5, 6)), MaxMarginClustering(width=2.0, rounding="margin")],
    ids=repr,
)
def test_far_points_join_the_nearer_cluster_under_an_rbf_kernel(model):
    far = [[-8.0, 0.0], [16.0, 0.0], [-1e4, 0.0], [1e4, 0.0]]
    assert model.fit(blobs(30, 20)[0]).predict(far).tolist() == [0, 1, 0, 1]
