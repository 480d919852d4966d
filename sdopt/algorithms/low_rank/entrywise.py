"""The augmented Lagrangian method for min tr(AM) over M = VVᵀ, with linear constraints on M.

They bound some entries of M, and some combinations of those. γ holds a multiplier for each.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Mask, Matrix
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point
from sdopt.algorithms.low_rank.lagrangian import AugmentedLagrangian
from sdopt.algorithms.low_rank.objectives import CappedSum
from sdopt.algorithms.low_rank.pencils import Pencil

_EASY_STEPS, _MOST_STEPS = 8, 25
_LBFGS_MEMORY = 16
_SAFE_STIFFNESS = 16


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each quantity lies in [lower, upper], and has a linear cost. h is the dual of that."""

    lower: Array
    upper: Array
    cost: Array

    cap = np.inf

    def value(self, gamma: Array) -> float:
        price = gamma + self.cost
        return float(price @ np.where(price > 0, self.lower, np.where(price < 0, self.upper, 0.0)))

    def prox(self, gamma: Array, lengths: Array, sigma: Array) -> tuple[Array, Array]:
        free = lengths - (gamma + self.cost) / sigma
        held = np.minimum(np.maximum(free, self.lower), self.upper)
        return sigma * (held - free) - self.cost, sigma * (held != free)


class EntrywiseLagrangian(AugmentedLagrangian):
    """For entries (i, j) with i ≥ j, among them the diagonal; and for `rows` times those."""

    _count, _ratio, _moves = 0, 1.0, (0.0, 0.0)
    _warm_stiffness, _warm_noise = 2.0, 1e-2  # a new constraint may call for a higher rank

    def __init__(
        self,
        pencil: Pencil,
        i: Indices,
        j: Indices,
        rows: Matrix,
        columns: int,
        start: Point | None,
    ) -> None:
        self._i = self._j = np.arange(n := len(pencil.inverse_diagonal))
        self._rows = sp.eye_array(n, format="csr")
        super().__init__(pencil, CappedSum(np.inf), columns, _LBFGS_MEMORY, start)
        self._i, self._j, self._rows = i, j, sp.vstack([sp.eye_array(len(i)), rows], format="csr")
        self._gamma = np.append(np.where(i == j, self._gamma[i], 0.0), np.zeros(rows.shape[0]))
        self._transposed = self._rows.T.tocsr()
        places = np.append(i, j), np.append(j, i)
        self._order = np.lexsort(places[::-1])
        self._pattern = (
            places[1][self._order],
            np.searchsorted(places[0][self._order], np.arange(n + 1)),
        )
        self._first = self._penalty
        self.stiffen(1.0)
        if not start:  # inverse iteration leaves V all but of rank 1, which may be a saddle
            noise = np.random.default_rng(1).standard_normal(self._W.shape)
            stack = pencil.precondition(noise * np.sqrt(1 / pencil.inverse_diagonal))
            stack *= 0.3 / np.sqrt(np.median(np.sum(stack[0] ** 2, axis=0)))
            self._restart(self._W + stack[0], self._AW + pencil.images(stack))

    def resume(self, gamma: Array) -> None:
        """Take these multipliers from a similar problem."""
        self._gamma = gamma

    @property
    def factors(self) -> tuple[Array, Array]:
        """V and AV."""
        return self._W.T, self._AW[0].T

    @property
    def quantities(self) -> Array:
        """The entries, and then their combinations."""
        return self._read(self._W, self._W)

    @property
    def multipliers(self) -> tuple[Array, Array]:
        """γ, and its proximal steps."""
        return self._gamma, self._sigma

    def advance(
        self, gamma: Array, intervals: Intervals, factor: float, coupled: Mask, budget: Budget
    ) -> None:
        """A round from these multipliers. Their steps grow for as long as rounds stay easy.

        Those of the `coupled` quantities change by `factor`, but stay within reach of the others.
        """
        most = 2.0 if self._count <= _EASY_STEPS else 0.8 if self._count == _MOST_STEPS else 1.0
        # A round also looks easy when the penalty is so stiff that V can hardly move.
        if self._moves[-1] > self._moves[-2] and self._penalty > _SAFE_STIFFNESS * self._first:
            most = 0.7
        self._ratio = float(np.clip(self._ratio * factor / most, 1e-3, 1.0))
        self.stiffen(most)
        self._sigma = self._sigma * np.where(coupled, self._ratio, 1.0)
        self._gamma, self._objective = gamma, intervals
        gamma, beta, self._count = self._minimise(budget, _MOST_STEPS)
        self._moves = self._moves[-1], float(np.sum((gamma - self._gamma) ** 2 / self._sigma))
        self._accept(gamma, beta, budget)

    def _read(self, W: Array, D: Array) -> Array:
        entries = np.einsum("ki,ki->i", W[:, self._i], D[:, self._j])
        if W is not D:
            entries = (entries + np.einsum("ki,ki->i", D[:, self._i], W[:, self._j])) / 2
        return np.asarray(self._rows @ entries)

    def _forces(self, gamma: Array, W: Array) -> Array:
        halves = np.tile(self._transposed @ gamma / 2, 2)[self._order]
        return np.asarray((sp.csr_array((halves, *self._pattern)) @ W.T).T)

    def _row_weights(self) -> Array:
        weights = super()._row_weights()
        stiffness = self._rows.power(2) @ (weights[self._i] * weights[self._j]) ** -0.5
        return np.asarray(1 / stiffness)
