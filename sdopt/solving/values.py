"""Moves values between a CVXPY problem, a mapping by part name, and a `Result`."""

import copy
from collections import Counter
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.validation import as_floats
from sdopt.solving.conic.cvxpy_internals import record_outcome
from sdopt.solving.model import Model, Part, Values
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
    return problem.parts if isinstance(problem, Model) else _uniquely_named(problem)


def _uniquely_named(problem: cp.Problem) -> dict[str, Part]:
    named = [(variable.name(), variable) for variable in problem.variables()]
    named += [(c.label, c) for c in problem.constraints if c.label is not None]
    uses = Counter(name for name, _ in named)
    return {name: part for name, part in named if uses[name] == 1}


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
    record_outcome(problem, _CVXPY_STATUS[result.status], result)


def restore(problem: cp.Problem, by_id: Mapping[int, Any]) -> None:
    """Put back the values and duals of a `snapshot`."""
    for variable in problem.variables():
        variable.save_value(by_id.get(variable.id))
    for constraint in problem.constraints:
        duals = by_id.get(constraint.id)
        each = duals if isinstance(duals, list) else [duals] * len(constraint.dual_variables)
        for dual, value in zip(constraint.dual_variables, each, strict=True):
            dual.save_value(value)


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
