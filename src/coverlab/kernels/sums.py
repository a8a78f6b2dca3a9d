"""Sums of table rows over resamples: the inner loop of every statistic built from moments.

A table has a row per observation and a column per term, such as x and x². A whole row is added in
one vector instruction, so four terms cost little more than one. Numba does not vectorise this loop
by itself, so an emitter writes it.

A statistic that needs a second pass over each resample uses `count_draws`. Many resamples are then
processed side by side, so that the loops over them compile to vector instructions.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from coverlab.core.arrays import Floats, Indices
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.vectors import Array, Value, Variable, cases, emitter, loop

INTERLEAVED = 4  # resamples summed together, so that no addition waits for the previous one
_WIDEST = 16  # terms that are summed in one pass
_LINE = 64  # bytes in a cache line
CANCELLED = 1e-6  # a difference below this share of its terms has lost six digits
_ROUNDING = 1e-14
SIDE_BY_SIDE = 64


@kernel
def aligned_table(rows: int, width: int, dtype: Any) -> NDArray[Any]:
    """Return zeros aligned to a cache line, since a row that spans two lines is loaded twice."""
    buffer = np.zeros(rows * width + _LINE, dtype)
    start = -np.int64(buffer.ctypes.data) % _LINE // buffer.itemsize
    return buffer[start : start + rows * width].reshape(rows, width)


def row_totals(table: Array, row: Any, draws: Array, first: Value) -> list[tuple[Value, Value]]:
    """Emit b and the sum of `table[draws[b]]`, of type `row`, for `INTERLEAVED` b from `first`.

    Past the end, the last resample is repeated.
    """
    count, size = draws.shape
    following = (first + i for i in range(INTERLEAVED))
    resamples = [(b < count).emit("select", b, count - 1) for b in following]
    totals = [Variable(Value(first.builder, row(None))) for _ in resamples]

    def add(j: Value, bits: int) -> None:
        for b, total in zip(resamples, totals, strict=True):
            word = draws.load(b * size + j, ir.IntType(bits)).emit("zext", size.llvm.type)
            for shift in range(0, bits, 32):
                total.value += table.load((word >> shift & 0xFFFFFFFF) * row.count, row)

    with loop(size >> 1) as pair:  # loads are the bottleneck, so load two indices at once
        add(pair * 2, 64)
    with first.builder.if_then(((size & 1) >= 1).llvm):
        add(size - 1, 32)
    return [(b, total.value) for b, total in zip(resamples, totals, strict=True)]


@emitter()
def sum_rows(builder: Any, table: Array, draws: Array, out: Array, start: Any, most: int) -> None:
    """Set `out[:, start + b]` to the sum of `table[draws[b]]`, without the table's padding.

    The table's width is a power of two, up to `most`.
    """
    terms, count = out.shape
    for width in cases(table.shape[1], (2**k for k in range(1, most.bit_length()))):
        with loop(draws.shape[0], step=INTERLEAVED) as first:
            totals = row_totals(table, ir.VectorType(ir.DoubleType(), width), draws, first)
            for term in map(terms.like, range(width)):
                with builder.if_then((term < terms).llvm):
                    for b, total in totals:
                        out.store(term * count + b + start, total.emit("extract_element", term))


@lean_kernel
def _fill_narrow_sums(tables: Floats, draws: Indices, out: Floats) -> None:
    for s in range(len(draws)):
        sum_rows(tables[s], draws[s], out[s], 0, 4)


@kernel
def _fill_sums(tables: Floats, draws: Indices, factor: float, out: Floats) -> None:
    n, terms = tables.shape[1:]
    for first in range(0, terms, _WIDEST):
        count, width = min(terms - first, _WIDEST), 2
        while width < count:
            width *= 2
        table = aligned_table(n, width, np.float64)
        for s in range(len(draws)):
            for i in range(n):
                for term in range(count):
                    table[i, term] = tables[s, i, first + term] * factor
            sum_rows(table, draws[s], out[s, first : first + count], 0, _WIDEST)


def resampled_sums(tables: Floats, indices: Indices, factor: float = 1.0) -> Floats:
    """Return `sums[s, term, b]`, the sum of `factor * tables[s, i, term]` over `indices[s, b]`."""
    tables, indices = np.ascontiguousarray(tables), np.ascontiguousarray(indices)
    out = np.empty((len(indices), tables.shape[2], indices.shape[1]))
    if tables.shape[2] in (2, 4) and factor == 1:
        _fill_narrow_sums(tables, indices, out)
    else:
        _fill_sums(tables, indices, factor, out)
    return out


@kernel
def dot(left: Floats, right: Floats) -> float:
    """Add the products in order, over the length of `right`."""
    total = 0.0
    for i in range(right.size):
        total += left[i] * right[i]
    return total


@kernel
def weighted_sums(tables: Floats, weights: Floats) -> Floats:
    """Return `sums[s, term, k]`, the sum over i of `weights[s, k, i] * tables[s, i, term]`."""
    (count, n, terms), lanes = tables.shape, min(SIDE_BY_SIDE, weights.shape[1])
    sums, columns = np.zeros((count, terms, weights.shape[1])), np.empty((n, lanes))
    for s in range(count):
        for start in range(0, weights.shape[1], SIDE_BY_SIDE):
            some = weights[s, start : start + lanes]
            for k in range(len(some)):
                for i in range(n):
                    columns[i, k] = some[k, i]
            for term in range(terms):
                totals = sums[s, term, start : start + lanes]
                for i in range(n):
                    column, value = columns[i], tables[s, i, term]
                    for k in range(totals.size):
                        totals[k] += column[k] * value
    return sums


@lean_kernel
def scale_to_one(weights: Floats) -> None:
    """Divide each `weights[s, k]` by its sum."""
    for s in range(weights.shape[0]):
        for k in range(weights.shape[1]):
            row, total = weights[s, k], 0.0
            for i in range(row.size):
                total += row[i]
            factor = 1 / total
            for i in range(row.size):
                row[i] *= factor


@kernel
def column_means(tables: Floats) -> Floats:
    """Return `means[s, term, 0]`, the mean over i of `tables[s, i, term]`."""
    count, n, terms = tables.shape
    means = np.zeros((count, terms, 1))
    for s in range(count):
        for i in range(n):
            for term in range(terms):
                means[s, term, 0] += tables[s, i, term]
    means /= n
    return means


@kernel
def product_tables(rows: Floats, terms: int) -> Floats:
    """Tabulate the first `terms` of z₀, z₁, ..., then z₀z₀, z₀z₁, ..., z₁z₁, ...

    The z are deviations from the mean, and are exactly 0 in a constant column.
    """
    count, n, width = rows.shape
    tables = np.empty((count, n, terms))
    for s in range(count):
        table, term = tables[s], width
        for j in range(width):
            first, shift = rows[s, 0, j], 0.0
            for i in range(n):
                shift += rows[s, i, j] - first
            shift /= n
            for i in range(n):
                table[i, j] = rows[s, i, j] - first - shift
        for j in range(width):
            for k in range(j, min(width, j + terms - term)):
                for i in range(n):
                    table[i, term] = table[i, j] * table[i, k]
                term += 1
    return tables


@kernel
def variances_of(means: Floats, factor: float) -> Floats:
    """Return `factor` × the variance from `means[s, :, b]` of x and x², or NaN where it cancels."""
    out = np.empty((means.shape[0], means.shape[2]))
    for s in range(means.shape[0]):
        x, xx, row = means[s, 0], means[s, 1], out[s]
        for b in range(row.size):
            variance = xx[b] - x[b] * x[b]
            row[b] = variance * factor if variance > CANCELLED * xx[b] else np.nan
    return out


@kernel
def correlations(means: Floats) -> Floats:
    """Return r from `means[s, :, b]` of x, y, x², xy and y², or NaN where a variance cancels."""
    out = np.empty((means.shape[0], means.shape[2]))
    for s in range(means.shape[0]):
        x, y, xx, xy, yy = means[s, 0], means[s, 1], means[s, 2], means[s, 3], means[s, 4]
        row = out[s]
        for b in range(row.size):
            of_x, of_y = xx[b] - x[b] * x[b], yy[b] - y[b] * y[b]
            r = (xy[b] - x[b] * y[b]) / np.sqrt(of_x * of_y)
            # Points on a line give exactly ±1, regardless of the direction of rounding.
            lost = xx[b] * of_y + yy[b] * of_x
            r = np.sign(r) if abs(1 - abs(r)) * of_x * of_y <= _ROUNDING * lost else r
            row[b] = r if (of_x > CANCELLED * xx[b]) & (of_y > CANCELLED * yy[b]) else np.nan
    return out


@lean_kernel
def _fill_taken(rows: Floats, indices: Indices, out: Floats) -> None:
    for s in range(out.shape[0]):
        drawn = indices[s]
        for variable in range(out.shape[2]):
            for i in range(drawn.size):
                out[s, i, variable] = rows[s, drawn[i], variable]


def taken(group: Floats, indices: Indices) -> Floats:
    """Build the resamples' values, one after another, for an estimator that does not use sums."""
    rows = np.ascontiguousarray(group).reshape(*group.shape[:2], -1)
    flat = np.ascontiguousarray(indices).reshape(len(rows), -1)
    out = np.empty((*flat.shape, rows.shape[2]))
    _fill_taken(rows, flat, out)
    return out.reshape(-1, indices.shape[2], *group.shape[2:])


