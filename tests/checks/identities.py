"""The steps that `sdopt verify` runs on seeded inputs, here on inputs that Hypothesis draws."""

import warnings

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sdopt.checks.draw import Draw


def each(checks):
    return pytest.mark.parametrize("check", checks, ids=lambda check: check.name)


def drawing_from(data):
    """Hypothesis chooses every entry of every input, so it can shrink each one."""

    def source(count, bound):
        return data.draw(st.lists(st.integers(0, bound - 1), min_size=count, max_size=count))

    return Draw(source)


def assert_all_pass(steps):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        steps = list(steps)
    assert steps
    assert not [str(step) for step in steps if not step.passed]
    return steps


def assert_holds_on_drawn_inputs(check):
    @settings(max_examples=2 * check.trials, suppress_health_check=[HealthCheck.too_slow])
    @given(st.data())
    def holds(data):
        assert_all_pass(check.drawn(drawing_from(data)))

    holds()


def assert_proofs_and_examples_pass(check):
    steps = assert_all_pass(check.fixed())
    if check.is_correction:
        refuted = {step.kind in ("printed", "counterexample") for step in steps}
        assert refuted == {True, False}, "a correction shows the failure and the cure"
