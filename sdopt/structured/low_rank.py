"""An augmented Lagrangian method over M = VVᵀ, with V a few columns wide.

It solves  max Σh(γ_i) s.t. diag γ ⪯ Σβ_k A_k  through the saddle function

    Σβ_k tr(VᵀA_kV) + Σ(h(γ_i) - γ_i‖v_i‖²).

Each round minimises over V by preconditioned L-BFGS, with γ and β maximised out under a proximal
penalty, and then accepts the maximisers. V is held transposed, as W, so that its rows are long.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array
from sdopt.structured.budget import Budget
from sdopt.structured.lbfgs import Memory
from sdopt.structured.margins import Margin

_MEMORY = 8
_FEWEST_STEPS, _EASY_STEPS, _MOST_STEPS = 3, 5, 20


class Metric(Protocol):
    """The operators A_k, and an approximation to the inverse of their mixture."""

    @property
    def compliance(self) -> Array:
        """About the diagonal of A⁻¹: how far each row of V gives way to a force on it."""

    def precondition(self, G: Array) -> Array:
        """A stack whose first layer is about G·A⁻¹. `images` understands the others."""

    def images(self, stack: Array) -> Array:
        """The first layer times each A_k."""

    def adapt(self, beta: Array) -> None:
        """Follow the mixture, if it has moved far enough to matter."""


@dataclass(frozen=True, eq=False)
class Progress:
    """The state after a round.

    Attributes
    ----------
    excess
        A lower estimate of the largest generalised eigenvalue of (diag γ, A), from V's columns.
    value, gap
        Estimates of the optimum and of the absolute gap, right if V is wide enough.
    """

    V: Array
    AV: Array
    gamma: Array
    beta: Array
    excess: float
    value: float
    gap: float


class AugmentedLagrangian:
    """The iteration's state. Call `round` until the answer is good enough."""

    def __init__(self, metric: Metric, margin: Margin, n: int, columns: int) -> None:
        self._metric, self._margin = metric, margin
        W = np.random.default_rng(0).standard_normal((columns, n))
        for _ in range(5):  # inverse iteration, towards A's lowest eigenvectors
            stack = metric.precondition(W / np.sqrt(_dots(W, W) + 1e-300))
            W = stack[0]
        stack /= np.sqrt(np.quantile(_dots(W, W), 0.5) or np.mean(_dots(W, W)))
        self._restart(stack[0], metric.images(stack))

        energies = _traces(self._AW, self._W)
        level = max(energies.mean() / np.vdot(self._W, self._W), 1e-100)
        self._gamma = np.minimum(level * self._row_weights(), margin.C)
        self._beta = np.full(len(energies), 1 / len(energies))
        self._penalty, self._tau = level, 0.5 / (level * n)
        self._sigma = level * self._row_weights()  # σ and τ are the proximal steps of γ and β
        self._last_step = np.empty(0)
        self._scale = 1.0  # of the preconditioner, learnt from the line searches
        self.steps = 0

    def round(self, budget: Budget) -> Progress:
        """Minimise over V for as long as that gains more than moving the multipliers would."""
        gamma, beta, gradient = self._gradient()
        for count in range(1, _MOST_STEPS + 1):
            gain = self._descend(gradient)
            previous, (gamma, beta, gradient) = gradient, self._gradient()
            self._memory.remember(self._last_step, gradient - previous)
            pending = np.sum((gamma - self._gamma) ** 2 / self._sigma)
            pending += np.sum((beta - self._beta) ** 2) / self._tau
            if budget.spent or (count >= _FEWEST_STEPS and gain <= 0.1 * pending):
                break
        residual = float(np.abs(gamma - self._gamma) @ (gamma / self._sigma))
        self._gamma, self._beta = gamma, beta
        # A stiffer penalty takes fewer rounds but harder ones: keep the rounds of middling length.
        stiffening = 2.0 if count <= _EASY_STEPS else 0.5 if count == _MOST_STEPS else 1.0
        self._penalty *= stiffening
        self._tau *= max(stiffening, 1.0)
        self._metric.adapt(beta)
        self._sigma = self._penalty * self._row_weights()
        return self.progress(residual)

    def widen(self, directions: Array) -> None:
        """Add small columns to V along generalised eigenvectors that violate the inequality."""
        stack = self._metric.precondition(directions.T * self._gamma)
        stack *= 0.03 * la.norm(self._W) / la.norm(stack[0])
        images = self._metric.images(stack)
        self._restart(np.vstack([self._W, stack[0]]), np.concatenate([self._AW, images], axis=1))

    def _row_weights(self) -> Array:
        """A loosely held point, such as an outlier, needs a penalty as soft as it is."""
        compliance = self._metric.compliance
        typical = np.median(compliance[compliance > 0])
        return np.asarray(typical / np.maximum(compliance, typical))

    def _restart(self, W: Array, AW: Array) -> None:
        self._W, self._AW, self._memory = W, AW, Memory(_MEMORY)

    def _descend(self, gradient: Array) -> float:
        """Take one L-BFGS step, and return its gain as the unscaled preconditioner would see it."""
        step = self._memory.direction(
            gradient, lambda G: self._metric.precondition(self._scale * G)
        )
        descent = -float(np.vdot(gradient, step[0]))
        images = self._metric.images(step)
        length = self._line_search(step[0], images, descent) if descent > 0 else 0.0
        self._AW = self._AW + length * images
        step *= length
        self._W, self._last_step = self._W + step[0], step
        self._scale *= min(max(length, 0.1), 10.0) ** 0.3
        self.steps += 1
        return length * descent / min(self._scale, 1.0)

    def _gradient(self) -> tuple[Array, Array, Array]:
        """The maximising γ and β at V, and half the gradient in V."""
        gamma, _ = self._margin.update(self._gamma, _dots(self._W, self._W), self._sigma)
        if len(self._beta) == 1:
            return gamma, self._beta, self._AW[0] - gamma * self._W
        beta = _onto_simplex(self._beta + self._tau * _traces(self._AW, self._W))
        return gamma, beta, np.tensordot(beta, self._AW, 1) - gamma * self._W

    def _line_search(self, D: Array, AD: Array, descent: float) -> float:
        """The minimiser along D. It needs no product: lengths and energies are quadratic in t."""
        W = self._W
        s0, s1, s2 = _dots(W, W), _dots(W, D), _dots(D, D)
        e0, e1, e2 = _traces(self._AW, W), _traces(self._AW, D), _traces(AD, D)
        low, high, t = 0.0, np.inf, 1.0
        for _ in range(40):
            ds, de = s1 + t * s2, e1 + t * e2
            gamma, rate = self._margin.update(self._gamma, s0 + t * (s1 + ds), self._sigma)
            beta, bend = self._beta, 0.0
            if len(beta) > 1:
                beta = _onto_simplex(beta + self._tau * (e0 + t * (e1 + de)))
                bend = self._tau * np.var(de[beta > 0]) * np.count_nonzero(beta)
            slope = beta @ de - gamma @ ds
            if abs(slope) <= 0.02 * descent:
                break
            low, high = (t, high) if slope < 0 else (low, t)
            curvature = beta @ e2 - gamma @ s2 + 2 * (rate @ ds**2 + bend)
            newton = t - slope / curvature if curvature > 0 else np.inf
            t = newton if low < newton < high else min(2 * t, (low + high) / 2)
        return float(t)

    def progress(self, residual: float = np.inf) -> Progress:
        """The current state. `residual` is the γ-weighted error in the rows' lengths."""
        W, gamma = self._W, self._gamma
        AW = np.tensordot(self._beta, self._AW, 1)
        values, vectors = la.eigh(W @ AW.T)
        alive = values > 1e-10 * abs(values[-1])
        basis = vectors[:, alive] / np.sqrt(values[alive])
        ritz = la.eigvalsh(basis.T @ (gamma * W @ W.T) @ basis)
        excess = max(ritz.max(initial=0.0), 1e-300)
        lower = self._margin.reward(gamma / max(excess, 1.0))
        saddle = _traces(self._AW, W).max() + self._margin.reward(gamma) - gamma @ _dots(W, W)
        gap = abs(saddle - lower) + 0.3 * residual
        return Progress(W.T, AW.T, gamma, self._beta, excess, saddle, gap)


def _dots(W: Array, D: Array) -> Array:
    return np.asarray(np.einsum("ji,ji->i", W, D))


def _traces(stack: Array, W: Array) -> Array:
    return stack.reshape(len(stack), -1) @ W.ravel()


def _onto_simplex(x: Array) -> Array:
    x = x - x.max()
    thresholds = (np.cumsum(np.sort(x)[::-1]) - 1) / np.arange(1, len(x) + 1)
    return np.asarray(np.maximum(x - thresholds.max(), 0.0))
