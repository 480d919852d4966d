"""The generalisation bound: Theorem 1 of Feng et al., and the bound that replaces it."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import binom

from sdopt import sd_risk
from sdopt._base.arrays import Array
from sdopt.bags import error_bound
from sdopt.checks.check import Check
from sdopt.checks.draw import Draw
from sdopt.checks.sd.reference import (
    PAPER,
    corrected_loss,
    draw_prior,
    pair_probability,
    paper_loss,
)
from sdopt.checks.sd.simulation import simulate_bound
from sdopt.checks.step import Step, as_printed, at_most, equal


def _two_bag_deviations(theta: float, n_similar: int) -> tuple[Array, Array]:
    """Every value of sup |R - R̂| and its probability, for φ(X) = Y and B = 1.

    The bags of a similar pair are then copies, and all dissimilar pairs are alike. For |w| ≤ 1 the
    loss is linear, so the supremum is at w = 1, where R = 0.
    """
    positive = np.arange(n_similar + 1)
    z = np.append(np.ones(n_similar), -1)

    def estimate(k: int) -> float:
        pairs = np.repeat([(0, 0), (1, 1), (0, 1)], [k, n_similar - k, 1], axis=0)
        return float(sd_risk([1, -1], pairs, z, loss="double_hinge", prior=theta))

    chances = binom.pmf(positive, n_similar, theta**2 / pair_probability(1, theta))
    return np.abs([estimate(k) for k in positive.tolist()]), chances


def _printed_bound(theta: float, n_similar: int, n_dissimilar: int, logarithm: float) -> float:
    """Theorem 1 with C_G = C_w·C_φ = 1."""
    terms = (
        theta / math.sqrt(2 * n) + pair_probability(z, theta) * math.sqrt(logarithm / (4 * n))
        for z, n in ((1, n_similar), (-1, n_dissimilar))
    )
    return sum(terms) / (2 * theta - 1)


def theorem_1_as_printed() -> Iterator[Step]:
    theta, n_similar = 0.55, 400
    deviations, chances = _two_bag_deviations(theta, n_similar)

    def failure(bound: float) -> float:
        return float(chances[deviations > bound].sum())

    for reading, n_dissimilar, delta, logarithm in (
        ("log(δ/δ)", 400, 1e-4, 0.0),
        ("log(4/δ)", 10**8, 1e-16, math.log(4e16)),
    ):
        case = f"at θ = {theta}, N_S = {n_similar}, N_D = {n_dissimilar:,} and δ = {delta:g}"
        printed = _printed_bound(theta, n_similar, n_dissimilar, logarithm)
        statement = f"With {reading}, P(the bound fails)/δ ≤ 1 {case}"
        yield as_printed(at_most(statement, failure(printed) / delta, 1))
        bound = error_bound(n_similar, n_dissimilar, prior=theta, score_bound=1, delta=delta)
        yield at_most(f"P(error_bound fails)/δ ≤ 1 {case}", failure(bound) / delta, 1)


def theorem_1(draw: Draw) -> Iterator[Step]:
    theta, B, delta = draw_prior(draw), draw.number(1.5, 4), draw.number(0.001, 0.5)
    n_similar, n_dissimilar = draw.choice(range(1, 60)), draw.choice(range(1, 60))
    g = np.linspace(-B, B, 201)
    assembled = 0.0
    for z, n in ((1, n_similar), (-1, n_dissimilar)):
        L = corrected_loss(paper_loss("double_hinge"), g, z, theta)
        lipschitz = np.abs(np.diff(L) / np.diff(g)).max()
        contraction = 2 * lipschitz * B / math.sqrt(n)
        mcdiarmid = np.ptp(L) * math.sqrt(math.log(4 / delta) / (2 * n))
        assembled += pair_probability(z, theta) * (contraction + mcdiarmid)
    yield equal(
        "error_bound = the Rademacher and McDiarmid terms, from L's measured slope and range",
        error_bound(n_similar, n_dissimilar, prior=theta, score_bound=B, delta=delta),
        assembled,
    )
    deviations, chances = _two_bag_deviations(theta, n_similar)
    bound = error_bound(n_similar, n_dissimilar, prior=theta, score_bound=1, delta=delta)
    yield at_most("On two bags, P(error_bound fails) ≤ δ", chances[deviations > bound].sum(), delta)


def simulation() -> Iterator[Step]:
    B, delta = 2.0, 0.05
    found = simulate_bound(score_bound=B, delta=delta)
    yield at_most("The Rademacher complexity ≤ B/√N", found.rademacher, B / np.sqrt(found.sizes))
    yield at_most("1 - δ ≤ the share of samples within error_bound", 1 - delta, found.coverage)
    # With 200 samples of each size the slope's standard error is about 0.015.
    yield equal("The slope of log sup |R - R̂| against log N = -½", found.rate, -0.5, 0.05)


CHECKS: tuple[Check, ...] = (
    Check(
        "theorem-1",
        f"{PAPER}, Theorem 1",
        "A pair is one sample, not two. On a population where the chance of failure is known "
        "exactly, the printed bound fails too often for small δ, and error_bound does not.",
        theorem_1_as_printed,
        theorem_1,
        is_correction=True,
    ),
    Check(
        "bound-simulation",
        f"{PAPER}, Definition 1 and Theorem 1",
        "In samples of 50 to 3,200 pairs, the bound holds and the error falls like 1/√N.",
        simulation,
    ),
)
