"""The likelihood of the answers, and its maximisation.

A bag with score g is positive with probability σ(g), so its expected label is m = tanh(g/2). If
a share ε of the answers is wrong, a pair gets the answer z = ±1 with probability::

    P(z) = (1 + ρ·z·m·m')/2,    ρ = 1 - 2ε
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg as la
from scipy.optimize import minimize

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.memory import require_memory
from sdopt.algorithms.budget import Budget
from sdopt.bags.basis import MinimaxBasis
from sdopt.bags.factor import row_blocks

LEAST_NOISE = 1e-3
"""No answer is ever trusted more than this, which bounds the harm that a wrong one can do."""

_START_FEATURES = 100
_START_RIDGE = 0.01
_START_PAIRS = 20_000
_TYPICAL_CURVATURE = 0.05  # of the loss in a score; only preconditions


@dataclass(frozen=True, eq=False)
class Features:
    """Centred kernel principal components of total variance 1, and a last column of ones.

    In that scale a value of λ means the same on any data. Single precision halves the memory and
    the time of each pass. The components are ``(φ - mean)·factor``.
    """

    basis: MinimaxBasis
    values: Matrix
    variances: Array
    mean: Array
    factor: Array

    @classmethod
    def of(cls, basis: MinimaxBasis, S: Array) -> Self:
        """The features of the bags with statistics S."""
        assert basis.eigenvalues_ is not None
        root = np.sqrt(basis.eigenvalues_)
        n, r = len(S), len(root)
        require_memory(4 * n * (r + 1), f"The features of {n:,} bags", "Use fewer pairs.")
        values = np.ones((n, r + 1), np.float32)
        # Rounding to single precision must follow a rough centring and scaling, not precede it.
        sample = basis.transform_statistics(S[:: max(1, n // 100)]) / root
        origin, unit = sample.mean(axis=0), root[0]
        total, squares = np.zeros(r), np.zeros(r)
        for block in row_blocks(n, r):
            part = (basis.transform_statistics(S[block]) / root - origin) / unit
            values[block, :-1] = part
            total += part.sum(axis=0)
            squares += np.einsum("ij,ij->j", part, part)
        variances = np.maximum(squares / n - (total / n) ** 2, 0)
        spread = np.sqrt(variances.sum()) or 1.0
        values[:, :-1] -= (total / n).astype(np.float32)
        values[:, :-1] /= np.float32(spread)
        mean = (origin + unit * total / n) * root
        return cls(
            basis, values, np.append(variances / spread**2, 1), mean, 1 / (root * unit * spread)
        )

    def scores(self, a: Array) -> Array:
        """g = aᵀψ for every bag."""
        return np.asarray(self.values @ a.astype(np.float32), dtype=float)

    def on_basis(self, a: Array) -> tuple[Array, float]:
        """(w, b) with aᵀψ = wᵀφ + b."""
        w = a[:-1] * self.factor
        return w, float(a[-1] - self.mean @ w)


def log_loss(scores: Array, pairs: Indices, z: Array, noise: float) -> float:
    """The mean of -log P(z) over the pairs."""
    m, partner = np.tanh(scores / 2)[pairs.T]
    return float(-np.log((1 + (1 - 2 * noise) * z * m * partner) / 2).mean())


def positive_share(scores: Array, pairs: Indices, z: Array, noise: float) -> float:
    """The estimate of θ: the mean chance that a bag is positive, given its pair and the answer."""
    m, partner = np.tanh(scores / 2)[pairs.T]
    link = (1 - 2 * noise) * z
    return float(1 + np.mean((1 + link) * (m + partner) / (1 + link * m * partner)) / 2) / 2


def estimate_noise(scores: Array, pairs: Indices, z: Array) -> float:
    """The share of wrong answers that best explains held-out scores.

    On its own training pairs a flexible model explains wrong answers away, so only held-out scores
    will do. Their scale is left free: otherwise a cautious model would hide the noise. A uniform
    doubt about every pair could be either, and the prior of ten right answers settles it.
    """

    def objective(x: Array) -> float:
        return log_loss(np.exp(x[0]) * scores, pairs, z, x[1]) - 10 * float(np.log1p(-x[1])) / len(
            z
        )

    bounds = [(-3, 2), (LEAST_NOISE, 0.45)]
    return float(minimize(objective, [0, 0.05], method="L-BFGS-B", bounds=bounds).x[1])


def spectral_start(features: Features, pairs: Indices, z: Array) -> Array:
    """A start near the best optimum: the direction along which partners' scores best follow z.

    It is the top eigenvector of Mv = ρCv, with M the mean of z·ψψ'ᵀ, symmetrised, and C the second
    moment of ψ plus a ridge. The leading components and the constant are enough.
    """
    columns = np.argsort(-features.variances, kind="stable")[:_START_FEATURES]
    if len(z) > _START_PAIRS:  # at random, as the answers may come in any pattern
        chosen = np.random.default_rng(0).choice(len(z), _START_PAIRS, replace=False)
        pairs, z = pairs[chosen], z[chosen]
    A, B = (features.values[np.ix_(side, columns)].astype(float) for side in pairs.T)
    M = (A.T * z) @ B
    ridge = np.where(columns == len(features.variances) - 1, 0, _START_RIDGE)
    C = (A.T @ A + B.T @ B) / (2 * len(A)) + np.diag(ridge)
    values, vectors = la.eigh((M + M.T) / (2 * len(A)), C)
    start = np.zeros(len(features.variances))
    start[columns] = 2 * np.sqrt(max(values[-1], 0.01)) * vectors[:, -1]  # 0 is a saddle point
    return start


def maximise(
    features: Features,
    pairs: Indices,
    z: Array,
    lam: float,
    noise: float,
    start: Array,
    budget: Budget,
) -> Array:
    """A local minimiser of ½·`log_loss` + λ/2·‖a‖², with the intercept free, by L-BFGS."""
    first, second = np.ascontiguousarray(pairs.T)
    n, link = len(features.values), (1 - 2 * noise) * z
    penalty = np.append(np.full(len(start) - 1, lam), 0)
    unit = 1 / np.sqrt(_TYPICAL_CURVATURE * features.variances + penalty)

    def objective(x: Array) -> tuple[float, Array]:
        a = unit * x
        m = np.tanh(features.scores(a) / 2)
        left, right = m[first], m[second]
        likelihood = 1 + link * left * right
        pull = link / likelihood
        slope = np.bincount(first, pull * right, n) + np.bincount(second, pull * left, n)
        gradient = (slope * (m * m - 1)).astype(np.float32) @ features.values / (4 * len(z))
        value = (penalty @ a**2 - np.log(likelihood / 2).mean()) / 2
        return value, unit * (gradient + penalty * a)

    def mind_the_time(_: Array) -> None:
        if budget.spent:
            raise StopIteration

    options = {"maxiter": 500, "gtol": 1e-4, "ftol": 1e-7}
    found = minimize(
        objective,
        start / unit,
        jac=True,
        method="L-BFGS-B",
        options=options,
        callback=mind_the_time,
    )
    return np.asarray(unit * found.x)
