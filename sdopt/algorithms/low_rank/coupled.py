"""The augmented Lagrangian method as one half of a splitting, whose other half moves its centre.

The penalty on β is Euclidean here, as the other half's is.
"""

import numpy as np

from sdopt._base.arrays import Array, Mask
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.low_rank.lagrangian import AugmentedLagrangian, Progress
from sdopt.algorithms.low_rank.objectives import SeparableObjective

_EASY_STEPS, _MOST_STEPS = 5, 12
_LEAST_WEIGHT = 0.02
_LONG_ROW = 2.0
_LARGEST_LEAD = 1e6


class CoupledLagrangian(AugmentedLagrangian):
    """Call `advance` in place of `round`."""

    _gains: Array
    _weights: Array
    _count, _lead = 0, 1.0
    _warm_stiffness = 2.0

    @property
    def penalties(self) -> tuple[Array, Array]:
        """The proximal steps of γ and of β."""
        return self._sigma, self._tau * (self._beta + _LEAST_WEIGHT)

    def advance(
        self,
        centre: tuple[Array, Array],
        objective: SeparableObjective,
        gains: Array,
        factor: float,
        alone: Mask,
        budget: Budget,
    ) -> tuple[Progress, tuple[Array, Array]]:
        """A round on h(γ) + gainsᵀβ around this γ and β, and the proximal steps that it took.

        Those change by `factor`, as far as the rounds stay easy. If the other half has a say in
        only some of γ, the steps of what is `alone` grow as in the plain method.
        """
        most = 2.0 if self._count <= _EASY_STEPS else 0.7 if self._count == _MOST_STEPS else 1.0
        self.stiffen(factor := min(factor, most))
        self._lead = float(np.clip(self._lead * most / factor, 1.0, _LARGEST_LEAD))
        self._sigma = self._sigma * np.where(alone & ~alone.all(), self._lead, 1.0)
        _, self._weights = steps = self.penalties
        (self._gamma, self._beta), self._objective, self._gains = centre, objective, gains
        gamma, beta, self._count = self._minimise(budget, _MOST_STEPS)
        self._accept(gamma, beta, budget)
        return self.progress(), steps

    def _row_weights(self) -> Array:
        """The other half moves even a γ that is 0, and a long row would feel that the most."""
        lengths = self._read(self._W, self._W)
        longest = _LONG_ROW * max(float(np.median(lengths)), 1.0)
        return np.minimum(super()._row_weights(), longest / np.maximum(lengths, longest))

    def _mixture(self, energies: Array) -> Array:
        """The β on the simplex that maximises βᵀ(energies + gains) - ½Σ(β - centre)²/weights."""
        weights, pull = self._weights, energies + self._gains
        kinks = self._beta / weights + pull - pull.max()
        order = np.argsort(-kinks)
        level = np.max((np.cumsum((weights * kinks)[order]) - 1) / np.cumsum(weights[order]))
        return np.asarray(weights * np.maximum(kinks - level, 0.0))

    def _distance(self, beta: Array) -> float:
        return float(np.sum((beta - self._beta) ** 2 / self._weights))

    def _bend(self, beta: Array, change: Array) -> float:
        weights = self._weights * (beta > 0)
        return float(weights @ (change - weights @ change / weights.sum()) ** 2)
