"""Certifies a point that some other solver left in a composed model.

The lower bound comes from that solver's multipliers, or else from one of our own routes. The upper
is the objective of its point; or, if that is not quite feasible, of the nearest one that is.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array, dense
from sdopt._base.memory import TooLargeError
from sdopt._base.threads import blas_threads
from sdopt.algorithms.budget import Budget
from sdopt.solving.backend import Answer, Settings, remaining
from sdopt.solving.composed.conclusion import conclusion, judged
from sdopt.solving.composed.prover import Estimate, Prover
from sdopt.solving.composed.recognition import recognise
from sdopt.solving.composed.routes import proving_routes
from sdopt.solving.composed.split import Split
from sdopt.solving.conic.answer import ConicAnswer
from sdopt.solving.conic.faces import find_face
from sdopt.solving.conic.restoring import restore
from sdopt.solving.piece import Bound, Guess
from sdopt.solving.values import Held, held_by, write_values
from sdopt.solving.verification.verdict import Verdict

_LIGHT = 1e-10


def certificate_of(
    problem: cp.Problem, answer: Answer, settings: Settings
) -> tuple[Verdict | None, bool]:
    """The best certified verdict on the point that the problem holds, if there is one.

    The flag is false if the model was too large for a thorough search.
    """
    given, verdicts, is_thorough = held_by(problem), [], False
    with suppress(TooLargeError, cp.SolverError):
        for verdict, prover in _verdicts(problem, answer, given, settings):
            is_thorough |= prover.is_thorough
            if math.isfinite(verdict.gap) and verdict.lower <= verdict.upper:
                verdicts.append(verdict)
            if verdict.status == "optimal":
                break
    write_values(problem, given)
    return min(verdicts, key=lambda verdict: verdict.error, default=None), is_thorough


def _verdicts(
    problem: cp.Problem, answer: Answer, given: Held, settings: Settings
) -> Iterator[tuple[Verdict, Prover]]:
    model, clock = recognise(problem), Budget(settings.tol, settings.time_limit)
    if not model.claims and (prover := _as_compiled(problem, answer, clock)):
        yield conclusion(prover, answer.status), prover
        if prover.primal and prover.dual and answer.status != "optimal":
            return
    own = Settings(settings.tol / 4, settings.time_limit)
    for route in proving_routes(Split.of(model), own):
        route.solve(problem, remaining(own, clock.elapsed))
        if (prover := route.prover) and prover.dual:
            with blas_threads(prover.split.work):
                yield _with_point(prover, given, clock, answer), prover
            if prover.is_settled:
                return
        elif prover and not clock.spent:
            yield conclusion(Prover(prover.split, clock), answer.status), prover
    if model.claims and (prover := _as_compiled(problem, answer, clock)):
        yield conclusion(prover, answer.status), prover


def _as_compiled(problem: cp.Problem, answer: Answer, clock: Budget) -> Prover | None:
    """The bounds from a solver's own point and multipliers, in the programme that it was given."""
    if not isinstance(answer, ConicAnswer) or find_face(problem):
        return None
    compiled = answer.compiled
    x, z = compiled.primal(answer.solution), compiled.dual(answer.solution)
    if x is None or z is None:
        return None
    split = Split.of(recognise(problem, claiming=False), compiled)
    scaled, prover = split.scaled, Prover(split, clock)
    with blas_threads(split.work):
        prover.offer(Estimate(x / scaled.sizes, scaled.own_multipliers(z), []))
    return prover


def _with_point(own: Prover, given: Held, clock: Budget, answer: Answer) -> Verdict:
    """Our lower bound and duals, with the given point as it is or else restored."""
    split, dual = own.split, own.dual
    assert dual is not None
    base = (own.primal or dual).estimate
    split.store(base.x, dual.estimate.z)
    problem = split.model.problem
    write_values(problem, {variable.id: given[variable.id] for variable in problem.variables()})
    x, is_given, guesses = _in_columns(split, base)
    with np.errstate(all="ignore"):
        each = zip(split.pieces, split.read(x), guesses, strict=True)
        parts = [part for piece, links, guess in each if (part := piece.upper(links, guess))]
    if len(parts) == len(split.pieces):
        remainder = Bound(math.inf, own.primal.shares[0].rounding if own.primal else 0.0)
        as_it_is = judged(split, [remainder, *parts], dual, clock.tol, answer.status)
        if math.isfinite(as_it_is.gap):
            return as_it_is

    moved = restore(split.programme, x, clock.left, np.where(is_given, 1.0, _LIGHT)).x
    prover = Prover(split, clock)
    prover.dual, prover.anchor = dual, own.anchor
    prover.offer_point(replace(base, x=moved, z=dual.estimate.z, guesses=guesses))
    return conclusion(prover, answer.status)


def _in_columns(split: Split, base: Estimate) -> tuple[Array, Array, list[Guess]]:
    """`base` with the variables' values in their columns, which those are, and the matrices."""
    sizes = split.scaled.sizes
    x, is_given, guesses = base.x * sizes, np.zeros(len(sizes), bool), []
    for variable in split.model.problem.variables():
        if (columns := split.compiled.columns_of(variable)) is not None:
            x[columns], is_given[columns] = np.real(dense(variable.value)), True
    claims = [claim for claim in split.model.claims if claim.piece]
    for claim, link, columns, guess in zip(
        claims, split.matrix_links, split.columns, base.guesses, strict=True
    ):
        values = [np.ravel(expression.value, order="F") for expression in claim.links]
        if claim.matrix is not None:
            guess = replace(guess, matrix=(N := link.pulled_back(claim.matrix.value)))
            values.insert(0, N[link.i, link.j])
        x[columns], is_given[columns] = np.concatenate(values), True
        guesses.append(guess)
    return x / sizes, is_given, guesses