@kernel
def count_draws(draws: Indices, rows: Indices | None, counts: Indices) -> None:
    """Set `counts[i, b]` to how often resample b drew i, counting it as `rows[i]` if given."""
    counts[:] = 0
    for j in range(draws.shape[1]):
        for b in range(draws.shape[0]):
            i = draws[np.uint64(b), np.uint64(j)]
            counts[i if rows is None else rows[i], np.uint64(b)] += np.uint32(1)


@kernel
def influence_squares(tables: Floats, indices: Indices, slopes: Floats, centres: Floats) -> Floats:
    """Sum `(slopes[s, :, b] · tables[s, i] - centres[s, b])²` over i in `indices[s, b]`."""
    lanes = min(SIDE_BY_SIDE, indices.shape[1])
    counts, influence = np.empty((tables.shape[1], lanes), np.uint32), np.empty(lanes)
    slope, out = np.empty((tables.shape[2], lanes)), np.zeros(indices.shape[:2])
    for s in range(indices.shape[0]):
        for start in range(0, indices.shape[1], lanes):
            total, centre = out[s, start : start + lanes], centres[s, start : start + lanes]
            count_draws(indices[s, start : start + lanes], None, counts)
            for term in range(tables.shape[2]):
                for b in range(total.size):
                    slope[term, b] = slopes[s, term, start + b]
            for i in range(tables.shape[1]):
                for b in range(total.size):
                    influence[b] = -centre[b]
                for term in range(tables.shape[2]):
                    value = tables[s, i, term]
                    for b in range(total.size):
                        influence[b] += slope[term, b] * value
                for b in range(total.size):
                    total[b] += counts[i, b] * influence[b] * influence[b]
    return out
