import pytest

from tests.stress.run import case


# In case 1320 the low-rank method passes through γ = 0.
@pytest.mark.parametrize("seed", [*range(80), 1320])
def test_a_hard_case_ends_certified_honest_or_refused(seed):
    _, outcome = case(seed)
    assert outcome in ("optimal", "inaccurate", "refused", "read", "read exactly")
