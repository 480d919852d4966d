import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import sdopt
from sdopt._base import threads
from sdopt._base.threads import blas_threads, in_parallel, threaded_blas
from sdopt.algorithms.budget import Budget
from tests.digits import digit_kernel


def counts():
    """The threads of NumPy's and SciPy's BLAS. Some solvers bring one that has no threads."""
    return {pool.num_threads for pool in threads._pools() if "scipy_openblas" in pool.filepath}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, "blas"):
        if not counts():
            pytest.skip("NumPy and SciPy are not built on OpenBLAS")
        yield
        assert counts() == {2}


@pytest.mark.parametrize(("work", "idle", "expected"), [(1e6, 8, 1), (1e12, 8, 2), (1e12, 1, 1)])
def test_threads_are_for_large_work_on_idle_cores(monkeypatch, work, idle, expected):
    monkeypatch.setattr(threads, "_idle_cores", lambda: idle)
    with blas_threads(work):
        assert counts() == {expected}


def test_idle_cores_are_judged_from_recent_readings(monkeypatch):
    # Two cores are free until 1 s, and one after it. The reading at 9 s has no recent forerunner.
    clock, waits = iter([0.0, 0.06, 1.0, 1.5, 9.0, 9.06]), []
    monkeypatch.setattr(threads, "_reading", lambda: (t := next(clock), t + min(t, 1.0)))
    monkeypatch.setattr(threads, "_readings", [])
    monkeypatch.setattr(threads, "cpu_count", lambda: 8)
    monkeypatch.setattr(threads.time, "sleep", waits.append)
    assert [threads._idle_cores() for _ in range(4)] == [2, 2, 1, 1]
    assert waits == pytest.approx([0.05, 0.05])


@pytest.fixture
def idle(monkeypatch):
    monkeypatch.setattr(threads, "_idle_cores", lambda: 8)
    monkeypatch.setattr(threads, "_LARGE", 0)


def test_tasks_run_side_by_side_and_keep_their_order(idle):
    both = threading.Barrier(2, timeout=30)

    def task(item):
        both.wait()
        return in_parallel(abs, [item, -item])

    before = threading.active_count()
    with blas_threads():
        assert in_parallel(task, range(4)) == [[i, i] for i in range(4)]
    assert threading.active_count() == before


def test_a_task_raises_in_the_caller_under_its_error_state(idle):
    with blas_threads(), np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        in_parallel(np.reciprocal, [1.0, 0.0, 2.0])


def test_the_cores_go_to_blas_or_to_the_tasks(idle):
    with blas_threads(), threaded_blas(False):
        with threaded_blas(True):
            assert counts() == {2}
        assert counts() == {1}


def test_two_threads_give_the_answer_of_one(idle):
    f = sdopt.gmmc(digit_kernel(450), operator="laplacian")
    with threadpool_limits(1, "blas"):
        alone = sdopt.solve(f)
    assert sdopt.solve(f).value == pytest.approx(alone.value, rel=1e-6)


def test_an_error_restores_the_setting():
    with pytest.raises(ZeroDivisionError), blas_threads():
        _ = 1 / 0


def test_overlapping_calls_restore_the_setting():
    entered, released = threading.Event(), threading.Event()

    def other():
        with blas_threads():
            entered.set()
            released.wait()

    with blas_threads():
        (thread := threading.Thread(target=other)).start()
        entered.wait()
    released.set()
    thread.join()
    assert counts() == {2}


def bounded(f):
    return sdopt.compose(f, constraints=[f.gamma <= 1])


@pytest.mark.parametrize(
    "run",
    [
        lambda K: sdopt.solve(sdopt.gmmc(K)),
        lambda K: sdopt.solve(sdopt.mmc(K)),
        lambda K: sdopt.solve(bounded(sdopt.gmmc(K))),
        lambda K: bounded(sdopt.gmmc(K)).solve(solver=sdopt.LMISolver()),
        lambda K: sdopt.KernelLearningClustering().fit(K),
    ],
)
def test_our_algorithms_take_their_steps_on_one_thread(monkeypatch, run):
    seen, step = set(), Budget.step
    monkeypatch.setattr(Budget, "step", lambda *a, **k: (seen.update(counts()), step(*a, **k)))
    run(digit_kernel(60))
    assert seen == {1}


def test_a_users_own_solver_keeps_the_users_threads():
    class Own:
        name = "own"

        def solve(self, problem, settings):
            self.seen = counts()
            return sdopt.Answer({"gamma": np.zeros(20)})

    with pytest.warns(UserWarning, match="inaccurate"):
        sdopt.solve(sdopt.gmmc(digit_kernel(20)), own := Own())
    assert own.seen == {2}
