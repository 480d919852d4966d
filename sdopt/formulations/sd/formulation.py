"""What the factories on pairs of bags return."""

import warnings
from collections.abc import Mapping

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt._base.validation import (
    as_positive,
)
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point, Run
from sdopt.formulations.arguments import is_plain
from sdopt.formulations.formulation import Formulation
from sdopt.formulations.sd.arguments import BagTerms
from sdopt.formulations.sd.record import BagRecord
from sdopt.solving.model import Values
from sdopt.solving.result import Result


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
        record_type: type[BagRecord],
        terms: BagTerms,
        objective: cp.Minimize,
        constraints: Mapping[str, cp.Constraint],
        parts: Mapping[str, cp.Expression],
    ) -> None:
        free_offset = isinstance(terms.all_offset, cp.Expression)
        parts = {"w": terms.w, **parts} | ({"offset": terms.all_offset} if free_offset else {})
        composed = free_offset or not is_plain(terms.w)
        super().__init__(name, objective, constraints, parts, composed=composed, form=terms.form)
        self.prior = terms.theta
        self._record_type, self._terms = record_type, terms

    @property
    def structure(self) -> BagRecord:
        lam = self._terms.lam
        if isinstance(lam, cp.Expression):
            if lam.value is None:
                raise ValueError("lam is a parameter without a value: set its .value.")
            lam = as_positive(np.asarray(lam.value).item(), "lam", zero=True)
        return self._record_type(self._terms.rows, lam)

    def scores(self, result: Result) -> Array:
        """Φw + offset: one score for each row of Φ, whether or not it is in a pair."""
        Phi, offset = self._terms.all_Phi, self._terms.all_offset
        offset = result[offset] if isinstance(offset, cp.Expression) else offset
        return np.asarray(Phi @ result[self._terms.w] + offset)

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

    def to_point(self, values: Values) -> Point:
        return {"w": np.asarray(values["w"])} if "w" in values else {}

    def from_point(self, point: Point) -> Values:
        return {"w": point["w"]}

    def solve_structured(self, budget: Budget) -> Run:
        return self.structure.solve(budget)
