import numpy as np
import pytest
import scipy.sparse as sp

from sdopt.algorithms.budget import Budget
from sdopt.algorithms.low_rank import unit_diagonal
from sdopt.algorithms.low_rank.unit_diagonal import solve_unit_diagonal


def scattered(n, density, weights=np.ones):
    return sp.random_array((n, n), density=density, rng=0, data_sampler=lambda size: weights(size))


def cycle(n):
    return sp.eye_array(n, k=1) + sp.eye_array(n, k=1 - n)


def signed(size):
    return np.random.default_rng(0).standard_normal(size)


HALVES = {
    "one node": sp.eye_array(1),
    "one edge": sp.eye_array(2, k=1),
    "no edge": sp.eye_array(5),
    "isolated nodes": scattered(200, 0.004),
    "long cycle": cycle(401),
    "complete": np.ones((30, 30)),
    "dense": scattered(80, 1.0, signed),
    "many colours": sp.block_diag([signed((45, 45)), cycle(200)]),
    "uneven weights": scattered(150, 0.02, lambda size: 10 ** (2 * signed(size))),
    "tiny": 1e-180 * scattered(60, 0.05),
    "huge": 1e180 * scattered(60, 0.05),
    "an optimum of 0": sp.eye_array(40) - cycle(40),
}


def checked(half, budget):
    """The certificate, once its points are seen to be feasible and to have its objectives."""
    C = sp.csr_array(half + half.T)
    found = solve_unit_diagonal(C, 0.0, budget)
    V, y, size = found.point["V"], found.point["y"], abs(C).max()
    np.testing.assert_allclose((V**2).sum(axis=1), 1, rtol=1e-14)
    assert np.linalg.eigvalsh((C.toarray() - np.diag(y)) / size)[0] >= -1e-14
    np.testing.assert_allclose(found.objectives, [y.sum(), np.vdot(V, C @ V)], atol=1e-11 * size)
    return found


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("name", HALVES)
def test_the_gap_is_closed_and_proved(name, tol):
    found = checked(HALVES[name], Budget(tol))
    assert found.proven and found.gap <= tol


def test_an_odd_cycle_has_its_known_optimum():
    found = checked(cycle(9), Budget())
    assert found.lower <= -18 * np.cos(np.pi / 9) <= found.upper


@pytest.mark.parametrize("name", ["dense", "long cycle"])
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-9}, {"tol": 1e-17}])
def test_bounds_hold_where_the_tolerance_is_out_of_reach(name, limit):
    assert checked(HALVES[name], budget := Budget(**limit)).gap > budget.tol


def test_too_few_columns_are_made_more(monkeypatch):
    monkeypatch.setattr(unit_diagonal, "_MOST_COLUMNS_AT_FIRST", 2)
    found = checked(scattered(150, 0.05), Budget())
    assert found.gap <= 1e-6 and found.point["V"].shape[1] > 3
