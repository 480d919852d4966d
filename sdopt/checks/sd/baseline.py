"""The instance-level baseline: Proposition 2 and Eq. 13 of Feng et al."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from sdopt._base.arrays import Array, Indices
from sdopt.bags.supervision import Supervision
from sdopt.checks.check import Check
from sdopt.checks.draw import Draw
from sdopt.checks.sd.reference import (
    FORMULAS,
    PAPER,
    Loss,
    Population,
    pair_probability,
    paper_loss,
)
from sdopt.checks.step import Step, as_printed, equal, proved
from sdopt.estimators.bags.instance_risk import risk_weights


def _eq_12(pi: Any, eta: Any, other: Any) -> Any:
    """Its coefficients: a row for each unlabelled set, a column for ℓ(f, +1) and ℓ(f, -1)."""
    rows = [[(1 - other) * pi, -other * (1 - pi)], [-(1 - eta) * pi, eta * (1 - pi)]]
    return np.array(rows) / (eta - other)


def _eq_13(pi: Any, theta: Any) -> Any:
    """Its coefficients as printed, laid out like those of Eq. 12."""
    theta_s = pair_probability(1, theta)
    first = [(2 - pi) * theta_s, -(1 - pi) * theta_s]
    second = [-2 * (theta_s - theta**2 * pi), 2 * (1 - pi) * theta**2]
    return np.array([first, second]) / (2 * theta - 1)


def _mean_losses(instances: Population, loss: Loss, f: Array, eta: float) -> Array:
    """E ℓ(f, +1) and E ℓ(f, -1) in an unlabelled set whose share of positives is η."""
    density = eta * instances.positive + (1 - eta) * instances.negative
    return np.array([loss(f, 1) @ density, loss(f, -1) @ density])


def _expected_sums(
    instances: Population, loss: Loss, f: Array, theta: float, z: Array, weights: Array
) -> float:
    """E Σ weights·ℓ, where each place of the pairs holds a fresh bag and has a column of weights.

    A positive bag draws its instances from all of `instances`, a negative one from the negatives.
    """
    labels = Population(theta, np.array([1.0, 0.0]), np.array([0.0, 1.0]))
    total = 0.0
    for answer, column in zip(np.repeat(z, 2), weights.T, strict=True):
        positive_bag = labels.pair_density(int(answer))[0].sum()
        total += column @ _mean_losses(instances, loss, f, positive_bag * instances.theta)
    return float(total)


def _baseline_weights(sizes: Indices, z: Array, theta: float, pi: float) -> Array:
    """What InstanceBaseline puts on all the instances of each bag together."""
    known = Supervision(np.arange(len(sizes)).reshape(-1, 2), z)
    return sizes * risk_weights(sizes, known, theta, pi)


def prove_proposition_2() -> Iterator[Step]:
    pi, eta, other, plus, minus = sp.symbols("π η η' p₊ p₋")
    densities = [prior * plus + (1 - prior) * minus for prior in (eta, other)]
    weights = densities @ _eq_12(pi, eta, other)
    yield proved("At each instance, ℓ(f, +1) has the weight p(x, +1)", weights[0], pi * plus)
    yield proved("ℓ(f, -1) has the weight p(x, -1)", weights[1], (1 - pi) * minus)


def proposition_2(draw: Draw) -> Iterator[Step]:
    instances, f = Population.drawn(draw, 4), draw.numbers(-3, 3, 4)
    other = draw.number(0, 0.9)
    priors = draw.number(other + 0.05, 1), other
    for name in FORMULAS:
        loss = paper_loss(name)
        means = [_mean_losses(instances, loss, f, eta) for eta in priors]
        unlabelled = np.sum(_eq_12(instances.theta, *priors) * means)
        yield equal(f"R_UU = R, {name} loss", unlabelled, instances.risk(loss, f))


def prove_eq_13() -> Iterator[Step]:
    pi, theta = sp.symbols("π θ")
    general, printed = (
        _eq_12(pi, pi * theta**2 / pair_probability(1, theta), pi / 2),
        _eq_13(pi, theta),
    )
    for row, column in np.ndindex(2, 2):
        yield proved(
            f"Eq. 12 at η = πθ²/θ_S and η' = π/2 gives Eq. 13's weight on "
            f"ℓ(f, {1 - 2 * column:+d}) in {('similar', 'dissimilar')[row]} pairs",
            general[row, column],
            printed[row, column],
        )
    yield proved(
        "The second sum's weights add up to less than 0, so it is concave for the losses of Eq. 6",
        printed[1].sum(),
        -2 * (1 - theta) ** 2 / (2 * theta - 1),
    )
    instances = Population(0.4, np.array([0.9, 0.1]), np.array([0.2, 0.8]))
    f, z, sizes = np.array([1.0, -1.0]), np.array([1, 1, -1]), np.full(6, 3)
    loss = paper_loss("squared")
    sums = sizes * _eq_13(instances.theta, 0.7)[np.repeat((1 - z) // 2, 2)].T
    yield as_printed(
        equal(
            "With sums over three pairs of bags of three, E Eq. 13 = R",
            _expected_sums(instances, loss, f, 0.7, z, sums),
            instances.risk(loss, f),
        )
    )


def eq_13(draw: Draw) -> Iterator[Step]:
    instances, f = Population.drawn(draw, 4), draw.numbers(-3, 3, 4)
    theta, z = draw.number(0.51, 0.99), draw.signs(draw.choice(range(2, 6)))
    weights = _baseline_weights(1 + draw.indices(5, 2 * len(z)), z, theta, instances.theta)
    for name in FORMULAS:
        loss = paper_loss(name)
        yield equal(
            f"With means, as in InstanceBaseline, E Eq. 13 = R, {name} loss",
            _expected_sums(instances, loss, f, theta, z, weights),
            instances.risk(loss, f),
        )


CHECKS: tuple[Check, ...] = (
    Check(
        "proposition-2",
        f"{PAPER}, Proposition 2",
        "Two unlabelled sets with different class priors η and η' determine the risk.",
        prove_proposition_2,
        proposition_2,
        trials=20,
    ),
    Check(
        "eq-13",
        f"{PAPER}, Eq. 13",
        "The instances of the similar and of the dissimilar pairs are two such sets. The printed "
        "weights are right, but each sum must be a mean.",
        prove_eq_13,
        eq_13,
        trials=10,
        is_correction=True,
    ),
)
