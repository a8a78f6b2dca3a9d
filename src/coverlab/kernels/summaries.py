"""One-pass summaries of each replication's replicates. All ignore NaNs."""

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.kernels.compiler import kernel, lean_kernel

_PARTIAL_SUMS = 32  # in a fixed order: vectorised, yet the same on any processor


@kernel
def shares_below(values: Floats, points: Floats, tolerances: Floats) -> Floats:
    """Return each row's share of values below its point, those within tolerance counting half."""
    shares = np.empty(values.shape[0])
    for s in range(values.shape[0]):
        row, halves, count = values[s], 0, 0
        low, high = points[s] - tolerances[s], points[s] + tolerances[s]
        for i in range(row.size):
            halves += int(row[i] < low) + int(row[i] <= high)
            count += row[i] == row[i]
        shares[s] = halves / (2.0 * count)
    return shares


@lean_kernel
def count_in_row(row: Floats) -> int:
    """Count the values that are not NaN."""
    count = 0
    for i in range(row.size):
        count += row[i] == row[i]
    return count


@lean_kernel
def _sum_about(row: Floats, centre: float, squared: bool, partial: Floats) -> float:
    total = 0.0
    if row.size <= partial.size:
        for value in row:
            deviation = value - centre if value == value else 0.0
            total += deviation * deviation if squared else deviation
        return total
    partial[:] = 0.0
    for start in range(0, row.size, partial.size):
        stretch = row[start : start + partial.size]
        for i in range(stretch.size):
            deviation = stretch[i] - centre if stretch[i] == stretch[i] else 0.0
            partial[i] += deviation * deviation if squared else deviation
    for value in partial:
        total += value
    return total


@lean_kernel
def _fill_deviations(values: Floats, partial: Floats, out: Floats) -> None:
    for s in range(values.shape[0]):
        row, count, first = values[s], count_in_row(values[s]), 0
        if count < 2:
            out[s] = np.nan
            continue
        while np.isnan(row[first]):
            first += 1
        mean = row[first] + _sum_about(row, row[first], False, partial) / count
        out[s] = np.sqrt(_sum_about(row, mean, True, partial) / (count - 1))


def standard_deviations(values: Floats) -> Floats:
    """Return each row's standard deviation (divisor count - 1), exactly 0 for a constant row."""
    out = np.empty(len(values))
    _fill_deviations(values, np.empty(_PARTIAL_SUMS), out)
    return out
