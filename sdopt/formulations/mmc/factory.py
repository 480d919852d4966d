"""Maximum margin clustering: the labelling whose SVM has the widest margin, relaxed to an SDP.

Its variable is the relaxed labelling M, so known pairs or sizes are constraints on ``.M``.
General solvers stop near n = 100; the structured solver works on a dual in O(n) variables.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array
from sdopt._base.validation import require_choice
from sdopt.formulations.arguments import FORMS
from sdopt.formulations.formulation import Formulation, Values
from sdopt.formulations.gmmc.arguments import mmc_record
from sdopt.solving.result import Gram, Result, factor_of
from sdopt.formulations.scores import leading_scores
from sdopt.algorithms.budget import Budget
from sdopt.algorithms.certificate import Point, Run
from sdopt.algorithms.handover import solve_mmc
from sdopt.formulations.mmc.record import MmcRecord


def mmc(
    K: ArrayLike,
    *,
    C: float = 100.0,
    balance: float | None = None,
    center: bool = True,
    form: str = "compact",
) -> "Mmc":
    """Maximum margin clustering (Xu, Neufeld, Larson and Schuurmans, 2004).

    ::

        minimise    t
        subject to  ⎡ M∘K            e + ν - δ  ⎤
                    ⎣ (e + ν - δ)ᵀ   t - 2C·eᵀδ ⎦ ⪰ 0,    ν ≥ 0,    δ ≥ 0,
                    M ⪰ 0,    M_ii = 1,    -ℓ ≤ Me ≤ ℓ

    t is twice the SVM's objective. The labels are the signs of M's leading eigenvector.

    Parameters
    ----------
    K : (n, n) array
        A positive semidefinite kernel matrix.
    C : float
        The weight of the margin errors.
    balance : float, optional
        ℓ, the largest difference between the clusters' sizes. None leaves the constraint out.
    center : bool
        Replace K by HKH, with H = I - eeᵀ/n.
    form : {"compact", "literal"}
        The compact form has the matrix's last column as its variables, u = e + ν - δ and
        s = t - 2C·eᵀδ, so that t is an affine expression.

    Returns
    -------
    Formulation
        With parts ``M``, ``t``, ``delta``, ``lmi``, ``psd``, ``unit_diagonal``, ``margin`` (ν ≥ 0)
        and ``nonnegative`` (δ ≥ 0); ``u`` and ``s``, or ``nu``; and with a balance,
        ``balance_upper`` and ``balance_lower``.

    Notes
    -----
    This is the programme of Valizadegan and Jin's slide "MMC: Final Formulism". As printed
    (``center=False, balance=None``) nothing balances the classes, and M ≈ eeᵀ.

    Examples
    --------
    >>> import sdopt
    >>> f = sdopt.mmc(sdopt.kernels.rbf([[0.0], [0.1], [3.0], [3.1]], width=1.0))
    >>> f.labels(sdopt.solve(f))
    array([ 1,  1, -1, -1])
    """
    require_choice(form, "form", FORMS)
    record = mmc_record(K, C, balance, center)
    n, C = record.n, record.C
    M = cp.Variable((n, n), symmetric=True, name="M")
    delta = cp.Variable(n, name="delta")

    if form == "literal":
        t, nu = cp.Variable(name="t"), cp.Variable(n, name="nu")
        u, s = 1 + nu - delta, t - 2 * C * cp.sum(delta)
        parts = {"M": M, "t": t, "delta": delta, "nu": nu}
    else:
        u, s = cp.Variable(n, name="u"), cp.Variable(name="s")
        t, nu = s + 2 * C * cp.sum(delta), u + delta - 1
        parts = {"M": M, "t": t, "delta": delta, "u": u, "s": s}

    corner = cp.reshape(s, (1, 1), order="C")
    constraints = {
        "lmi": cp.bmat([[cp.multiply(record.K, M), u[:, None]], [u[None, :], corner]]) >> 0,
        "margin": nu >= 0,
        "nonnegative": delta >= 0,
        "psd": M >> 0,
        "unit_diagonal": cp.diag(M) == 1,
    }
    if record.balance is not None:
        constraints["balance_upper"] = cp.sum(M, axis=1) <= record.balance
        constraints["balance_lower"] = cp.sum(M, axis=1) >= -record.balance
    return Mmc(record, "mmc", cp.Minimize(t), constraints, parts)


class Mmc(Formulation):
    """What `mmc` returns."""

    M: cp.Variable
    t: cp.Expression

    def __init__(self, record: MmcRecord, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._record = record

    @property
    def structure(self) -> MmcRecord:
        return self._record

    def scores(self, result: Result) -> Array:
        return leading_scores(result.factor(self.M))

    def _solve_structured(self, budget: Budget) -> Run:
        return solve_mmc(self._record, budget)

    def _to_point(self, values: Values) -> Point:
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

    def _from_point(self, point: Point) -> Values:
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
