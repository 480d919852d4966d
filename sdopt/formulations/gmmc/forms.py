"""The forms in which general solvers solve GMMC best. Each was chosen by timing the others."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, dense
from sdopt._base.memory import fits
from sdopt.algorithms.certificate import Point
from sdopt.algorithms.interior_point.programme import box
from sdopt.formulations.gmmc.record import GmmcRecord
from sdopt.kernels.factors import clipped_factor
from sdopt.solving.conic.cones import smat, svec
from sdopt.solving.conic.programme import one_block, symmetric_entries
from sdopt.solving.model import ConicForm, Form


def primal_in_M(record: GmmcRecord) -> Form | None:
    """min tr(AM) over M ⪰ 0 and M_ii ≥ 1, on which operator splitting takes half the steps."""
    if not fits(64 * record.n**2):
        return None
    M = cp.Variable((record.n, record.n), symmetric=True)
    margin = cp.diag(M) >= 1
    energy = cp.sum(cp.multiply(record.matrix(record.uniform, record.C_e), M))

    def point() -> Point:
        return {"gamma": margin.dual_value, "V": clipped_factor(M.value)}

    return Form(cp.Problem(cp.Minimize(energy), [M >> 0, margin]), point)


def dual_without_equality(record: GmmcRecord) -> ConicForm:
    """The variables are γ and all of β but its last entry, so that no equality is needed."""
    n, others = record.n, len(record.operators) - 1
    each = np.arange(n)
    last = record.matrix(np.eye(others + 1)[-1], record.C_e)
    gains = [svec(dense(L.matrix - record.operators[-1].matrix)) for L in record.operators[:-1]]
    F = sp.hstack(
        [symmetric_entries(n, each, each, each, -1.0), *(sp.csr_array(g[:, None]) for g in gains)]
    )
    is_gamma = np.arange(n + others) < n
    G, h = box(np.zeros(n + others), np.where(is_gamma, record.C_delta, np.inf))
    if others:
        G, h = sp.vstack([G, sp.csr_array([1.0 * ~is_gamma])]), np.append(h, 1.0)

    def point(x: Array, z: Array) -> Point:
        beta, V = np.append(x[n:], 1 - x[n:].sum()), clipped_factor(smat(z[len(h) :], n))
        return {"gamma": x[:n], "beta": beta, "V": V}

    return ConicForm(one_block(is_gamma.astype(float), G, h, last, F), point)
