"""The double bootstrap's inner loops, simulated or exact.

A loop counts in halves: a replicate adds two to the count below or above, or one to each if tied.

For a function of moments, a block of 32 inner resamples is drawn and summed in vector registers.
Draw j of the block's resamples comes from eight SplitMix64 words, cut into 16-bit pieces. So each
position in the outer resample, whose order is random, has a probability within a factor 1 ± n/65536
of 1/n.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
from llvmlite import ir

from coverlab.core.arrays import Floats, Indices, Ints, Words
from coverlab.kernels import vectors
from coverlab.kernels.compiler import has_avx512, kernel, lean_kernel
from coverlab.kernels.generator import eight_states, mix, to_index
from coverlab.kernels.vectors import FLOATS, LANES, PAGE, WORDS, Array, Value, Variable

LARGEST_MOMENT_SAMPLE = 256
MEAN, VARIANCE, DIFFERENCE, CORRELATION = range(4)
_BLOCK = 32
_CONSTANT = 1e-12  # a variance below this share of the mean square is rounding error

Terms = Callable[..., list[Value]]
_NEGLIGIBLE = -36.0  # the log of a probability that is lost in rounding


def _draw(states: Variable, step: Value, n: Value) -> Value:
    """Return eight words, each of which contains four indices below n."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), _BLOCK) for bits in (16, 32))
    words = mix(states.value)
    states.value += step * LANES
    pieces, bounds = (
        each.view(narrow).emit("zext", wide) for each in (words, words.like(n * 0x0001000100010001))
    )
    indices: Value = to_index(pieces, 16, bounds)
    return indices.emit("trunc", narrow).view(WORDS)


def _quarters(word: Value) -> list[Value]:
    return [(word >> 16 * i) & 0xFFFF for i in range(4)]


def _sums_by_lanes(
    tables: list[Array], n: Value, states: Variable, step: Value, terms: Terms
) -> list[list[Value]]:
    """With AVX-512, one permutation looks up eight draws in a table of up to 16 values."""
    pages = [(x.load(0, FLOATS), x.load(LANES, FLOATS)) for x in tables]
    zero = Value(n.builder, FLOATS(None))
    totals = [[Variable(zero) for _ in terms(*[zero] * len(tables))] for _ in range(4)]
    with vectors.loop(n):
        for own, indices in zip(totals, _quarters(_draw(states, step, n)), strict=True):
            drawn = (low.avx512("vpermi2var.pd.512", indices, high) for low, high in pages)
            for total, term in zip(own, terms(*drawn), strict=True):
                total.value += term
    return [[total.value for total in own] for own in totals]


def _sums_by_rows(
    tables: list[Array], n: Value, states: Variable, step: Value, terms: Terms
) -> list[list[Value]]:
    """Each draw adds a row of its terms."""
    words = Array.on_stack(n, WORDS.element, LARGEST_MOMENT_SAMPLE * LANES)
    rows = Array.on_stack(n, FLOATS.element, LARGEST_MOMENT_SAMPLE * LANES)
    with vectors.loop(n) as j:
        row = vectors.vector_of(terms(*(x.load(j, FLOATS.element) for x in tables)))
        kind = row.llvm.type
        stride = 1 << (kind.count - 1).bit_length()
        rows.store(j * stride, row)
        words.store(j * LANES, _draw(states, step, n))
    sums = []
    for lane in range(LANES):
        totals = [Variable(Value(n.builder, kind(None))) for _ in range(4)]
        with vectors.loop(n) as j:
            indices = _quarters(words.load(j * LANES + lane, WORDS.element))
            for total, index in zip(totals, indices, strict=True):
                total.value += rows.load(index * stride, kind)
        sums.append([vectors.lanes_of(total.value) for total in totals])
    by_quarter = zip(*sums, strict=True)
    return [[vectors.vector_of(x) for x in zip(*each, strict=True)] for each in by_quarter]


def _sums(
    tables: list[Array], n: Value, states: Variable, step: Value, terms: Terms
) -> list[list[Value]]:
    """Draw n rows from some tables, and add their `terms`. A block is four vectors of resamples."""
    if not has_avx512():
        return _sums_by_rows(tables, n, states, step, terms)
    with n.builder.if_else((n <= PAGE).llvm) as (few, many):
        with few:
            totals = [
                list(map(Variable, x)) for x in _sums_by_lanes(tables, n, states, step, terms)
            ]
        with many:
            sums = _sums_by_rows(tables, n, states, step, terms)
            for total, value in zip(chain(*totals), chain(*sums), strict=True):
                total.value = value
    return [[total.value for total in own] for own in totals]


