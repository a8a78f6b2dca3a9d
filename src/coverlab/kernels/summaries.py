"""Summaries of each replication's replicates: shares, spreads and distances. All ignore NaNs."""

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.kernels.compiler import kernel, lean_kernel

_PARTIAL_SUMS = 32  # in a fixed order: vectorised, yet the same on any processor
_COARSE_STEP = 32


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


@kernel
def _widest_gap(row: Floats, law: Floats, tolerance: float) -> tuple[float, float]:
    """Look at both sides of each step of `row`; search `law` only where the gap can grow."""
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
    """Return each row's distance from the law, and the law's height where the gap is widest.

    The height is negative where the law is the lower of the two. Values within a row's tolerance
    count as equal. NaNs, which sort last, are ignored.
    """
    distances, heights = np.full(len(ordered), np.nan), np.full(len(ordered), np.nan)
    for s in range(len(ordered)):
        count = ordered.shape[1]
        while count and np.isnan(ordered[s, count - 1]):
            count -= 1
        if count and law.size:
            distances[s], heights[s] = _widest_gap(ordered[s, :count], law, tolerances[s])
    return distances, heights
