"""The k-th smallest and k-th largest of each row, without sorting it."""

from typing import Any

import numpy as np
from llvmlite import ir

from coverlab.core.arrays import Floats, Ints, Words
from coverlab.kernels import vectors
from coverlab.kernels.compiler import has_avx512, lean_kernel
from coverlab.kernels.vectors import FLOATS, LANES, Array, Value, Variable, count_bits, emitter

_WORD = 64
_GROUPS = 16
_FEW = 32


@emitter(np.float64)
def _mean_of_least(builder: Any, values: Array, sign: Value, probes: Value) -> Value:
    """Split the first values into 16 groups of `probes`, and average the groups' minima."""
    floats = ir.VectorType(ir.DoubleType(), _GROUPS)
    least = Variable(Value(builder, floats(np.inf)))
    with vectors.loop(probes) as probe:
        row = values.load(probe * _GROUPS, floats) * sign
        least.value = (row < least.value).emit("select", row, least.value)
    first, *rest = vectors.lanes_of(least.value * (1 / _GROUPS))
    return sum(rest, first)


@lean_kernel
def _pivot(values: Floats, size: int, sign: float, rank: int, is_first: bool) -> float:
    """Guess a value slightly above the wanted one: for a low rank, the minimum of a few.

    The first guess among many values is the mean of 16 such minima. The mean varies less, but is
    not itself one of the values.
    """
    probes = min(max(size // ((3 if is_first else 8) * (rank + 1)), 1), 32)
    if is_first and size >= _GROUPS * probes:
        return float(_mean_of_least(values, sign, probes))
    least = np.inf
    for probe in range(probes):
        least = min(least, sign * values[np.uint64(probe)])
    return least


@emitter(np.uint64)
def _word_below(_builder: Any, values: Array, first: Any, sign: Value, pivot: Value) -> Value:
    """Return a bit for each of 64 values from `first` that is below the pivot."""
    signed = values.load(first, ir.VectorType(ir.DoubleType(), _WORD)) * sign
    return (signed < pivot).view(ir.IntType(_WORD))


@lean_kernel
def _flag_below(values: Floats, size: int, sign: float, pivot: float, flags: Words) -> int:
    """Set a bit for each of the first `size` values (at least 64) that is below the pivot."""
    count, whole = 0, size // _WORD
    for word in range(whole):
        flags[word] = _word_below(values, word * _WORD, sign, pivot)
        count += count_bits(flags[word])
    if size % _WORD:  # the last 64 values, without those already done
        flags[whole] = _word_below(values, size - _WORD, sign, pivot) >> np.uint64(-size % _WORD)
        count += count_bits(flags[whole])
    return count


@emitter(np.bool_)
def _pack(builder: Any, values: Array, first: Value, bits: Value, out: Array, kept: Value) -> Value:
    """Append the flagged values among 64 to `out` without a branch, if AVX-512 is available.

    Return whether the values were appended. Up to eight elements after the last value are
    overwritten.
    """
    if has_avx512():
        for offset in range(0, _WORD, LANES):
            some = values.load(first + offset, FLOATS)
            byte = (bits >> offset).emit("trunc", ir.IntType(LANES))
            mask = byte.view(ir.VectorType(ir.IntType(1), LANES))
            out.store(kept, some.avx512("mask.compress.v8f64", some, mask))
            kept += byte.emit("zext", kept.llvm.type).emit("ctpop")
    return Value(builder, ir.IntType(1)(has_avx512()))


@lean_kernel
def _copy_flagged(values: Floats, size: int, flags: Words, out: Floats) -> None:
    kept = np.uint64(0)
    for word in range((size + _WORD - 1) // _WORD):
        bits, first = flags[word], np.uint64(word * _WORD)
        if (word + 1) * _WORD <= values.size and _pack(values, first, bits, out, kept):
            kept += np.uint64(count_bits(bits))
            continue
        while bits:
            out[kept] = values[first + vectors.trailing_zeros(bits)]
            kept += np.uint64(1)
            bits &= bits - np.uint64(1)


@emitter(np.float64)
def _select_among_few(builder: Any, values: Array, size: Value, rank: Value) -> Value:
    """Return the largest of up to 64 values that has at most `rank` others below it."""
    floats, whole = (ir.VectorType(x, _FEW) for x in (FLOATS.element, size.llvm.type))
    largest = Variable(Value(builder, floats(-np.inf)))
    with vectors.loop(size, step=_FEW) as first:
        some, below = values.load(first, floats), Variable(Value(builder, whole(None)))
        with vectors.loop(size) as i:
            below.value += (some.like(values.load(i, floats.element)) < some).emit("zext", whole)
        is_present = Value(builder, whole(list(range(_FEW)))) + first < size
        is_better = is_present & (below.value <= rank) & (largest.value < some)
        largest.value = is_better.emit("select", some, largest.value)
    return vectors.folded(largest.value, lambda x, y: (x < y).emit("select", y, x))


@lean_kernel
def _select(values: Floats, size: int, rank: int, scratch: Floats, flags: Words) -> float:
    """Quickselect among the `size` values that are not NaN, from the end nearer to the rank.

    It copies only the side that it needs.
    """
    if not 0 <= rank < size:
        return np.nan
    side, is_first = 0, True
    if size < max(values.size, _WORD):
        kept = 0
        for i in range(values.size):
            scratch[1, kept] = values[i]
            kept += values[i] == values[i]
        values = scratch[1]
    while size > _WORD:
        sign, near = (1.0, rank) if 2 * rank < size else (-1.0, size - 1 - rank)
        pivot = _pivot(values, size, sign, near, is_first)
        kept = _flag_below(values, size, sign, pivot, flags)
        if kept > near:
            rank -= 0 if sign > 0 else size - kept
        elif is_first and (np.isnan(pivot) or 8 * near < size):
            is_first = False  # another guess costs less than copying nearly all
            continue
        else:
            kept = _flag_below(values, size, -sign, -pivot, flags)
            if size - kept > near:
                return sign * pivot
            rank -= size - kept if sign > 0 else 0
        _copy_flagged(values, size, flags, scratch[side])
        values, size, side, is_first = scratch[side], kept, 1 - side, kept < size
    return float(_select_among_few(values, size, rank))


def _buffers(size: int) -> tuple[Floats, Words]:
    return np.zeros((2, size + _WORD)), np.empty(size // _WORD + 1, np.uint64)


@lean_kernel
def _fill_ends(
    values: Floats, counts: Ints, ranks: Ints, scratch: Floats, flags: Words, out: Floats
) -> None:
    for s in range(len(values)):
        for end in range(len(out)):
            out[end, s] = _select(values[s], counts[s], ranks[end, s], scratch, flags)


def select_ends(values: Floats, counts: Ints, from_below: Ints, from_above: Ints) -> Floats:
    """Return each row's `from_below`-th smallest and `from_above`-th largest value, from 1.

    NaNs are ignored; `counts` is `count_numbers(values)`. A rank outside the row gives NaN.
    """
    ranks, out = np.stack([from_below - 1, counts - from_above]), np.empty((2, len(values)))
    _fill_ends(np.ascontiguousarray(values), counts, ranks, *_buffers(values.shape[1]), out)
    return out


@lean_kernel
def _fill_studentized_ends(
    terms: tuple[Floats, ...],
    rank_by_count: Ints,
    ratios: Floats,
    scratch: Floats,
    flags: Words,
    counts: Ints,
    out: Floats,
) -> None:
    values, errors, centres, tolerances = terms
    for s in range(len(values)):
        row, error, centre, tolerance, count = values[s], errors[s], centres[s], tolerances[s], 0
        for i in range(row.size):
            deviation = row[i] - centre
            ratio = deviation / (0.0 if error[i] <= tolerance else error[i])
            ratio = 0.0 if abs(deviation) <= tolerance else ratio
            ratios[i] = ratio
            count += ratio == ratio
        counts[s] = count
        for end in range(len(out)):
            rank = count - rank_by_count[count] if end else rank_by_count[count] - 1
            out[end, s] = _select(ratios, count, rank, scratch, flags)


def studentized_ends(
    values: Floats, errors: Floats, centres: Floats, tolerances: Floats, rank_by_count: Ints
) -> tuple[Floats, Ints]:
    """Return `select_ends` and `count_numbers` of (value - centre) / error.

    The ratio is 0 for a tie with the centre, and otherwise ±∞ for an error of 0. Only one row of
    ratios is in memory at a time.
    """
    (samples, size), terms = values.shape, (values, errors, centres, tolerances)
    counts, out = np.empty(samples, np.int64), np.empty((2, samples))
    _fill_studentized_ends(terms, rank_by_count, np.empty(size), *_buffers(size), counts, out)
    return out, counts
