"""Means and variances of resamples, with their delta-method standard errors.

Both come from sums of powers about a centre. Where those sums cancel, as in a constant resample or
in a resample that omits a huge outlier, the resample is recomputed in two passes.
"""

from typing import Any

import numpy as np

from coverlab.core.arrays import Flags, Floats, Indices, Ints
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.sums import CANCELLED, resampled_sums
from coverlab.kernels.undrawn import Undrawn
from coverlab.kernels.vectors import (
    FLOATS,
    Array,
    Value,
    Variable,
    emitter,
    lanes_of,
    loop,
    vector_of,
)

_SUMS_AT_ONCE = 2**16  # so that they are still in cache when they are converted
_ROWS = 4  # side by side, so that no addition waits for the previous one


@lean_kernel
def _fill_powers(values: Floats, centres: Floats, tables: Floats) -> None:
    """Tabulate 2 or 4 powers about the value nearest the mean, so that integers stay exact."""
    for s in range(values.shape[0]):
        row, table, total = values[s], tables[s], 0.0
        for value in row:
            total += value
        mean, centre, nearest = total / row.size, row[0], np.inf
        for value in row:
            centre = value if abs(value - mean) < nearest else centre
            nearest = min(abs(value - mean), nearest)
        centres[s] = centre
        for i in range(row.size):
            deviation = row[i] - centre
            square = deviation * deviation
            table[i, 0], table[i, 1] = deviation, square
            if table.shape[1] == 4:
                table[i, 2], table[i, 3] = square * deviation, square * deviation * deviation


@lean_kernel
def _two_passes(values: Floats, draws: Indices) -> tuple[float, float, float]:
    """Return a resample's mean, its variance, and the variance of its squared deviations."""
    first, shift, variance, spread = values[draws[0]], 0.0, 0.0, 0.0
    for i in draws:
        shift += values[i] - first
    shift /= draws.size
    for i in draws:
        variance += (values[i] - first - shift) ** 2
    variance /= draws.size
    for i in draws:
        spread += ((values[i] - first - shift) ** 2 - variance) ** 2
    return first + shift, variance, spread / draws.size


@lean_kernel
def _finish_means(
    size: int, centres: Floats, sums: Floats, means: Floats, errors: Floats, any_marked: Flags
) -> None:
    """Turn sums into means and errors. An error of -1 marks sums that have cancelled."""
    per_square = 1.0 / (size * (size - 1.0))
    for s in range(means.shape[0]):
        firsts, seconds, mean, error = sums[s, 0], sums[s, 1], means[s], errors[s]
        centre, marked = centres[s], 0
        for b in range(mean.size):
            shift = firsts[b] / size
            squares = seconds[b] - firsts[b] * shift
            mean[b] = centre + shift
            cancelled = squares < CANCELLED * seconds[b]
            error[b] = -1.0 if cancelled else np.sqrt(squares * per_square)
            marked += cancelled
        any_marked[s] = marked > 0


@lean_kernel
def _finish_variances(
    size: int, _centres: Floats, sums: Floats, variances: Floats, errors: Floats, any_marked: Flags
) -> None:
    share = 1.0 / size
    for s in range(variances.shape[0]):
        firsts, seconds, thirds, fourths = sums[s, 0], sums[s, 1], sums[s, 2], sums[s, 3]
        variance, error, marked = variances[s], errors[s], 0
        for b in range(variance.size):
            m1, m2 = firsts[b] * share, seconds[b] * share
            m3, m4 = thirds[b] * share, fourths[b] * share
            central = m2 - m1 * m1
            spread = m4 - m1 * (4 * m3 - m1 * (6 * m2 - 3 * m1 * m1)) - central * central
            variance[b] = central
            cancelled = spread < CANCELLED * m4
            error[b] = -1.0 if cancelled else np.sqrt(spread * share)
            marked += cancelled
        any_marked[s] = marked > 0


