"""From a relaxed labelling M = VVᵀ to labels.

M is seldom of rank one: its rows spread round an arc, and the clusters meet somewhere along it
that the leading eigenvector's zero need not find. So every threshold is tried along many
directions, and the best few are improved by local search.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import scipy.linalg as la
from joblib import Parallel, delayed

from sdopt._base.arrays import Array
from sdopt.estimators.cluster_cuts import Cuts
from sdopt.estimators.cluster_programmes import Margins

ROUNDINGS = ("auto", "cut", "margin", "sign")

_RANK = 8
_RANDOM_DIRECTIONS = 32
_SHORTLIST = 4
_CLEARLY = 0.8
"""Where clusters overlap, the least of many cuts wins partly by chance, so it must win clearly."""


def projections(V: Array, rng: np.random.Generator) -> Array:
    """The rows of V along its principal directions and along random ones, a direction to a row."""
    centred = V - V.mean(axis=0)
    principal = centred @ la.eigh(centred.T @ centred)[1][:, ::-1][:, :_RANK]
    principal *= np.where(principal[0] < 0, -1, 1)  # LAPACK's signs differ between machines
    mixes = rng.standard_normal((_RANDOM_DIRECTIONS, _RANK))[:, : principal.shape[1]]
    return np.vstack([principal.T[:4], mixes @ principal.T])


def round_by_sign(scores: Array, least: int) -> Array:
    """The signs, with the threshold moved only if a side would have fewer than `least` points."""
    negative = np.clip(np.sum(scores < 0), least, len(scores) - least)
    y = np.ones(len(scores))
    y[np.argsort(scores, kind="stable")[:negative]] = -1
    return y


def round_by_cut(directions: Array, leading: Array, cuts: Cuts, n_jobs: int | None) -> Array:
    """A labelling of low conductance: never above that of the leading eigenvector's signs."""
    own = cuts.improve(round_by_sign(leading, cuts.least))
    best = min(_shortlist(directions, leading, cuts, n_jobs), key=cuts.rating)
    return best if cuts.rating(best) < _CLEARLY * cuts.rating(own) else own


def round_by_margin(
    directions: Array,
    leading: Array,
    cuts: Cuts,
    margins: Callable[[Array], Margins],
    n_jobs: int | None,
) -> Array:
    """The labelling of least objective that the search finds: never above that of the signs."""
    # With one margin for each side and a mean of 0, zᵀLz = cut·(n/the smaller side's size)².
    proxy = replace(cuts, masses=np.ones(len(leading)), power=2)
    signs = [round_by_sign(scores, cuts.least) for scores in directions]
    candidates = _distinct(
        [
            round_by_sign(leading, cuts.least),
            *sorted(_distinct(signs), key=proxy.rating)[:_SHORTLIST],
            *_shortlist(directions, leading, proxy, n_jobs),
            round_by_cut(directions, leading, cuts, n_jobs),
        ]
    )
    fits = Parallel(n_jobs, prefer="threads")(delayed(margins)(y) for y in candidates)
    y, best = min(zip(candidates, fits, strict=True), key=lambda tried: tried[1].cost)
    # A soft margin leaves points on the wrong side, and relabelling them lowers the cost.
    while ((relabelled := round_by_sign(best.z, cuts.least)) != y).any():
        if (fit := margins(relabelled)).cost >= best.cost:
            break
        y, best = relabelled, fit
    return y


def _shortlist(directions: Array, leading: Array, cuts: Cuts, n_jobs: int | None) -> list[Array]:
    every = [leading, *directions]
    swept = Parallel(n_jobs, prefer="threads")(delayed(cuts.sweep)(scores) for scores in every)
    return [cuts.improve(y) for y in sorted(_distinct(swept), key=cuts.rating)[:_SHORTLIST]]


def _distinct(labellings: Iterable[Array]) -> list[Array]:
    """Each split once, since y and -y are the same one."""
    return list({(y == y[0]).tobytes(): y for y in labellings}.values())
