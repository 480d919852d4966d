import pytest

from tests.stress.run import case


@pytest.mark.parametrize("seed", range(80))
def test_a_hard_case_ends_certified_honest_or_refused(seed):
    _, outcome = case(seed)
    assert outcome in ("optimal", "inaccurate", "refused", "read", "read exactly")
