"""Facial reduction for the two constraints on M ⪰ 0 that users write most: ties and balance.

With a unit diagonal, M_ij = ±1 makes row j equal to ± row i; and Me = 0 makes M singular too. No M
is then strictly feasible, the dual optimum is in general not attained, and any solver loses half of
its digits. Writing M = PNPᵀ with a smaller N ⪰ 0 gives exactly the same model, without that fault.
"""

import weakref
from dataclasses import dataclass
from typing import TypeAlias

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sdopt._base.arrays import Array, Indices, Matrix, dense
from sdopt.solving.conic.cvxpy_internals import (
    Equality,
    Inequality,
    compile_problem,
    symmetric_wrap,
)

Rows: TypeAlias = tuple[Matrix, Array]

_TINY = np.finfo(float).tiny


@dataclass(frozen=True, eq=False)
class Face:
    """A model with M = PNPᵀ substituted.

    Attributes
    ----------
    priced
        Each constraint that has a dual, with its counterpart in `problem`. M ⪰ 0 and the
        constraints that make M singular have none.
    """

    problem: cp.Problem
    M: cp.Variable
    merged: cp.Expression
    priced: list[tuple[cp.Constraint, cp.Constraint]]

    def lift(self) -> None:
        """Carry the solution of `problem` over to the model that it was made from."""
        self.M.save_value(self.merged.value)
        for original, counterpart in self.priced:
            for dual, found in zip(
                original.dual_variables, counterpart.dual_variables, strict=True
            ):
                dual.save_value(found.value)


# Kept so that a parametrised model is compiled once.
_faces: weakref.WeakKeyDictionary[cp.Problem, Face | None] = weakref.WeakKeyDictionary()


def find_face(problem: cp.Problem) -> Face | None:
    """The model with one semidefinite variable reduced; None if none is tied or balanced."""
    if problem not in _faces:
        faces = (_face(problem, c) for c in problem.constraints if _is_cone_of_a_variable(c))
        _faces[problem] = next(filter(None, faces), None)
    return _faces[problem]


def _is_cone_of_a_variable(constraint: cp.Constraint) -> bool:
    """Whether this is M ⪰ 0, for a variable whose one attribute is to be symmetric."""
    variables = constraint.variables()
    if not isinstance(constraint, cp.PSD) or len(variables) != 1 or constraint.parameters():
        return False
    (M,) = variables
    attributes = {name for name, v in M.attributes.items() if v is not None and v is not False}
    if attributes != {"symmetric"} or M.ndim != 2:
        return False
    probe = _probe(M.shape[0])
    return np.array_equal(_at(constraint, M, probe), probe)


def _face(problem: cp.Problem, cone: cp.Constraint) -> Face | None:
    (M,) = cone.variables()
    linear = [
        c
        for c in problem.constraints
        if isinstance(c, Equality | Inequality)
        and [variable.id for variable in c.variables()] == [M.id]
        and c.expr.is_affine()
        and c.expr.is_real()
        and not c.parameters()
    ]
    if not linear:
        return None
    stated = [_inequalities(constraint, M) for constraint in linear]
    P, spent = _ties(M.shape[0], stated)
    balancing = {index for index, rows in enumerate(stated) if any(map(_forces_balance, rows))}
    if not spent and not balancing:
        return None
    P = _balanced(P) if balancing else P

    N = cp.Variable((P.shape[1],) * 2, symmetric=True)
    merged = symmetric_wrap(P @ N @ P.T)
    # What holds on the whole face must go, or its rounding errors would pass for coefficients.
    inside, outside = P @ _probe(P.shape[1]) @ P.T, _probe(M.shape[0])
    implied = {
        c.id
        for c in linear
        if np.all(np.abs(_at(c, M, inside)) < 1e-12 * np.abs(_at(c, M, outside)) + _TINY)
    }
    left = [c for c in problem.constraints if c is not cone and c.id not in implied]
    kept = [(c, c.tree_copy({id(M): merged})) for c in left]
    objective = problem.objective.tree_copy({id(M): merged})
    reduced = cp.Problem(objective, [N >> 0, *(counterpart for _, counterpart in kept)])
    unpriced = {linear[index].id for index in spent | balancing}
    return Face(reduced, M, merged, [pair for pair in kept if pair[0].id not in unpriced])


