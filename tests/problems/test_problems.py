"""Every worked problem runs as a notebook, draws, and finds the structure that it planted."""

import re
import runpy
from pathlib import Path

import cvxpy as cp
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted((ROOT / "problems").glob("*.py"))
pytestmark = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)


@pytest.mark.filterwarnings("error::UserWarning")
def test_its_notebook_solves_its_problem_well(script, capsys, monkeypatch):
    pytest.importorskip("jupytext", reason="the gallery needs the dev extra")
    example = runpy.run_path(str(ROOT / "docs" / "theme" / "gallery.py"))["Example"](script)
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    namespace = {}
    for cell in example.notebook().cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
    figures, shown = plt.get_fignums(), capsys.readouterr().out
    plt.close("all")
    assert figures and "Result: optimal" in shown and "not certified" not in shown
    assert float(re.search(r"^(accuracy|adjusted Rand index): (\S+)", shown, re.M)[2]) >= 0.9


def test_it_builds_without_solving(script, capsys):
    problem = runpy.run_path(str(script))["build"]()
    assert isinstance(problem, cp.Problem)
    assert problem.status is None
    assert not capsys.readouterr().out
