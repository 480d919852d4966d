from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdopt.cli.contradictions import contradictions, likely_classes

BAGS = 6
PARTITIONS = np.array(list(product(*(range(bag + 1) for bag in range(BAGS))))).T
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


@settings(max_examples=100)
@given(st.lists(st.tuples(pair, st.booleans()), min_size=1, max_size=12))
def test_against_every_labelling_with_any_number_of_classes(answers):
    pairs, similar = map(np.array, zip(*answers, strict=True))
    chains = contradictions(pairs.tolist(), similar.tolist(), two_classes=False)
    fewest_wrong = (np.equal(*PARTITIONS[pairs.T]) != similar[:, None]).sum(axis=0).min()
    assert min(fewest_wrong, 1) <= len(chains) <= fewest_wrong
    assert all(np.sum(~similar[chain]) == 1 for chain in chains)


@pytest.mark.parametrize(
    ("shares", "noise", "expected"),
    [
        ([0.5, 0.5], 0.05, 2),
        ([0.8, 0.2], 0.1, 2),
        ([0.8, 0.1, 0.1], 0, 3),
        ([0.34, 0.33, 0.33], 0.05, 3),
        ([0.2] * 5, 0, 5),
    ],
)
def test_more_classes_are_told_from_mistakes(shares, noise, expected):
    rng = np.random.default_rng(0)
    labels, pairs = rng.choice(len(shares), 150, p=shares), rng.integers(150, size=(800, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    similar = (np.equal(*labels[pairs.T]) ^ (rng.random(len(pairs)) < noise)).tolist()
    counts = [len(contradictions(pairs.tolist(), similar, two_classes=two)) for two in (1, 0)]
    assert likely_classes(*counts, similar) == expected
