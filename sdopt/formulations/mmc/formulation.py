"""What `mmc` returns: the translation between its CVXPY parts and its record's point."""

from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point, Run
from sdopt.formulations.formulation import Formulation
from sdopt.formulations.mmc.forms import hyperbolic_dual, one_block_dual
from sdopt.formulations.mmc.record import MmcRecord
from sdopt.formulations.mmc.solver import solve_mmc
from sdopt.formulations.scores import leading_scores
from sdopt.solving.model import SDPA_FILE, ConicForm, Form, Values
from sdopt.solving.result import Gram, Result, factor_of


class Mmc(Formulation):
    """What `mmc` returns."""

    M: cp.Variable
    t: cp.Expression

    def __init__(self, record: MmcRecord, *arguments: Any, form: str) -> None:
        super().__init__(*arguments, form=form)
        self._record = record

    @property
    def structure(self) -> MmcRecord:
        return self._record

    def scores(self, result: Result) -> Array:
        return leading_scores(result.factor(self.M))

    def solve_structured(self, budget: Budget) -> Run:
        return solve_mmc(self._record, budget)

    def _form_for(self, solver: str) -> Form | ConicForm | None:
        if solver == SDPA_FILE:
            return one_block_dual(self._record)
        return hyperbolic_dual(self._record)

    def to_point(self, values: Values) -> Point:
        point = {}
        if "M" in values:
            point["V"] = factor_of(values["M"])
        if "lmi" in values and (Y := np.asarray(values["lmi"]))[-1, -1] > 0:
            point["alpha"] = -Y[:-1, -1] / Y[-1, -1]
        if "unit_diagonal" in values:
            point["mu"] = np.asarray(values["unit_diagonal"])
        if "balance_upper" in values and "balance_lower" in values:
            point["rho"] = np.subtract(values["balance_upper"], values["balance_lower"])
        return point

    def from_point(self, point: Point) -> Values:
        u, s, alpha, rho, C = point["u"], point["s"], point["alpha"], point["rho"], self._record.C
        delta = np.maximum(1 - u, 0.0)
        if "nu" in self.parts:
            variables = {"t": s + 2 * C * delta.sum(), "nu": np.maximum(u - 1, 0.0)}
        else:
            variables = {"u": u, "s": s}
        values: Values = {
            "M": Gram(point["V"]),
            "delta": delta,
            **variables,
            "lmi": Gram(np.append(-alpha, 1.0)[:, None]),
            "margin": 2 * alpha,
            "nonnegative": 2 * (C - alpha),
            "psd": self._record.dual_slack(point),
            "unit_diagonal": point["mu"],
            "balance_upper": np.maximum(rho, 0.0),
            "balance_lower": np.maximum(-rho, 0.0),
        }
        return {name: value for name, value in values.items() if name in self.parts}
