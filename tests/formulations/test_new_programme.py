"""A new programme needs nothing but its own file, as examples/new_formulation.py shows."""

import highspy
import numpy as np
import pytest

import sdopt
from examples import new_formulation as simplex

OPTIMUM = (0.2**2 + 0.2**2 + 1) / 2


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs", "lmi"])
def test_it_is_solved_and_certified(solver):
    result = sdopt.solve(f := simplex.build(), solver)
    assert (result.status, result.certified) == ("optimal", True)
    assert result.lower <= OPTIMUM <= result.upper
    np.testing.assert_allclose(f.x.value, [0.7, 0.3, 0], atol=1e-3)
    assert f.total.dual_value == pytest.approx(0.2, abs=1e-3)


def test_it_composes():
    f = simplex.build()
    result = sdopt.solve(sdopt.compose(f, constraints=[f.x <= 0.6]))
    assert result.status == "optimal"
    np.testing.assert_allclose(result[f.x], [0.6, 0.4, 0], atol=1e-6)


def test_it_is_exported(tmp_path):
    sdopt.export(simplex.build(), tmp_path / "simplex.mps")
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "simplex.mps"))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(OPTIMUM)


def test_it_is_benchmarked(tmp_path):
    rows = sdopt.bench.run(simplex.__file__, out=tmp_path, solvers=["structured", "scs"], repeats=1)
    assert set(rows["status"]) == {"solved"} and rows["certified"].all()
