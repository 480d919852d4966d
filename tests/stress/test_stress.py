import pytest

from tests.stress.composed_cases import composed_case
from tests.stress.run import case


# In case 1320 the low-rank method passes through γ = 0.
@pytest.mark.parametrize("seed", [*range(80), 1320])
def test_a_hard_case_ends_certified_honest_or_refused(seed):
    _, outcome = case(seed)
    assert outcome in ("optimal", "inaccurate", "refused", "read", "read exactly")


# The last four need an anchor.
@pytest.mark.parametrize("seed", [*range(120), 751, 802, 866, 960])
def test_a_composed_case_is_certified_unless_a_named_solver_falls_short(seed):
    kind, outcome = composed_case(seed)
    assert outcome in ("optimal, certified", "infeasible") or kind == "other solvers"
