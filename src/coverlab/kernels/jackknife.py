"""The jackknife of a function of means, for samples and for each of their resamples.

Arrays of resamples are (draws, resamples), so that loops over resamples are vectorised.
"""

import numpy as np

from coverlab.core.arrays import Floats, Indices
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.sums import CANCELLED, SIDE_BY_SIDE, count_draws


@kernel
def means_of_others(tables: Floats) -> Floats:
    """Return `means[s, term, i]` of all rows but i.

    The sums before and after the row are added, because the total minus the row would cancel at an
    outlier.
    """
    count, n, terms = tables.shape
    means = np.empty((count, terms, n))
    for s in range(count):
        for term in range(terms):
            row, before, after = means[s, term], 0.0, 0.0
            for i in range(n):
                row[i], before = before, before + tables[s, i, term]
            for i in range(n - 1, -1, -1):
                row[i], after = (row[i] + after) / (n - 1), after + tables[s, i, term]
    return means


@lean_kernel
def _fill_means(columns: Floats, least: Floats, draws: Indices, sums: Floats, out: Floats) -> None:
    share = 1 / (draws.shape[1] - 1)
    for s in range(out.shape[0]):
        for term in range(out.shape[1]):
            column, total, floor = columns[s, term], sums[s, term], least[s, term]
            for j in range(out.shape[2]):
                drawn, means = draws[s, j], out[s, term, j]
                for b in range(means.size):
                    value = column[drawn[b]]
                    rest = total[b] - value
                    means[b] = np.nan if rest < floor * value else rest * share


def means_without_each(tables: Floats, indices: Indices, sums: Floats) -> Floats:
    """Return the means of each resample b without each draw j, as (samples, terms, j × b).

    A term that is never negative, such as a square, is NaN where the subtraction has cancelled.
    """
    columns, draws = tables.transpose(0, 2, 1).copy(), indices.transpose(0, 2, 1).copy()
    least = np.where(columns.min(axis=2) >= 0, CANCELLED, np.nan)
    out = np.empty((*columns.shape[:2], *draws.shape[1:]))
    _fill_means(columns, least, draws, sums.copy(), out)
    return out.reshape(*out.shape[:2], -1)


@lean_kernel
def _fill_squares(values: Floats, totals: Floats, squares: Floats) -> None:
    for s in range(values.shape[0]):
        first, total, square = values[s, 0], totals[s], squares[s]
        for j in range(values.shape[1]):
            row = values[s, j]
            for b in range(row.size):
                total[b] += row[b] - first[b]
                square[b] += (row[b] - first[b]) ** 2


def jackknife_variances(values: Floats) -> Floats:
    """Return each resample's variance from `values[s, j, b]`: exactly 0 if the values are equal."""
    count, size, resamples = values.shape
    totals, squares = np.zeros((2, count, resamples))
    _fill_squares(np.ascontiguousarray(values), totals, squares)
    return np.asarray((squares - totals * totals / size) * (1 - 1 / size))


@kernel
def root_errors(values: Floats, indices: Indices) -> Floats:
    """Return jackknife standard errors of the square root of each resample's sum of squares.

    The squares are about the resample's mean. This combines the steps above into one pass, for the
    most common case. `values` must be centred near 0.
    """
    lanes, size = min(SIDE_BY_SIDE, indices.shape[1]), indices.shape[2]
    counts, out = np.empty((values.shape[1], lanes), np.uint32), np.empty(indices.shape[:2])
    work, gain = np.empty((6, lanes)), size / (size - 1)
    mean, squares, least, root, total, square = work[0], work[1], work[2], work[3], work[4], work[5]
    for s in range(len(values)):
        for start in range(0, indices.shape[1], lanes):
            draws = indices[s, start : start + lanes]
            count_draws(draws, None, counts)
            work[:] = 0.0
            for i in range(values.shape[1]):
                x, drawn = values[s, i], counts[i]
                for b in range(lanes):
                    mean[b] += drawn[b] * x
                    squares[b] += drawn[b] * x * x
            for b in range(lanes):
                mean[b], least[b] = mean[b] / size, CANCELLED * squares[b]
                squares[b] -= size * mean[b] * mean[b]
                root[b] = np.sqrt(squares[b])
            for i in range(values.shape[1]):
                x, drawn = values[s, i], counts[i]
                for b in range(lanes):
                    rest = squares[b] - gain * (x - mean[b]) * (x - mean[b])
                    change = np.sqrt(rest if rest > least[b] else np.nan) - root[b]
                    change = change if drawn[b] else 0.0
                    total[b] += drawn[b] * change
                    square[b] += drawn[b] * change * change
            for b in range(len(draws)):
                spread = square[b] - total[b] * total[b] / size
                is_clear = spread > CANCELLED * square[b]
                out[s, start + b] = np.sqrt(spread / gain) if is_clear else np.nan
    return out
