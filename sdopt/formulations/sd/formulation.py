"""What the factories on weak labels return."""

import warnings
from collections.abc import Mapping

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, Indices
from sdopt.formulations.arguments import is_plain
from sdopt.formulations.formulation import Formulation
from sdopt.formulations.sd.arguments import BagTerms
from sdopt.formulations.sd.component import BagComponent
from sdopt.formulations.sd.record import BagRecord
from sdopt.solving.result import Result


class BagFormulation(Formulation):
    """A programme on weakly labelled bags, with the parts `w`, `risk` and `penalty`.

    Attributes
    ----------
    prior : float
        The class prior θ in use, given or estimated.
    """

    component: BagComponent

    def __init__(
        self,
        name: str,
        terms: BagTerms,
        objective: cp.Minimize,
        constraints: Mapping[str, cp.Constraint],
        parts: Mapping[str, cp.Expression],
        component: BagComponent | None = None,
    ) -> None:
        free_offset = isinstance(terms.all_offset, cp.Expression)
        parts = {"w": terms.w, **parts} | ({"offset": terms.all_offset} if free_offset else {})
        composed = free_offset or not is_plain(terms.w)
        super().__init__(
            name,
            objective,
            constraints,
            parts,
            composed=composed,
            form=terms.form,
            component=component,
        )
        self.prior = terms.theta
        self._terms = terms

    @property
    def structure(self) -> BagRecord:
        return self.component.structure

    def scores(self, result: Result) -> Array:
        """Φw + offset: one score for each row of Φ, whether or not anything is known of it."""
        Phi, offset = self._terms.all_Phi, self._terms.all_offset
        offset = result[offset] if isinstance(offset, cp.Expression) else offset
        return np.asarray(Phi @ result[self._terms.w] + offset)

    def labels(self, result: Result) -> Indices:
        """The signs of `scores`. Unless labels or `prior` say otherwise, +1 is the larger class."""
        labels = super().labels(result)
        if (labels == labels[0]).all():
            warnings.warn(
                f"Every bag gets the label {labels[0]:+d}, although both classes are in the data. "
                "Lower lam, scale the features, or add pairs or labels.",
                stacklevel=2,
            )
        return labels
