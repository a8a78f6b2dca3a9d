"""Studentised means under Beta(1/2, 3/2) weights.

The square of one coordinate of a uniform point in the unit disc has that distribution. In polar
form it is U sin²(πV/2) for uniform U and V, which needs no rejection, and so vectorises.
"""

import math

import numpy as np

from coverlab.core.arrays import Floats, Indices
from coverlab.kernels.compiler import kernel

GRID = 2**31  # the uniform numbers come as whole numbers below this
# Taylor's series for sin(πv/2)/v in v², highest term first. Its error is below the grid's step.
_SINE = tuple(
    (-1) ** k * (math.pi / 2) ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(7, -1, -1)
)
_AT_ONCE = 2048  # weights, so that they stay in the L1 cache


@kernel
def fill_weights(draws: Indices, out: Floats) -> None:
    """Make a weight of each two consecutive draws below `GRID`."""
    for i in range(out.size):
        u = (np.int32(draws[2 * i]) + 0.5) * (1 / GRID)
        v = (np.int32(draws[2 * i + 1]) + 0.5) * (1 / GRID)
        series = 0.0
        for term in _SINE:
            series = series * (v * v) + term
        out[i] = u * (v * series) ** 2


@kernel
def _fill_moments(centred: Floats, weights: Floats, means: Floats, squares: Floats) -> None:
    for b in range(means.size):
        total, first, second = 0.0, 0.0, 0.0
        for i in range(centred.size):
            weight = weights[np.uint64(b * centred.size + i)]
            total += weight
            first += weight * centred[i]
            second += weight * centred[i] * centred[i]
        means[b], squares[b] = first / total, second / total


@kernel
def weighted_pivots(centred: Floats, draws: Indices) -> Floats:
    """Return each weighted mean divided by its weighted sd, for (samples, resamples, 2n) draws."""
    n, count = centred.shape[1], draws.shape[1]
    step = max(_AT_ONCE // n, 1)
    pivots, squares, weights = np.empty(draws.shape[:2]), np.empty(count), np.empty(step * n)
    for s in range(centred.shape[0]):
        row, means = draws[s].ravel(), pivots[s]
        for start in range(0, count, step):
            stop = min(start + step, count)
            fill_weights(row[2 * n * start :], weights[: n * (stop - start)])
            _fill_moments(centred[s], weights, means[start:stop], squares[start:stop])
        for b in range(count):
            sd = np.sqrt(max(squares[b] - means[b] * means[b], 0.0))
            means[b] = means[b] / sd if means[b] else 0.0
    return pivots
