from types import SimpleNamespace

import pytest

import sdopt
from benchmarks import target_peers, targets
from sdopt import bench


def case(time, status="solved"):
    figures = {"time": time, "solve_time": time and time / 2, "time_limit": 100.0}
    return SimpleNamespace(status=status, solved=status == "solved", **figures)


@pytest.mark.parametrize(
    ("matches", "verdict", "measured"),
    [
        ([(case(1.0), case(4.0)), (case(1.0), case(100.0))], "met", "20.0 ×"),
        ([(case(1.0), case(9.0))], "missed", "9.0 ×"),
        ([(case(2.0), case(None, "timeout"))], "met", "≥ 50.0 ×"),
        ([(case(1.0), case(99.0)), (case(1.0, "inaccurate"), case(99.0))], "no figure", "–"),
    ],
)
def test_a_ratio_needs_our_certificate(matches, verdict, measured):
    card = targets.Scorecard(None, None, 1, False)
    card.faster("work", 10, matches)
    assert card.lines[0][1:4] == [verdict, "≥ 10 ×", measured]


def test_equation_10_has_the_optimum_of_the_double_hinge():
    pytest.importorskip("cvxopt")
    result = sdopt.solve(bench.build("hinge-digits-30", form="literal"), target_peers.Equation10())
    assert result.status == "optimal"
    assert result.value == pytest.approx(sdopt.solve(bench.build("hinge-digits-30")).value, 1e-5)


def test_a_group_runs_and_then_resumes_without_solving(tmp_path, capsys):
    targets.main(["family", "--small", "--out", str(tmp_path)])
    first = capsys.readouterr()
    assert "| gmmc-digits-30: peak memory | met |" in first.out
    targets.main(["family", "--small", "--out", str(tmp_path)])
    assert capsys.readouterr() == (first.out, "")
