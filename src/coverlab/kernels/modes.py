"""Counting the modes of a Gaussian kernel density estimate.

The estimate's slope is followed along a grid that is tied to the bandwidth, and that skips the gaps
between distant values. So neither the data's range nor an outlier coarsens it.
"""

import math

import numpy as np

from coverlab.core.arrays import Floats, Ints
from coverlab.kernels.compiler import kernel

_STEP = 0.25  # of the grid, in bandwidths
_REACH = 32  # steps to either side of a value; beyond them its slope is below 1e-13
_FLAT = 1e-9  # a slope below this share of the density has no sign


@kernel
def _add_kernels(values: Floats, bandwidth: float, grid: Floats) -> None:
    """Set the grid's rows to the density and its first two derivatives, unnormalised."""
    grid[:] = 0
    decay = math.exp(-_STEP * _STEP)
    for value in values:
        place = (value - values[0]) / bandwidth
        first = int(place / _STEP)
        u = (first - _REACH) * _STEP - place
        height, ratio = math.exp(-u * u / 2), math.exp(-u * _STEP - _STEP * _STEP / 2)
        for j in range(first, first + 2 * _REACH + 1):
            grid[np.uint64(j), 0] += height
            grid[np.uint64(j), 1] -= u * height
            grid[np.uint64(j), 2] += (u * u - 1) * height
            height, ratio, u = height * ratio, ratio * decay, u + _STEP


@kernel
def _turn(before: Floats, after: Floats) -> tuple[float, float]:
    """Return where between two points the slope turns, and its value there, by Hermite's cubic."""
    rise, start, end = after[1] - before[1], before[2] * _STEP, after[2] * _STEP
    square, cube = 3 * rise - 2 * start - end, start + end - 2 * rise
    root = math.sqrt(max(square * square - 3 * cube * start, 0))
    t = min(max(start / (math.copysign(root, start) - square), 0), 1)
    return t, before[1] + t * (start + t * (square + t * cube))


@kernel
def _modes_on(grid: Floats, low: float, high: float) -> int:
    """Count the falls that follow a rise, between two places that are given in steps."""
    count, last_place, last_slope = 0, 0.0, 0.0
    for j in range(len(grid) - 1):
        # A mode that is about to vanish lies between two points, beside a turn of the slope.
        turns = grid[j, 2] * grid[j + 1, 2] < 0
        t, extreme = _turn(grid[j], grid[j + 1]) if turns else (0.0, 0.0)
        for place, slope in ((j + 0.0, grid[j, 1]), (j + t, extreme)):
            if abs(slope) > _FLAT * grid[j, 0]:
                if last_slope > 0 > slope:
                    mode = last_place + (place - last_place) * last_slope / (last_slope - slope)
                    count += low <= mode <= high
                last_place, last_slope = place, slope
    return count


@kernel
def _modes_at(ordered: Floats, bandwidth: float, low: float, high: float) -> int:
    count, start, step = 0, 0, bandwidth * _STEP
    for stop in range(1, ordered.size + 1):
        if stop == ordered.size or ordered[stop] - ordered[stop - 1] > 2 * _REACH * step:
            first, last = ordered[start], ordered[stop - 1]
            grid = np.empty((int((last - first) / bandwidth / _STEP) + 2 * _REACH + 1, 3))
            _add_kernels(ordered[start:stop], bandwidth, grid)
            count += _modes_on(grid, (low - first) / step + _REACH, (high - first) / step + _REACH)
            start = stop
    return count


@kernel
def count_modes(ordered: Floats, bandwidths: Floats, low: float, high: float) -> Ints:
    """Return how many modes from `low` to `high` each sorted row has, at its own bandwidth."""
    counts = np.zeros(len(ordered), np.int64)
    for row in range(len(ordered)):
        if bandwidths[row] > 0:
            counts[row] = _modes_at(ordered[row], bandwidths[row], low, high)
    return counts


@kernel
def critical_bandwidths(ordered: Floats, modes: int, low: float, high: float) -> Floats:
    """Return the least bandwidth at which each sorted row has at most `modes` modes, to 1e-6."""
    bandwidths = np.zeros(len(ordered))
    for row in range(len(ordered)):
        values = ordered[row]
        gaps = np.diff(values)
        if not (gaps > 0).any():
            continue
        # Below a twentieth of the least gap, each distinct value is a mode already.
        upper, least = values[-1] - values[0], gaps[gaps > 0].min() / 20
        while upper > least and _modes_at(values, upper / 2, low, high) <= modes:
            upper /= 2
        if upper > least:
            lower = upper / 2
            for _ in range(20):
                middle = (lower + upper) / 2
                if _modes_at(values, middle, low, high) <= modes:
                    upper = middle
                else:
                    lower = middle
            bandwidths[row] = upper
    return bandwidths
