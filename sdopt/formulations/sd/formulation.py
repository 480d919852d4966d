"""What the formulations on pairs of bags share: their arguments, their scores, their record."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array, Indices, read_only
from sdopt._base.memory import require_memory
from sdopt._base.validation import (
    as_answers,
    as_floats,
    as_matrix,
    as_pairs,
    as_positive,
    require_choice,
    require_finite,
)
from sdopt.bags.pairs import pair_weights, resolve_prior
from sdopt.formulations.arguments import FORMS, is_plain, unknown
from sdopt.formulations.formulation import Formulation, Values
from sdopt.solving.result import Result
from sdopt.formulations.sd.record import BagProgramme
from sdopt.formulations.sd.rows import BagRows
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point, Run

Lam: TypeAlias = float | cp.Expression
Offset: TypeAlias = ArrayLike | cp.Expression


@dataclass(frozen=True, eq=False)
class Side:
    """The 2N_S places of the similar pairs (z = +1), or the 2N_D of the dissimilar (z = -1)."""

    z: int
    weight: float
    """θ_S/(2N_S) or θ_D/(2N_D)."""
    rows: Indices
    """The row of `BagRows` in each place."""
    g: cp.Expression
    """X_S·w or X_D·w, with the offset."""


@dataclass(frozen=True, eq=False)
class BagModel:
    """A factory's arguments once checked, and the expressions that every loss builds on."""

    Phi: Array
    rows: BagRows
    theta: float
    lam: Lam
    w: cp.Expression
    offset: Array | cp.Expression
    g: cp.Expression
    """The scores of `rows`."""
    sides: tuple[Side, ...]
    """Empty in the compact form."""

    @property
    def penalty(self) -> cp.Expression:
        """λ/2 ‖w‖²."""
        return self.lam / 2 * cp.sum_squares(self.w)

    def literal_risk(self, loss: Callable[[Side], cp.Expression]) -> cp.Expression:
        """Eq. 7, given the losses in each side's places."""
        correction = (1 - self.theta) / (2 * self.theta - 1)
        similar, dissimilar = (
            side.weight * cp.sum(loss(side) - correction * side.z * side.g) for side in self.sides
        )
        return similar + dissimilar


def bag_model(
    Phi: ArrayLike,
    pairs: ArrayLike,
    similar: ArrayLike,
    lam: Lam,
    prior: float | None,
    w: cp.Expression | None,
    offset: Offset,
    form: str,
) -> BagModel:
    """Check a factory's arguments. The record and the expressions share one copy of Φ."""
    require_choice(form, "form", FORMS)
    Phi = as_matrix(Phi, "Phi")
    pairs = as_pairs(pairs, len(Phi))
    z = as_answers(similar, len(pairs))
    theta, lam, offset = resolve_prior(prior, z), _as_lam(lam), _as_offset(offset, len(Phi))
    w = unknown(w, "w", Phi.shape[1])
    places = pairs.size if form == "literal" else 0
    locked = Phi.flags.owndata and not Phi.flags.writeable
    require_memory(
        8 * ((0 if locked else len(Phi)) + places) * Phi.shape[1],
        f"The {form} form's copy of Phi",
        "Use form='compact' and a reduced basis, or fewer bags.",
    )
    used = np.flatnonzero(np.bincount(pairs.ravel()))
    Phi = Phi if locked else read_only(Phi.copy())
    constant = 0.0 if isinstance(offset, cp.Expression) else offset
    rows = BagRows.from_pairs(Phi, pairs, z, theta, constant)

    def scores(F: Array, bags: Indices) -> cp.Expression:
        linear = cp.Constant(F.data) @ w  # CVXPY would copy an array, but shares a buffer
        if not isinstance(offset, cp.Expression) and not offset.any():
            return linear
        return linear + (offset[bags] if offset.ndim else offset)

    def side(answer: int) -> Side:
        bags = pairs[z == answer].ravel()
        weight = pair_weights(z, theta)[z == answer][0]
        return Side(answer, weight, np.searchsorted(used, bags), scores(Phi[bags], bags))

    g = scores(rows.F, used)
    return BagModel(Phi, rows, theta, lam, w, offset, g, (side(1), side(-1)) if places else ())


