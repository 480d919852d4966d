import contextlib
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest

import sdopt
from sdopt import bench
from sdopt.bench import launcher
from sdopt.bench.results import STAGES
from tests.bench.rogues import Honest
from tests.bench.support import ONCE, ROGUES, hung_processes_are_gone, rogue, wait_for

NAMES = "Raises Aborts Exits Quits Hangs Hoards Holds Forks Lies Forgets Honest".split()  # noqa: SIM905
SMALL, LARGE = "gmmc-digits-10", "gmmc-digits-14"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mixed")


@pytest.fixture(scope="module")
def rows(folder):
    with contextlib.chdir(folder):
        table = bench.run(
            [LARGE, SMALL],
            out="out",
            solvers=[*map(rogue, NAMES), "Structured", "SCS", "mosek"],
            time_limit=4,
            memory_limit=0.8,
            **ONCE,
        )
    table["solver"] = table["solver"].str.removeprefix(rogue(""))
    return table.set_index(["instance", "solver"])


@pytest.mark.parametrize(
    ("solver", "status", "message"),
    [
        ("Raises", "error", "ZeroDivisionError: pivot was zero"),
        ("Aborts", "crash", "last words"),
        ("Exits", "crash", "status 0 in the stage solve"),
        ("Quits", "crash", "status 0 in the stage solve"),
        ("Hangs", "timeout", "Stopped after"),
        ("Hoards", "memory", ""),
        ("Forgets", "error", "must return an sdopt.Answer"),
        ("Honest", "solved", ""),
        ("structured", "solved", ""),
        ("scs", "solved", ""),
    ],
)
def test_each_failure_is_a_row_and_the_others_run(rows, solver, status, message):
    assert rows.loc[(SMALL, solver), "status"] == status
    assert message in rows.loc[(SMALL, solver), "message"]


def test_a_hung_solver_is_ended_with_all_that_it_started(rows, folder):
    assert hung_processes_are_gone(folder)


def test_a_larger_size_is_abandoned_after_a_limit_but_not_after_an_error(rows):
    statuses = rows.loc[LARGE, "status"][["Hangs", "Hoards", "Raises"]]
    assert statuses.tolist() == ["abandoned", "abandoned", "error"]


def test_success_is_decided_by_the_certificate(rows):
    liar = rows.loc[(SMALL, "Lies")]
    assert (liar["claim"], liar["status"]) == ("optimal", "inaccurate")
    assert liar["lower"] <= rows.loc[(SMALL, "structured"), "value"] <= liar["upper"]


def test_mosek_without_a_licence_is_skipped_with_the_reason(rows):
    obstacle = sdopt.solvers()["MOSEK"]
    mosek = rows.loc[(SMALL, "mosek")]
    assert mosek["status"] == ("skipped" if obstacle else "solved")
    assert (obstacle or "") in mosek["message"]


def test_the_stages_are_timed_apart_within_the_wall_time(rows):
    solved = rows[rows["status"] == "solved"]
    stages = solved[[f"{stage}_time" for stage in STAGES]]
    assert (stages >= 0).all(axis=None)
    assert (stages.sum(axis=1) <= solved["wall_time"]).all()
    counted = solved["build_time"] + solved["compile_time"] + solved["solve_time"]
    assert solved["time"].to_numpy() == pytest.approx(counted.to_numpy())
    assert solved.loc[(SMALL, "scs"), "compile_time"] > 0


def test_a_short_peak_of_memory_is_seen_and_not_inherited(rows):
    growth = (rows["peak_memory"] - rows["base_memory"])[SMALL]
    assert 75e6 < growth["Holds"] < 120e6
    assert growth["Forks"] > 40e6  # a fork counts only those pages of libraries that it touches
    assert growth["Honest"] < 30e6


def test_each_solve_has_its_own_process_and_one_thread(rows):
    told = [rows.loc[(name, "Honest"), "method"].split() for name in (SMALL, LARGE)]
    assert len({told[0][0], told[1][0], str(os.getpid())}) == 3
    assert told[0][1:] == ["1", "1"]


