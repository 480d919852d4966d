"""Eq. 5 of Feng et al. carried over to any weak labels, for every combination of them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from sdopt import weak_supervision
from sdopt._base.arrays import Array
from sdopt.bags.supervision import Supervision
from sdopt.checks.check import Check
from sdopt.checks.draw import Draw
from sdopt.checks.sd.reference import PAPER, Population, Sample, pair_probability, paper_loss
from sdopt.checks.sd.risk import CONVEX_LOSSES
from sdopt.checks.step import Step, at_most, equal, proved

KINDS = ("similar", "dissimilar", "unlabelled", "positive", "negative", "set")
COMBINATIONS = [each for k in range(1, 7) for each in itertools.combinations(KINDS, k)]


def prove_weak_labels() -> Iterator[Step]:
    theta, pi, pi_, even_p, even_n, odd_p, odd_n = sp.symbols("θ π π' E₊ E₋ O₊ O₋")
    a, a_, b, b_ = sp.symbols("a a' b b'")
    conditions = [a + a_ - 1, a * pi + a_ * pi_ - theta]
    conditions += [b + b_ - (2 * theta - 1), b * pi + b_ * pi_ - theta]
    weights = sp.solve(conditions, [a, a_, b, b_])
    mean = sum(
        weights[a_k] * (share * even_p + (1 - share) * even_n)
        + weights[b_k] * (share * odd_p + (1 - share) * odd_n)
        for a_k, b_k, share in ((a, b, pi), (a_, b_, pi_))
    )
    yield proved(
        "With E± and O± each class's mean of the loss's even and odd part, two groups give R",
        mean,
        theta * (even_p + odd_p) + (1 - theta) * (even_n - odd_n),
    )
    theta_s = pair_probability(1, theta)
    of_pairs = {pi: theta**2 / theta_s, pi_: sp.Rational(1, 2)}
    yield proved("For pairs, a is Eq. 5's θ_S", weights[a].subs(of_pairs), theta_s)
    yield proved("And b is θ_S/(2θ - 1)", weights[b].subs(of_pairs), theta_s / (2 * theta - 1))


def every_combination(draw: Draw) -> Iterator[Step]:
    population, share = Population.drawn(draw, 2), draw.number(0, 1)
    theta, g, loss = population.theta, draw.numbers(-3, 3, 2), paper_loss("hinge")
    shares = (theta**2 / pair_probability(1, theta), 0.5, theta, 1.0, 0.0, share)
    for kinds in COMBINATIONS:
        own = np.round([shares[KINDS.index(kind)] - theta for kind in kinds], 12)
        samples = [
            (chance, Supervision.checked(2, **arguments))
            for chance, arguments in _samples(population, share, kinds)
        ]
        refused = samples[0][1].obstacle(theta) is not None
        yield equal(
            "It is refused exactly if the groups' shares are all equal, or all on one side of θ",
            refused,
            own.min() == own.max() or not own.min() <= 0 <= own.max(),
        )
        if not refused:
            c, b = np.sum(
                [chance * np.array(each.weights(theta, 2)) for chance, each in samples], 0
            )
            mean = ((c + b) @ loss(g, 1) + (c - b) @ loss(g, -1)) / 2
            yield equal(f"E R̂ = R, from {len(kinds)} kinds", mean, population.risk(loss, g))
            yield at_most("No weight on the even part is negative", 0, c.min())
    yield from _factory(Sample.drawn(draw), draw.numbers(-2, 2, 3))


def _factory(sample: Sample, direction: Array) -> Iterator[Step]:
    w, theta = direction[: sample.Phi.shape[1]], sample.theta
    g, rest = sample.Phi @ w, np.arange(1, len(sample.Phi))
    for name in CONVEX_LOSSES:
        loss, build = paper_loss(name), partial(weak_supervision, prior=theta, lam=1, loss=name)
        f = build(sample.Phi, pairs=sample.pairs, similar=sample.z)
        f.parts["w"].value = w
        yield equal(
            f"On pairs it is Eq. 5, {name} loss", f.parts["risk"].value, sample.risk(name, w)
        )
        f = build(sample.Phi, labeled=([0], [1]), unlabeled=rest)
        f.parts["w"].value = w
        yield equal(
            f"On positive and unlabelled bags it is θ·Ê_P[ℓ₊ - ℓ₋] + Ê_U[ℓ₋], {name} loss",
            f.parts["risk"].value,
            theta * (loss(g[0], 1) - loss(g[0], -1)) + loss(g[rest], -1).mean(),
        )


def _samples(
    population: Population, share: float, kinds: Sequence[str]
) -> Iterator[tuple[float, dict[str, Any]]]:
    """Every sample with one draw of each kind: its chance, and the factory's arguments."""
    densities = {
        "similar": population.pair_density(1),
        "dissimilar": population.pair_density(-1),
        "unlabelled": population.joint(1) + population.joint(-1),
        "positive": population.positive,
        "negative": population.negative,
        "set": share * population.positive + (1 - share) * population.negative,
    }
    for outcome in itertools.product(*(np.ndenumerate(densities[kind]) for kind in kinds)):
        drawn = {kind: rows for kind, (rows, _) in zip(kinds, outcome, strict=True)}
        paired = [kind for kind in kinds if kind.endswith("similar")]
        named = [kind for kind in kinds if kind in ("positive", "negative")]
        arguments = {
            "pairs": [drawn[kind] for kind in paired],
            "similar": [kind == "similar" for kind in paired],
            "unlabeled": drawn.get("unlabelled"),
            "labeled": ([drawn[kind][0] for kind in named], [kind == "positive" for kind in named]),
            "proportions": [(drawn["set"], share)] if "set" in drawn else None,
        }
        yield math.prod(chance for _, chance in outcome), arguments


CHECKS: tuple[Check, ...] = (
    Check(
        "weak-labels",
        f"{PAPER}, Eq. 5, generalised",
        "The risk of weak_supervision is unbiased for every combination of similar pairs, "
        "dissimilar pairs, unlabelled bags, labels of either class and sets of known share that "
        "it accepts.",
        prove_weak_labels,
        every_combination,
        trials=3,
    ),
)
