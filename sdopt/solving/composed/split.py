"""A composed model in numbers: the remainder as a scaled conic programme, and the pieces."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Indices, Mask
from sdopt.solving.composed.recognition import Recognised
from sdopt.solving.composed.reduction import Reduced
from sdopt.solving.composed.remainder import Remainder
from sdopt.solving.conic.cvxpy_internals import Compiled
from sdopt.solving.conic.matrix_link import MatrixLink
from sdopt.solving.conic.programme import ConicProgramme
from sdopt.solving.conic.residuals import objective_unit
from sdopt.solving.conic.scaling import Scaled
from sdopt.solving.piece import Piece
from sdopt.solving.result import Result, earlier_value


@dataclass(frozen=True, eq=False)
class Split:
    """min R(x) + Σ φ_k(x_k), in the units of `scaled`: pieces alone see the model's own.

    For each piece, `columns` holds the places of its links in x.
    """

    model: Recognised
    remainder: Remainder
    compiled: Compiled
    reduced: Reduced
    scaled: Scaled
    pieces: list[Piece]
    matrix_links: list[MatrixLink]
    columns: list[Indices]

    @classmethod
    def of(cls, model: Recognised, compiled: Compiled | None = None) -> Self:
        """Compile the remainder, unless it is the whole model and that has been `compiled`."""
        remainder = (
            Remainder.of(model) if compiled is None else Remainder(model.problem, [], [], [])
        )
        compiled = compiled or remainder.compile()
        programme, (row_owners, owners) = compiled.programme, compiled.owners
        rows = np.arange(len(programme.b))
        reduced = Reduced(programme, None, rows, np.zeros(len(rows), bool), owners)
        pieces, links, columns = [], [], []
        for claim, entries, variables in zip(
            model.claims, remainder.entries, remainder.links, strict=True
        ):
            link, places = MatrixLink.of(sp.eye_array(1), rows[:0]), [rows[:0]]
            if entries and claim.matrix is not None:
                link = MatrixLink.of(sp.eye_array(claim.matrix.shape[0]), entries.places)
                reduced, link, places[0] = reduced.on_face(
                    link, _columns(compiled, entries.vector), row_owners
                )
            if claim.piece:
                pieces.append(claim.piece(link))
                links.append(link)
                columns.append(np.concatenate(places + [_columns(compiled, v) for v in variables]))
        sizes = np.full(len(reduced.owners), np.nan)
        for piece, own in zip(pieces, columns, strict=True):
            sizes[own] = np.fmin(sizes[own], piece.sizes)
        unit = sum(piece.scale for piece in pieces)
        scaled = Scaled.of(reduced.programme, sizes, reduced.owners, unit)
        return cls(model, remainder, compiled, reduced, scaled, pieces, links, columns)

    @property
    def programme(self) -> ConicProgramme:
        return self.scaled.programme

    @property
    def work(self) -> float:
        sides = self.programme.cones.psd
        return max([max(sides, default=0) ** 3, *(piece.work for piece in self.pieces)])

    @cached_property
    def is_link(self) -> Mask:
        return np.isin(np.arange(len(self.programme.c)), np.concatenate([[], *self.columns]))

    def read(self, x: Array) -> list[Array]:
        """Each piece's links, in the model's units."""
        return [self.scaled.sizes[own] * x[own] for own in self.columns]

    def scale(self, lower: float, upper: float, tol: float) -> float:
        """What a gap between these bounds is divided by. An optimum next to 0 has it absolute."""
        size = max(abs(lower), abs(upper), sum(piece.floor for piece in self.pieces))
        return self._unit if size <= tol * self._unit else size

    @cached_property
    def _unit(self) -> float:
        return min(objective_unit(self.reduced.programme), self.scaled.unit)

    def rescaled(self, x: Array, objective: float) -> Self:
        """With the sizes that the variables and the objective have turned out to have."""
        owners, scaled = self.reduced.owners, self.scaled
        typical = np.sqrt(np.bincount(owners, x**2) / np.maximum(np.bincount(owners), 1))[owners]
        sizes = scaled.sizes * np.maximum(np.maximum(np.abs(x), typical), 1e-6)
        unit = max(abs(objective), 1e-6 * scaled.unit)
        return replace(self, scaled=Scaled.of(self.reduced.programme, sizes, owners, unit))

    def multipliers_from(self, result: Result) -> Array:
        """z from an earlier result's duals of the model's linear constraints."""
        labels = {constraint.id: constraint.label for constraint in self.model.constraints}
        z = self.compiled.linear_duals(
            lambda key: earlier_value(result, key, labels.get(key)) if key in labels else None
        )
        return self.scaled.own_multipliers(z[self.reduced.rows])

    def store(self, x: Array, z: Array) -> None:
        """Leave a point and its multipliers in the remainder's variables and constraints."""
        reduced, x = self.reduced, self.scaled.sizes * x
        multipliers = np.zeros(len(reduced.unpriced))
        multipliers[reduced.rows] = self.scaled.multipliers(z)
        multipliers[reduced.unpriced] = np.nan
        x = x if reduced.basis is None else reduced.basis @ x
        self.remainder.store(self.compiled, x, multipliers)


def _columns(compiled: Compiled, variable: object) -> Indices:
    columns = compiled.columns_of(variable)
    assert columns is not None, "a link is a vector whose entries are all columns"
    return columns.ravel(order="F")
