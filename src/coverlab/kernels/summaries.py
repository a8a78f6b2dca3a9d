"""Summaries of each replication's replicates: shares, spreads and distances. All ignore NaNs."""

from typing import Any

import numpy as np
from llvmlite import ir

from coverlab.core.arrays import Floats, Ints
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.vectors import FLOATS, Array, Value, Variable, emitter, folded, loop

_PARTIAL_SUMS = 32  # added in a fixed order, so the result is the same on any processor
_COARSE_STEP = 32


@kernel
def count_numbers(values: Floats) -> Ints:
    """Count the values in each row that are not NaN."""
    counts = np.empty(values.shape[0], np.int64)
    for s in range(values.shape[0]):
        row, count = values[s], 0
        for i in range(row.size):
            count += row[i] == row[i]
        counts[s] = count
    return counts


@kernel
def shares_below(values: Floats, points: Floats, tolerances: Floats) -> Floats:
    """Return each row's share of values below its point. Ties within tolerance count half."""
    shares = np.empty(values.shape[0])
    for s in range(values.shape[0]):
        row, halves, count = values[s], 0, 0
        low, high = points[s] - tolerances[s], points[s] + tolerances[s]
        for i in range(row.size):
            halves += int(row[i] < low) + int(row[i] <= high)
            count += row[i] == row[i]
        shares[s] = halves / (2.0 * count)
    return shares


@emitter(np.float64, 2)
def _sum_about(builder: Any, row: Array, centre: Value, power: int) -> list[Value]:
    """Return the sum of the deviations or of their squares, and the number of terms."""
    floats, size = ir.VectorType(FLOATS.element, _PARTIAL_SUMS), row.shape[0]

    def add(values: Value, total: Variable, count: Variable) -> None:
        deviations = (values <= values).emit("select", values - centre, values.like(0))
        total.value += deviations * deviations if power == 2 else deviations
        count.value += (values <= values).emit("select", values.like(1), values.like(0))

    totals, counts = (Variable(Value(builder, floats(None))) for _ in range(2))
    whole = size - (size & _PARTIAL_SUMS - 1)
    with loop(whole, step=_PARTIAL_SUMS) as first:
        add(row.load(first, floats), totals, counts)
    total, count = (Variable(folded(each.value, Value.__add__)) for each in (totals, counts))
    with loop(size - whole) as i:
        add(row.load(whole + i, FLOATS.element), total, count)
    return [total.value, count.value]


@lean_kernel
def _fill_deviations(values: Floats, out: Floats) -> None:
    for s in range(values.shape[0]):
        row, first = values[s], 0
        while first < row.size - 1 and np.isnan(row[first]):
            first += 1
        total, count = _sum_about(row, row[first], 1)
        squares, _ = _sum_about(row, row[first] + total / count, 2)
        out[s] = np.sqrt(squares / (count - 1)) if count > 1 else np.nan


def standard_deviations(values: Floats) -> Floats:
    """Return each row's standard deviation (divisor count - 1), exactly 0 for a constant row."""
    out = np.empty(len(values))
    _fill_deviations(np.ascontiguousarray(values), out)
    return out


@kernel
def _widest_gap(row: Floats, law: Floats, tolerance: float) -> tuple[float, float]:
    """Check both sides of each step of `row`. Search `law` only where the gap can grow."""
    widest, height = 0.0, 0.0
    for step in (_COARSE_STEP, 1):  # after the coarse pass, few steps need a search
        for i in range(0, row.size, step):
            above, below = (i + 1) / row.size, i / row.size
            rank = int((above - widest) * law.size)
            if rank >= law.size or (rank >= 0 and law[rank] > row[i] + tolerance):
                share = np.searchsorted(law, row[i] + tolerance, side="right") / law.size
                if above - share > widest:
                    widest, height = above - share, -share
            rank = max(int((below + widest) * law.size) - 1, 0)
            if rank < law.size and law[rank] < row[i] - tolerance:
                share = np.searchsorted(law, row[i] - tolerance, side="left") / law.size
                if share - below > widest:
                    widest, height = share - below, share
    return widest, height


@kernel
def kolmogorov_distances(ordered: Floats, law: Floats, tolerances: Floats) -> tuple[Floats, Floats]:
    """Return each row's distance from the distribution `law`, and its CDF at the widest gap.

    The CDF value is negated if `law` has the lower CDF there. Values within a row's tolerance count
    as equal. NaNs, which sort last, are ignored.
    """
    distances, heights = np.full(len(ordered), np.nan), np.full(len(ordered), np.nan)
    for s in range(len(ordered)):
        count = ordered.shape[1]
        while count and np.isnan(ordered[s, count - 1]):
            count -= 1
        if count and law.size:
            distances[s], heights[s] = _widest_gap(ordered[s, :count], law, tolerances[s])
    return distances, heights
