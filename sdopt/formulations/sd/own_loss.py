"""The programme on weak labels for a loss that the user writes in CVXPY."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.bags.losses import of_score_and_label
from sdopt.formulations.sd.arguments import BagTerms
from sdopt.formulations.sd.formulation import BagFormulation

_HALF_GRID = np.append(np.linspace(0, 16, 257), 2.0 ** np.arange(4.5, 9, 0.5))
_GRID = np.append(_HALF_GRID, -_HALF_GRID)
_HOW = "Build it from CVXPY's atoms, as in lambda m: cp.logistic(-m)."


def own_loss(name: str, terms: BagTerms, function: Callable[..., Any]) -> BagFormulation:
    """With ℓ(g, -1) = ℓ(g, +1) + κg + δ, each term is ℓ(g, +1) and something linear."""
    loss = _entrywise(of_score_and_label(function))
    kappa, delta = _odd_part(loss)
    w, c, t = terms.w, terms.c, terms.t

    g = terms.Phi @ w + terms.offset
    constant = delta * (1 - terms.theta)
    risk = terms.less_linear(c @ loss(g, 1) + (kappa * c * (1 - t) / 2) @ g + constant, kappa)
    penalty = terms.lam / 2 * cp.sum_squares(w)

    parts = {"penalty": penalty, "risk": risk}
    return BagFormulation(name, terms, cp.Minimize(risk + penalty), {}, parts)


def _entrywise(loss: Callable[[Any, int], Any]) -> Callable[[Any, int], Any]:
    """The loss on a vector of scores. One that is written for a single score is stacked."""

    def stacked(g: Any, y: int) -> Any:
        return cp.hstack([loss(g[i], y) for i in range(g.size)])

    try:
        single = loss(cp.Variable(), 1)
    except Exception as error:  # CVXPY raises a bare Exception at max(0, m) or `if m > 0`
        raise TypeError(f"loss does not take a CVXPY expression ({error}). {_HOW}") from None
    if not isinstance(single, cp.Expression) or single.size != 1:
        raise TypeError(f"loss must give one CVXPY expression for each score. {_HOW}")
    if not single.is_convex():
        raise ValueError(f"loss must be convex by CVXPY's rules (DCP), but {single} is not. {_HOW}")
    if single.parameters() or len(single.variables()) > 1:
        raise ValueError("loss must depend on the score alone: put numbers for its other unknowns.")
    probe = cp.Constant([-1.5, 0.3, 2.0])
    try:
        together = np.asarray(loss(probe, 1).value)
    except (ValueError, TypeError):
        return stacked
    agrees = together.shape == probe.shape and np.allclose(together, stacked(probe, 1).value)
    return loss if agrees else stacked


def _odd_part(loss: Callable[[Any, int], Any]) -> tuple[float, float]:
    """κ and δ, read at g = 0 and g = 1, and then checked on a grid."""
    with np.errstate(all="ignore"):
        plus, minus = (np.ravel(loss(cp.Constant(_GRID), y).value) for y in (1, -1))
        difference: Array = minus - plus
    delta, kappa = difference[0], difference[16] - difference[0]
    slack = 1e-9 * (1 + np.abs(plus) + np.abs(minus) + np.abs(_GRID))
    wrong = ~(np.abs(difference - kappa * _GRID - delta) <= slack)
    if wrong.any():
        at = _GRID[wrong][np.argmin(np.abs(_GRID[wrong]))]
        raise ValueError(
            f"With this loss the risk is not convex: ℓ(g, -1) - ℓ(g, +1) must be linear in g, and "
            f"is not at g = {at:g}. sdopt.checks.check_loss(loss) shows a counterexample."
        )
    if not kappa > 0:
        raise ValueError("loss must be lower for a right sign than for a wrong one, but is not.")
    return float(kappa), float(delta)
