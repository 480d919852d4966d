"""From a prover's bounds to a verdict on the model as it was written."""

import math
from collections.abc import Sequence

import numpy as np

from sdopt._base.rounding import rounding_error
from sdopt.solving.composed.prover import Prover, Side
from sdopt.solving.composed.split import Split
from sdopt.solving.piece import Bound
from sdopt.solving.result import Status
from sdopt.solving.values import by_id, held_by, write_values
from sdopt.solving.verification.as_written import FEASIBLE, violation
from sdopt.solving.verification.verdict import (
    ITERATIVE,
    ROUNDING_PREVAILS,
    Verdict,
    bounds_of,
    sign_of,
    status_of,
    without_point,
)

_NO_PRIMAL = "No point was found that meets the constraints to rounding"
_CROSSED = "The bounds cross, so the rounding error exceeds its estimate"
_NO_DUAL = "No multipliers were found that prove a bound"
_NO_INTERIOR = (
    "The model may be infeasible, unbounded or without an interior: check its constraints."
)


def conclusion(prover: Prover, reported: Status) -> Verdict:
    """Store the prover's best point in the model, and judge it."""
    if (latest := prover.latest) is None:
        return without_point(reported, "")
    split, primal, dual = prover.split, prover.primal, prover.dual
    estimate = primal.estimate if primal else latest
    split.store(estimate.x, (dual.estimate if dual else latest).z)
    if primal:
        return judged(split, primal.shares, dual, prover.budget.tol, reported)
    pieces = zip(split.pieces, split.read(estimate.x), estimate.guesses, strict=True)
    shares = [piece.unproved(links, guess) for piece, links, guess in pieces]
    remainder = Bound(split.scaled.unit * split.programme.objective(estimate.x))
    return judged(split, [remainder, *shares], dual, prover.budget.tol, reported, feasible=False)


def judged(
    split: Split,
    shares: Sequence[Bound],
    dual: Side | None,
    tol: float,
    reported: Status,
    *,
    feasible: bool = True,
) -> Verdict:
    """Judge the point that the remainder's variables hold, of which `shares` are the values."""
    model, problem = split.model, split.model.problem
    own: dict[int, object] = {}
    points = iter(zip(shares[1:], dual.shares[1:] if dual else shares[1:], strict=True))
    for member in model.members:
        if member.claim:
            above, below = next(points) if member.claim.piece else (Bound(0.0),) * 2
            own |= by_id(member.parts, member.claim.values({**above.point, **below.point}))
    write_values(problem, own)

    broken = violation(model.constraints, [v for v in problem.variables() if v.value is not None])
    with np.errstate(all="ignore"):
        # An epigraph's objective may exceed that of the atom; but a rounded point may be outside
        # the atom's domain.
        written = float(np.real(model.objective.value))
    written = written if math.isfinite(written) else shares[0].value
    value = written + sum(share.value for share in shares[1:])
    upper = value + sum(share.rounding for share in shares) + broken.gain
    upper += rounding_error(len(split.programme.c)) * abs(written)
    lower = dual.value - dual.rounding if dual else -math.inf

    feasible = feasible and broken.share <= FEASIBLE
    proven = feasible and dual is not None and lower <= upper
    gap = abs(upper - lower) / split.scale(lower, upper, tol) if dual else math.inf
    missing = (
        _NO_PRIMAL if not feasible else _NO_DUAL if dual is None else "" if proven else _CROSSED
    )
    remark, advice = broken.remark or missing, ""
    certified = proven and dual is not None and dual.proven and all(p.proven for p in shares)
    if remark and reported != "limit":
        advice = _NO_INTERIOR
    elif proven and not certified:
        remark = ITERATIVE
    elif dual and proven and gap > tol and value - dual.value < (upper - lower) / 2:
        causes = [piece.cause for piece in split.pieces]
        remark, advice = ROUNDING_PREVAILS, causes[0] if causes else ""
    return Verdict(
        status_of(proven and gap <= tol, reported),
        *bounds_of(problem, upper if feasible else math.inf, min(lower, value)),
        gap if feasible else math.inf,
        value=sign_of(problem) * value,
        certified=certified,
        violation=broken.share,
        held={**held_by(problem), **own},
        remark=remark,
        advice=advice,
    )
