"""Reads MPS and QPS: optimise ½xᵀQx + cᵀx + constant, with bounds on Ax and on x."""

import operator
import tempfile
from pathlib import Path
from typing import Any

import cvxpy as cp
import highspy
import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from sdopt._base.arrays import Array, Matrix
from sdopt.solving.formats.mps_dialects import restated

_SMALLEST = 1e-12
"""HiGHS drops any smaller coefficient, whatever its options."""

# Negative curvature, as a share of the positive, that is let pass; and that is clipped.
_NEGLIGIBLE, _LOST_IN_PRINT = 1e-8, 1e-5
_LARGEST_TO_CLIP = 2000


class NoProblemError(ValueError):
    """Every line is sound, yet together they are no problem that can be solved."""


def mps_problem(text: str) -> tuple[cp.Problem, list[str]]:
    """The problem in the variable x, whose entries are the columns; and warnings for the user."""
    lines, notes = restated(text)
    highs, log = highspy.Highs(), []
    highs.setOptionValue("log_to_console", False)
    highs.setOptionValue("small_matrix_value", _SMALLEST)
    highs.setOptionValue("large_matrix_value", np.inf)
    highs.setOptionValue("infinite_cost", np.inf)
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "problem.mps")).write_text("\n".join(lines) + "\n")
        if highs.readModel(str(path)) == highspy.HighsStatus.kError:
            errors = (line.removeprefix("ERROR:") for line in log if line.startswith("ERROR"))
            raise NoProblemError(f"HiGHS refuses it: {next(errors, '').strip()}.")
    if any("|value" in line for line in log):
        notes.append(f"coefficients of size {_SMALLEST:g} or less are read as 0.")
    return _problem(highs.getModel(), notes), notes


def _problem(model: Any, notes: list[str]) -> cp.Problem:
    lp, n = model.lp_, model.lp_.num_col_
    integers = np.flatnonzero([kind == highspy.HighsVarType.kInteger for kind in lp.integrality_])
    x = cp.Variable(n, name="x", integer=(integers,) if len(integers) else False)
    maximises = lp.sense_ == highspy.ObjSense.kMaximize

    objective = np.array(lp.col_cost_) @ x + lp.offset_
    if model.hessian_.dim_:
        half = _matrix(model.hessian_, (n, n)) * (-1 if maximises else 1)
        if not _is_semidefinite(Q := half + sp.tril(half, -1).T):
            Q = _clipped(Q)
            notes.append("the quadratic objective's slight wrong curvature is read as 0.")
        curved = cp.quad_form(x, Q / 2, assume_PSD=True)
        objective = objective - curved if maximises else objective + curved
    A = sp.csr_array(_matrix(lp.a_matrix_, (lp.num_row_, n)))
    constraints = [
        *_between(np.array(lp.row_lower_), A, x, np.array(lp.row_upper_), "rows"),
        *_between(np.array(lp.col_lower_), sp.eye_array(n), x, np.array(lp.col_upper_), "columns"),
    ]
    return cp.Problem((cp.Maximize if maximises else cp.Minimize)(objective), constraints)


def _matrix(columns: Any, shape: tuple[int, int]) -> Matrix:
    return sp.csc_array((columns.value_, columns.index_, columns.start_), shape, dtype=float)


def _between(
    lower: Array, A: Matrix, x: cp.Variable, upper: Array, name: str
) -> list[cp.Constraint]:
    A, fixed = sp.csr_array(A), lower == upper
    kinds = {
        "fixed": (fixed, operator.eq, lower),
        "lower": (~fixed & (lower > -np.inf), operator.ge, lower),
        "upper": (~fixed & (upper < np.inf), operator.le, upper),
    }
    return [
        relation(A[chosen] @ x, bound[chosen]).set_label(f"{name} {kind}")
        for kind, (chosen, relation, bound) in kinds.items()
        if chosen.any()
    ]


def _is_semidefinite(Q: Matrix) -> bool:
    """By the signs of the pivots. CVXPY's own test fails on many singular matrices."""
    sizes = abs(Q).sum(axis=0)
    lifted = sp.csc_array(Q + sp.diags_array(np.where(sizes > 0, _NEGLIGIBLE * sizes, 1.0)))
    try:
        factor = splu(lifted, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    except RuntimeError:  # exactly singular
        return False
    return bool((factor.perm_r == factor.perm_c).all() and (factor.U.diagonal() > 0).all())


def _clipped(Q: Matrix) -> Matrix:
    """A singular matrix that was printed to a few digits, without its negative eigenvalues."""
    used = np.flatnonzero(abs(Q).sum(axis=0))
    if len(used) <= _LARGEST_TO_CLIP and (diagonal := Q.diagonal()[used]).min() > 0:
        root = np.sqrt(diagonal)
        values, vectors = la.eigh(Q[used][:, used].toarray() / np.outer(root, root))
        if values[0] >= -_LOST_IN_PRINT * values[-1]:
            factor = root[:, None] * vectors * np.sqrt(np.maximum(values, 0))
            chosen = sp.eye_array(Q.shape[0], format="csr")[used]
            return chosen.T @ sp.csr_array(factor @ factor.T) @ chosen
    raise NoProblemError(
        "its quadratic objective is not convex (or not concave, if it is maximised), and sdopt "
        "takes only convex problems."
    )
