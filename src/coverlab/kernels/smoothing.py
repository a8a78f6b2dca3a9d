"""Kernel smoothers: loess on resamples, lowess (Cleveland 1979), and the modes of a density.

To count modes, the slope of a Gaussian kernel density estimate is followed along a grid that is
tied to the bandwidth, and that skips the gaps between distant values. So neither the data's range
nor an outlier coarsens the grid.
"""

import math

import numpy as np

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel
from coverlab.kernels.sums import SIDE_BY_SIDE, count_draws

FLAT = 1e-14  # a local fit is singular if var(x) is below this share of the squared radius
_STEP = 0.25  # of the grid, in bandwidths
_REACH = 32  # steps on each side of a value; beyond them its kernel's slope is below 1e-13
_ZERO_SLOPE = 1e-9  # a slope below this share of the density counts as zero


@kernel
def _neighbourhoods(counts: Indices, order: Ints, near: int, ranks: Indices) -> None:
    """Set `ranks[:, b]` to the positions in `order` of the nearest and `near`-th nearest draw."""
    passed, nearest, farthest = np.zeros(counts.shape[1], np.uint32), ranks[0], ranks[1]
    ranks[:] = 0
    for i in order:
        for b in range(passed.size):
            passed[b] += counts[i, b]
            nearest[b] += np.uint32(passed[b] == 0)
            farthest[b] += np.uint32(passed[b] < near)


@kernel
def _local_lines(
    dx: Floats, y: Floats, order: Ints, counts: Indices, ranks: Indices, out: Floats
) -> None:
    """Centre the sums on each resample's nearest, heaviest draw, so that they do not cancel."""
    work = np.zeros((8, out.size))
    x0, y0, per_radius = work[0], work[1], work[2]
    total, sum_x, sum_y, sum_xx, sum_xy = work[3], work[4], work[5], work[6], work[7]
    reach = 0
    for b in range(out.size):
        x0[b], y0[b] = dx[order[ranks[0, b]]], y[order[ranks[0, b]]]
        per_radius[b], reach = 1 / abs(dx[order[ranks[1, b]]]), max(reach, ranks[1, b])
    for i in order[:reach]:
        x, response, drawn = dx[i], y[i], counts[i]
        for b in range(out.size):
            distance = abs(x) * per_radius[b]
            inside = 1 - distance * distance * distance if distance < 1 else 0.0
            weight, u, v = drawn[b] * inside * inside * inside, x - x0[b], response - y0[b]
            total[b] += weight
            sum_x[b] += weight * u
            sum_y[b] += weight * v
            sum_xx[b] += weight * u * u
            sum_xy[b] += weight * u * v
    for b in range(out.size):
        mean_x, mean_y = sum_x[b] / total[b], sum_y[b] / total[b]
        variance = sum_xx[b] / total[b] - mean_x * mean_x
        slope = (sum_xy[b] / total[b] - mean_x * mean_y) / variance
        fitted = y0[b] + (mean_y - slope * (x0[b] + mean_x))
        out[b] = fitted if variance * per_radius[b] ** 2 > FLAT else np.nan


@kernel
def _fill_loess(
    dx: Floats, y: Floats, orders: Ints, indices: Indices, near: int, out: Floats
) -> None:
    lanes = min(SIDE_BY_SIDE, indices.shape[1])
    counts, ranks = np.empty((y.shape[1], lanes), np.uint32), np.empty((2, lanes), np.uint32)
    for s in range(indices.shape[0]):
        for start in range(0, indices.shape[1], lanes):
            count_draws(indices[s, start : start + lanes], None, counts)
            for k in range(dx.shape[0]):
                _neighbourhoods(counts, orders[k, s], near, ranks)
                fits = out[k, s, start : start + lanes]
                _local_lines(dx[k, s], y[s], orders[k, s], counts, ranks, fits)


def resampled_loess(x: Floats, y: Floats, indices: Indices, points: Floats, near: int) -> Floats:
    """Return `out[k, s, b]`, the local line at `points[k]` through the `near` nearest draws."""
    dx = np.ascontiguousarray(x - points[:, None, None])
    out = np.empty((len(points), *indices.shape[:2]))
    by_x = np.argsort(x, axis=1, kind="stable")[None]  # the distances then form two runs to merge
    distances = np.abs(np.take_along_axis(x[None], by_x, axis=2) - points[:, None, None])
    orders = np.take_along_axis(by_x, np.argsort(distances, axis=2, kind="stable"), axis=2)
    _fill_loess(dx, np.ascontiguousarray(y), orders, np.ascontiguousarray(indices), near, out)
    return out


@kernel
def _per_radius(x: Floats, near: int) -> Floats:
    """Return 1 / (each point's distance to the farthest of its `near` nearest neighbours)."""
    left, out = 0, np.empty(x.size)
    for i in range(x.size):
        while left + near < x.size and x[i] - x[left] > x[left + near] - x[i]:
            left += 1
        out[i] = 1 / max(x[i] - x[left], x[left + near - 1] - x[i])
    return out


@kernel
def _tricube_sums(
    x: Floats, y: Floats, prior: Floats, per_radius: Floats, power: int
) -> tuple[Floats, ...]:
    """Return the sums of 1, dx, dy, dx² and dx dy at each point, with weights raised to `power`."""
    totals, sum_x, sum_y = np.zeros(x.size), np.zeros(x.size), np.zeros(x.size)
    sum_xx, sum_xy = np.zeros(x.size), np.zeros(x.size)
    for j in range(x.size):
        x_j, y_j, prior_j = x[j], y[j], prior[j]
        for i in range(x.size):
            dx, dy = x_j - x[i], y_j - y[i]
            distance = min(abs(dx) * per_radius[i] if dx else 0.0, 1.0)
            nearness = 1 - distance * (distance * distance)
            weight = nearness * (nearness * nearness) * prior_j
            weight *= weight if power == 2 else 1.0
            totals[i] += weight
            sum_x[i] += weight * dx
            sum_y[i] += weight * dy
            sum_xx[i] += weight * dx * dx
            sum_xy[i] += weight * dx * dy
    return totals, sum_x, sum_y, sum_xx, sum_xy


