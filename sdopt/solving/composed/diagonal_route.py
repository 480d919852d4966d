"""The low-rank route for a semidefinite programme whose only other constraint fixes the diagonal.

    primal form   minimise  tr(CX) + offset  subject to  diag X = d,  X ⪰ 0
    dual form     maximise  dᵀy + offset     subject to  C - diag y ⪰ 0

Here d is positive.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix
from sdopt._base.threads import blas_threads
from sdopt.algorithms.low_rank.search import METHOD
from sdopt.algorithms.low_rank.unit_diagonal import solve_unit_diagonal
from sdopt.solving.backend import Answer, Settings, budget_of
from sdopt.solving.result import Gram, Status, earlier_value
from sdopt.solving.values import Held
from sdopt.solving.verification.verdict import (
    ITERATIVE,
    ROUNDING_PREVAILS,
    JudgedAnswer,
    Verdict,
    status_of,
)


@dataclass(frozen=True, eq=False)
class FixedDiagonal:
    """A back end for one such model, whose objective is `sign` times that above.

    Attributes
    ----------
    holder
        The variable of the primal form, or a constraint of the dual form.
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
