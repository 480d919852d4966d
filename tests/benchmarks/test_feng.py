"""The scripts that reproduce Feng et al., run on a tiny stand-in for Musk1."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.estimators.bags.problems import problem

SCRIPTS = Path(__file__).parents[2] / "benchmarks" / "feng"


@pytest.fixture
def run(tmp_path):
    data = problem(n_bags=30, prior=0.5)
    ids = np.repeat(np.arange(30), [len(bag) for bag in data.bags])
    (tmp_path / "mil").mkdir()
    table = pd.DataFrame(np.vstack(data.bags)).assign(bag=ids, label=data.labels[ids])
    table.to_csv(tmp_path / "mil" / "musk1.csv.gz", index=False)

    def run_script(script, options):
        command = [sys.executable, SCRIPTS / script, "--data", ".", "--out", ".", *options.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run_script


def test_tables_and_resuming(run, tmp_path):
    options = "--sets musk1 --repeats 1 --few-repeats 1 --groups convex sd_default"
    assert "| Musk1 | 0.8 |" in run("run.py", options).stdout
    assert (tmp_path / "figure1.svg").exists()
    log = tmp_path / "trials.jsonl"
    before = log.read_text()
    log.write_text(before[:-20])
    assert run("run.py", options).stderr.count("Job(") == 1
    first, second = (
        [json.loads(line)["accuracies"] for line in text.splitlines()]
        for text in (before, log.read_text())
    )
    assert first == second
    assert max(first[0]["CVX-SQ"]) > 0.8


def test_training_time(run, tmp_path):
    assert "BL-SG" in run("training_time.py", "--sets musk1").stdout
    assert (tmp_path / "figure2.svg").exists()
