"""Rank statistics from how much weight each distinct value has, never from pairs of values."""

import numpy as np

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel
from coverlab.kernels.counted import SIDE_BY_SIDE, count_draws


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
    """Of the rows with a smaller x, count those with a smaller y less those with a larger.

    `order` sorts each sample by x. The rows that it has passed are kept in a Fenwick tree.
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
