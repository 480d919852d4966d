"""What `gmmc`, `gmmc_primal` and `kernel_learning` return: their forms, and their rounding."""

import math

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, squared_row_norms
from sdopt.formulations.formulation import Formulation
from sdopt.formulations.gmmc.component import GmmcComponent
from sdopt.formulations.gmmc.forms import dual_without_equality, primal_in_M
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.formulations.scores import leading_scores
from sdopt.solving.model import SDPA_FILE, ConicForm, Form
from sdopt.solving.result import Result

_NEGLIGIBLE = 1e-4


class GmmcFamily(Formulation):
    """A formulation whose structure is a `GmmcRecord`."""

    component: GmmcComponent

    @property
    def structure(self) -> GmmcRecord:
        return self.component.structure

    def _form_for(self, solver: str) -> Form | ConicForm | None:
        if solver == SDPA_FILE:
            return dual_without_equality(self.structure)
        if solver == "SCS" and self.name == "gmmc" and math.isinf(self.structure.C_delta):
            return primal_in_M(self.structure)
        return None

    def _no_labels(self) -> ValueError:
        record = self.structure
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
        V = result.factor(self.lmi)[: self.structure.n]
        if self._is_negligible(V, result):
            raise self._no_labels()
        return self.component.symbols.labels.oriented(leading_scores(V))

    def _is_negligible(self, V: Array, result: Result) -> bool:
        """Whether M is noise. Its size cannot say, since a larger model may scale it at will."""
        lengths = squared_row_norms(V)
        if lengths.mean() > _NEGLIGIBLE:
            return False
        if not lengths.any() or (
            "cap" in self.parts and lengths.sum() < _NEGLIGIBLE * result[self.parts["cap"]].sum()
        ):
            return True
        beta = result[self.beta] if "beta" in self.parts else self.structure.uniform
        energy = beta @ self.structure.energies(V)[0]
        slack = energy - result[self.gamma] @ lengths  # tr(LMI·M), which a true dual zeroes
        return bool(slack > max(0.01 * energy, self.structure.floor * lengths.mean()))


class GmmcPrimal(GmmcFamily):
    """`gmmc_primal`: a programme in M, whose margin constraint has the dual γ."""

    M: cp.Variable

    def scores(self, result: Result) -> Array:
        V = result.factor(self.M)
        if squared_row_norms(V).mean() <= _NEGLIGIBLE:
            raise self._no_labels()
        return self.component.symbols.labels.oriented(leading_scores(V))
