"""One step of a derivation: two sides, the relation between them, and by how much it is missed."""

import math
import textwrap
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

FORMULA_TOL = 1e-9
"""The tolerance where both sides are formulas."""

VALUE_TOL = 1e-6
"""The tolerance where a side is a solver's optimal value."""

POINT_TOL = 1e-3
"""The tolerance for a solver's point, whose error is about the square root of its value's."""

Kind: TypeAlias = Literal["proof", "numeric", "counterexample", "printed"]

COLUMNS = ("verdict", "statement", "both sides", "residual")

_OPPOSITES = {"=": "≠", "≤": ">"}
_OUTCOMES = {"proof": "proved", "numeric": "holds", "counterexample": "false", "printed": "false"}


@dataclass(frozen=True)
class Step:
    """A statement with both of its sides.

    Attributes
    ----------
    statement : str
    kind : {"proof", "numeric", "counterexample", "printed"}
        The first two must hold, in SymPy or in floating point. The other two must be false:
        "printed" is a formula as the source prints it, which another step corrects.
    left, right : float, or str in a proof
        Of two arrays, the entries that miss the relation most.
    relation : {"=", "≤"}
    residual : float
        The amount by which the relation is missed, over max(1, |left|, |right|).
    tolerance : float
    """

    statement: str
    kind: Kind
    left: float | str
    relation: Literal["=", "≤"]
    right: float | str
    residual: float
    tolerance: float

    @property
    def passed(self) -> bool:
        """Whether the step came out as its kind requires. A side that is NaN never does."""
        if self.kind in ("proof", "numeric"):
            return self.residual <= self.tolerance
        return self.residual > self.tolerance

    @property
    def cells(self) -> tuple[str, str, str, str]:
        """Its line in a table, under `COLUMNS`."""
        verdict = _OUTCOMES[self.kind] if self.passed else "FAILED"
        statement = ("As printed: " if self.kind == "printed" else "") + self.statement
        if self.kind == "proof":
            sides = f"{self.left}  =  {self.right}"
        else:
            missed = self.residual > self.tolerance
            relation = _OPPOSITES[self.relation] if missed else self.relation
            sides = f"{self.left:.9g} {relation} {self.right:.9g}"
        return verdict, statement, sides, f"{self.residual:.2g}"

    def __str__(self) -> str:
        verdict, statement, sides, residual = self.cells
        evidence = f"{sides}  (residual\N{NO-BREAK SPACE}{residual})"
        lines = paragraph(statement, f"  {verdict:<8}"), paragraph(evidence, " " * 10)
        return "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")


def paragraph(text: str, margin: str) -> str:
    """`text` wrapped for a terminal, with `margin` before its first line."""
    return textwrap.fill(
        text,
        100,
        initial_indent=margin,
        subsequent_indent=" " * len(margin),
        break_on_hyphens=False,
    )


def equal(
    statement: str, left: ArrayLike, right: ArrayLike, tolerance: float = FORMULA_TOL
) -> Step:
    """left = right, entry by entry."""
    return _compare(statement, left, "=", right, tolerance)


def at_most(
    statement: str, left: ArrayLike, right: ArrayLike, tolerance: float = FORMULA_TOL
) -> Step:
    """left ≤ right, entry by entry."""
    return _compare(statement, left, "≤", right, tolerance)


def proved(statement: str, left: Any, right: Any) -> Step:
    """Two SymPy expressions, whose difference must simplify to 0."""
    residual = 0.0 if _is_zero(sp.cancel(left - right)) else math.inf
    return Step(statement, "proof", str(left), "=", str(right), residual, 0.0)


def counterexample(step: Step) -> Step:
    """`step` must be false, and by more than any solver's error."""
    return replace(step, kind="counterexample", tolerance=POINT_TOL)


def as_printed(step: Step) -> Step:
    """`step` follows the source to the letter, and must be false."""
    return replace(counterexample(step), kind="printed")


@cache
def _is_zero(expression: Any) -> bool:
    """Maxima of linear functions of one variable are settled interval by interval."""
    pieces = sp.piecewise_fold(expression.rewrite(sp.Piecewise))
    if not isinstance(pieces, sp.Piecewise):
        return bool(sp.simplify(expression) == 0)
    (variable,) = set().union(*(condition.free_symbols for _, condition in pieces.args))
    return all(
        all(sp.simplify(piece.subs(variable, point)) == 0 for point in region)
        if isinstance(region, sp.FiniteSet)
        else sp.simplify(piece) == 0
        for piece, region in pieces.as_expr_set_pairs()
    )


def _compare(
    statement: str, left: ArrayLike, relation: Literal["=", "≤"], right: ArrayLike, tolerance: float
) -> Step:
    a, b = np.broadcast_arrays(np.asarray(left, float), np.asarray(right, float))
    with np.errstate(invalid="ignore"):
        excess = (a - b) / np.maximum(1, np.maximum(np.abs(a), np.abs(b)))
    violations = np.abs(excess) if relation == "=" else excess
    worst = np.argmax(violations)  # NaN counts as the largest
    residual = float(np.maximum(violations.flat[worst], 0.0))
    sides = float(a.flat[worst]), float(b.flat[worst])
    return Step(statement, "numeric", sides[0], relation, sides[1], residual, tolerance)
