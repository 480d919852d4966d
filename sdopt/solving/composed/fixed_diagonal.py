"""Recognises a semidefinite programme whose only other constraint fixes the diagonal.

    primal form   minimise  tr(CX) + offset  subject to  diag X = d,  X ⪰ 0
    dual form     maximise  dᵀy + offset     subject to  C - diag y ⪰ 0

Here d is positive. The dual form is that of SDPLIB's MaxCut files, and may come in several blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Matrix
from sdopt._base.threads import blas_threads
from sdopt.algorithms.low_rank.search import METHOD
from sdopt.algorithms.low_rank.unit_diagonal import solve_unit_diagonal
from sdopt.solving.backend import Answer, Settings, budget_of
from sdopt.solving.composed.affine import CONSTANT, Reader, Terms, UnreadableError
from sdopt.solving.conic.cvxpy_internals import Equality
from sdopt.solving.result import Gram, Status, earlier_value
from sdopt.solving.values import Held
from sdopt.solving.verification.verdict import (
    ITERATIVE,
    ROUNDING_PREVAILS,
    JudgedAnswer,
    Verdict,
    sign_of,
    status_of,
)


@dataclass(frozen=True, eq=False)
class FixedDiagonal:
    """A back end for one such model, whose objective is `sign` times that above.

    Attributes
    ----------
    holder
        The variable that is X, or a constraint whose dual is.
    values
        The model's variable and duals, from y and a factor of X.
    """

    C: Matrix
    d: Array
    offset: float
    sign: float
    holder: cp.Variable | cp.Constraint
    values: Callable[[Array, Array], Held]
    name = "structured"

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        budget = budget_of(settings)
        budget.say(f"{METHOD}, because the only constraint on the matrix fixes its diagonal")
        root = sp.diags_array(np.sqrt(self.d))
        with blas_threads(len(self.d) ** 3):
            found = solve_unit_diagonal(
                root @ self.C @ root,
                self.offset,
                budget,
                sign=self.sign,
                start=self._start(settings),
            )
        claim: Status = "limit" if budget.spent else "inaccurate"
        is_rounded = found.gap > settings.tol and found.reducible_gap < found.gap * 0.9
        lower, upper = sorted([self.sign * found.lower, self.sign * found.upper])
        verdict = Verdict(
            status_of(found.gap <= settings.tol, claim),
            lower,
            upper,
            found.gap,
            value=self.sign * found.objectives[isinstance(self.holder, cp.Variable)],
            certified=found.proven,
            held=self.values(found.point["y"] / self.d, root @ found.point["V"]),
            remark=ROUNDING_PREVAILS if is_rounded else "" if found.proven else ITERATIVE,
        )
        return JudgedAnswer(
            status=verdict.status, method=METHOD, iterations=budget.iterations, verdict=verdict
        )

    def _start(self, settings: Settings) -> Array | None:
        if settings.warm_start is None:
            return None
        name = self.holder.name() if isinstance(self.holder, cp.Variable) else self.holder.label
        X = earlier_value(settings.warm_start, self.holder.id, name)
        return X.factor if isinstance(X, Gram) and len(X.factor) == len(self.d) else None


def fixed_diagonal(problem: cp.Problem) -> FixedDiagonal | None:
    """The back end, if the problem is in either form."""
    if len(variables := problem.variables()) != 1:
        return None
    (variable,), constraints = variables, problem.constraints
    marks = {k for k, v in variable.attributes.items() if v is not None and v is not False}
    blocks = [c for c in constraints if isinstance(c, cp.PSD) and c.args[0].ndim == 2]
    equalities = [c for c in constraints if isinstance(c, Equality)]
    if len(blocks) + len(equalities) < len(constraints) or not marks <= {"PSD", "symmetric"}:
        return None
    is_square = variable.ndim == 2 and variable.shape[0] == variable.shape[1]
    try:
        if equalities and is_square and (blocks or "PSD" in marks):
            return _primal_form(problem, variable, blocks, equalities)
        if not (equalities or marks) and sum(c.shape[0] for c in blocks) == variable.size:
            return _dual_form(problem, variable, blocks)
    except UnreadableError:
        pass
    return None


def _dual_form(problem: cp.Problem, x: cp.Variable, blocks: list[Any]) -> FixedDiagonal | None:
    reader, n = Reader(), x.size
    starts, parts = np.cumsum([0, *(block.shape[0] for block in blocks)]), []
    for block, start in zip(blocks, starts, strict=False):
        terms = reader.terms(block.args[0])
        j, i = np.divmod(terms.rows, block.shape[0])
        parts.append(terms._replace(rows=start + i + n * (start + j)))
    constant, varying = _apart(Terms.joined(parts))
    place, beside = np.divmod(varying.rows, n + 1)
    if beside.any():
        return None
    slopes = sp.csr_array((varying.values, (place, varying.columns)), (n, n))
    slopes.eliminate_zeros()
    if (np.diff(slopes.indptr) != 1).any() or len(np.unique(slopes.indices)) < n:
        return None
    offset, costs = _objective(problem, reader)
    d = np.bincount(costs.columns, costs.values, n)[slopes.indices] / slopes.data
    if not (d > 0).all():
        return None

    def values(y: Array, V: Array) -> Held:
        point = np.empty(n)
        point[slopes.indices] = -y / slopes.data
        duals = zip(blocks, np.split(V, starts[1:-1]), strict=True)
        return {x.id: point.reshape(x.shape, order="F"), **{c.id: Gram(U) for c, U in duals}}

    C = _matrix(constant.rows, constant.values, n)
    return FixedDiagonal((C + C.T) / 2, d, -offset, -sign_of(problem), blocks[0], values)


def _primal_form(
    problem: cp.Problem, X: cp.Variable, blocks: list[Any], equalities: list[Any]
) -> FixedDiagonal | None:
    reader, n = Reader(), X.shape[0]
    if len(blocks) > 1 or (rows := _diagonal_rows(reader, equalities, n)) is None:
        return None
    chosen, slopes, d = rows
    if blocks and not _is_variable(reader.terms(blocks[0].args[0]), X):
        return None
    offset, costs = _objective(problem, reader)
    written = _matrix(costs.columns, costs.values, n)
    if not X.is_symmetric() and (written != written.T).nnz:  # it could gain by a skew part
        return None
    C = (written + written.T) / 2

    def values(y: Array, V: Array) -> Held:
        ends = np.cumsum([c.size for c in equalities])
        duals = np.split(np.bincount(chosen, -y / slopes, ends[-1]), ends[:-1])
        held = {c.id: z.reshape(c.shape, order="F") for c, z in zip(equalities, duals, strict=True)}
        slacks = {block.id: (C - sp.diags_array(y)).toarray() for block in blocks}
        return {X.id: Gram(V), **held, **slacks}

    return FixedDiagonal(C, d, offset, sign_of(problem), X, values)


def _diagonal_rows(
    reader: Reader, equalities: list[Any], n: int
) -> tuple[Indices, Array, Array] | None:
    """For each X_ii, an equation that fixes it, its coefficient there, and its value.

    Any other equation must repeat one of these, or hold for every symmetric matrix.
    """
    parts, count = [], 0
    for equality in equalities:
        terms = reader.terms(equality.expr)
        j, i = np.divmod(terms.columns, n)
        if (is_beside := (i != j) & (terms.columns != CONSTANT)).any():
            off = terms._replace(columns=np.minimum(i, j) + n * np.maximum(i, j)).where(is_beside)
            if sp.csr_array((off.values, off[:2]), (equality.size, n * n)).count_nonzero():
                return None
        parts.append(Terms(count + terms.rows, j, terms.values).where(~is_beside))
        count += equality.size
    constant, varying = _apart(Terms.joined(parts))
    A = sp.csr_array((varying.values, varying[:2]), (count, n))
    A.eliminate_zeros()
    b, widths = -np.bincount(constant.rows, constant.values, count), np.diff(A.indptr)
    fixed, first = np.unique(A.indices, return_index=True)
    if widths.max() > 1 or b[widths == 0].any() or len(fixed) < n:
        return None
    d = b[rows := np.flatnonzero(widths)] / A.data
    if (d <= 0).any() or (d != d[first][A.indices]).any():
        return None
    return rows[first], A.data[first], d[first]


def _is_variable(terms: Terms, X: cp.Variable) -> bool:
    places = np.arange(X.size)
    in_place = np.array_equal(terms.rows, places) and np.array_equal(terms.columns, places)
    return in_place and bool((terms.values == 1).all())


def _objective(problem: cp.Problem, reader: Reader) -> tuple[float, Terms]:
    """The constant and the costs of the objective that is minimised."""
    constant, costs = _apart(reader.terms(problem.objective.expr).times(sign_of(problem)))
    return float(constant.values.sum()), costs


def _apart(terms: Terms) -> tuple[Terms, Terms]:
    return terms.where(terms.columns == CONSTANT), terms.where(terms.columns != CONSTANT)


def _matrix(places: Indices, values: Array, n: int) -> Matrix:
    return sp.csr_array((values, np.divmod(places, n)[::-1]), (n, n))
