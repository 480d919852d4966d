import os
import time

import psutil
import pytest
from cvxpy.reductions.solvers.conic_solvers.scs_conif import SCS

import sdopt
from sdopt._base.processes import CAN_FORK
from tests.solving.composed_models import bounded_gmmc, kernel

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="solvers are isolated on Linux only")


class Misbehaving(SCS):
    """A solver that sdopt knows no clock for."""

    def __init__(self, mischief):
        self.mischief = mischief

    def name(self):
        return "MISBEHAVING"

    def solve_via_data(self, data, warm_start, verbose, solver_opts, solver_cache=None):
        self.mischief()
        return super().solve_via_data(data, False, False, {"eps": 1e-9})


def test_a_solver_without_a_clock_is_stopped():
    before = psutil.Process().children()
    with pytest.warns(UserWarning, match="'limit'"):
        result = sdopt.solve(bounded_gmmc(), Misbehaving(lambda: time.sleep(600)), time_limit=0.1)
    assert result.status == "limit"
    assert psutil.Process().children() == before


def test_a_solver_that_exits_is_an_error():
    with pytest.raises(sdopt.SolveError, match="ended its process"):
        sdopt.solve(bounded_gmmc(), Misbehaving(lambda: os._exit(0)), time_limit=60)


@pytest.mark.parametrize("verbose", [False, True])
def test_its_output_is_shown_only_when_asked_for(verbose, capfd):
    solver = Misbehaving(lambda: os.write(1, b"from C"))
    assert sdopt.solve(bounded_gmmc(), solver, time_limit=60, verbose=verbose).status == "optimal"
    assert ("from C" in capfd.readouterr().out) == verbose


@pytest.mark.filterwarnings("ignore:SDPA ended")
def test_sdpa_on_badly_scaled_data_is_silent_and_survivable(capfd):
    pytest.importorskip("sdpap")
    f = sdopt.gmmc(1e6 * kernel(12), operator="laplacian")
    try:
        result = sdopt.solve(f, "sdpa")
    except sdopt.SolveError as error:
        assert "SDPA failed" in str(error)
    else:
        assert result.lower <= sdopt.solve(f).upper
    assert capfd.readouterr().out == ""
