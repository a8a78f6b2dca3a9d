"""Quantiles over replications, with the Monte Carlo errors of their differences and ratios."""

import math
from typing import NamedTuple

import numpy as np

from coverlab.core.arrays import Floats, Ints
from coverlab.scoring.means import Measured, error_of_mean
from coverlab.scoring.rates import Z_95, mcse


class Linearised(NamedTuple):
    """A statistic of the replications, whose error is about the mean of `influence`."""

    value: float
    influence: Floats

    @property
    def error(self) -> float:
        return error_of_mean(self.influence) if math.isfinite(self.value) else math.nan

    def padded_to(self, places: Ints, count: int) -> "Linearised":
        """Return this as a statistic of `count` replications that uses only those at `places`."""
        influence = np.zeros(count)
        influence[places] = self.influence * (count / places.size)
        return Linearised(self.value, influence)

    def minus(self, other: "Linearised") -> "Linearised":
        with np.errstate(invalid="ignore"):
            return Linearised(self.value - other.value, self.influence - other.influence)

    def divided_by(self, other: "Linearised") -> "Linearised":
        """Divide by a positive statistic of the same replications; by any other, give NaN."""
        divisor = other.value if 0 < other.value < math.inf else math.nan
        ratio = self.value / divisor
        with np.errstate(invalid="ignore", over="ignore"):
            return Linearised(ratio, (self.influence - ratio * other.influence) / divisor)


def quantiles(values: Floats, *shares: float) -> list[Linearised]:
    """Return quantiles by NumPy's default definition, leaving NaN out."""
    ordered = np.sort(values[~np.isnan(values)])
    if not ordered.size:
        return [Linearised(math.nan, np.zeros(values.size)) for _ in shares]
    return [_quantile(values, ordered, share) for share in shares]


def median_with_error(values: Floats) -> Measured:
    (median,) = quantiles(values, 0.5)
    return Measured(median.value, median.error)


def _quantile(values: Floats, ordered: Floats, share: float) -> Linearised:
    count = ordered.size
    position = share * (count - 1)
    below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    value = below if below == above else below * (1 - position % 1) + above * (position % 1)
    # The slope of the quantile function, between the order statistics that bound it with 95%.
    margin = Z_95 * mcse(share, count) * count
    low, high = max(math.floor(position - margin), 0), min(math.ceil(position + margin), count - 1)
    slope = (float(ordered[high]) - float(ordered[low])) * count / max(high - low, 1)
    side = (values > value) * share - (values < value) * (1 - share)
    scale = slope * values.size / count if math.isfinite(slope) else math.nan
    return Linearised(value, side * scale)
