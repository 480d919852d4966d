"""From labels to pairs: Proposition 1, Eq. 5, Eq. 6 and the prior of Feng et al."""

import itertools
from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy.stats import binom

from sdopt import sd_risk
from sdopt.bags import LOSSES, estimate_prior
from sdopt.bags.pairs import pair_shares
from sdopt.checks.check import Check
from sdopt.checks.draw import Draw
from sdopt.checks.sd.reference import (
    FORMULAS,
    PAPER,
    Population,
    Sample,
    corrected_loss,
    pair_probability,
    paper_loss,
    shortcut,
    symbolic_loss,
)
from sdopt.checks.step import Step, as_printed, at_most, counterexample, equal, proved

CONVEX_LOSSES = tuple(name for name, loss in LOSSES.items() if loss.convex_risk)


def prove_proposition_1() -> Iterator[Step]:
    theta, plus, minus = sp.symbols("θ p₊ p₋")
    losses = {1: sp.Symbol("ℓ₊"), -1: sp.Symbol("ℓ₋")}
    similar, dissimilar = (corrected_loss(lambda _, y: losses[y], None, z, theta) for z in (1, -1))
    yield proved(
        "With ℓ± = ℓ(g, ±1): θ_S·p_S·L(g, +1) + θ_D·p_D·L(g, -1) = Σ_y p(X, y)·ℓ(g, y)",
        (theta**2 * plus + (1 - theta) ** 2 * minus) * similar
        + theta * (1 - theta) * (plus + minus) * dissimilar,
        theta * plus * losses[1] + (1 - theta) * minus * losses[-1],
    )


def proposition_1(draw: Draw) -> Iterator[Step]:
    size = draw.choice(range(2, 7))
    population, g = Population.drawn(draw, size), draw.numbers(-3, 3, size)
    theta = population.theta
    for name in FORMULAS:
        on_pairs = 0.0
        for z, weight in zip((1, -1), pair_shares(theta), strict=True):
            L = corrected_loss(lambda g, y: LOSSES[name].value(y * g), g, z, theta)  # noqa: B023
            on_pairs += weight * np.sum(population.pair_density(z) * np.add.outer(L, L) / 2)
        yield equal(f"R_SD = R, {name} loss", on_pairs, population.risk(paper_loss(name), g))


def unbiased(draw: Draw) -> Iterator[Step]:
    z = np.array(draw.choice([(1, -1, 1), (1, -1, -1), (1, -1)]))
    size = 5 - len(z)  # keeps the number of samples below a hundred
    population, g = Population.drawn(draw, size), draw.numbers(-3, 3, size)
    samples = list(population.samples(z))
    for name in FORMULAS:
        mean = sum(
            chance * sd_risk(g, pairs, z, loss=name, prior=population.theta)
            for chance, pairs in samples
        )
        yield equal(f"E sd_risk = R, {name} loss", mean, population.risk(paper_loss(name), g))


def prove_eq_6() -> Iterator[Step]:
    theta, g, ell = sp.Symbol("θ"), sp.Symbol("g", real=True), sp.Function("ℓ")
    for z in (1, -1):
        yield proved(
            f"For z = {z:+d}, the sides of Eq. 6 differ by a multiple of ℓ(g, +1) - ℓ(g, -1) + g",
            corrected_loss(ell, g, z, theta) - shortcut(ell, g, z, theta),
            z * (1 - theta) / (2 * theta - 1) * (ell(g, 1) - ell(g, -1) + g),
        )
    for name in CONVEX_LOSSES:
        loss = symbolic_loss(name)
        yield proved(f"The {name} loss meets the condition", loss(g, 1) - loss(g, -1), -g)
    for name, other in LOSSES.items():
        if not other.convex_risk:
            odd = other.value(2) - other.value(-2)
            yield counterexample(equal(f"The {name} loss meets it at g = 2", odd, -2))

    def hinge_risk(g: float) -> float:
        return float(sd_risk([g, g, 0, 0], [(0, 1), (2, 3)], [1, -1], loss="hinge", prior=0.7))

    yield counterexample(
        at_most(
            "At θ = 0.7 the hinge risk is convex in a pair's score: R(-1) ≤ (R(-2) + R(0))/2",
            hinge_risk(-1),
            (hinge_risk(-2) + hinge_risk(0)) / 2,
        )
    )


