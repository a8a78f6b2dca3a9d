"""SplitMix64 (Steele, Lea and Flood 2014), used as a counter-based generator.

A stream is a pair of words, its seed and its odd increment. Word i of a stream is a pure function
of the pair and i, so any range of words can be drawn without drawing the earlier words. The
`Jitable` functions work both on a kernel's words and on an emitter's vectors of words.
"""

from typing import Any

import numpy as np

from coverlab.core.arrays import Floats, Indices, Words
from coverlab.kernels.compiler import Jitable, kernel, lean_kernel
from coverlab.kernels.vectors import (
    FLOATS,
    LANES,
    WORDS,
    Array,
    Value,
    Variable,
    count_bits,
    emitter,
    loop,
)

_ONE = np.uint64(1)
_LOW_HALF = np.uint64(0xFFFFFFFF)


@Jitable
def mix(state: Any) -> Any:
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> 31)


@Jitable
def to_index(bits: Any, width: int, bound: Any) -> Any:
    """Scale `width` random bits to below `bound`, uniform within a factor 1 ± bound / 2**width."""
    return (bits * bound) >> width


@Jitable
def two_indices(word: Any, bound: Any) -> tuple[Any, Any]:
    """Return the indices that a word's low and high halves give."""
    bound = bound & _LOW_HALF  # tells LLVM that both factors have 32 bits
    return to_index(word & _LOW_HALF, 32, bound), to_index(word >> 32, 32, bound)


@kernel
def _word(seed: np.uint64, increment: np.uint64, position: int) -> Any:
    return mix(seed + increment * (np.uint64(position) + _ONE))


@kernel
def _increment(word: np.uint64) -> np.uint64:
    """Make a word odd, and flip alternate bits if it has too few bit changes to mix well."""
    word |= _ONE
    return word if count_bits(word ^ (word >> _ONE)) >= 24 else word ^ np.uint64(0xAAAAAAAAAAAAAAAA)


def eight_states(state: Value, step: Value) -> Variable:
    """Return the states of the eight words after `state`."""
    return Variable(Value(state.builder, WORDS(list(range(1, LANES + 1)))) * step + state)


@emitter()
def _fill_uniform_row(_builder: Any, state: Value, step: Value, out: Array) -> None:
    """The last vector may run past the end of `out`."""
    states = eight_states(state, step)
    with loop(out.shape[0], step=LANES) as i:
        from_one_to_two = (mix(states.value) >> 12 | 0x3FF << 52).view(FLOATS)
        out.store(i, from_one_to_two - (1 - 2.0**-53))
        states.value += step * LANES


@kernel
def uniforms(streams: Words, start: int, size: int) -> Floats:
    """Return words `start` onward of each stream, as numbers strictly between 0 and 1."""
    out = np.empty(len(streams) * size + LANES)
    for s in range(len(streams)):
        seed, increment = streams[s, 0], streams[s, 1]
        _fill_uniform_row(seed + increment * np.uint64(start), increment, out[s * size :][:size])
    return out[:-LANES].reshape(len(streams), size)


@kernel
def fill_children(streams: Words, start: int, out: Words) -> None:
    """Set `out[s, i]` to child stream `start + i` of stream s."""
    for s in range(out.shape[0]):
        seed, increment = streams[s, 0], streams[s, 1]
        for i in range(out.shape[1]):
            out[s, i, 0] = _word(seed, increment, 2 * (start + i))
            out[s, i, 1] = _increment(_word(seed, increment, 2 * (start + i) + 1))


@emitter()
def _fill_pairs(_builder: Any, state: Value, step: Value, bound: Value, out: Array) -> None:
    """Fill as many whole vectors of `out` as fit, from the words after `state`."""
    states = eight_states(state, step)
    with loop(out.shape[0] >> 4) as vector:
        low, high = two_indices(mix(states.value), bound)
        out.store(vector * 2 * LANES, low | high << 32)
        states.value += step * LANES


@lean_kernel
def fill_row(seed: np.uint64, increment: np.uint64, start: int, bound: int, out: Indices) -> None:
    """Set `out[i]` to draw `start + i` of a stream from 0 to `bound - 1`, two draws per word."""
    limit, skipped = np.uint64(bound), start % 2
    _fill_pairs(seed + increment * np.uint64((start + 1) // 2), increment, limit, out[skipped:])
    filled = out.size - (out.size - skipped) % (2 * LANES)
    for left_out in (range(skipped), range(filled, out.size)):
        for i in left_out:
            low, high = two_indices(_word(seed, increment, (start + i) // 2), limit)
            out[i] = high if (start + i) % 2 else low


@lean_kernel
def fill_indices(streams: Words, start: int, bound: int, out: Indices) -> None:
    for s in range(out.shape[0]):
        fill_row(streams[s, 0], streams[s, 1], start, bound, out[s])
