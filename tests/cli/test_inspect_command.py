import subprocess
import sys

import pytest

from tests.cli.file_commands import NEW_MOLECULES, RINGS, sdopt


def test_the_counts():
    lines = NEW_MOLECULES.read_text().splitlines()
    found = sdopt("inspect", NEW_MOLECULES, "--json").json
    counts = [found[key] for key in ("bags", "instances", "features", "positive_bags")]
    assert counts == [60, len(lines) - 1, 4, 18]


def test_each_columns_role_is_printed():
    outcome = sdopt("inspect", NEW_MOLECULES, "--ignore", "dipole,twist")
    assert {row["column"]: row["role"] for row in outcome.rows} == {
        "molecule": "bag",
        "label": "label",
        "length": "feature",
        "twist": "ignored",
        "dipole": "ignored",
        "h_bond": "feature",
    }
    assert "bag: 'molecule'" in outcome.err and "ignored: 'twist', 'dipole'" in outcome.err


def test_a_plain_table_has_no_bags():
    found = sdopt("inspect", RINGS, "--json").json
    assert (found["bags"], found["classes"]) == (None, {"inner": 100, "outer": 100})


def test_missing_cells_are_counted_and_located(tmp_path):
    (tmp_path / "gaps.csv").write_text("bag,x\na,1\na,?\nb,\n")
    outcome = sdopt("inspect", tmp_path / "gaps.csv", "--json")
    assert outcome.json["missing_cells"] == 2
    assert "line 3, column 'x' has no value" in outcome.err


def test_a_missing_file(tmp_path):
    assert "none.csv does not exist" in sdopt("inspect", tmp_path / "none.csv").refusal


@pytest.mark.parametrize("command", ["inspect", "pairs", "fit", "predict", "cluster"])
def test_the_help_shows_an_example(command):
    assert f"Example: sdopt {command} " in sdopt(command, "--help").out


def test_inspect_and_pairs_read_a_pipe_and_load_no_solver():
    script = (
        "import sys; from sdopt.cli import main;"
        f"assert main(['inspect', '-']) == main(['pairs', {str(RINGS)!r}]) == 0;"
        "assert not {'cvxpy', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=b"bag,x\na,1\n", capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert b"standard input: 1 bag" in done.stderr


def test_a_graph_is_shown_only_on_request(tmp_path):
    (path := tmp_path / "edges.csv").write_text("from,to,weight\nash,elm,2\nelm,oak,0.5\n")
    assert "--graph" in sdopt("inspect", path).err
    assert sdopt("inspect", path, "--graph", "--json").json["nodes"][1] == {
        "node": "elm",
        "edges": 2,
        "weight": 2.5,
    }
