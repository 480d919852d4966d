import platform
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from sdopt import bench
from tests.bench.support import ONCE, hung_processes_are_gone, rogue, wait_for

distributed = pytest.importorskip("distributed", reason="the extra `dask` is not installed")
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
LOCAL["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def test_a_lost_workers_solve_goes_to_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    solvers = [rogue("HangsOnce"), "structured", "scs", "clarabel"]
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster,
        ThreadPoolExecutor(1) as background,
    ):
        arguments = {"out": "out", "solvers": solvers, "scheduler": cluster.scheduler_address}
        running = background.submit(bench.run, "gmmc-digits-10", **arguments, **ONCE)
        wait_for(lambda: (tmp_path / "hung.txt").exists() or running.done())
        solve = psutil.Process(int((tmp_path / "hung.txt").read_text().split()[0]))
        workers = {nanny.pid: nanny for nanny in cluster.workers.values()}
        (lost,) = (process for process in solve.parents() if process.pid in workers)
        lost.kill()
        rows = running.result(timeout=180)
        wait_for(lambda: hung_processes_are_gone(tmp_path))
        assert not any(psutil.Process(n.pid).children() for n in workers.values() if n.pid)

    assert sorted(rows["solver"]) == sorted(solvers)
    assert set(rows["status"]) == {"solved"}
    assert set(rows["machine"]) == {platform.node()}
    assert set(rows["worker"]) <= {"0", "1"}


def test_a_cluster_without_workers_is_refused(tmp_path):
    with (
        distributed.LocalCluster(n_workers=0, **LOCAL) as cluster,
        pytest.raises(ConnectionError, match="dask worker"),
    ):
        bench.run("quick", out=tmp_path / "out", scheduler=cluster.scheduler_address)
    assert not (tmp_path / "out").exists()