def _probe(n: int) -> Array:
    """A symmetric matrix at which no affine identity holds by chance."""
    half = np.random.default_rng(0).random((n, n))
    return half + half.T


def _at(constraint: cp.Constraint, M: cp.Variable, value: Array) -> Array:
    """The difference of the constraint's sides at M = value."""
    return dense(constraint.expr.tree_copy({id(M): cp.Constant(value)}).value)


def _inequalities(constraint: cp.Constraint, M: cp.Variable) -> list[Rows]:
    """A linear constraint as A·vec(M) ≤ b; an equality gives two such systems."""
    alone = cp.Problem(cp.Minimize(0), [constraint.tree_copy({id(M): cp.Variable(M.shape)})])
    programme = compile_problem(alone).programme
    return [
        (sign * programme.A, sign * programme.b)
        for sign in (1, -1)[: 1 + (programme.cones.zero > 0)]
    ]


def _forces_balance(rows: Rows) -> bool:
    """Whether the rows add up to eᵀMe ≤ 0, which leaves only Me = 0."""
    A, b = rows
    total = A.sum(axis=0)
    return bool(not b.any() and total[0] > 0 and (total == total[0]).all())


def _ties(n: int, stated: list[list[Rows]]) -> tuple[Matrix, set[int]]:
    """P for the tied rows, and the positions in `stated` of the constraints that tie them."""
    systems = [(index, rows) for index, both in enumerate(stated) for rows in both]
    owner = np.concatenate([np.full(len(b), index) for index, (_, b) in systems])
    A = sp.vstack([A for _, (A, _) in systems], format="csr")
    b = np.concatenate([b for _, (_, b) in systems])
    # The rows on a single entry, each as sign·M_ij ≥ limit.
    single = np.flatnonzero(np.diff(A.indptr) == 1)
    i, j = np.divmod(A.indices[A.indptr[single]], n)
    coefficients = A.data[A.indptr[single]]
    signs, limits = -np.sign(coefficients), -b[single] / np.abs(coefficients)

    caps, largest = (i == j) & (signs < 0), np.full(n, np.inf)
    np.minimum.at(largest, i[caps], -limits[caps])
    # sign·M_ij ≥ max(M_ii, M_jj) leaves only M_ii = M_jj = sign·M_ij.
    ties = (i != j) & (limits >= np.maximum(largest[i], largest[j]))
    tying = ties | (caps & np.isin(i, [i[ties], j[ties]]))
    return _merging(n, i[ties], j[ties], signs[ties]), set(owner[single[tying]].tolist())


def _balanced(P: Matrix) -> Matrix:
    """A basis of the vectors in P's range that sum to zero."""
    sums, k = P.sum(axis=0), P.shape[1]
    pivot = int(np.abs(sums).argmax())
    if sums[pivot] == 0 or k == 1:
        return P
    others = np.delete(np.arange(k), pivot)
    return P[:, others] - P[:, [pivot]] @ sp.csr_array([sums[others] / sums[pivot]])


def _merging(n: int, i: Indices, j: Indices, signs: Array) -> Matrix:
    """P, with ±1 in the column of each point's group. Contradictory ties stay infeasible."""
    # Node k stands for row k, and node n + k for its negative.
    ends = np.append(i, i + n), np.append(j + n * (signs < 0), j + n * (signs > 0))
    graph = sp.coo_array((np.ones(2 * len(i)), ends), shape=(2 * n, 2 * n))
    plus, minus = connected_components(graph, directed=False)[1].reshape(2, n)
    group = np.unique(np.minimum(plus, minus), return_inverse=True)[1]
    return sp.csr_array((np.where(plus <= minus, 1.0, -1.0), (np.arange(n), group)))
