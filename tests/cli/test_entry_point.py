import os
import subprocess
import sys

import pytest

import sdopt
from sdopt.cli import COMMANDS, main


def test_the_demo_certifies_all_five_and_beats_guessing(capsys):
    assert main(["demo"]) == 0
    rows = {
        line.split()[0]: line.split()
        for line in capsys.readouterr().out.splitlines()
        if "%" in line
    }
    for name in ("sd_squared", "sd_double_hinge", "mmc", "gmmc", "kernel_learning"):
        assert rows[name][1] == "optimal"
        assert float(rows[name][-1].rstrip("%")) > 75
    assert float(rows["CLARABEL"][2]) == pytest.approx(float(rows["structured"][2]), rel=1e-5)


def test_solvers_lists_each_back_end(capsys):
    assert main(["solvers"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [*sdopt.solvers()]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_shows_an_example(command, capsys):
    assert main([command, "--help"]) == 0
    assert capsys.readouterr().out.count(f"sdopt {command}") >= 2


@pytest.mark.parametrize("arguments", [["nonesuch"], ["solvers", "--nonesuch"]])
def test_a_mistake_gets_one_line(arguments, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "nonesuch" in line


def test_help_loads_nothing_heavy():
    script = "import sys, sdopt.cli; sdopt.cli.main([]); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.parametrize("arguments", [["demo"], ["fit", "--help"], ["verify", "eq-5"]])
def test_output_survives_a_windows_code_page(arguments):
    ended = subprocess.run(
        [sys.executable, "-m", "sdopt", *arguments],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert ended.returncode == 0 and ended.stdout.decode(), ended.stderr