@lean_kernel
def _redo_marked(
    values: Floats, rows: Ints, indices: Indices, is_mean: bool, out: Floats, errors: Floats
) -> None:
    """Recompute the marked resamples of some samples. `indices` covers only those samples."""
    size = indices.shape[2]
    for i, s in enumerate(rows):
        for b in range(out.shape[1]):
            if errors[s, b] < 0:
                mean, variance, spread = _two_passes(values[s], indices[i, b])
                out[s, b] = mean if is_mean else variance
                errors[s, b] = np.sqrt(variance / (size - 1) if is_mean else spread / size)


def _moments(values: Floats, draws: Indices | Undrawn, is_mean: bool) -> tuple[Floats, Floats]:
    finish, powers = (_finish_means, 2) if is_mean else (_finish_variances, 4)
    centres, tables = np.empty(len(values)), np.empty((*values.shape, powers))
    _fill_powers(values, centres, tables)
    count, size = (draws.count, draws.n) if isinstance(draws, Undrawn) else draws.shape[1:]
    out, errors = np.empty((len(values), count)), np.empty((len(values), count))
    any_marked, step = np.empty(len(values), bool), max(_SUMS_AT_ONCE // (count * powers), 1)
    for rows in (slice(start, start + step) for start in range(0, len(values), step)):
        if isinstance(draws, Undrawn):
            sums = draws.power_sums(tables[rows], rows)
        else:
            sums = resampled_sums(tables[rows], draws[rows])
        finish(size, centres[rows], sums, out[rows], errors[rows], any_marked[rows])
        if (again := any_marked[rows].nonzero()[0] + rows.start).size:
            indices = draws.indices(again) if isinstance(draws, Undrawn) else draws[again]
            _redo_marked(values, again, indices, is_mean, out, errors)
    return out, errors


def resampled_means(values: Floats, draws: Indices | Undrawn) -> tuple[Floats, Floats]:
    """Return the mean of each `values[s, draws[s, b]]`, and s/√n."""
    return _moments(values, draws, is_mean=True)


def resampled_variances(values: Floats, draws: Indices | Undrawn) -> tuple[Floats, Floats]:
    """Return the variance (divisor n) of each `values[s, draws[s, b]]`, and √((m₄ - m₂²)/n)."""
    return _moments(values, draws, is_mean=False)


@emitter(np.float64, 3 * _ROWS)
def _moments_from(_builder: Any, values: Array, first_row: Value) -> list[Value]:
    """Past the end, the last row is repeated."""
    count, n = values.shape
    rows = [(first_row + i < count).emit("select", first_row + i, count - 1) for i in range(_ROWS)]

    def column(j: Value | int) -> Value:
        return vector_of([values.load(row * n + j, FLOATS.element) for row in rows])

    first, size = column(0), n.emit("sitofp", FLOATS.element)
    total, excesses, squares = (Variable(first.like(0)) for _ in range(3))
    with loop(n) as j:
        total.value += column(j) - first
    shift = total.value / size
    with loop(n) as j:  # centre on the first square, so equal squares have no spread
        deviation = column(j) - first - shift
        difference = deviation * deviation - shift * shift
        excesses.value += difference
        squares.value += difference * difference
    excess = excesses.value / size
    moments = first + shift, shift * shift + excess, squares.value / size - excess * excess
    return [number for each in moments for number in lanes_of(each)]


@kernel
def _row_moments(values: Floats) -> Floats:
    out = np.empty((3, len(values)))
    for first in range(0, len(values), _ROWS):
        moments = _moments_from(values, first)
        for i in range(min(_ROWS, len(values) - first)):
            out[0, first + i], out[1, first + i] = moments[i], moments[_ROWS + i]
            out[2, first + i] = max(moments[2 * _ROWS + i], 0.0)
    return out


def row_moments(values: Floats) -> Floats:
    """Return each row's mean, its variance, and the variance of its squared deviations."""
    return _row_moments(np.ascontiguousarray(values))
