"""Limits of time and memory, and interruptions."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import sdopt
from sdopt.algorithms.budget import Budget
from sdopt.solving.backends import cvxpy_solvers
from tests.digits import digit_kernel

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and ulimit")


def test_a_step_that_cannot_end_in_time_is_not_begun():
    budget = Budget(time_limit=60)
    next(budget.paced([0], flops=1e6))
    assert not budget.spent
    next(budget.paced([0], flops=1e15))
    assert budget.spent


@pytest.mark.parametrize("solver", ["structured", "lmi", "clarabel", "scs"])
@pytest.mark.parametrize("factory", [sdopt.gmmc, sdopt.mmc])
def test_with_no_time_at_all_the_bounds_still_hold(factory, solver):
    f = factory(digit_kernel(20))
    optimum = sdopt.solve(f).value
    with pytest.warns(UserWarning, match="'limit'"):
        result = sdopt.solve(f, solver, time_limit=1e-7)
    assert result.certified and result.lower <= optimum <= result.upper


@on_linux
def test_clarabel_is_watched_from_outside_only_if_its_steps_are_long(monkeypatch):
    watched, run_isolated = [], cvxpy_solvers.run_isolated
    monkeypatch.setattr(
        cvxpy_solvers, "run_isolated", lambda *a: (watched.append(1), run_isolated(*a))[1]
    )
    f = sdopt.gmmc(digit_kernel(20))
    assert sdopt.solve(f, "clarabel", time_limit=600).status == "optimal" and not watched
    monkeypatch.setattr(cvxpy_solvers, "FLOPS_PER_SECOND", 1)
    assert sdopt.solve(f, "clarabel", time_limit=600).status == "optimal" and watched


@on_linux
def test_ctrl_c_inside_scs_is_a_keyboard_interrupt(monkeypatch):
    import scs

    def solve(*arguments, solve=scs.SCS.solve, **keywords):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        return solve(*arguments, **keywords)

    monkeypatch.setattr(scs.SCS, "solve", solve)
    endless = {"eps_abs": 1e-300, "eps_rel": 1e-300, "max_iters": 10**9}
    with pytest.raises(KeyboardInterrupt):
        sdopt.solve(sdopt.gmmc(digit_kernel(30)), "scs", options=endless)


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "sdopt.gmmc(K(7000))",
        "sdopt.gmmc(K(7000), operator='laplacian')",
        "sdopt.mmc(K(7000))",
        "sdopt.kernel_learning([K(4000)] * 10)",
    ],
)
def test_too_large_a_kernel_is_refused_with_the_estimate(call):
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))\n"
        "import numpy as np, sdopt\n"
        "K = lambda n: np.broadcast_to(1.0, (n, n))\n"
        f"{call}"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "GB of memory" in ended.stderr.splitlines()[-1]
