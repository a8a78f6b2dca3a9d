"""Sums of table rows over resamples: the inner loop of every statistic built from moments.

A table has a row per observation and a column per term, such as x and x². A whole row is
added in one vector instruction, so four terms cost little more than one. Numba does not
vectorise that by itself, hence the emitter.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from coverlab.core.arrays import Floats, Indices
from coverlab.kernels.compiler import kernel
from coverlab.kernels.vectors import Array, Value, Variable, cases, emitter, loop

INTERLEAVED = 4  # resamples summed together, so that no addition waits for the one before
_WIDEST = 16  # terms that are summed in one pass
_LINE = 64  # bytes in a cache line
CANCELLED = 1e-6  # a difference below this share of its terms has lost six digits
_ROUNDING = 1e-14


@kernel
def aligned_table(rows: int, width: int, dtype: Any) -> NDArray[Any]:
    """Return zeros from the start of a cache line: a row that straddles two is loaded twice."""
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

    with loop(size >> 1) as pair:  # loads are the bottleneck, so one brings two indices
        add(pair * 2, 64)
    with first.builder.if_then(((size & 1) >= 1).llvm):
        add(size - 1, 32)
    return [(b, total.value) for b, total in zip(resamples, totals, strict=True)]


@emitter()
def sum_rows(builder: Any, table: Array, draws: Array, out: Array, start: Any) -> None:
    """Set `out[:, start + b]` to the sum of `table[draws[b]]`, without the table's padding."""
    terms, count = out.shape
    for width in cases(table.shape[1], (2, 4, 8, _WIDEST)):
        with loop(draws.shape[0], step=INTERLEAVED) as first:
            totals = row_totals(table, ir.VectorType(ir.DoubleType(), width), draws, first)
            for term in map(terms.like, range(width)):
                with builder.if_then((term < terms).llvm):
                    for b, total in totals:
                        out.store(term * count + b + start, total.emit("extract_element", term))


@kernel
def _fill_sums(tables: Floats, draws: Indices, factor: float, out: Floats) -> None:
    n, terms = tables.shape[1:]
    if terms in (2, 4) and factor == 1:
        for s in range(len(draws)):
            sum_rows(tables[s], draws[s], out[s], 0)
        return
    for first in range(0, terms, _WIDEST):
        count, width = min(terms - first, _WIDEST), 2
        while width < count:
            width *= 2
        table = aligned_table(n, width, np.float64)
        for s in range(len(draws)):
            for i in range(n):
                for term in range(count):
                    table[i, term] = tables[s, i, first + term] * factor
            sum_rows(table, draws[s], out[s, first : first + count], 0)


def resampled_sums(tables: Floats, indices: Indices, factor: float = 1.0) -> Floats:
    """Return `sums[s, term, b]`, the sum of `factor * tables[s, i, term]` over `indices[s, b]`."""
    out = np.empty((len(indices), tables.shape[2], indices.shape[1]))
    _fill_sums(np.ascontiguousarray(tables), np.ascontiguousarray(indices), factor, out)
    return out


@kernel
def dot(left: Floats, right: Floats) -> float:
    """Add the products in order, as far as `right` goes."""
    total = 0.0
    for i in range(right.size):
        total += left[i] * right[i]
    return total


@kernel
def weighted_sums(tables: Floats, weights: Floats) -> Floats:
    """Return `sums[s, term, k]`, the sum over i of `weights[s, k, i] * tables[s, i, term]`."""
    count, _, terms = tables.shape
    sums = np.empty((count, terms, weights.shape[1]))
    for s in range(count):
        for k in range(weights.shape[1]):
            for term in range(terms):
                sums[s, term, k] = dot(weights[s, k], tables[s, :, term])
    return sums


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

    The z are deviations from the mean: all exactly 0 in a constant column.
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
def correlations(means: Floats) -> Floats:
    """Return r from `means[s, :, b]` of x, y, x², xy and y², or NaN where a variance cancels."""
    out = np.empty((means.shape[0], means.shape[2]))
    for s in range(means.shape[0]):
        x, y, xx, xy, yy = means[s, 0], means[s, 1], means[s, 2], means[s, 3], means[s, 4]
        row = out[s]
        for b in range(row.size):
            of_x, of_y = xx[b] - x[b] * x[b], yy[b] - y[b] * y[b]
            r = (xy[b] - x[b] * y[b]) / np.sqrt(of_x * of_y)
            # Points on a line give exactly ±1, on whichever side the rounding fell.
            lost = xx[b] * of_y + yy[b] * of_x
            r = np.sign(r) if abs(1 - abs(r)) * of_x * of_y <= _ROUNDING * lost else r
            row[b] = r if (of_x > CANCELLED * xx[b]) & (of_y > CANCELLED * yy[b]) else np.nan
    return out
