"""Summing iid resamples as they are drawn. The sums equal `sums.resampled_sums` exactly.

On any processor the indices stay in the L1 cache. With AVX-512 a small sample's indices stay in the
registers: each of eight lanes processes the n words of two consecutive resamples, and looks up its
values by a permutation of the sample.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from coverlab.core.arrays import Floats, Indices, Ints, Words
from coverlab.kernels.compiler import has_avx512, lean_kernel
from coverlab.kernels.generator import fill_indices, fill_row, mix, two_indices
from coverlab.kernels.sums import INTERLEAVED, sum_rows
from coverlab.kernels.vectors import (
    FLOATS,
    LANES,
    PAGE,
    WORDS,
    Array,
    Value,
    Variable,
    cases,
    emitter,
    loop,
)

_REGISTER_ROWS = 4 * PAGE
_DRAWS_AT_ONCE = 2**11
_MOST_FUSED_DRAWS = 2**21  # per sample; the draws are stored if any of its sums cancel
_HALVES = ir.VectorType(ir.IntType(32), PAGE)


def _alternating(count: int) -> list[int]:
    """Return the shuffle that takes from two vectors of `count` lanes in turn."""
    return [i // 2 + i % 2 * count for i in range(2 * count)]


def _paired(first: Value, second: Value, half: int) -> Value:
    """Build each lane from the same half of the corresponding lane in each of two vectors."""
    places = [2 * lane + half + side * PAGE for lane in range(LANES) for side in (0, 1)]
    return first.view(_HALVES).shuffle(second.view(_HALVES), places)


def _look_up_halves(pages: list[Value], indices: Value) -> Value:
    if len(pages) > 2:
        later, earlier = _look_up_halves(pages[2:], indices), _look_up_halves(pages[:2], indices)
        return (indices >= 2 * PAGE).emit("select", later, earlier)
    name = "vpermi2var.d.512" if len(pages) == 2 else "permvar.si.512"
    return pages[0].avx512(name, indices, *pages[1:])


def _look_up(table: list[list[Value]], indices: tuple[Value, Value]) -> list[Value]:
    """Return the values at two vectors of indices, given pages of their low and high 32 bits.

    One permutation looks up one half of each of 16 values, in a table of 32. A table with a single
    page is reassembled, because one permutation then looks up 8 whole values with less overhead.
    """
    lows, highs = table
    if len(lows) == 1:
        places = _alternating(PAGE)
        first, second = (
            lows[0].shuffle(highs[0], some).view(FLOATS) for some in (places[:PAGE], places[PAGE:])
        )
        return [first.avx512("vpermi2var.pd.512", each, second) for each in indices]
    low, high = (_look_up_halves(pages, _paired(*indices, 0)) for pages in table)
    return [_paired(low, high, half).view(FLOATS) for half in (0, 1)]


def _sum_sixteen(
    table: list[list[Value]], n: Value, state: Value, step: Value, terms: int
) -> list[Value]:
    """Return each power's sums in the 16 resamples that follow `state`."""
    builder = n.builder
    states = Variable(Value(builder, WORDS(list(range(LANES)))) * n * step + state)

    def add_word(low_totals: list[Variable], high_totals: list[Variable]) -> None:
        states.value += step
        drawn = _look_up(table, two_indices(mix(states.value), n))
        for totals, values in zip((low_totals, high_totals), drawn, strict=True):
            power = values
            for total in totals:
                total.value += power
                power *= values

    even, odd = ([Variable(Value(builder, FLOATS(None))) for _ in range(terms)] for _ in range(2))
    with loop(n >> 1):
        add_word(even, even)
    with builder.if_then(((n & 1) >= 1).llvm):  # the two resamples share a word
        add_word(even, odd)
    with loop(n >> 1):
        add_word(odd, odd)
    return [x.value.shuffle(y.value, _alternating(LANES)) for x, y in zip(even, odd, strict=True)]


@emitter()
def _sum_powers(_builder: Any, halves: Array, n: Value, stream: list[Value], out: Array) -> None:
    """Set `out[term, b]` for one sample, with separate code for each size of table."""
    (seed, step), (powers, count) = stream, out.shape
    for pages in cases((n + (PAGE - 1)).emit("udiv", n.like(PAGE)), range(1, 5)):
        table = [
            [halves.load(x + i * PAGE, _HALVES) for i in range(pages)] for x in (0, _REGISTER_ROWS)
        ]
        for terms in cases(powers, (2, 4)):
            with loop(count, step=2 * LANES) as first:
                state = seed + (first >> 1) * n * step
                for term, sums in enumerate(_sum_sixteen(table, n, state, step, terms)):
                    out.store(count * term + first, sums)


@lean_kernel
def _sum_in_registers(tables: Indices, keys: Words, halves: Indices, out: Floats) -> None:
    n = tables.shape[1]
    for s in range(out.shape[0]):
        for i in range(n):
            halves[i], halves[_REGISTER_ROWS + i] = tables[s, i, 0], tables[s, i, 1]
        _sum_powers(halves, n, (keys[s, 0], keys[s, 1]), out[s])


def _sum_in_cache(tables: Floats, keys: Words, count: int) -> Floats:
    samples, n, terms = tables.shape
    step = max(_DRAWS_AT_ONCE // (n * INTERLEAVED), 1) * INTERLEAVED
    out, flat = np.empty((samples, terms, count)), np.empty(step * n, np.uint32)
    _fill_in_cache(tables, keys, flat, flat.reshape(step, n), out)
    return out


@lean_kernel
def _fill_in_cache(tables: Floats, keys: Words, flat: Indices, draws: Indices, out: Floats) -> None:
    (step, n), count = draws.shape, out.shape[2]
    for s in range(len(out)):
        for first in range(0, count, step):
            fill_row(keys[s, 0], keys[s, 1], first * n, n, flat[: (count - first) * n])
            sum_rows(tables[s], draws[: count - first], out[s], first, 4)


@dataclass(frozen=True)
class Undrawn:
    """The first `count` resamples of n values that each stream would give as indices."""

    keys: Words
    count: int
    n: int

    @property
    def can_fuse(self) -> bool:
        return self.count * self.n <= _MOST_FUSED_DRAWS

    def power_sums(self, tables: Floats, rows: slice) -> Floats:
        """Return `resampled_sums` of 2 or 4 powers for some samples, perhaps with padding."""
        if self.n > _REGISTER_ROWS or not has_avx512():
            return _sum_in_cache(tables, self.keys[rows], self.count)
        out = np.empty((len(tables), tables.shape[2], self.count + -self.count % (2 * LANES)))
        halves = np.zeros(2 * _REGISTER_ROWS, np.uint32)
        _sum_in_registers(tables.view(np.uint32), self.keys[rows], halves, out)
        return out

    def indices(self, rows: Ints) -> Indices:
        out = np.empty((len(rows), self.count * self.n), np.uint32)
        fill_indices(self.keys[rows], 0, self.n, out)
        return out.reshape(-1, self.count, self.n)
