"""Maximum margin clustering: the labelling whose SVM has the widest margin, relaxed to an SDP.

Its variable is the relaxed labelling M, so known pairs or sizes are constraints on ``.M``.
General solvers stop near n = 100; the structured solver works on a dual in O(n) variables.
"""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import read_only
from sdopt._base.threads import blas_threads
from sdopt._base.validation import as_positive, require_choice
from sdopt.formulations.arguments import FORMS, Weight, as_weight
from sdopt.formulations.kernel_checks import checked_kernel
from sdopt.formulations.mmc.component import MmcComponent
from sdopt.formulations.mmc.formulation import Mmc
from sdopt.formulations.mmc.record import MmcRecord
from sdopt.kernels.factors import centred, kernel_factor, kernel_uncertainty


def mmc(
    K: ArrayLike,
    *,
    C: Weight = 100.0,
    balance: float | None = None,
    center: bool = True,
    form: str = "compact",
) -> Mmc:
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
    C : float or cvxpy.Parameter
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
    C = as_weight(C, "C")
    record = _record(K, C if isinstance(C, float) else 1.0, balance, center)
    n = record.n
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
    component = MmcComponent(record, C, u, s)
    return Mmc("mmc", cp.Minimize(t), constraints, parts, form=form, component=component)


def _record(K: object, C: float, balance: float | None, center: bool) -> MmcRecord:
    balance = None if balance is None else as_positive(balance, "balance", zero=True)
    matrix = checked_kernel(K)
    size, uncertainty = np.trace(matrix), kernel_uncertainty(matrix)
    if center and np.trace(centred(matrix)) <= 1e-14 * size:
        raise ValueError(
            "K is constant to working precision, so nothing is left after centring: the "
            "points are all equal, or the kernel is far too wide."
        )
    with blas_threads(len(matrix) ** 3):
        L, left_out = kernel_factor(matrix)
    return MmcRecord(read_only(L), C, balance, uncertainty + left_out)
