"""The double hinge, whose programme is a quadratic one with a kink at each score of ±1."""

import numpy as np

from sdopt._base.arrays import Array
from sdopt.algorithms.budget import Budget
from sdopt.formulations.sd.lines import DOUBLE_HINGE
from sdopt.formulations.sd.record import BagRecord, Bounds
from sdopt.formulations.sd.solvers.interior_point import interior_point
from sdopt.formulations.sd.solvers.screening import (
    METHOD,
    smooth_and_screen,
    worth_screening,
)


class DoubleHingeRecord(BagRecord):
    """E(g) = max(1, |g|)/2."""

    lines = DOUBLE_HINGE

    @staticmethod
    def even_part(g: Array) -> Array:
        return np.maximum(1, np.abs(g)) / 2

    @staticmethod
    def conjugate(slope: Array) -> Array:
        return np.abs(slope) - 1 / 2

    def _minimise(self, bounds: Bounds, budget: Budget, start: Array | None) -> str:
        if worth_screening(*self.rows.F.shape):
            smooth_and_screen(bounds, budget, start)
            if bounds.finished(budget):
                return METHOD
        return interior_point(DOUBLE_HINGE, bounds, budget, start)