def _count(flags: list[Value], used: Value) -> Value:
    """Count the lanes that are set, among the first `used` of several vectors."""
    bits = used.like(0)
    for i, each in enumerate(flags):
        bits |= each.view(ir.IntType(LANES)).emit("zext", used.llvm.type) << LANES * i
    return (bits << (used.like(64) - used)).emit("ctpop")


def _signed_square(size: Value, x: Value, y: Value, xx: Value, xy: Value, yy: Value) -> Value:
    """Return r × |r| from sums, or NaN where a variable is constant."""
    of_x, of_y, product = xx * size - x * x, yy * size - y * y, xy * size - x * y
    varies = (xx * size * _CONSTANT < of_x) & (yy * size * _CONSTANT < of_y)
    signed = (product < 0).emit("select", product * -1, product) * product
    return varies.emit("select", signed / (of_x * of_y), signed.like(np.nan))


@vectors.emitter(np.int64, 2)
def _count_halves(
    _builder: Any, x: Array, y: Array, sizes: Any, stream: Any, ties: Any, used: Value, kind: int
) -> list[Value]:
    """Draw a block, and count the halves below and above. Replicates are scaled like `ties`."""
    (state, step), (low, high), (n, m) = stream, ties, sizes
    states = eight_states(state, step)
    size = n.emit("sitofp", FLOATS.element)
    if kind == VARIANCE:
        replicates = [
            b * size - a * a for a, b in _sums([x], n, states, step, lambda v: [v, v * v])
        ]
    elif kind == CORRELATION:
        sums = _sums([x, y], n, states, step, lambda u, v: [u, v, u * u, u * v, v * v])
        replicates = [_signed_square(size, *each) for each in sums]
    else:
        groups = [(x, n), (y, m)] if kind == DIFFERENCE else [(x, n)]
        each_group = [_sums([table], k, states, step, lambda v: [v]) for table, k in groups]
        replicates = [
            sum((a for (a,) in rest), first) for (first,), *rest in zip(*each_group, strict=True)
        ]
    below = _count([r < low for r in replicates], used) + _count(
        [r <= high for r in replicates], used
    )
    if kind != CORRELATION:
        return [below, used * 2 - below]
    return [below, _count([r <= r for r in replicates], used) * 2 - below]


@kernel
def _is_settled(below: int, above: int, left: int, lowest: float, highest: float) -> bool:
    """Whether u must end between two fences, given the counts and the remaining replicates."""
    most = below + above + 2 * left
    return below + above > 0 and below / most >= lowest and (most - above) / most <= highest


@lean_kernel
def _fill_table(values: Floats, draws: Indices, centre: float, factor: float, out: Floats) -> None:
    for i in range(draws.size):
        out[i] = (values[draws[i]] - centre) * factor


