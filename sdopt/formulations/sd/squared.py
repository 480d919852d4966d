"""Learning from similar and dissimilar bags with the squared loss."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array
from sdopt._base.threads import blas_threads
from sdopt.algorithms.budget import Budget
from sdopt.formulations.arguments import Weight
from sdopt.formulations.sd.arguments import BagTerms, Offset, pair_terms
from sdopt.formulations.sd.component import BagComponent
from sdopt.formulations.sd.formulation import BagFormulation
from sdopt.formulations.sd.solvers.squared import SquaredRecord


def sd_squared(
    Phi: ArrayLike,
    pairs: ArrayLike,
    similar: ArrayLike,
    *,
    lam: Weight,
    prior: float | None = None,
    w: cp.Expression | None = None,
    offset: Offset = 0,
    form: str = "compact",
) -> BagFormulation:
    """Classify bags from pairs with the squared loss ℓ(m) = (m - 1)²/4: CVX-SQ of Feng et al.

    With g = Φw + offset, the literal form is their Eq. 7, over the 2N places of the N pairs::

        minimise  Σ c_i (ℓ(z_i g_i) - (1 - θ)/(2θ - 1) · z_i g_i) + λ/2 ‖w‖²

    Here z_i = ±1 is the pair's answer, and c_i is θ_S/(2N_S) or θ_D/(2N_D). The compact form has
    one term for each bag, with c the sum over its places and t their weighted mean of z/(2θ - 1).
    It is ridge regression, with the same value at every w::

        minimise  ¼ Σ c_i (g_i - t_i)² + ¼ Σ c_i (1 - t_i²) + λ/2 ‖w‖²

    Parameters
    ----------
    Phi : array of shape (bags, r)
        Φ, for example from `MinimaxBasis` or `sdopt.bags.minimax`. It is copied, unless you have
        made it read-only with ``Phi.setflags(write=False)``.
    pairs : array of shape (N, 2)
        Row indices into `Phi`.
    similar : N booleans, 0/1 or -1/+1
    lam : float or non-negative cvxpy.Parameter
        λ. A parameter is read at each solve.
    prior : float, optional
        θ, the share of positive bags. By default it is estimated, and +1 is the larger class.
    w : affine CVXPY expression of shape (r,), optional
        Your own weights, in place of a new variable.
    offset : number, array or affine CVXPY expression, of shape () or (bags,)
        Added to the scores and not penalised. ``cp.Variable()`` gives an intercept.
    form : {"compact", "literal"}

    Returns
    -------
    Formulation
        With the parts `w`, `risk` and `penalty`.

    Examples
    --------
    >>> Phi = [[1.0], [0.8], [1.2], [-1.0]]
    >>> f = sd_squared(Phi, [(0, 1), (1, 2), (2, 0), (0, 3)], [1, 1, 1, 0], lam=0.1)
    >>> round(f.solve(), 4)
    0.0195
    """
    return squared("sd_squared", pair_terms(Phi, pairs, similar, prior, lam, w, offset, form))


def squared(name: str, terms: BagTerms) -> BagFormulation:
    """The programme, for pairs or any other weak labels."""
    w, c, t = terms.w, terms.c, terms.t

    g = terms.Phi @ w + terms.offset
    if terms.form == "literal":
        m = cp.multiply(terms.z, g)
        risk = c @ (cp.square(m - 1) / 4 - terms.kappa * m)
    else:
        risk = cp.sum_squares(cp.multiply(np.sqrt(c), g - t)) / 4 + c @ (1 - t**2) / 4
        risk = terms.less_linear(risk)
    penalty = terms.lam / 2 * cp.sum_squares(w)

    objective, parts = cp.Minimize(risk + penalty), {"penalty": penalty, "risk": risk}
    return BagFormulation(name, terms, objective, {}, parts, BagComponent(SquaredRecord, terms))


def sd_closed_form(
    Phi: ArrayLike, pairs: ArrayLike, similar: ArrayLike, *, lam: Weight, prior: float | None = None
) -> Array:
    """The w that minimises `sd_squared`, whose arguments these are: Eq. 9 of Feng et al.

    ::

        w = (ΦᵀCΦ/2 + λI)⁻¹ ΦᵀCt/2,    C = diag(c)

    On raw data this matrix can have a condition number near 1e29, so it is not inverted as it
    stands: where the columns of Φ are nearly dependent, an SVD first reduces Φ to its range.
    For λ = 0 the result is the minimiser of least norm.

    Examples
    --------
    >>> Phi = [[1.0], [0.8], [1.2], [-1.0]]
    >>> sd_closed_form(Phi, [(0, 1), (1, 2), (2, 0), (0, 3)], [1, 1, 1, 0], lam=0.1).round(4)
    array([0.8694])
    """
    record = sd_squared(Phi, pairs, similar, lam=lam, prior=prior).structure
    with blas_threads(record.work):
        return record.minimise(Budget(tol=1e-14))[0]
