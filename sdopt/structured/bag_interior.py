"""One interior-point method for the double hinge and the logistic loss.

Both have an even part of the form E(g) = max over the simplex of Σ π_k (a_k + e_k·g - τ·log π_k):
a maximum of lines for τ = 0, and a soft maximum for τ = 1. The optimum is where, in each row,

    s_k = ξ - a_k - e_k·g + τ·log π_k ≥ 0,    π_k ≥ 0,    π_k·s_k = 0,    Σ π_k = 1,

and the slopes v = Σ π_k e_k give λw = Fᵀ(c∘(t/2 - v)). Mehrotra's predictor and corrector follow
the path π_k·s_k = μ. Everything but w is eliminated row by row, so that a step factors one r × r
matrix, λI + FᵀWF.
"""

from dataclasses import dataclass

import numpy as np

from sdopt._base.arrays import Array
from sdopt.structured.bag_programme import Bounds
from sdopt.structured.bag_rows import ridge_solver, weighted_gram
from sdopt.structured.budget import Budget

METHOD = "interior point"
_MOST_STEPS = 200
_PATIENCE = 8
_TO_BOUNDARY = 0.995


@dataclass(frozen=True, eq=False)
class Pieces:
    """The lines a_k + e_k·g, and the softness τ of their maximum."""

    a: Array
    e: Array
    tau: float


def interior_point(pieces: Pieces, bounds: Bounds, budget: Budget) -> str:
    """Narrow `bounds` until the gap closes, a limit is reached, or rounding stops progress."""
    programme = bounds.programme
    rows, lam = programme.rows, programme.lam
    F, c = rows.F, rows.c
    a, e, tau = pieces.a[:, None], pieces.e, pieces.tau
    spread = np.subtract.outer(e, e) ** 2 / 2

    w, g = np.zeros(F.shape[1]), rows.offset
    pi = np.full((len(e), len(c)), 1 / len(e))
    slope = e @ pi
    pull = rows.pull(slope)
    xi = 1 + np.abs(g) + (np.abs(F @ pull).max() / lam if lam > 0 else 0)
    s = xi - a - np.outer(e, g)
    bounds.offer(w, slope, g, pull)
    idle = 0
    for _ in range(_MOST_STEPS):
        if bounds.finished(budget) or idle == _PATIENCE:
            break
        d = pi / (s + tau)
        total = d.sum(axis=0)
        mean_slope = e @ d / total
        # W is a variance of the slopes e; summed over pairs of lines, nothing in it cancels.
        solve = ridge_solver(weighted_gram(F, c * (d * (spread @ d)).sum(axis=0) / total), lam)
        centred = e[:, None] - mean_slope
        mismatch = xi - a - np.outer(e, g) - s
        if tau:
            mismatch += tau * np.log(pi)

        def direction(target: Array) -> tuple[Array, Array, Array, Array]:
            q = (target - pi * mismatch) / (s + tau)
            shift = (q.sum(axis=0) + pi.sum(axis=0) - 1) / total
            q -= d * shift
            dw = solve(pull - lam * w - F.T @ (c * (e @ q)))
            dg = F @ dw
            dpi = q + d * centred * dg
            return dw, shift + mean_slope * dg, dpi, (target - s * dpi) / pi

        def reach(dpi: Array, ds: Array) -> float:
            return float(1 / max(1e-9, -(dpi / pi).min(), -(ds / s).min()))

        products = pi * s
        mu = products.sum(axis=0) @ c
        _, _, dpi, ds = direction(-products)
        length = min(1.0, reach(dpi, ds))
        sigma = (((pi + length * dpi) * (s + length * ds)).sum(axis=0) @ c / mu) ** 3
        dw, dxi, dpi, ds = direction(sigma * mu / len(e) - products - dpi * ds)
        length = min(1.0, _TO_BOUNDARY * reach(dpi, ds))
        w, xi, pi, s = w + length * dw, xi + length * dxi, pi + length * dpi, s + length * ds

        g, slope = rows.scores(w), e @ pi
        pull = rows.pull(slope)
        before = bounds.gap
        bounds.offer(w, slope, g, pull)
        bounds.step(budget, METHOD)
        converged = not mu > 1e-14 * max(1, abs(bounds.upper))
        idle = idle + 1 if converged and not bounds.gap < before / 2 else 0
    return METHOD