@kernel
def loess_at_points(x: Floats, y: Floats, near: int) -> Floats:
    """Return each row's fitted values, then each residual's variance divided by the noise's.

    The x must be ascending. For a point with no neighbour, the line is horizontal and passes
    through the point.
    """
    out, ones = np.zeros((2, *x.shape)), np.ones(x.shape[1])
    for s in range(len(x)):
        per_radius = _per_radius(x[s], near)
        totals, sum_x, sum_y, sum_xx, sum_xy = _tricube_sums(x[s], y[s], ones, per_radius, 1)
        squares, squares_x, _, squares_xx, _ = _tricube_sums(x[s], y[s], ones, per_radius, 2)
        for i in range(x.shape[1]):
            centre, out[0, s, i] = sum_x[i] / totals[i], y[s, i]
            variance = sum_xx[i] / totals[i] - centre * centre
            # Each response has coefficient weight × (a + b dx).
            if variance * per_radius[i] ** 2 > FLAT:
                a, b = (1 + centre * centre / variance) / totals[i], -centre / variance / totals[i]
                out[0, s, i] += a * sum_y[i] + b * sum_xy[i]
                spread = a * a * squares[i] + b * (2 * a * squares_x[i] + b * squares_xx[i])
                out[1, s, i] = 1 - 2 * a + spread
    return out


@kernel
def _fill_fits(x: Floats, y: Floats, prior: Floats, counts: Ints, span: float, out: Floats) -> None:
    """Fit a line at each point, or a constant if the x with positive weight hardly vary."""
    for s in range(x.shape[0]):
        xs, ys = x[s, : counts[s]], y[s, : counts[s]]
        per_radius = _per_radius(xs, min(xs.size, max(2, int(span * xs.size + 1e-7))))
        totals, sum_x, sum_y, sum_xx, sum_xy = _tricube_sums(xs, ys, prior[s], per_radius, 1)
        for i in range(xs.size):
            mean_x, mean_y = sum_x[i] / totals[i], sum_y[i] / totals[i]
            variance = sum_xx[i] / totals[i] - mean_x**2
            out[s, i] = ys[i] + mean_y if totals[i] > 0 else ys[i]
            if variance > (0.001 * (xs[-1] - xs[0])) ** 2:
                out[s, i] -= mean_x * (sum_xy[i] / totals[i] - mean_x * mean_y) / variance


def lowess(x: Floats, y: Floats, counts: Ints, span: float, passes: int) -> Floats:
    """Smooth the first `counts[s]` points of each row, sorted by x. The other fits are NaN."""
    fits, prior = np.full(x.shape, np.nan), np.ones(x.shape)
    rows, used = np.arange(len(x)), np.arange(x.shape[1]) < counts[:, None]
    _fill_fits(x, y, prior, counts, span, fits)
    for _ in range(passes):
        residuals = np.where(used, np.abs(y - fits), np.inf)
        ordered = np.sort(residuals, axis=1)
        scale = 3 * (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2])  # six medians
        # If most points are fitted exactly, the residuals have no scale, so keep the weights.
        scaled = scale * counts > 1e-7 * np.where(used, residuals, 0).sum(axis=1)
        scaled &= np.isfinite(scale) & (scale > 1e-12 * np.where(used, np.abs(y), 0).max(axis=1))
        prior[scaled] = (1 - np.minimum(residuals[scaled] / scale[scaled, None], 1) ** 2) ** 2
        _fill_fits(x, y, prior, counts, span, fits)
    return fits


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
def _slope_extremum(before: Floats, after: Floats) -> tuple[float, float]:
    """Return the slope's extremum between two points, as position and value (Hermite's cubic)."""
    rise, start, end = after[1] - before[1], before[2] * _STEP, after[2] * _STEP
    square, cube = 3 * rise - 2 * start - end, start + end - 2 * rise
    root = math.sqrt(max(square * square - 3 * cube * start, 0))
    t = min(max(start / (math.copysign(root, start) - square), 0), 1)
    return t, before[1] + t * (start + t * (square + t * cube))


@kernel
def _modes_on(grid: Floats, low: float, high: float) -> int:
    """Count the changes from rising to falling between two positions, given in grid steps."""
    count, last_place, last_slope = 0, 0.0, 0.0
    for j in range(len(grid) - 1):
        # A mode that is about to vanish lies between grid points, near an extremum of the slope.
        turns = grid[j, 2] * grid[j + 1, 2] < 0
        t, extreme = _slope_extremum(grid[j], grid[j + 1]) if turns else (0.0, 0.0)
        for place, slope in ((j + 0.0, grid[j, 1]), (j + t, extreme)):
            if abs(slope) > _ZERO_SLOPE * grid[j, 0]:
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
    """Return the smallest bandwidth at which each sorted row has at most `modes` modes, to 1e-6."""
    bandwidths = np.zeros(len(ordered))
    for row in range(len(ordered)):
        values = ordered[row]
        gaps = np.diff(values)
        if not (gaps > 0).any():
            continue
        # Below a twentieth of the smallest gap, each distinct value is already a mode.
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