def test_rows_name_their_machine_and_versions(rows, folder):
    honest = rows.loc[(SMALL, "Honest")]
    assert (honest["solver_name"], honest["solver_version"]) == (Honest.name, "7.1")
    (machine,) = json.loads((folder / "out" / "machines.json").read_text())["machines"]
    assert honest["machine"] == machine["machine"] == platform.node()
    assert machine["versions"]["python"] == platform.python_version()


def test_a_run_under_other_limits_is_not_mixed_in(rows, folder):
    before = (folder / "out" / "results.csv").read_bytes()
    with pytest.raises(ValueError, match=r"time_limit 4.*another --out"):
        bench.run(SMALL, out=folder / "out", time_limit=9)
    assert (folder / "out" / "results.csv").read_bytes() == before


def test_tiers_forms_repeats_and_scripts_on_two_cores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(
        "import sdopt, cvxpy as cp\n"
        "def build():\n"
        "    f = sdopt.bench.build('squared-gauss-20')\n"
        "    return sdopt.compose(f, penalty=cp.norm1(f.w))\n"
    )
    options = {"solvers": ["structured", "clarabel"], "tolerances": [1e-3, 1e-6], "repeats": 2}
    rows = bench.run([SMALL, "model.py"], out="out", jobs=2, **options)
    solved = rows[rows["status"] == "solved"]
    assert solved.groupby(["instance", "solver", "form"]).size().to_dict() == {
        (SMALL, "structured", "best"): 4,
        (SMALL, "clarabel", "best"): 4,
        (SMALL, "clarabel", "literal"): 4,
        ("model.py", "clarabel", "best"): 4,
    }
    assert (solved["gap"] <= solved["tolerance"]).all()
    assert rows.drop(solved.index)["status"].tolist() == ["skipped"] * 2


def test_clarabel_too_large_is_a_row_in_a_fresh_interpreter_too(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "START_METHOD", "spawn")
    (row,) = bench.run("gmmc-digits-351", out=tmp_path, solvers="clarabel", **ONCE).itertuples()
    assert row.status == "memory"
    assert "memory allocation of" in row.message


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_keeps_the_finished_rows_and_the_same_command_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROGUES, "mymodule.py")
    solvers = ["structured", "mymodule:HangsOnce", "scs"]
    command = [sys.executable, "-P", "-m", "sdopt", "bench", SMALL, "--out", "out", "--tol", "1e-6"]
    command += ["--solvers", ",".join(solvers), "--forms", "best", "--repeats", "1"]
    # A shell's background job passes Ctrl-C on as ignored.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        wait_for(lambda: (tmp_path / "hung.txt").exists() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "resumes" in said and "Traceback" not in said
    assert hung_processes_are_gone(tmp_path)
    assert bench.read_results("out")["solver"].tolist() == ["structured"]

    before = (tmp_path / "out" / "results.csv").read_bytes()
    rows = bench.run(SMALL, out="out", solvers=solvers, **ONCE)
    assert rows["status"].tolist() == ["solved"] * 3
    after = (tmp_path / "out" / "results.csv").read_bytes()
    assert after.startswith(before) and after.count(b"\n") == 4


def test_a_process_that_cannot_start_is_no_solvers_crash(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "START_METHOD", "unknown")
    with pytest.raises(ChildProcessError, match="could not start"):
        bench.run(SMALL, out=tmp_path)
    assert bench.read_results(tmp_path).empty


@pytest.mark.parametrize(
    "wrong",
    [
        {"solvers": []},
        {"solvers": ["scss"]},
        {"solvers": [Honest()]},
        {"tolerances": [0]},
        {"forms": ["short"]},
        {"repeats": 0},
        {"jobs": 0},
        {"time_limit": -1},
        {"data": "nowhere"},
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, wrong):
    with pytest.raises((ValueError, TypeError, FileNotFoundError)):
        bench.run("quick", out=tmp_path / "out", **wrong)
    assert not (tmp_path / "out").exists()
