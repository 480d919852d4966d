"""What to multiply the features by, so that distances between rows mean something."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sdopt._base.arrays import EPS, Array

_COORDINATES = 3
"""Up to this many features may well be positions in space, whose proportions are to be kept."""

_GROSS_ERROR = 30
"""A value so many interquartile ranges out is not of the feature's long tail, and sets no range."""

_SAME_UNIT = 10
"""Features whose ranges are within this factor of the widest are taken to share its unit.

Clusters that lie in a row widen one feature several times over, and must not be squeezed together.
"""


@dataclass(frozen=True, eq=False)
class Scaling:
    """The default clusterer's factors for a table's features, and what kind of table it is.

    Attributes
    ----------
    factors
        For the graphs. They keep the proportions of continuous features, lest a gap be closed.
    for_centres
        Further factors for clusters round centres, in which each feature should have an equal say.
    is_spatial
        Whether the features are so few that they may be coordinates.
    has_levels
        Whether there are more, and a tenth of the rows share the value of one. Such a feature
        leaves gaps between its levels, whatever the clusters are.
    """

    factors: Array
    for_centres: Array
    is_spatial: bool
    has_levels: bool

    @classmethod
    def of(cls, X: Array, *, scale: bool) -> Self:
        """From the distinct rows X. Without `scale`, all factors are 1."""
        varying = X.T[[_range(column) > 0 for column in X.T]]
        is_spatial = len(varying) <= _COORDINATES
        has_levels = not is_spatial and any(
            np.unique(column, return_counts=True)[1].max() > max(len(X) / 10, 2)
            for column in varying
        )
        factors = even = np.ones(X.shape[1])
        if scale:
            even = feature_factors(X) if is_spatial else _to_one_range(X)
            factors = even if is_spatial or has_levels else feature_factors(X)
        return cls(factors, even / factors, is_spatial, has_levels)


def feature_factors(X: Array) -> Array:
    """What to multiply each feature by, so that none is drowned out by another's unit."""
    ranges = np.array([_range(_within_fences(column, 3)) for column in X.T])
    stretched = (ranges > 0) & (_SAME_UNIT * ranges < ranges.max())
    factors = np.ones(len(ranges))
    factors[stretched] = ranges.max() / ranges[stretched]
    return factors


def _to_one_range(X: Array) -> Array:
    """Factors that give all features one range, as Milligan and Cooper (1988) advise.

    Equal deviations would blow up a feature that is nearly constant, such as a pixel at an image's
    edge. Equal ranges would favour a binary one, so a range counts as three deviations at least.
    """
    columns = [_within_fences(column, _GROSS_ERROR) for column in X.T]
    ranges = np.array([_range(column) for column in columns])
    varies = ranges > 0
    spreads = np.maximum(ranges, [3 * column.std() for column in columns])
    return np.where(varies, spreads.max() / np.where(varies, spreads, 1.0), 1.0)


def _within_fences(column: Array, distance: float) -> Array:
    """The values within `distance` interquartile ranges of the quartiles, as Tukey has it.

    The quartiles are those of the distinct values, so that a rare level is not an outlier.
    """
    low, high = np.quantile(np.unique(column), [0.25, 0.75])
    reach = distance * (high - low)
    return np.asarray(column[(column >= low - reach) & (column <= high + reach)])


def _range(values: Array) -> float:
    """0 for values that are constant but for rounding."""
    spread = float(np.ptp(values))
    return spread if spread > 64 * EPS * np.abs(values).max() else 0.0
