"""Converting uniform numbers to other variates: normal, interpolated, smoothed and Beta.

Normal quantiles are several times faster than `ndtri`, and within 1e-11 of it.

The square of one coordinate of a uniform point in the unit disc is Beta(1/2, 3/2). In polar form it
is U sin²(πV/2) for uniform U and V, which needs no rejection, and so vectorises.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from scipy.special import ndtri

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.vectors import FLOATS, Array, Value, emitter, loop, trailing_zeros

_BLOCK = 64
_CELLS = 4096
_TAIL_CELLS = 32  # at each end, where the series converges too slowly
_KNOTS = ndtri((np.arange(_CELLS) + 0.5) / _CELLS)
_STEPS = np.sqrt(2 * np.pi) * np.exp(_KNOTS**2 / 2) / _CELLS  # the slope of Φ⁻¹ per cell
_TABLE = np.stack([_KNOTS, _STEPS], axis=1).reshape(-1)
TERMS = 8
GRID = 2**31  # the uniform numbers are given as integers below this
# Taylor's series for sin(πv/2)/v in v², highest term first. Its error is below the grid's step.
_SINE = tuple(
    (-1) ** k * (math.pi / 2) ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(7, -1, -1)
)
_WEIGHTS_AT_ONCE = 2048  # weights, so that they stay in the L1 cache


@emitter(np.uint64)
def _fill_block(_builder: Any, uniforms: Array, first: Value, table: Array, out: Array) -> Value:
    """Sum the Taylor series of Φ⁻¹ about the middle of each value's cell. Flag tail values.

    Each stage runs over a whole block, so that the processor always has independent work.
    """
    floats, whole = (ir.VectorType(x, _BLOCK) for x in (FLOATS.element, ir.IntType(32)))
    cells = (uniforms.load(first, floats) * _CELLS).emit("fptosi", whole)
    listed = Array.on_stack(first, whole.element, _BLOCK)
    knots, steps = (Array.on_stack(first, FLOATS.element, _BLOCK) for _ in range(2))
    listed.store(0, cells)
    with loop(first.like(_BLOCK), step=2) as i:
        pair = (listed.load(j, whole.element).emit("zext", i.llvm.type) for j in (i, i + 1))
        a, b = (table.load(x * 2, ir.VectorType(FLOATS.element, 2)) for x in pair)
        knots.store(i, a.shuffle(b, [0, 2]))
        steps.store(i, a.shuffle(b, [1, 3]))
    z, place = knots.load(0, floats), uniforms.load(first, floats) * _CELLS
    d, zz = (place - cells.emit("sitofp", floats) - 0.5) * steps.load(0, floats), z * z
    high = z * (zz * 6 + 7) * (1 / 24) + d * (zz * (zz * 24 + 46) + 7) * (1 / 120)
    out.store(first, z + d * (d * (z * 0.5 + d * ((zz * 2 + 1) * (1 / 6) + d * high)) + 1))
    return (cells - _TAIL_CELLS >= _CELLS - 2 * _TAIL_CELLS).view(ir.IntType(_BLOCK))


@lean_kernel
def _fill_central(uniforms: Floats, table: Floats, out: Floats, tails: Ints) -> int:
    """List and count the positions that are left to `ndtri`. Needs at least one whole block."""
    count = 0
    for start in range(0, uniforms.size, _BLOCK):
        first = min(start, uniforms.size - _BLOCK)
        flags = _fill_block(uniforms, first, table, out) >> np.uint64(start - first)
        while flags:
            tails[count], count = start + np.int64(trailing_zeros(flags)), count + 1
            flags &= flags - np.uint64(1)
    return count


def normal_quantiles(uniforms: Floats) -> Floats:
    """Return Φ⁻¹ of numbers strictly between 0 and 1."""
    flat = uniforms.ravel() if uniforms.size >= _BLOCK else np.resize(uniforms, _BLOCK)
    out, places = np.empty(flat.size), np.empty(flat.size, np.int64)
    tails = places[: _fill_central(flat, _TABLE, out, places)]
    out[tails] = ndtri(flat[tails])
    return out[: uniforms.size].reshape(uniforms.shape)


@kernel
def piecewise(points: Floats, pieces: Floats, start: float, width: float) -> None:
    """Replace each `points[s, i]` by its value under `pieces[s]`, or by NaN outside their range.

    A piece is a polynomial in a variable from -1 to 1, with the highest coefficient first.
    """
    last = pieces.shape[1] - 1
    for s in range(len(points)):
        row, own = points[s], pieces[s]
        for i in range(row.size):
            place = (row[i] - start) / width
            piece = min(max(int(place), 0), last)
            t, total = 2 * (place - piece) - 1, 0.0
            for term in range(TERMS):
                total = total * t + own[np.uint64(piece), term]
            row[i] = total if abs(t) <= 1 else np.nan


@kernel
def jittered(rows: Floats, indices: Indices, roots: Floats, noise: Floats) -> Floats:
    """Return `rows[s, indices[s, b, j]] + roots[s] @ noise[s, b, j]`; in place for one variable."""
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
def fill_weights(draws: Indices, out: Floats) -> None:
    """Make one weight from each pair of consecutive draws below `GRID`."""
    for i in range(out.size):
        u = (np.int32(draws[2 * i]) + 0.5) * (1 / GRID)
        v = (np.int32(draws[2 * i + 1]) + 0.5) * (1 / GRID)
        series = 0.0
        for term in _SINE:
            series = series * (v * v) + term
        out[i] = u * (v * series) ** 2


@kernel
def _fill_moments(centred: Floats, weights: Floats, means: Floats, squares: Floats) -> None:
    for b in range(means.size):
        total, first, second = 0.0, 0.0, 0.0
        for i in range(centred.size):
            weight = weights[np.uint64(b * centred.size + i)]
            total += weight
            first += weight * centred[i]
            second += weight * centred[i] * centred[i]
        means[b], squares[b] = first / total, second / total


@kernel
def weighted_pivots(centred: Floats, draws: Indices) -> Floats:
    """Return each weighted mean divided by its weighted sd, for (samples, resamples, 2n) draws."""
    n, count = centred.shape[1], draws.shape[1]
    step = max(_WEIGHTS_AT_ONCE // n, 1)
    pivots, squares, weights = np.empty(draws.shape[:2]), np.empty(count), np.empty(step * n)
    for s in range(centred.shape[0]):
        row, means = draws[s].ravel(), pivots[s]
        for start in range(0, count, step):
            stop = min(start + step, count)
            fill_weights(row[2 * n * start :], weights[: n * (stop - start)])
            _fill_moments(centred[s], weights, means[start:stop], squares[start:stop])
        for b in range(count):
            sd = np.sqrt(max(squares[b] - means[b] * means[b], 0.0))
            means[b] = means[b] / sd if means[b] else 0.0
    return pivots
