import math

import pytest
import sympy as sp

from sdopt.checks import verify
from sdopt.checks._catalogue import CHECKS, select
from sdopt.checks._check import Check
from sdopt.checks._step import as_printed, at_most, equal, proved

g = sp.Symbol("g", real=True)


@pytest.mark.parametrize(
    ("left", "right", "true"),
    [
        ((g + 1) ** 2, g**2 + 2 * g + 1, True),
        ((g + 1) ** 2, g**2 + 1, False),
        (sp.Max(g, 0) - sp.Max(-g, 0), g, True),
        (sp.Max(0, 1 - g) - sp.Max(0, 1 + g), -2 * g, False),  # true only between the kinks
        (sp.Piecewise((1, sp.Eq(g, 2)), (0, True)), 0, False),  # false at one point
        (sp.log(1 + sp.exp(g)), g, False),
    ],
)
def test_only_identities_are_proved(left, right, true):
    assert proved("", left, right).passed is true


def test_arrays_show_their_worst_entry():
    step = at_most("a ≤ b", [1, 5, 3], [2, 4, 2.9])
    assert (step.left, step.right, step.residual, step.passed) == (5, 4, 0.2, False)
    assert "FAILED" in str(step) and "5 > 4" in str(step)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_side_that_is_no_number_neither_holds_nor_refutes(bad):
    for step in equal("", [0, bad], 0), at_most("", [0, bad], 0):
        assert not step.passed
        assert not as_printed(step).passed


def test_a_printed_form_that_holds_fails_the_check():
    assert as_printed(equal("", 1, 2)).passed
    assert not as_printed(equal("", 1, 1 + 1e-5)).passed


def test_one_bad_trial_is_the_one_reported():
    values = iter([0.0, math.nan, 1e-12])
    report = Check("x", "", "", drawn=lambda _: [equal("", next(values), 0)], trials=3).run()
    assert not report.passed and math.isnan(report.steps[0].left)


def test_an_exception_fails_the_check_and_keeps_its_steps():
    def steps():
        yield equal("fine", 1, 1)
        raise ZeroDivisionError("oops")

    report = Check("x", "", "", steps).run()
    assert (report.passed, len(report.steps)) == (False, 1)
    assert "ZeroDivisionError: oops" in str(report)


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
