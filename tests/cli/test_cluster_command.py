from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from sdopt import KernelLearningClustering, read_bags, read_table, save
from tests.cli.file_commands import NEW_MOLECULES, RINGS, sdopt


@pytest.fixture
def blobs(tmp_path):
    """Four blobs at the corners of a square, which two clusters can split either way."""
    corners = np.tile([[0, 0], [0, 6], [6, 0], [6, 6]], (12, 1))
    points = corners + np.random.default_rng(0).normal(size=corners.shape)
    table = pd.DataFrame(points, columns=["$x_$", "<b>"])
    table.insert(0, "name", [f"p{number}" for number in range(len(table))])
    table.to_csv(tmp_path / "blobs.csv", index=False)
    return tmp_path / "blobs.csv"


def clusters(outcome):
    return np.array([int(row["cluster"]) for row in outcome.rows])


def test_the_rings_are_separated():
    outcome = sdopt("cluster", RINGS)
    assert list(outcome.rows[0]) == ["row", "cluster", "score"]
    assert [row["row"] for row in outcome.rows] == list(map(str, range(1, 201)))
    assert clusters(outcome).tolist() == [0, 1] * 100
    assert [float(row["score"]) > 0 for row in outcome.rows] == [False, True] * 100
    assert "Accuracy: 100.0%" in outcome.err


def test_bags_are_clustered_as_in_python():
    data, outcome = read_bags(NEW_MOLECULES), sdopt("cluster", NEW_MOLECULES)
    assert [row["row"] for row in outcome.rows] == data.ids
    assert clusters(outcome).tolist() == KernelLearningClustering().fit(data.bags).labels_.tolist()


@pytest.mark.parametrize("method", ["kernel-learning", "generalized", "max-margin"])
def test_four_clusters_by_each_method(blobs, method):
    assert (
        clusters(sdopt("cluster", blobs, "-k", 4, "--method", method)).tolist() == [0, 1, 2, 3] * 12
    )


@pytest.mark.parametrize(
    ("partner", "stranger", "split"), [(1, 2, [0, 0, 1, 1]), (2, 1, [0, 1, 0, 1])]
)
def test_pairs_choose_between_splits(blobs, tmp_path, partner, stranger, split):
    rows = [
        f"p{i},p{i + partner},yes\np{i},p{i + stranger},no\np{i + stranger},p{i + 3},yes\n"
        for i in (0, 4, 8)
    ]
    (tmp_path / "pairs.csv").write_text("".join(rows))
    outcome = sdopt("cluster", blobs, "--pairs", tmp_path / "pairs.csv")
    assert clusters(outcome).tolist() == split * 12
    assert "agree with 100.0%" in outcome.err


def test_the_plot_keeps_names_as_text(blobs, tmp_path):
    assert sdopt("cluster", blobs, "--plot", tmp_path / "plot.svg").status == 0
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")
    assert "$x_$" in (tmp_path / "plot.svg").read_text()
    assert "png" in sdopt("cluster", blobs, "--plot", tmp_path / "plot.txt").refusal


def test_gaps_are_refused_unless_imputed(blobs):
    blobs.write_text(blobs.read_text() + "gap,?,1\n")
    assert "line 50, column '$x_$' has no value" in sdopt("cluster", blobs).refusal
    assert len(sdopt("cluster", blobs, "--impute").rows) == 49


def test_a_saved_clusterer_predicts(blobs, tmp_path):
    data = read_table(blobs)
    save(KernelLearningClustering(4).fit(data.X), tmp_path / "model.sdopt", data=data)
    rows = sdopt("predict", tmp_path / "model.sdopt", blobs).rows
    assert [int(row["label"]) for row in rows] == [0, 1, 2, 3] * 12


def test_a_time_limit_that_runs_out_is_told():
    outcome = sdopt("cluster", RINGS, "--time-limit", "1e-5")
    assert len(outcome.rows) == 200 and "--time-limit 1e-05 ran out" in outcome.err