def eq_6(draw: Draw) -> Iterator[Step]:
    sample = Sample.drawn(draw)
    u, v = draw.numbers(-2, 2, 2, sample.Phi.shape[1])
    for name in CONVEX_LOSSES:
        at_u, between, at_v = (
            sd_risk(sample.Phi @ w, sample.pairs, sample.z, loss=name, prior=sample.theta)
            for w in (u, (u + v) / 2, v)
        )
        yield equal(f"sd_risk = Eq. 7, {name} loss", at_u, sample.risk(name, u, shortcut))
        yield at_most(f"sd_risk lies below its chords, {name} loss", between, (at_u + at_v) / 2)


def prove_prior() -> Iterator[Step]:
    theta = sp.Symbol("θ")
    yield proved("2θ_S - 1 is a square", 2 * pair_probability(1, theta) - 1, (2 * theta - 1) ** 2)
    yield as_printed(
        at_most("√(θ_S - 1) is real at θ = 0.7: 0 ≤ θ_S - 1", 0, pair_probability(1, 0.7) - 1)
    )
    counts = np.arange(1, 600)
    refused = [not _has_estimate(similar, 600 - similar) for similar in counts.tolist()]
    yield equal(
        "At θ = 0.6 with 600 pairs, P(estimate_prior has no answer) = P(N_S ≤ N_D)",
        binom.pmf(counts, 600, pair_probability(1, 0.6)) @ refused,
        binom.cdf(300, 600, pair_probability(1, 0.6)),
    )


def _has_estimate(similar: int, dissimilar: int) -> bool:
    try:
        estimate_prior(np.repeat([1, -1], [similar, dissimilar]))
    except ValueError:
        return False
    return True


def prior(draw: Draw) -> Iterator[Step]:
    rare = draw.choice(range(1, 10))
    labels = draw.choice((1, -1)) * np.repeat([1, -1], [rare, rare + draw.choice(range(1, 10))])
    theta = float(np.mean(labels == 1))
    answers = [y == other for y, other in itertools.product(labels, repeat=2)]
    yield equal(
        "On all pairs of a population, estimate_prior = max(θ, 1 - θ)",
        estimate_prior(answers),
        max(theta, 1 - theta),
    )
    sample = Sample.drawn(draw)
    w = draw.numbers(-2, 2, sample.Phi.shape[1])
    yield equal(
        "Pairs cannot name the classes: sd_risk of -g at 1 - θ = Eq. 5 of g at θ",
        sd_risk(-sample.Phi @ w, sample.pairs, sample.z, loss="hinge", prior=1 - sample.theta),
        sample.risk("hinge", w),
    )


CHECKS: tuple[Check, ...] = (
    Check(
        "proposition-1",
        f"{PAPER}, Proposition 1",
        "For any loss and any prior but ½, the classification risk is an expectation over similar "
        "and dissimilar pairs.",
        prove_proposition_1,
        proposition_1,
        trials=30,
    ),
    Check(
        "eq-5",
        f"{PAPER}, Eq. 5",
        "The risk on pairs is unbiased: its mean over every possible sample is the true risk.",
        drawn=unbiased,
    ),
    Check(
        "eq-6",
        f"{PAPER}, Eq. 6",
        "L(g, z) = ℓ(g, z) - (1 - θ)/(2θ - 1)·zg exactly when ℓ(g, +1) - ℓ(g, -1) = -g. A convex "
        "loss then has a convex risk, which the hinge has not.",
        prove_eq_6,
        eq_6,
        trials=20,
    ),
    Check(
        "prior",
        f"{PAPER}, Section 5",
        "θ = (1 + √(2θ_S - 1))/2 is the share of the larger class. A sample may not define it.",
        prove_prior,
        prior,
        trials=20,
        is_correction=True,
    ),
)
