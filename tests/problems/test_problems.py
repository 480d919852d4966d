"""Every worked problem runs as a script, and finds the structure that it planted."""

import re
import runpy
from pathlib import Path

import cvxpy as cp
import pytest

SCRIPTS = sorted((Path(__file__).parents[2] / "problems").glob("*.py"))
pytestmark = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_solves_its_problem_well(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    shown = capsys.readouterr().out
    assert "Result: optimal" in shown and "not certified" not in shown
    assert float(re.search(r"^(accuracy|adjusted Rand index): (\S+)", shown, re.M)[2]) >= 0.9


def test_it_builds_without_solving(script, capsys):
    problem = runpy.run_path(str(script))["build"]()
    assert isinstance(problem, cp.Problem)
    assert problem.status is None
    assert not capsys.readouterr().out
