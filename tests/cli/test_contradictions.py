from collections import Counter
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from sdopt.cli.contradictions import contradictions

BAGS = 6
pair = st.lists(st.integers(0, BAGS - 1), min_size=2, max_size=2, unique=True)


@settings(max_examples=150)
@given(st.lists(st.tuples(pair, st.booleans()), min_size=1, max_size=12))
def test_against_every_labelling(answers):
    pairs, similar = zip(*answers, strict=True)
    chains = contradictions(pairs, similar)
    fewest_wrong = min(
        sum((labels[a] == labels[b]) != alike for (a, b), alike in answers)
        for labels in product((0, 1), repeat=BAGS)
    )
    assert min(fewest_wrong, 1) <= len(chains) <= fewest_wrong
    used = [answer for chain in chains for answer in chain]
    assert len(used) == len(set(used))
    for chain in chains:
        assert set(Counter(bag for answer in chain for bag in pairs[answer]).values()) == {2}
        assert sum(not similar[answer] for answer in chain) % 2 == 1
