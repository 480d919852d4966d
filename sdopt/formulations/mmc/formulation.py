"""What `mmc` returns: its forms, and its rounding."""

import cvxpy as cp

from sdopt._base.arrays import Array
from sdopt.formulations.formulation import Formulation
from sdopt.formulations.mmc.component import MmcComponent
from sdopt.formulations.mmc.forms import hyperbolic_dual, one_block_dual
from sdopt.formulations.mmc.record import MmcRecord
from sdopt.formulations.scores import leading_scores
from sdopt.solving.model import SDPA_FILE, ConicForm, Form
from sdopt.solving.result import Result


class Mmc(Formulation):
    """What `mmc` returns."""

    component: MmcComponent
    M: cp.Variable
    t: cp.Expression

    @property
    def structure(self) -> MmcRecord:
        return self.component.structure

    def scores(self, result: Result) -> Array:
        return self.component.labels.oriented(leading_scores(result.factor(self.M)))

    def _form_for(self, solver: str) -> Form | ConicForm | None:
        return (one_block_dual if solver == SDPA_FILE else hyperbolic_dual)(self.structure)
