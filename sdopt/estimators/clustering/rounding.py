"""From a relaxed labelling M = VVᵀ to labels.

M is seldom of rank one: its rows spread round an arc, and the clusters meet somewhere along it
that the leading eigenvector's zero need not find. So every threshold is tried along many
directions, and the best few are improved by local search. The balance can also give a small cluster
the same row as part of a large one, so the graph's own lowest eigenvectors are directions too.
"""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from joblib import Parallel, delayed
from scipy.sparse.linalg import lobpcg

from sdopt._base.arrays import Array, Matrix, dense
from sdopt.algorithms.low_rank.sparse_pencil import SparsePencil
from sdopt.estimators.clustering.cuts import Cuts
from sdopt.estimators.clustering.inputs import KnownPairs
from sdopt.estimators.clustering.multilevel import Levels, connected_groups, improved
from sdopt.estimators.clustering.relaxations import Margins
from sdopt.kernels.laplacians import combinatorial, scale_symmetrically
from sdopt.kernels.spectrum import DENSE_UP_TO

ROUNDINGS = ("auto", "cut", "margin", "sign")

_RANK = 8
_EIGENVECTORS = 3
_STEPS = 30
_SHORTLIST = 4
_GROUPS = 48
CLEARLY = 0.8
"""Where clusters overlap, the least of many cuts wins partly by chance, so it must win clearly."""


def search_directions(V: Array, weights: Matrix, rng: np.random.Generator) -> Array:
    """Scores to try thresholds on, one direction to a row."""
    spectral = _lowest_eigenvectors(weights, rng)
    return np.vstack([_projections(V, 32, rng), spectral.T, _projections(spectral, 8, rng)])


def multilevel_cut(weights: Matrix, least: int, rng: np.random.Generator) -> Array:
    """A labelling found among groups of points, and then refined.

    On a large graph the smooth directions cut straight across long clusters, and pass by a
    cheaper border that winds between them.
    """
    groups = Levels.of(weights, _GROUPS).groups
    if groups.max() > DENSE_UP_TO:  # the graph is in pieces, and needs no search
        return np.where(groups == groups[0], 1.0, -1.0)
    counts = np.bincount(groups).astype(float)
    y = spectral_cut(connected_groups(weights, groups), counts, least, rng)
    return 2.0 * improved(weights, (y[groups] > 0).astype(np.intp)) - 1


def spectral_cut(between: Array, counts: Array, least: int, rng: np.random.Generator) -> Array:
    """The best threshold on a lowest eigenvector of a graph of groups, of sizes `counts`."""
    cuts = Cuts.of(between, KnownPairs.none(), least, counts)
    return min(map(cuts.sweep, _lowest_eigenvectors(between, rng).T), key=cuts.rating)


def _lowest_eigenvectors(weights: Matrix, rng: np.random.Generator) -> Array:
    """Roughly, those of the Laplacian after the constant one: the relaxation with all γ_i equal."""
    L, n = combinatorial(weights), weights.shape[0]
    if not sp.issparse(L) or n <= DENSE_UP_TO:
        r = (L.diagonal() + 1e-3 * L.diagonal().mean()) ** -0.5  # or outliers would take them all
        vectors = la.eigh(dense(scale_symmetrically(L, r)), driver="evd")[1]
        return np.asarray(r[:, None] * vectors[:, 1 : 1 + _EIGENVECTORS])
    L = L / L.diagonal().mean()
    pencil = SparsePencil([L], sp.csr_array((n, n)), 1 / n)
    vectors = rng.standard_normal((n, _EIGENVECTORS))

    def precondition(X: Array) -> Array:
        return np.asarray(pencil.solve(X.T).T)

    if pencil.can_prove:  # the preconditioner is about the inverse, whose range upsets LOBPCG
        for _ in range(_STEPS // 3):
            vectors = la.qr(precondition(vectors - vectors.mean(axis=0)), mode="economic")[0]
        return np.asarray(vectors)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns of stopping early
        found = lobpcg(
            L, vectors, M=precondition, Y=np.ones((n, 1)), tol=1e-5, maxiter=_STEPS, largest=False
        )
    return np.asarray(found[1])


def _projections(V: Array, count: int, rng: np.random.Generator) -> Array:
    """The rows of V along its two principal directions, and along `count` random ones."""
    centred = V - V.mean(axis=0)
    principal = centred @ la.eigh(centred.T @ centred)[1][:, ::-1][:, :_RANK]
    principal *= np.where(principal[0] < 0, -1, 1)  # LAPACK's signs differ between machines
    mixes = rng.standard_normal((count, _RANK))[:, : principal.shape[1]]
    return np.vstack([principal.T[:2], mixes @ principal.T])


def round_by_sign(scores: Array, least: int) -> Array:
    """The signs, with the threshold moved only if a side would have fewer than `least` points."""
    negative = np.clip(np.sum(scores < 0), least, len(scores) - least)
    y = np.ones(len(scores))
    y[np.argsort(scores, kind="stable")[:negative]] = -1
    return y


def round_by_cut(directions: Array, leading: Array, cuts: Cuts, n_jobs: int | None) -> Array:
    """A labelling of low conductance: never above that of the leading eigenvector's signs."""
    own = cuts.improve(round_by_sign(leading, math.ceil(cuts.least / cuts.counts.mean())))
    best = min(_shortlist(directions, leading, cuts, n_jobs), key=cuts.rating)
    return best if cuts.rating(best) < CLEARLY * cuts.rating(own) else own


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
