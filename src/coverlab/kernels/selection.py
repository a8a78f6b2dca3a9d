"""The k-th smallest and k-th largest of each row, without sorting it."""

from typing import Any

import numpy as np
from llvmlite import ir

from coverlab.core.arrays import Floats, Ints, Words
from coverlab.kernels import vectors
from coverlab.kernels.compiler import has_avx512, kernel, lean_kernel
from coverlab.kernels.summaries import count_in_row
from coverlab.kernels.vectors import FLOATS, LANES, Array, Value, Variable, count_bits, emitter

_WORD = 64
_GROUPS = 16


@emitter(np.float64)
def _mean_of_least(builder: Any, values: Array, sign: Value, probes: Value) -> Value:
    """Split the first values into 16 groups of `probes`, and average each group's least."""
    floats = ir.VectorType(ir.DoubleType(), _GROUPS)
    least = Variable(Value(builder, floats(np.inf)))
    with vectors.loop(probes) as probe:
        row = values.load(probe * _GROUPS, floats) * sign
        least.value = (row < least.value).emit("select", row, least.value)
    first, *rest = vectors.lanes_of(least.value * (1 / _GROUPS))
    return sum(rest, first)


@lean_kernel
def _pivot(values: Floats, sign: float, rank: int, is_first: bool) -> float:
    """Guess a value a little above the wanted one: for a low rank, the least of a few.

    A first guess among many values averages 16 such, which is steadier, but is not one of them.
    """
    probes = min(max(values.size // ((3 if is_first else 8) * (rank + 1)), 1), 32)
    if is_first and values.size >= _GROUPS * probes:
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
    """Set a bit for each of the first `size` values, 64 or more, that is below the pivot."""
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
    """Append the flagged ones of 64 values to `out` with no branch, if there is AVX-512.

    Return whether it did. Up to eight places after the last one are overwritten.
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


@lean_kernel
def _select(values: Floats, size: int, rank: int, scratch: Floats, flags: Words) -> float:
    """Quickselect that copies only the side it needs, working from the end nearer to the rank."""
    side, is_first = 0, True
    while size > _WORD:
        sign, near = (1.0, rank) if 2 * rank < size else (-1.0, size - 1 - rank)
        pivot = _pivot(values[:size], sign, near, is_first)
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
    selected, present = -np.inf, ~np.uint64(0) >> np.uint64(_WORD - size)
    for i in range(size):  # the largest value that has at most `rank` others below it
        below = count_bits(_word_below(values, 0, 1.0, values[i]) & present)
        selected = max(selected, values[i] if below <= rank else -np.inf)
    return selected


@kernel
def _buffers(size: int) -> tuple[Floats, Words]:
    return np.zeros((3, size + _WORD)), np.empty(size // _WORD + 1, np.uint64)


@lean_kernel
def _ends(
    row: Floats, count: int, below: int, above: int, scratch: Floats, flags: Words, out: Floats
) -> None:
    if count < max(row.size, _WORD):
        kept = 0
        for value in row:
            scratch[2, kept] = value
            kept += not np.isnan(value)
        row = scratch[2]
    for side, rank in enumerate((below - 1, count - above)):
        out[side] = _select(row, count, rank, scratch, flags) if 0 <= rank < count else np.nan


@kernel
def select_ends(values: Floats, counts: Ints, from_below: Ints, from_above: Ints) -> Floats:
    """Return each row's `from_below`-th smallest and `from_above`-th largest value, from 1.

    NaNs are ignored; `counts` is `count_numbers(values)`. A rank outside the row gives NaN.
    """
    rows, out = np.ascontiguousarray(values), np.empty((2, len(values)))
    scratch, flags = _buffers(values.shape[1])
    for s in range(len(rows)):
        _ends(rows[s], counts[s], from_below[s], from_above[s], scratch, flags, out[:, s])
    return out


@kernel
def studentized_ends(
    values: Floats, errors: Floats, centres: Floats, tolerances: Floats, rank_by_count: Ints
) -> tuple[Floats, Ints]:
    """Return `select_ends` and `count_numbers` of (value - centre) / error.

    That is 0 for a tie with the centre, else ±∞ for an error of 0. One row is held at a time.
    """
    scratch, flags = _buffers(values.shape[1])
    ratios, counts = np.empty(values.shape[1]), np.empty(len(values), np.int64)
    out = np.empty((2, len(values)))
    for s in range(len(values)):
        row, error, centre, tolerance, count = values[s], errors[s], centres[s], tolerances[s], 0
        for i in range(row.size):
            deviation = row[i] - centre
            ratio = deviation / (0.0 if error[i] <= tolerance else error[i])
            ratio = 0.0 if abs(deviation) <= tolerance else ratio
            ratios[i] = ratio
            count += ratio == ratio
        counts[s], rank = count, rank_by_count[count]
        _ends(ratios, count, rank, rank, scratch, flags, out[:, s])
    return out, counts


@kernel
def count_numbers(values: Floats) -> Ints:
    """Count the values in each row that are not NaN."""
    counts = np.empty(values.shape[0], np.int64)
    for s in range(values.shape[0]):
        counts[s] = count_in_row(values[s])
    return counts
