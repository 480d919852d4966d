"""The scripts that reproduce Valizadegan and Jin, run on one small generated set."""

import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "benchmarks" / "valizadegan"


def run(folder, *options, script="run.py"):
    command = [sys.executable, "-X", "utf8", SCRIPTS / script, "--data", ".", "--out", "."]
    return subprocess.run([*command, *options], cwd=folder, capture_output=True, encoding="utf-8")


def test_the_tables_and_the_figure_are_written(tmp_path):
    finished = run(tmp_path, "--sets", "two circles", "--repeats", "1")
    assert finished.returncode == 0, finished.stderr
    assert "[best-width 3/3]" in finished.stderr
    assert "| 0.0 (0) | 0.0 (0) |" in (tmp_path / "best-width.md").read_text()
    assert "self-tuning, worst k" in (tmp_path / "learning.md").read_text()
    assert (tmp_path / "width-sensitivity.png").stat().st_size > 5000


def test_a_missing_set_is_named(tmp_path):
    refused = run(tmp_path)
    assert refused.returncode == 2
    assert "vote.csv is missing" in refused.stderr


def test_the_default_is_compared_with_and_without_labels(tmp_path):
    finished = run(tmp_path, "--sets", "wine", "--draws", "1", script="defaults.py")
    assert finished.returncode == 0, finished.stderr
    assert "k-means, standardised" in (tmp_path / "no-labels.csv").read_text()
    assert "LabelSpreading, better kernel" in finished.stdout
