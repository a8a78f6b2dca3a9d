"""The k-th smallest and k-th largest of each row, without sorting it."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from coverlab.arrays import Floats, Ints, Words
from coverlab.kernels.compiler import kernel, lean_kernel

_WORD = 64
_LANES = 8
_GROUPS = 16
_INT = ir.IntType(32)


def _splat(builder: Any, value: Any, vector: Any) -> Any:
    lone = builder.insert_element(vector(None), value, _INT(0))
    return builder.shuffle_vector(lone, lone, ir.VectorType(_INT, vector.count)(None))


@intrinsic  # type: ignore[untyped-decorator]
def _mean_of_least(_typing: Any, values: Any, sign: Any, looks: Any) -> Any:
    """Deal the first values out to 16 groups of `looks`, and average each group's least."""
    assert values.is_c_contig
    floats = ir.VectorType(ir.DoubleType(), _GROUPS)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        rows = builder.bitcast(data, floats.as_pointer())
        signs = _splat(builder, arguments[1], floats)
        least = cgutils.alloca_once_value(builder, floats(np.inf))
        with cgutils.for_range(builder, arguments[2]) as look:
            row = builder.fmul(signs, builder.load(builder.gep(rows, [look.index]), align=8))
            before = builder.load(least)
            lower = builder.fcmp_ordered("<", row, before)
            builder.store(builder.select(lower, row, before), least)
        shares = builder.fmul(builder.load(least), floats(1 / _GROUPS))
        each = (builder.extract_element(shares, _INT(group)) for group in range(_GROUPS))
        return functools.reduce(builder.fadd, each)

    return types.float64(values, sign, looks), generate


@lean_kernel
def _pivot(values: Floats, sign: float, rank: int, is_first: bool) -> float:
    """Guess a value a little above the wanted one: for a low rank, the least of a few.

    A first guess among many values averages 16 such, which is steadier, but is not one of them.
    """
    looks = min(max(values.size // ((3 if is_first else 8) * (rank + 1)), 1), 32)
    if is_first and values.size >= _GROUPS * looks:
        return float(_mean_of_least(values, sign, looks))
    least = np.inf
    for look in range(looks):
        least = min(least, sign * values[np.uint64(look)])
    return least


@intrinsic  # type: ignore[untyped-decorator]
def _word_below(_typing: Any, values: Any, first: Any, sign: Any, pivot: Any) -> Any:
    """Return a bit for each of 64 values from `first` that is below the pivot."""
    assert values.is_c_contig
    floats = ir.VectorType(ir.DoubleType(), _WORD)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        start = builder.bitcast(builder.gep(data, [arguments[1]]), floats.as_pointer())
        signs, pivots = (_splat(builder, each, floats) for each in arguments[2:])
        below = builder.fcmp_ordered("<", builder.fmul(signs, builder.load(start, align=8)), pivots)
        return builder.bitcast(below, ir.IntType(_WORD))

    return types.uint64(values, first, sign, pivot), generate


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_typing: Any, word: Any) -> Any:
    return types.int64(word), lambda _context, builder, _signature, values: builder.ctpop(*values)


@lean_kernel
def _flag_below(values: Floats, size: int, sign: float, pivot: float, flags: Words) -> int:
    """Set a bit for each of the first `size` values, 64 or more, that is below the pivot."""
    count, whole = 0, size // _WORD
    for word in range(whole):
        flags[word] = _word_below(values, word * _WORD, sign, pivot)
        count += _count_bits(flags[word])
    if size % _WORD:  # the last 64 values, without those already done
        flags[whole] = _word_below(values, size - _WORD, sign, pivot) >> np.uint64(-size % _WORD)
        count += _count_bits(flags[whole])
    return count


@intrinsic  # type: ignore[untyped-decorator]
def _pack_word(_typing: Any, values: Any, first: Any, bits: Any, out: Any, kept: Any) -> Any:
    """Append the flagged ones of 64 values to `out` with no branch, if there is AVX-512.

    Return whether it did. Up to eight places after the last one are overwritten.
    """
    floats, mask = ir.VectorType(ir.DoubleType(), _LANES), ir.VectorType(ir.IntType(1), _LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if "+avx512f" not in context.codegen().magic_tuple()[2]:
            return cgutils.false_bit
        source, target = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data
            for i in (0, 3)
        )
        compress = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(floats, [floats, floats, mask]),
            "llvm.x86.avx512.mask.compress.v8f64",
        )

        def vector_at(data: Any, place: Any) -> Any:
            return builder.bitcast(builder.gep(data, [place]), floats.as_pointer())

        start, word, end = (arguments[i] for i in (1, 2, 4))
        for offset in map(word.type, range(0, _WORD, _LANES)):
            some = builder.load(vector_at(source, builder.add(start, offset)), align=8)
            byte = builder.trunc(builder.lshr(word, offset), ir.IntType(_LANES))
            packed = builder.call(compress, [some, some, builder.bitcast(byte, mask)])
            builder.store(packed, vector_at(target, end), align=8)
            end = builder.add(end, builder.ctpop(builder.zext(byte, word.type)))
        return cgutils.true_bit

    return types.boolean(values, first, bits, out, kept), generate


@lean_kernel
def _copy_flagged(values: Floats, size: int, flags: Words, out: Floats) -> None:
    kept = np.uint64(0)
    for word in range((size + _WORD - 1) // _WORD):
        bits, first = flags[word], np.uint64(word * _WORD)
        if (word + 1) * _WORD <= values.size and _pack_word(values, first, bits, out, kept):
            kept += np.uint64(_count_bits(bits))
            continue
        while bits:
            out[kept] = values[first + trailing_zeros(bits)]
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
    found, present = -np.inf, ~np.uint64(0) >> np.uint64(_WORD - size)
    for i in range(size):  # the largest value that has at most `rank` others below it
        below = _count_bits(_word_below(values, 0, 1.0, values[i]) & present)
        found = max(found, values[i] if below <= rank else -np.inf)
    return found


@kernel
def _room_for(size: int) -> tuple[Floats, Words]:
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
def _fill_ends(
    values: Floats, counts: Ints, from_below: Ints, from_above: Ints, out: Floats
) -> None:
    scratch, flags = _room_for(values.shape[1])
    for s in range(values.shape[0]):
        _ends(values[s], counts[s], from_below[s], from_above[s], scratch, flags, out[:, s])


@kernel
def studentized_ends(
    values: Floats, errors: Floats, centres: Floats, tolerances: Floats, rank_by_count: Ints
) -> tuple[Floats, Ints]:
    """Return `select_ends` and `count_numbers` of (value - centre) / error.

    That is 0 for a tie with the centre, else ±∞ for an error of 0. One row is held at a time.
    """
    scratch, flags = _room_for(values.shape[1])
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
        row, count = values[s], 0
        for i in range(row.size):
            count += row[i] == row[i]
        counts[s] = count
    return counts


def select_ends(values: Floats, counts: Ints, from_below: Ints, from_above: Ints) -> Floats:
    """Return each row's `from_below`-th smallest and `from_above`-th largest value, from 1.

    NaNs are passed over; `counts` is `count_numbers(values)`. A rank outside the row gives NaN.
    """
    out = np.empty((2, len(values)))
    _fill_ends(np.ascontiguousarray(values), counts, from_below, from_above, out)
    return out
