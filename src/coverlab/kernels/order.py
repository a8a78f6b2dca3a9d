"""Order and rank statistics of resamples, from the count or weight of each rank of the sample.

For order statistics, a small sample needs one vector addition per draw. An observation's row of 64
bytes has a 1 for each rank at or above the observation's rank. The sum of a resample's rows then
counts its draws at or below each rank. No rank statistic loops over pairs of values.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.sums import INTERLEAVED, SIDE_BY_SIDE, aligned_table, count_draws, row_totals
from coverlab.kernels.vectors import Array, Value, emitter

_MOST_RANKS = 64
_MOST_DRAWS = 255  # the most that a byte can count
Narrow = NDArray[Any]  # of the smallest unsigned type that is large enough


@emitter(np.uint64, 2 * INTERLEAVED)
def _ranks_at(
    _builder: Any, rows: Array, draws: Array, first: Value, places: list[Value]
) -> list[Value]:
    """For each resample from `first`, return the ranks at two of its sorted positions."""
    byte = ir.IntType(8)
    return [
        (total <= place.emit("trunc", byte)).view(ir.IntType(_MOST_RANKS)).emit("ctpop")
        for _, total in row_totals(rows, ir.VectorType(byte, _MOST_RANKS), draws, first)
        for place in places
    ]


@kernel
def _select_by_counts(values: Floats, indices: Indices, places: Ints) -> Floats:
    """Return `out[k, s, b]`, the value at `places[k]` (one or two) of sorted resample b."""
    count, n, ends = indices.shape[1], values.shape[1], (places[0], places[-1])
    ordered, rows = np.empty(_MOST_RANKS), aligned_table(n, _MOST_RANKS, np.uint8)
    out = np.empty((places.size, len(indices), count))
    for s in range(len(indices)):
        for i in range(n):
            rank = 0  # tied values share the highest of their ranks
            for j in range(n):
                rank += values[s, j] <= values[s, i]
            ordered[rank - 1] = values[s, i]
            for r in range(_MOST_RANKS):
                rows[i, r] = r >= rank - 1
        draws, lower, upper = indices[s], out[0, s], out[-1, s]
        for first in range(0, count, INTERLEAVED):
            ranks = _ranks_at(rows, draws, first, ends)
            for i in range(INTERLEAVED):
                b = np.uint64(min(first + i, count - 1))
                lower[b], upper[b] = ordered[ranks[2 * i]], ordered[ranks[2 * i + 1]]
    return out


@kernel
def count_up_to(ranks: Indices, draws: Indices, counts: Indices) -> None:
    """Set `counts[r, b]` to the number of draws in resample b whose rank is r or lower."""
    count_draws(draws, ranks, counts)
    for r in range(1, counts.shape[0]):
        lower, this = counts[r - 1], counts[r]
        for b in range(this.size):
            this[b] += lower[b]


@lean_kernel
def _count_below(counts: Narrow, ranks: Narrow, rank: int) -> int:
    """Add in the counts' own narrow type, so that many values fit in one vector."""
    narrow = counts.dtype.type
    total, bound = narrow(0), narrow(rank)
    for i in range(counts.size):
        total = narrow(total + narrow(counts[i] * narrow(ranks[i] < bound)))
    return int(np.int64(total))


@lean_kernel
def _select_by_walking(
    values: Floats, order: Ints, indices: Indices, places: Ints, work: Narrow, out: Floats
) -> None:
    """Count the draws below each position's expected rank, then step to the actual rank."""
    n, size, (counts, ranks, ranked) = (
        values.shape[1],
        indices.shape[2],
        (work[0], work[1], work[2]),
    )
    for s in range(indices.shape[0]):
        rank = below = 0
        for r in range(n):
            ranked[r], ranks[order[s, r]] = order[s, r], r
        for b in range(indices.shape[1]):
            for i in range(n):
                counts[i] = 0
            for j in range(size):
                counts[indices[s, b, j]] += np.uint8(1)
            for k in range(places.size):
                if not k or places[k] != places[k - 1] + 1:
                    rank = places[k] * n // size
                    below = _count_below(counts, ranks, rank)
                while below > places[k]:
                    rank -= 1
                    below -= counts[ranked[rank]]
                while below + counts[ranked[rank]] <= places[k]:
                    below += counts[ranked[rank]]
                    rank += 1
                out[k, s, b] = values[s, ranked[rank]]