class BagFormulation(Formulation):
    """A programme on pairs of bags, with the parts `w`, `risk` and `penalty`.

    Attributes
    ----------
    prior : float
        The class prior θ in use, given or estimated.
    """

    def __init__(
        self,
        name: str,
        programme: type[BagProgramme],
        model: BagModel,
        minimised: cp.Expression,
        constraints: Mapping[str, cp.Constraint] | None = None,
        **parts: cp.Expression,
    ) -> None:
        """Minimise `minimised` plus the penalty. `parts` holds the risk and any other variables."""
        penalty, free_offset = model.penalty, isinstance(model.offset, cp.Expression)
        if free_offset:
            parts["offset"] = model.offset
        super().__init__(
            name,
            cp.Minimize(minimised + penalty),
            constraints or {},
            {"w": model.w, "penalty": penalty, **parts},
            composed=free_offset or not is_plain(model.w),
        )
        self.prior = model.theta
        self._programme, self._model = programme, model

    @property
    def structure(self) -> BagProgramme:
        lam = self._model.lam
        if isinstance(lam, cp.Expression):
            if lam.value is None:
                raise ValueError("lam is a parameter without a value: set its .value.")
            lam = as_positive(np.asarray(lam.value).item(), "lam", zero=True)
        return self._programme(self._model.rows, lam)

    def scores(self, result: Result) -> Array:
        """Φw + offset: one score for each row of Φ, whether or not it is in a pair."""
        model = self._model
        offset = result[model.offset] if isinstance(model.offset, cp.Expression) else model.offset
        return np.asarray(model.Phi @ result[model.w] + offset)

    def labels(self, result: Result) -> Indices:
        """The signs of `scores`. Unless `prior` was given below ½, +1 is the larger class."""
        labels = super().labels(result)
        if (labels == labels[0]).all():
            warnings.warn(
                f"Every bag gets the label {labels[0]:+d}, although some pairs are dissimilar. "
                "Lower lam, scale the features, or add pairs.",
                stacklevel=2,
            )
        return labels

    def _to_point(self, values: Values) -> Point:
        return {"w": np.asarray(values["w"])} if "w" in values else {}

    def _from_point(self, point: Point) -> Values:
        return {"w": point["w"]}

    def _solve_structured(self, budget: Budget) -> Run:
        return self.structure.solve(budget)


def _as_lam(lam: Any) -> Lam:
    if not isinstance(lam, cp.Expression):
        return as_positive(lam, "lam", zero=True)
    if lam.shape != () or lam.variables() or not lam.is_nonneg():
        raise ValueError(
            "lam must be a number or a non-negative scalar parameter for the model to be convex "
            "(DCP): use cp.Parameter(nonneg=True)."
        )
    return lam


def _as_offset(offset: Any, bags: int) -> Array | cp.Expression:
    """Numbers, or an affine expression that is no mere constant; one in all, or one to a bag."""
    if isinstance(offset, cp.Expression) and not (offset.variables() or offset.parameters()):
        offset = offset.value
    if not isinstance(offset, cp.Expression):
        offset = read_only(as_floats(offset, "offset").copy())
        require_finite(offset, "offset")
    elif not offset.is_affine() or offset.is_complex():
        raise ValueError(
            f"offset must be real and affine for the model to be convex (DCP), but {offset} is not."
        )
    if offset.shape == (1,):
        return offset[0]
    if offset.shape not in ((), (bags,)):
        raise ValueError(
            f"offset must be a scalar or have shape ({bags},), one entry for each row of Phi, "
            f"but has shape {offset.shape}."
        )
    return offset
