"""Making and reducing resamples that are more than indices: new values, or weights."""

from typing import Any

import numpy as np
from numba import types

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel
from coverlab.kernels.vectors import (
    FLOATS,
    Array,
    Value,
    Variable,
    emitter,
    lanes_of,
    loop,
    vector_of,
)

_ROWS = 4  # side by side, so that no addition waits for the one before


@emitter(types.UniTuple(types.float64, 3 * _ROWS))
def _moments_from(_builder: Any, values: Array, first_row: Value) -> list[Value]:
    """Past the end, the last row is repeated."""
    count, n = values.shape
    rows = [(first_row + i < count).emit("select", first_row + i, count - 1) for i in range(_ROWS)]

    def column(j: Value | int) -> Value:
        return vector_of([values.load(row * n + j, FLOATS.element) for row in rows])

    first, size = column(0), n.emit("sitofp", FLOATS.element)
    total, excesses, squares = (Variable(first.like(0)) for _ in range(3))
    with loop(n) as j:
        total.value += column(j) - first
    shift = total.value / size
    with loop(n) as j:  # squares are summed about the first, so that equal squares have no spread
        deviation = column(j) - first - shift
        difference = deviation * deviation - shift * shift
        excesses.value += difference
        squares.value += difference * difference
    excess = excesses.value / size
    moments = first + shift, shift * shift + excess, squares.value / size - excess * excess
    return [number for each in moments for number in lanes_of(each)]


@kernel
def _row_moments(values: Floats) -> Floats:
    out = np.empty((3, len(values)))
    for first in range(0, len(values), _ROWS):
        moments = _moments_from(values, first)
        for i in range(min(_ROWS, len(values) - first)):
            out[0, first + i], out[1, first + i] = moments[i], moments[_ROWS + i]
            out[2, first + i] = max(moments[2 * _ROWS + i], 0.0)
    return out


def row_moments(values: Floats) -> Floats:
    """Return each row's mean, its variance, and the variance of its squared deviations."""
    return _row_moments(np.ascontiguousarray(values))


@kernel
def jittered(rows: Floats, indices: Indices, roots: Floats, noise: Floats) -> Floats:
    """Return `rows[s, indices[s, b, j]] + roots[s] @ noise[s, b, j]`, for one variable in place."""
    variables = rows.shape[2]
    out = noise if variables == 1 else np.empty(noise.shape)
    for s in range(indices.shape[0]):
        picks, table = indices[s].reshape(-1), rows[s].copy().reshape(-1)
        into, normals = out[s].reshape(-1), noise[s].reshape(-1)
        if variables == 1:
            root = roots[s, 0, 0]
            for i in range(picks.size):
                into[i] = table[picks[i]] + root * into[i]
            continue
        for i in range(picks.size):
            for v in range(variables):
                total = table[picks[i] * variables + v]
                for w in range(variables):
                    total += roots[s, v, w] * normals[i * variables + w]
                into[i * variables + v] = total
    return out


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
