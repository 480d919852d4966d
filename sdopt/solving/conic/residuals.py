"""How far a primal and dual point is from optimal, in terms that bad scaling cannot flatter.

Solvers divide one norm of a residual by one norm of the data, so a large row or column hides the
errors in all the others. Here each row and each column is held against its own terms, and the gap
also counts what the residuals could be worth in the objective.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt.solving.conic.programme import ConicProgramme

# A variable with a cost is never excused more than this many times tol, relative to its terms.
_LARGEST_EXCUSE = 1e3


@dataclass(frozen=True)
class Residuals:
    """The two objectives, and three relative errors that all vanish at an optimum.

    Attributes
    ----------
    primal, dual : float
        The largest relative violation of a constraint, and of stationarity in a variable.
    gap : float
        The objectives' difference plus the residuals' effect on them, divided by `scale`.
    """

    primal_objective: float
    dual_objective: float
    scale: float
    primal: float
    dual: float
    gap: float

    @property
    def worst(self) -> float:
        return max(self.primal, self.dual, self.gap)


def measure(programme: ConicProgramme, x: Array, z: Array, tol: float) -> Residuals:
    """The residuals of (x, z). An optimum within `tol` of zero has its errors taken as absolute."""
    P, c, A, b, cones = programme.P, programme.c, programme.A, programme.b, programme.cones
    z = cones.move_inside(z, dual=True)
    slack, Px = b - A @ x, P @ x
    shortfall, imbalance = cones.move_inside(slack) - slack, np.abs(Px + c + A.T @ z)

    primal = programme.objective(x)
    dual = float(-b @ z - x @ Px / 2 + programme.offset)
    scale, unit = max(abs(primal), abs(dual)), objective_unit(programme)
    scale = unit if scale <= tol * unit else scale
    # Along a curved variable, the Lagrangian can still fall by imbalance²/(2·curvature).
    reach = np.abs(x) + _ratio(imbalance, 2 * P.diagonal())
    hidden = imbalance @ reach + np.abs(cones.products(shortfall, z)).sum()

    row_terms = np.abs(b) + programme.absolute @ np.abs(x)
    column_terms = np.abs(c) + abs(P) @ np.abs(x) + programme.absolute.T @ np.abs(z)
    # Where a row's terms are all zero, noise is judged by the size at which its variables matter.
    largest = max(1.0, np.abs(x).max())
    noticeable = scale / np.maximum(column_terms, scale / largest)
    row_scales = cones.shared(row_terms + programme.absolute @ noticeable)
    # Where a column's are, by the slope that would matter over the range that its rows suggest.
    excuse = scale / np.maximum(_ranges(programme.absolute, row_terms), largest)
    excuse = np.where(c != 0, np.minimum(excuse, _LARGEST_EXCUSE * column_terms), excuse)
    return Residuals(
        primal,
        dual,
        scale,
        primal=float(_ratio(np.abs(shortfall), row_scales).max(initial=0.0)),
        dual=float((imbalance / (column_terms + excuse)).max()),
        gap=float(abs(primal - dual) + hidden) / scale,
    )


def violation(programme: ConicProgramme, x: Array) -> float:
    """The primal residual of a point that comes without multipliers."""
    return measure(programme.without_objective(), x, np.zeros_like(programme.b), 1.0).primal


def objective_unit(programme: ConicProgramme) -> float:
    """The objective's size at a point of the size that the constraints suggest; 1 at the most."""
    widths = _row_maxima(programme.absolute)
    size = min(_ratio(np.abs(programme.b), widths).max(initial=0.0), 1.0) or 1.0
    unit = np.abs(programme.c).max() * size + np.abs(programme.P.data).max(initial=0.0) * size**2
    return float(min(unit, 1.0)) or 1.0


def _ranges(absolute: Matrix, row_terms: Array) -> Array:
    """For each variable, the size at which it would dominate a row that has no other variable."""
    alone = np.flatnonzero(np.diff(absolute.indptr) == 1)
    entries = absolute.indptr[alone]
    ranges = np.zeros(absolute.shape[1])
    np.maximum.at(ranges, absolute.indices[entries], row_terms[alone] / absolute.data[entries])
    return ranges


def _row_maxima(matrix: Matrix) -> Array:
    return np.ravel(sp.csr_array(matrix).max(axis=1).toarray()) if matrix.shape[0] else np.zeros(0)


def _ratio(top: Array, bottom: Array) -> Array:
    """top/bottom, and 0 where bottom is not positive."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0))
