"""The low-rank method for the pair of programmes behind MaxCut:

    minimise  tr(CX) + offset  subject to  diag X = 1,  X ⪰ 0
    maximise  Σy + offset      subject to  diag y ⪯ C

With X = VVᵀ, any V with rows of length 1 is feasible, so no penalty is needed. Its multipliers y
have the same objective. They are lowered by a part of the tolerance, and one factorisation then
proves them feasible.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from sdopt._base.arrays import EPS, Array, Matrix, squared_row_norms
from sdopt._base.memory import fits
from sdopt._base.rounding import rounding_error
from sdopt.algorithms.budget import FLOPS_PER_SECOND, Budget
from sdopt.algorithms.certificate import Certificate
from sdopt.algorithms.low_rank.search import METHOD
from sdopt.algorithms.low_rank.sparse_pencil import SparsePencil
from sdopt.algorithms.low_rank.spheres import Position, descent_on, position, unit_rows
from sdopt.kernels.spectrum import hop_counts

_FEWEST_COLUMNS, _MOST_COLUMNS_AT_FIRST = 6, 32
_DENSE_SHARE = 0.15  # of the entries, beyond which a dense product is the quicker
_LARGEST_DENSE_FACTOR = 12_000
# A shift often makes y feasible once the residual is within the first multiple of it, and on grids
# the second. That is worth trying where a test is quick.
_LIKELY, _POSSIBLE = 20, 300
_QUICK_TEST = 0.005  # seconds

_PATIENCE = 50
"""It has stalled when this many rounds, or more if it took more to get there, halve no residual."""


def solve_unit_diagonal(
    C: Matrix, offset: float, budget: Budget, *, sign: float = 1.0, start: Array | None = None
) -> Certificate:
    """The bounds for a sparse symmetric C, with the point "V" and "y".

    Progress shows `sign` times the objective. `start` is the V of a similar problem.
    """
    n, diagonal = C.shape[0], C.diagonal()
    edges = sp.csr_array(C - sp.diags_array(diagonal))
    weights = abs(edges).sum(axis=1)
    constant, joined = math.fsum([offset, *diagonal]), np.flatnonzero(weights)
    V, y, value, unit, proven = np.ones((n, 1)), np.zeros(n), 0.0, 0.0, True
    if len(joined):
        unit = 2.0 ** np.round(np.log2(weights.mean()))  # exact, and keeps squares in range
        graph = _Graph(edges[joined][:, joined] / unit)
        search = _Search(graph, constant / unit, budget, sign * unit)
        found, feasible = search.run(None if start is None else start[joined])
        V = np.repeat(found.V[:1], n, axis=0)
        V[joined], y[joined] = found.V, unit * feasible
        value, proven = unit * found.y.sum(), graph.can_prove

    unit = unit or np.abs(diagonal).mean()
    rounding = rounding_error(n) * weights.sum() + 4 * EPS * (abs(offset) + np.abs(diagonal).sum())
    return Certificate(
        (y.sum() + constant, value + constant),
        (rounding, rounding),
        floor=unit if abs(value + constant) <= budget.tol * unit else 0.0,
        proven=proven,
        point={"V": V, "y": y + diagonal},
    )


class _Graph:
    """A C without diagonal or empty rows, and the test whether diag y ⪯ C."""

    def __init__(self, C: Matrix) -> None:
        self.n = n = C.shape[0]
        self.weights: Array = abs(C).sum(axis=1)
        self._sparse = C
        self.C = C.toarray() if C.nnz > _DENSE_SHARE * n**2 else C
        # Room for the rounding of the factor, whose matrix has a diagonal below twice the weights.
        self.least_shift = 4 * rounding_error(n)

    @cached_property
    def _pencil(self) -> SparsePencil | None:
        """The sparse test, unless the factor would fill in and there is room for a dense one."""
        n, C = self.n, self._sparse
        if n <= _LARGEST_DENSE_FACTOR and fits(10 * n**2):
            hops = hop_counts(C)
            if n < 300 or np.bincount(hops[np.isfinite(hops)].astype(int)).max() > n / 8:
                return None
        return SparsePencil([C + sp.diags_array(self.weights)], sp.csr_array((n, n)), 0.0)

    @property
    def can_prove(self) -> bool:
        return self._pencil is None or self._pencil.can_prove

    @property
    def seconds_to_test(self) -> float:
        """For a dense factor, and for a sparse one as on a plane grid."""
        return float((1000 * self.n**1.5 if self._pencil else self.n**3 / 3) / FLOPS_PER_SECOND)

    def is_feasible(self, y: Array) -> bool:
        y = y + self.least_shift * self.weights
        if self._pencil:
            return self._pencil.is_feasible(y + self.weights, np.ones(1))
        slack = self._sparse.toarray()
        np.fill_diagonal(slack, -y)
        return bool(la.lapack.dpotrf(slack.T, lower=True, overwrite_a=True, clean=False)[1] == 0)


class _Search:
    """Descends until y, less a *shift* times the weights, is feasible. Widens V as need be."""

    def __init__(self, graph: _Graph, constant: float, budget: Budget, shown_unit: float) -> None:
        self._graph, self._constant, self._budget = graph, constant, budget
        self._shown_unit, self._total = shown_unit, graph.weights.sum()
        self._rng = np.random.default_rng(0)

    def run(self, start: Array | None) -> tuple[Position, Array]:
        """The last position, and a feasible y."""
        graph, budget = self._graph, self._budget
        columns = int(np.clip(0.6 * math.sqrt(graph.n), _FEWEST_COLUMNS, _MOST_COLUMNS_AT_FIRST))
        if start is None or not squared_row_norms(start).all():
            V = unit_rows(self._rng.standard_normal((graph.n, columns)))
        else:
            V = self._widened(_principal(unit_rows(start), 2 * columns), 2, 1e-3)
        budget.reserve(2 * graph.seconds_to_test)
        descent, reached = descent_on(graph.C, graph.weights), position(graph.C, graph.weights, V)
        while not budget.spent:
            reached, y = self._follow(descent(V).__next__)
            if y is not None:
                return reached, y
            # No optimum needs more columns than √(2n) (Barvinok, 1995; Pataki, 1998).
            if (columns := V.shape[1]) ** 2 > 2 * graph.n or _has_spare_column(reached.V):
                break
            V = self._widened(reached.V, columns // 2, 0.03)
        return reached, self._backed_off(reached)

    def _follow(self, advance: Callable[[], Position]) -> tuple[Position, Array | None]:
        """One descent, until y is proved feasible, or this rank or the budget is exhausted."""
        graph, budget = self._graph, self._budget
        rounds, halved_round, halved, tried = 0, 0, math.inf, math.inf
        hope = _POSSIBLE if graph.seconds_to_test <= _QUICK_TEST else _LIKELY
        while True:
            reached, rounds = advance(), rounds + 1
            # While digits come quickly, one more brings the dual value near the optimum too.
            residual, shift = reached.residual, self._shift(reached, min(rounds / 30, 0.9))
            budget.step(
                METHOD,
                value=self._shown_unit * (reached.y.sum() + self._constant),
                gap=max(residual / _LIKELY, shift) * self._total / self._size(reached),
                columns=reached.V.shape[1],
            )
            if residual <= min(hope * shift, tried / 2):
                if graph.is_feasible(y := reached.y - shift * graph.weights):
                    return reached, y
                tried = residual
                if residual < shift / (1000 if _has_spare_column(reached.V) else 1):
                    return reached, None
            if residual < halved / 2:
                halved, halved_round = residual, rounds
            if budget.spent or rounds - halved_round > max(_PATIENCE, halved_round):
                return reached, None

    def _size(self, reached: Position) -> float:
        """What the gap is relative to. An optimum next to 0 has it absolute."""
        size = abs(float(reached.y.sum()) + self._constant)
        return size if size > self._budget.tol else 1.0

    def _shift(self, reached: Position, share: float = 0.9) -> float:
        """The shift that costs this share of the tolerance, unless rounding needs more."""
        allowed = share * self._budget.tol * self._size(reached) / self._total
        return float(max(allowed - self._graph.least_shift, 2 * self._graph.least_shift))

    def _backed_off(self, reached: Position) -> Array:
        """A feasible y near that of an unfinished descent; at worst, by diagonal dominance."""
        shift, weights = max(reached.residual, self._shift(reached)), self._graph.weights
        while (y := reached.y - shift * weights).sum() > -self._total:
            if self._graph.is_feasible(y):
                return np.asarray(y)
            shift *= 8
        return -(1 + self._graph.least_shift) * weights

    def _widened(self, V: Array, columns: int, size: float) -> Array:
        faint = size / math.sqrt(columns) * self._rng.standard_normal((len(V), columns))
        return unit_rows(np.hstack([V, faint]))


def _principal(V: Array, most: int) -> Array:
    """The strongest directions of V, and no more than `most`."""
    return np.asarray(V @ np.linalg.eigh(V.T @ V)[1][:, -most:])


def _has_spare_column(V: Array) -> bool:
    strengths = np.linalg.eigvalsh(V.T @ V)
    return bool(strengths[0] < 1e-4 * strengths.mean())