@lean_kernel
def _winsorised_squares(
    ordered: Floats, counts: Indices, cut: int, size: int, work: Floats
) -> None:
    """Given the trimmed totals in `work[0]`, set `work[1]` to the winsorised sums of squares."""
    mean, squares, low, high, before = work[0], work[1], work[2], work[3], work[4]
    centre = ordered[ordered.size // 2]
    for r in range(ordered.size - 1, -1, -1):
        row, deviation = counts[r], ordered[r] - centre
        for b in range(row.size):
            low[b] = deviation if row[b] > cut else low[b]
            high[b] = deviation if row[b] >= size - cut else high[b]
    for b in range(mean.size):
        mean[b] = (mean[b] + cut * (low[b] + high[b])) / size if low[b] < high[b] else low[b]
        squares[b] = before[b] = 0.0
    for r in range(ordered.size):
        row, deviation = counts[r], ordered[r] - centre
        for b in range(row.size):
            kept = min(max(deviation, low[b]), high[b]) - mean[b]
            squares[b] += (row[b] - before[b]) * kept * kept
            before[b] = row[b]


@kernel
def _trimmed_means(
    ordered: Floats, ranks: Indices, indices: Indices, cut: int, with_squares: bool
) -> Floats:
    lanes, stop = min(SIDE_BY_SIDE, indices.shape[1]), indices.shape[2] - cut
    counts, out = np.empty((ordered.shape[1], lanes), np.uint32), np.empty((2, *indices.shape[:2]))
    work = np.zeros((5, lanes))
    totals, taken = work[0], work[1]
    for s in range(indices.shape[0]):
        centre = ordered[s, ordered.shape[1] // 2]
        for start in range(0, indices.shape[1], lanes):
            draws = indices[s, start : start + lanes]
            count_up_to(ranks[s], draws, counts)
            totals[:], taken[:] = 0.0, cut
            for r in range(counts.shape[0]):
                row, deviation = counts[r], ordered[s, r] - centre
                for b in range(lanes):
                    reached = min(max(float(row[b]), float(cut)), float(stop))
                    totals[b] += (reached - taken[b]) * deviation
                    taken[b] = reached
            for b in range(draws.shape[0]):
                out[0, s, start + b] = centre + totals[b] / (stop - cut)
            if with_squares:
                _winsorised_squares(ordered[s], counts, cut, indices.shape[2], work)
                for b in range(draws.shape[0]):
                    out[1, s, start + b] = work[1, b]
    return out


def resampled_order_statistics(values: Floats, indices: Indices, places: list[int]) -> Floats:
    """Return `out[k, s, b]`, the value at `places[k]` (from 0) of sorted resample b of sample s."""
    wanted, indices, n = np.array(places, np.int64), np.ascontiguousarray(indices), values.shape[1]
    if wanted.size <= 2 and n <= _MOST_RANKS and indices.shape[2] <= _MOST_DRAWS:
        return _select_by_counts(values, indices, wanted)
    narrow = np.uint16 if max(n, indices.shape[2]) < 2**16 else np.uint32
    out, work = np.empty((wanted.size, *indices.shape[:2])), np.empty((3, n), narrow)
    _select_by_walking(values, np.argsort(values, axis=1), indices, wanted, work, out)
    return out


def resampled_trimmed_means(
    values: Floats, indices: Indices, cut: int, with_squares: bool
) -> Floats:
    """Return the mean of each resample without its `cut` lowest and `cut` highest values.

    If `with_squares` is true, also return the sum of squares about the mean of the winsorised
    resample.
    """
    rows, order = np.arange(len(values))[:, None], np.argsort(values, axis=1)
    ranks = np.empty(values.shape, np.uint32)
    ranks[rows, order] = np.arange(values.shape[1])
    return _trimmed_means(values[rows, order], ranks, indices, cut, with_squares)


@kernel
def weighted_quantiles(values: Floats, order: Ints, weights: Floats, p: float) -> Floats:
    """Return the smallest value at which the weights add up to p. `order` sorts each row."""
    out = np.empty(weights.shape[:2])
    for s in range(weights.shape[0]):
        ranked = order[s]
        for b in range(weights.shape[1]):
            row, reached, place = weights[s, b], 0.0, 0
            for j in range(ranked.size - 1):
                reached += row[np.uint64(ranked[j])]
                place += reached < p
            out[s, b] = values[s, ranked[place]]
    return out


@kernel
def weighted_trimmed_means(values: Floats, order: Ints, weights: Floats, trim: float) -> Floats:
    """Return the weighted mean without the weight `trim` of each tail. `order` sorts each row."""
    out = np.empty(weights.shape[:2])
    for s in range(weights.shape[0]):
        ranked = order[s]
        middle = values[s, ranked[ranked.size // 2]]
        for b in range(weights.shape[1]):
            reached, taken, total = 0.0, trim, 0.0
            for i in ranked:
                reached += weights[s, b, i]
                kept = min(max(reached, trim), 1 - trim)
                total += (kept - taken) * (values[s, i] - middle)
                taken = kept
            out[s, b] = middle + total / (1 - 2 * trim)
    return out


@kernel
def _dense(values: Floats, order: Ints) -> Indices:
    ranks = np.empty(values.shape, np.uint32)
    for s in range(len(values)):
        rank, before = 0, values[s, order[s, 0]]
        for i in order[s]:
            rank += values[s, i] > before
            ranks[s, i], before = rank, values[s, i]
    return ranks


def dense_ranks(values: Floats) -> Indices:
    """Number each row's distinct values from 0."""
    return _dense(np.ascontiguousarray(values), np.argsort(values, axis=1))


@kernel
def weights_below(ranks: Indices, weights: Floats, points: Indices, distinct: int) -> Floats:
    """Return `out[s, k, i]`, the `weights[s, k]` ranked below `points[s, i]`. Ties count half."""
    out, totals = np.empty((*weights.shape[:2], points.shape[1])), np.empty(distinct)
    for s in range(weights.shape[0]):
        for k in range(weights.shape[1]):
            totals[:] = 0.0
            for i in range(ranks.shape[1]):
                totals[ranks[s, i]] += weights[s, k, i]
            passed = 0.0
            for r in range(distinct):
                totals[r], passed = passed + totals[r] / 2, passed + totals[r]
            for i in range(points.shape[1]):
                out[s, k, i] = totals[points[s, i]]
    return out


@kernel
def resampled_auc(ranks: tuple[Indices, Indices], indices: tuple[Indices, Indices]) -> Floats:
    """Return each resample's AUC, then DeLong's standard error. The ranks are among both groups."""
    (count, resamples, m), n = indices[0].shape, indices[1].shape[2]
    out, lanes = np.empty((2, count, resamples)), min(SIDE_BY_SIDE, resamples)
    counts = np.empty((2, ranks[0].shape[1] + ranks[1].shape[1], lanes), np.uint32)
    work = np.empty((5, lanes))
    below, above, wins, first_squares, second_squares = work[0], work[1], work[2], work[3], work[4]
    for s in range(count):
        for start in range(0, resamples, lanes):
            for group in range(2):
                draws = indices[group][s, start : start + lanes]
                count_draws(draws, ranks[group][s], counts[group])
            work[:], above[:] = 0.0, m
            for r in range(counts.shape[1]):
                for b in range(lanes):
                    first, second = float(counts[0, r, b]), float(counts[1, r, b])
                    beaten, beating = below[b] + second / 2, above[b] - first / 2
                    wins[b] += first * beaten
                    first_squares[b] += first * beaten * beaten
                    second_squares[b] += second * beating * beating
                    below[b], above[b] = below[b] + second, above[b] - first
            for b in range(min(lanes, resamples - start)):
                of_first = (m * first_squares[b] - wins[b] * wins[b]) / (m - 1)
                of_second = (n * second_squares[b] - wins[b] * wins[b]) / (n - 1)
                out[0, s, start + b] = wins[b] / (m * n)
                out[1, s, start + b] = np.sqrt(max(of_first + of_second, 0.0)) / (m * n)
    return out


@kernel
def _fill_midranks(ranks: Indices, counts: Indices, size: int, out: Floats) -> None:
    """Set `out[r, b]` to the centred midrank of the r-th value in resample b."""
    out[:] = 0.0
    for i in range(ranks.size):
        row, drawn = out[ranks[i]], counts[i]
        for b in range(row.size):
            row[b] += drawn[b]
    passed = np.full(out.shape[1], -size / 2)
    for row in out:
        for b in range(row.size):
            row[b], passed[b] = passed[b] + row[b] / 2, passed[b] + row[b]


@kernel
def resampled_spearman(x: Indices, y: Indices, indices: Indices) -> Floats:
    """Return each resample's rank correlation, given the samples' ranks."""
    n, lanes, out = x.shape[1], min(SIDE_BY_SIDE, indices.shape[1]), np.empty(indices.shape[:2])
    counts, of_x, of_y = np.empty((n, lanes), np.uint32), np.empty((n, lanes)), np.empty((n, lanes))
    xx, xy, yy = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for s in range(len(indices)):
        for start in range(0, indices.shape[1], lanes):
            draws = indices[s, start : start + lanes]
            count_draws(draws, None, counts)
            _fill_midranks(x[s], counts, indices.shape[2], of_x)
            _fill_midranks(y[s], counts, indices.shape[2], of_y)
            xx[:], xy[:], yy[:] = 0.0, 0.0, 0.0
            for i in range(n):
                u, v, drawn = of_x[x[s, i]], of_y[y[s, i]], counts[i]
                for b in range(lanes):
                    xx[b] += drawn[b] * u[b] * u[b]
                    xy[b] += drawn[b] * u[b] * v[b]
                    yy[b] += drawn[b] * v[b] * v[b]
            for b in range(len(draws)):
                out[s, start + b] = xy[b] / np.sqrt(xx[b] * yy[b])
    return out


@kernel
def _prefix_sum(tree: Ints, rank: int) -> int:
    total = 0
    while rank > 0:
        total, rank = total + tree[rank], rank & (rank - 1)
    return total


@kernel
def concordances_below(x: Indices, y: Indices, order: Ints) -> Floats:
    """Among the rows with a smaller x, count those with a smaller y minus those with a larger y.

    `order` sorts each sample by x. The rows visited so far are kept in a Fenwick tree.
    """
    out, n = np.empty(x.shape), x.shape[1]
    for s in range(len(x)):
        tree, passed = np.zeros(n + 1, np.int64), 0
        for i in order[s]:
            while x[s, order[s, passed]] < x[s, i]:
                node, passed = np.int64(y[s, order[s, passed]]) + 1, passed + 1
                while node <= n:
                    tree[node] += 1
                    node += node & -node
            rank = int(np.int64(y[s, i]))
            out[s, i] = _prefix_sum(tree, rank) + _prefix_sum(tree, rank + 1) - passed
    return out