@kernel
def moment_shares(
    values: tuple[Floats, Floats],
    indices: tuple[Indices, Indices],
    keys: Words,
    chosen: Ints,
    ties: Floats,
    fences: Floats,
    inner: int,
    kind: int,
) -> Floats:
    """Run the inner loops of a tile's `chosen` resamples.

    `values` has two groups, two variables, or one variable twice. A variance has divisor n. The
    variables of a correlation must already be near 0.
    """
    sizes, shares = (values[0].shape[1], values[1].shape[1]), np.empty(chosen.size)
    (n, m), x, y = sizes, np.zeros(sizes[0] + PAGE), np.zeros(sizes[1] + PAGE)
    for k, resample in enumerate(chosen):
        s, b = divmod(resample, indices[0].shape[1])
        state, step, low, high = keys[resample, 0], keys[resample, 1], ties[s, 0], ties[s, 1]
        first, second = values[0][s, indices[0][s, b, 0]], values[1][s, indices[1][s, b, 0]]
        if kind == CORRELATION:
            first, second, points = 0.0, 0.0, (low * abs(low), high * abs(high))
        elif kind == VARIANCE:
            points = low * (n * n), high * (n * n)
        else:
            shift = first - second if kind == DIFFERENCE else first
            points = (low - shift) * n, (high - shift) * n
        _fill_table(values[0][s], indices[0][s, b], first, 1.0, x)
        if kind >= DIFFERENCE:
            factor = -n / m if kind == DIFFERENCE else 1.0
            _fill_table(values[1][s], indices[1][s, b], second, factor, y)
        below, above, done = 0, 0, 0
        while done < inner:
            used, stream = min(_BLOCK, inner - done), (state, step)
            if kind == MEAN:  # an emitter needs a literal
                halves = _count_halves(x, y, sizes, stream, points, used, MEAN)
            elif kind == VARIANCE:
                halves = _count_halves(x, y, sizes, stream, points, used, VARIANCE)
            elif kind == DIFFERENCE:
                halves = _count_halves(x, y, sizes, stream, points, used, DIFFERENCE)
            else:
                halves = _count_halves(x, y, sizes, stream, points, used, CORRELATION)
            below, above, done = below + halves[0], above + halves[1], done + used
            state += step * np.uint64(LANES * (n + m * (kind == DIFFERENCE)))
            if _is_settled(below, above, inner - done, fences[s, 0], fences[s, 1]):
                break
        shares[k] = below / (below + above)
    return shares


@kernel
def add_halves(
    values: Floats, running: Ints, ties: Floats, fences: Floats, left: int, halves: Ints
) -> Ints:
    """Count a row of replicates for each running loop, and return the loops that must continue."""
    going_on = np.empty(running.size, np.bool_)
    for i, k in enumerate(running):
        row, low, high = values[i], ties[k, 0], ties[k, 1]
        below, above = halves[k, 0], halves[k, 1]
        for j in range(row.size):
            below += int(row[j] < low) + int(row[j] <= high)
            above += int(row[j] > high) + int(row[j] >= low)
        halves[k, 0], halves[k, 1] = below, above
        going_on[i] = not _is_settled(below, above, left, fences[k, 0], fences[k, 1])
    return running[going_on]


@kernel
def first_partners(ordered: Floats, points: Floats, weight: float) -> Ints:
    """Return, for each point and rank, the first rank that raises the quantile to the point.

    The quantile is the value at the given rank, moved by `weight` toward the value at the partner
    rank. If no rank raises the quantile far enough, the result is n.
    """
    n = ordered.shape[1]
    partners = np.empty((len(ordered), points.shape[1], n), np.int64)
    for s in range(len(ordered)):
        row = ordered[s]
        for j in range(points.shape[1]):
            partner = 0
            for r in range(n - 1, -1, -1):
                while partner < n and row[r] + weight * (row[partner] - row[r]) < points[s, j]:
                    partner += 1
                partners[s, j, r] = partner
    return partners


@kernel
def _chance_below(before: Ints, below: int, partners: Ints, tables: Floats) -> float:
    """`before[r]` counts the resample's values with rank below r. `below` ranks are too low."""
    chance = tables[0, before[below]]
    for r in range(below - 1, -1, -1):
        # The log probability that k draws have rank at most r, and the rest reach r's partner.
        rest = tables[2, before[partners[r]]]
        up_to = tables[1, before[r + 1]] + rest
        if up_to < _NEGLIGIBLE:  # the sum of all later terms is negligible too
            break
        if before[r] < before[r + 1]:
            chance -= np.exp(up_to) - np.exp(tables[1, before[r]] + rest)
    return float(chance)


@kernel
def chances_below(
    ranks: Ints, indices: Indices, below: Ints, partners: Ints, tables: Floats
) -> Floats:
    """Return each resample's probability of a lower quantile, averaged over two points."""
    n = ranks.shape[1]
    chances, before = np.empty(indices.shape[:2]), np.empty(n + 1, np.int64)
    for s in range(indices.shape[0]):
        rank, first, second = ranks[s], partners[s, 0], partners[s, 1]
        for b in range(indices.shape[1]):
            before[:] = 0
            for j in range(n):
                before[rank[indices[s, b, j]] + 1] += 1
            for r in range(n):
                before[r + 1] += before[r]
            both = _chance_below(before, below[s, 0], first, tables)
            both += _chance_below(before, below[s, 1], second, tables)
            chances[s, b] = min(max(both / 2, 0.0), 1.0)
    return chances
