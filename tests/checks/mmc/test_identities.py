from sdopt.checks.catalogue import MMC
from tests.checks import identities


@identities.each([check for check in MMC if check.drawn])
def test_identity_holds_on_drawn_inputs(check):
    identities.assert_holds_on_drawn_inputs(check)


@identities.each([check for check in MMC if check.fixed])
def test_proofs_and_examples(check):
    identities.assert_proofs_and_examples_pass(check)
