import pytest

from sdopt.checks import verify
from sdopt.checks.catalogue import CHECKS, select


def test_inputs_depend_on_the_seed_alone():
    assert verify("eq-9") == verify("proposition-2", "EQ_9")[1:]
    assert verify("eq-9") != verify("eq-9", seed=1)


def test_groups_cover_every_check_once():
    assert select("bags", "clustering", "corrections") == select() == list(CHECKS.values())


@pytest.mark.parametrize(
    ("names", "options", "error", "message"),
    [
        (["eq9"], {}, ValueError, "Did you mean eq-9"),
        ([["eq-9"]], {}, TypeError, "as a string"),
        (["eq-9"], {"trials": 0}, ValueError, "trials must be at least 1"),
        (["eq-9"], {"seed": -1}, ValueError, "seed must be at least 0"),
    ],
)
def test_bad_arguments(names, options, error, message):
    with pytest.raises(error, match=message):
        verify(*names, **options)
