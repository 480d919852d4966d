"""The double hinge, whose programme is a quadratic one with a kink at each score of ±1."""

import numpy as np

from sdopt._base.arrays import Array
from sdopt.structured.bag_interior import Pieces, interior_point
from sdopt.structured.bag_programme import BagProgramme, Bounds
from sdopt.structured.budget import Budget
from sdopt.structured.certificate import Point

_PIECES = Pieces(a=np.array([0.5, 0, 0]), e=np.array([0, 0.5, -0.5]), tau=0)


class DoubleHingeProgramme(BagProgramme):
    """E(g) = max(1, |g|)/2."""

    @staticmethod
    def even_part(g: Array) -> Array:
        return np.maximum(1, np.abs(g)) / 2

    @staticmethod
    def conjugate(slope: Array) -> Array:
        return np.abs(slope) - 1 / 2

    def _minimise(self, bounds: Bounds, budget: Budget, start: Point | None) -> str:
        return interior_point(_PIECES, bounds, budget)
