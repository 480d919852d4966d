"""What `gmmc`, `gmmc_primal` and `kernel_learning` share: one record, solver and rounding."""

import math
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, squared_row_norms
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point, Run
from sdopt.formulations.formulation import Formulation
from sdopt.formulations.gmmc.forms import dual_without_equality, primal_in_M
from sdopt.formulations.gmmc.operators import InverseOperator
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.formulations.gmmc.solver import solve_gmmc
from sdopt.formulations.scores import leading_scores
from sdopt.solving.model import SDPA_FILE, ConicForm, Form, Values
from sdopt.solving.result import Gram, Result, factor_of

NEGLIGIBLE = 1e-4


class GmmcFamily(Formulation):
    """A formulation whose structure is a `GmmcRecord`."""

    def __init__(self, record: GmmcRecord, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._record = record

    @property
    def structure(self) -> GmmcRecord:
        return self._record

    def solve_structured(self, budget: Budget) -> Run:
        return solve_gmmc(self._record, budget)

    def _form_for(self, solver: str) -> Form | ConicForm | None:
        if solver == SDPA_FILE:
            return dual_without_equality(self._record)
        if solver == "SCS" and self.name == "gmmc" and math.isinf(self._record.C_delta):
            return primal_in_M(self._record)
        return None

    def _no_labels(self) -> ValueError:
        record = self._record
        cause = "The rest of the model leaves the LMI slack: loosen its constraints or penalty."
        if math.isfinite(record.C_delta):
            cause = f"C_delta = {record.C_delta:g} lets every margin go: raise it."
            if record.n <= 4000:
                A = record.matrix(record.uniform, record.C_e)
                least = np.linalg.eigvalsh(A)[0]
                cause = f"{cause[:-1]} above {least:.6g}, the least eigenvalue of A."
        return ValueError(f"M is zero, so there are no labels. {cause}")


class GmmcDual(GmmcFamily):
    """`gmmc` or `kernel_learning`: a programme in γ and β, whose LMI has the dual M."""

    gamma: cp.Expression
    beta: cp.Expression
    lmi: cp.Constraint

    def scores(self, result: Result) -> Array:
        V = result.factor(self.lmi)[: self._record.n]
        if self._is_negligible(V, result):
            raise self._no_labels()
        return leading_scores(V)

    def _is_negligible(self, V: Array, result: Result) -> bool:
        """Whether M is noise. Its size cannot say, since a larger model may scale it at will."""
        lengths = squared_row_norms(V)
        if lengths.mean() > NEGLIGIBLE:
            return False
        if not lengths.any() or (
            "cap" in self.parts and lengths.sum() < NEGLIGIBLE * result[self.parts["cap"]].sum()
        ):
            return True
        beta = result[self.beta] if "beta" in self.parts else self._record.uniform
        energy = beta @ self._record.energies(V)[0]
        slack = energy - result[self.gamma] @ lengths  # tr(LMI·M), which a true dual zeroes
        return bool(slack > max(0.01 * energy, self._record.floor * lengths.mean()))

    def to_point(self, values: Values) -> Point:
        point = {name: np.asarray(values[name]) for name in ("gamma", "beta") if name in values}
        if "lmi" in values:
            point["V"] = factor_of(values["lmi"])[: self._record.n]
        return point

    def from_point(self, point: Point) -> Values:
        V, operator = point["V"], self._record.operators[0]
        excess = squared_row_norms(V) - 1
        values: dict[str, Array | Gram] = {
            "gamma": point["gamma"],
            "nonnegative": np.maximum(excess, 0.0),
            "cap": np.maximum(-excess, 0.0),
        }
        if "beta" in self.parts:
            energies = np.array([operator.energy(V)[0] for operator in self._record.operators])
            values["beta"] = point["beta"]
            values["beta_sum"] = np.array(energies.max())
            values["beta_nonnegative"] = energies.max() - energies
        if isinstance(operator, InverseOperator) and self.lmi.shape[0] > len(V):
            V = np.vstack([V, operator.bias(V)])
        values["lmi"] = Gram(V)
        return {name: value for name, value in values.items() if name in self.parts}


def gamma_bounds(gamma: cp.Expression, C_delta: float) -> Mapping[str, cp.Constraint]:
    """0 ≤ γ ≤ C_δ, as named constraints."""
    return {"nonnegative": gamma >= 0} | ({"cap": gamma <= C_delta} if C_delta < math.inf else {})


def with_known_pairs(A: Any, record: GmmcRecord) -> cp.Expression:
    """A + Σ weight·(e_i - z·e_j)(e_i - z·e_j)ᵀ, padded if A has a row for the bias."""
    A = cp.Expression.cast_to_const(A)
    if record.links.shape[0] == 0:
        return A
    guidance = record.links.T @ record.links
    guidance.resize(A.shape)
    return A + guidance
