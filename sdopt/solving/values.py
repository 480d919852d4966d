"""Moves values between a CVXPY problem, a mapping by part name, and a `Result`."""

import copy
from collections import Counter
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from cvxpy.reductions.solution import Solution

from sdopt._base.validation import as_floats
from sdopt.formulations.formulation import Formulation, Part, Values
from sdopt.solving.result import Gram, Result

LARGEST_DENSE_DUAL = 2000
"""A semidefinite dual of larger side stays a factor in the result, and `dual_value` is None."""

_CVXPY_STATUS = {
    "optimal": cp.OPTIMAL,
    "inaccurate": cp.OPTIMAL_INACCURATE,
    "limit": cp.USER_LIMIT,
    "infeasible": cp.INFEASIBLE,
    "unbounded": cp.UNBOUNDED,
}


def named_parts(problem: cp.Problem) -> Mapping[str, Part]:
    """A formulation's parts; for another model, the variables and labels whose name is unique."""
    return problem.parts if isinstance(problem, Formulation) else _uniquely_named(problem)


def _uniquely_named(problem: cp.Problem) -> dict[str, Part]:
    named = [(variable.name(), variable) for variable in problem.variables()]
    named += [(c.label, c) for c in problem.constraints if c.label is not None]
    uses = Counter(name for name, _ in named)
    return {name: part for name, part in named if uses[name] == 1}


def clear(problem: cp.Problem) -> None:
    """Forget the duals and statistics of any earlier solve, and its variables' values."""
    problem._clear_solution()
    problem._solver_stats = None


def read_values(problem: cp.Problem) -> dict[str, Any]:
    """The values and duals that a solver left in the problem, by name."""
    held = {name: _held_value(part) for name, part in named_parts(problem).items()}
    return {name: value for name, value in held.items() if value is not None}


def checked_values(problem: cp.Problem, values: Mapping[str, Any]) -> Values:
    """Values from outside as arrays, once their names and shapes are known to be right."""
    if not isinstance(values, Mapping):
        raise TypeError("values must be a mapping from part names to arrays, such as {'w': w}.")
    parts = named_parts(problem)
    checked = {}
    for name, value in values.items():
        if name not in parts:
            raise ValueError(f"There is no part {name!r}. The parts are: {', '.join(parts)}.")
        if value is None:  # as CVXPY leaves what was not computed
            continue
        checked[name] = held = value if isinstance(value, Gram) else as_floats(value, name)
        shape = (len(held.factor),) * 2 if isinstance(held, Gram) else held.shape
        if shape != parts[name].shape:
            raise ValueError(f"{name} must have shape {parts[name].shape}, but has shape {shape}.")
    return checked


def is_finite(value: Any) -> bool:
    """Whether a value is free of NaN and infinity."""
    return bool(np.isfinite(value.factor if isinstance(value, Gram) else value).all())


def write_values(problem: cp.Problem, values: Values) -> None:
    """Store values and duals in the problem, as a solver would."""
    for name, part in named_parts(problem).items():
        value = values.get(name)
        if isinstance(part, cp.Variable) and value is not None:
            part.save_value(np.array(value, dtype=float))
        elif isinstance(part, cp.Constraint) and name in values:
            too_large = isinstance(value, Gram) and len(value.factor) > LARGEST_DENSE_DUAL
            part.save_dual_value(None if too_large else np.array(value, dtype=float)[()])


def write_outcome(problem: cp.Problem, result: Result) -> None:
    """Set the problem's status, value and statistics to the result's."""
    primal = {variable.id: variable.value for variable in problem.variables()}
    duals = {constraint.id: constraint.dual_value for constraint in problem.constraints}
    problem._status = _CVXPY_STATUS[result.status]
    problem._value = result.value
    problem._solution = Solution(problem._status, result.value, primal, duals, {})
    problem._compilation_time = result.compile_time
    problem._solver_stats = SolverStats(result.solver, result.solve_time, None, result.iterations)


def snapshot(problem: cp.Problem, values: Values | None = None) -> dict[str, Any]:
    """A `Result`'s private fields: from `values`, or else from what the problem holds."""
    parts = named_parts(problem)
    if values is None:
        holders = [*problem.variables(), *problem.constraints]
        by_id = {holder.id: _held_value(holder) for holder in holders}
    else:
        by_id = {parts[name].id: value for name, value in values.items()}
    by_id |= {parameter.id: parameter.value for parameter in problem.parameters()}
    by_id = {key: copy.deepcopy(value) for key, value in by_id.items() if value is not None}

    by_name = {}
    for name, part in {**_uniquely_named(problem), **parts}.items():
        if isinstance(part, cp.Variable | cp.Constraint):
            by_name[name] = by_id.get(part.id)
        elif all(variable.id in by_id for variable in part.variables()):
            known = {id(v): cp.Constant(np.asarray(by_id[v.id])) for v in part.variables()}
            by_name[name] = part.tree_copy(known).value
    return {"_by_id": by_id, "_by_name": {k: v for k, v in by_name.items() if v is not None}}


def _held_value(part: Part) -> Any:
    return part.dual_value if isinstance(part, cp.Constraint) else part.value
