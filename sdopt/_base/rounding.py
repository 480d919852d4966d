"""The model of rounding error that every certificate is charged by."""

import math

from sdopt._base.arrays import EPS

ROUNDING = 1e-12
"""An equation holds to rounding if it fails by no more than this share of its own terms."""


def rounding_error(terms: float) -> float:
    """The error of a sum of this many products, as a share of the sum of their sizes.

    Up to ten terms this covers the worst case. Beyond, it grows as the root of their number, as
    in the probabilistic analysis of Higham and Mary (2019); the worst case grows linearly, is not
    met with in practice, and would put a gap of 10⁻⁶ out of reach on large graphs.
    """
    return (2 + math.sqrt(terms)) * EPS
