"""Order statistics of resamples, from how often each rank of the sample was drawn.

A small sample takes one vector addition a draw. An observation's row of 64 bytes holds a 1 for each
rank at or above its own. A resample's rows then add up to how many of its draws have each rank or a
lower one.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.counted import SIDE_BY_SIDE, count_draws
from coverlab.kernels.sums import INTERLEAVED, aligned_table, row_totals
from coverlab.kernels.vectors import Array, Value, emitter

_MOST_RANKS = 64
_MOST_DRAWS = 255  # that a byte can count
Ranks = NDArray[Any]  # unsigned

_PADDING = 128  # ranks, so that no loop over them has a scalar remainder


@emitter(types.UniTuple(types.uint64, 2 * INTERLEAVED))
def _ranks_at(
    _builder: Any, rows: Array, draws: Array, first: Value, places: list[Value]
) -> list[Value]:
    """For each resample from `first`, return the ranks at two places of it."""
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
def _count_up_to(ranks: Indices, draws: Indices, counts: Indices) -> None:
    """Set `counts[r, b]` to the number of draws in resample b whose rank is r or lower."""
    count_draws(draws, ranks, counts)
    for r in range(1, counts.shape[0]):
        lower, this = counts[r - 1], counts[r]
        for b in range(this.size):
            this[b] += lower[b]


@lean_kernel
def _count_below(drawn: Ranks, rank: int) -> int:
    """Count in the ranks' own narrow type, of which a vector holds many."""
    narrow = drawn.dtype.type
    count, bound = narrow(0), narrow(rank)
    for j in range(drawn.size):
        count = narrow(count + narrow(drawn[j] < bound))
    return int(np.int64(count))


@lean_kernel
def _next_above(drawn: Ranks, rank: int) -> int:
    """The subtraction wraps the lower ranks round, to beyond all others."""
    narrow = drawn.dtype.type
    least, following = narrow(-1), narrow(rank + 1)
    for j in range(drawn.size):
        least = min(least, narrow(drawn[j] - following))
    return rank + 1 + int(np.int64(least))


@kernel
def _select_by_bisection(ordered: Floats, ranks: Ranks, indices: Indices, places: Ints) -> Floats:
    """Find each rank bit by bit, with a pass of vector comparisons for each."""
    (count, resamples, size), n = indices.shape, ordered.shape[1]
    out, highest = np.empty((places.size, count, resamples)), 1 << int(np.log2(n - 0.5))
    drawn = np.full(size + -size % _PADDING, 2 * highest, ranks.dtype)
    for s in range(count):
        rank, selected = ranks[s], 0
        for b in range(resamples):
            for j in range(size):
                drawn[j] = rank[indices[s, b, j]]
            for k, place in enumerate(places):
                if k and place == places[k - 1] + 1:
                    above = _next_above(drawn, selected)
                    selected = selected if _count_below(drawn, selected + 1) > place else above
                else:
                    selected, step = 0, highest
                    while step:
                        selected += step * (_count_below(drawn, selected + step) <= place)
                        step >>= 1
                out[k, s, b] = ordered[s, selected]
    return out


@kernel
def _trimmed_means(ordered: Floats, ranks: Indices, indices: Indices, cut: int) -> Floats:
    lanes, stop = min(SIDE_BY_SIDE, indices.shape[1]), indices.shape[2] - cut
    counts, out = np.empty((ordered.shape[1], lanes), np.uint32), np.empty(indices.shape[:2])
    totals, taken = np.empty(lanes), np.empty(lanes)
    for s in range(indices.shape[0]):
        centre = ordered[s, ordered.shape[1] // 2]
        for start in range(0, indices.shape[1], lanes):
            draws = indices[s, start : start + lanes]
            _count_up_to(ranks[s], draws, counts)
            totals[:], taken[:] = 0.0, cut
            for r in range(counts.shape[0]):
                row, deviation = counts[r], ordered[s, r] - centre
                for b in range(lanes):
                    reached = min(max(float(row[b]), float(cut)), float(stop))
                    totals[b] += (reached - taken[b]) * deviation
                    taken[b] = reached
            for b in range(draws.shape[0]):
                out[s, start + b] = centre + totals[b] / (stop - cut)
    return out


def _ranked(values: Floats) -> tuple[Floats, Indices]:
    """Return the sorted samples, and each value's rank."""
    order = np.argsort(values, axis=1)
    rows = np.arange(len(values))[:, None]
    ranks = np.empty(values.shape, np.uint32)
    ranks[rows, order] = np.arange(values.shape[1])
    return values[rows, order], ranks


def resampled_order_statistics(values: Floats, indices: Indices, places: list[int]) -> Floats:
    """Return `out[k, s, b]`, the value at `places[k]` (from 0) of sorted resample b of sample s."""
    wanted = np.array(places, np.int64)
    if wanted.size <= 2 and values.shape[1] <= _MOST_RANKS and indices.shape[2] <= _MOST_DRAWS:
        return _select_by_counts(values, np.ascontiguousarray(indices), wanted)
    ordered, ranks = _ranked(values)
    narrow = np.uint16 if max(values.shape[1], indices.shape[2]) <= 2**15 else np.uint32
    return _select_by_bisection(
        ordered, ranks.astype(narrow), np.ascontiguousarray(indices), wanted
    )


def resampled_trimmed_means(values: Floats, indices: Indices, cut: int) -> Floats:
    """Return the mean of each resample without its `cut` lowest and `cut` highest values."""
    return _trimmed_means(*_ranked(values), indices, cut)
