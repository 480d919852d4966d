"""A model that makes M ⪰ 0 singular, rewritten by `face_basis` for any CVXPY solver."""

import weakref
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Matrix, dense
from sdopt.solving.conic.cvxpy_internals import (
    Equality,
    Inequality,
    attributes_of,
    compile_problem,
    symmetric_wrap,
)
from sdopt.solving.conic.face_basis import face_basis
from sdopt.solving.conic.matrix_link import MatrixLink, place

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
    """The model with one semidefinite variable reduced; None if none is singular."""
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
    if attributes_of(M) != {"symmetric"} or M.ndim != 2:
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
    n = M.shape[0]
    matrices, constants = zip(*(_rows(constraint, M) for constraint in linear), strict=True)
    owners = np.repeat(np.arange(len(linear)), [len(b) for b in constants])
    P, spent = face_basis(
        MatrixLink.of(sp.eye_array(n), np.arange(n * (n + 1) // 2)),
        sp.vstack(matrices, format="csr"),
        np.concatenate(constants),
        np.array([isinstance(c, Equality) for c in linear])[owners],
        owners,
    )
    if P.shape[1] == n:
        return None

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
    unpriced = {linear[index].id for index in owners[spent]}
    return Face(reduced, M, merged, [pair for pair in kept if pair[0].id not in unpriced])


def _probe(n: int) -> Array:
    """A symmetric matrix at which no affine identity holds by chance."""
    half = np.random.default_rng(0).random((n, n))
    return half + half.T


def _at(constraint: cp.Constraint, M: cp.Variable, value: Array) -> Array:
    """The difference of the constraint's sides at M = value."""
    return dense(constraint.expr.tree_copy({id(M): cp.Constant(value)}).value)


def _rows(constraint: cp.Constraint, M: cp.Variable) -> tuple[Matrix, Array]:
    """A linear constraint as rows on M's lower triangle."""
    lower = cp.Variable(M.shape[0] * (M.shape[0] + 1) // 2)
    stated = constraint.tree_copy({id(M): lower[place(*np.indices(M.shape))]})
    programme = compile_problem(cp.Problem(cp.Minimize(0), [stated])).programme
    return programme.A, programme.b
