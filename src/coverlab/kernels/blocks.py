"""Dependent data: block resamples and their lengths, subsamples, and AR(1) series.

Each kernel that draws indices is given random numbers below `RAW`, one for each position in each
resample, and overwrites them.
"""

import numpy as np

from coverlab.core.arrays import Flags, Floats, Indices, Ints
from coverlab.kernels.compiler import kernel
from coverlab.kernels.generator import to_index
from coverlab.kernels.sums import dot

_RAW_BITS = 31
RAW: int = 2**_RAW_BITS


@kernel
def _index_below(raw: np.uint32, bound: int) -> np.uint32:
    return np.uint32(to_index(np.uint64(raw), _RAW_BITS, np.uint64(bound)))


@kernel
def fill_fixed_blocks(draws: Indices, lengths: Ints, choices: Ints) -> None:
    """Join blocks of `lengths[s]` that start in the first `choices[s]` positions, circularly."""
    n = draws.shape[2]
    size = np.uint32(n)
    for s in range(draws.shape[0]):
        length, bound = lengths[s], choices[s]
        for b in range(draws.shape[1]):
            row, left, index = draws[s, b], 0, np.uint32(0)
            for j in range(n):
                if left == 0:
                    left, index = length, _index_below(row[j], bound)
                row[j] = index - size if index >= size else index
                left, index = left - 1, np.uint32(index + 1)


@kernel
def fill_geometric_blocks(draws: Indices, starts: Flags) -> None:
    """Jump to a random position where `starts` is true; otherwise advance by one, circularly."""
    n = draws.shape[2]
    for s in range(draws.shape[0]):
        for b in range(draws.shape[1]):
            row, jumps, index = draws[s, b], starts[s, b], np.int64(0)
            for j in range(n):
                keeps = np.int64(jumps[j]) - 1  # all bits or none: a branch would be mispredicted
                index = (index & keeps) | (np.int64(_index_below(row[j], n)) & ~keeps)
                row[j] = index
                index = (index + 1) * (index + 1 < n)


@kernel
def fill_own_blocks(draws: Indices, given: Flags, starts: Flags) -> None:
    """Resample the blocks that `given` defines in each sample, join them, and mark the starts."""
    n = draws.shape[2]
    edges = np.empty(n + 1, np.int64)
    for s in range(draws.shape[0]):
        count = 0
        for j in range(n):
            edges[count] = j
            count += given[s, j]
        edges[count] = n
        for b in range(draws.shape[1]):
            row, index, stop = draws[s, b], 0, 0
            for j in range(n):
                starts[s, b, j] = index == stop
                if index == stop:
                    block = _index_below(row[j], count)
                    index, stop = edges[block], edges[block + 1]
                row[j] = index
                index += 1


@kernel
def fill_subsamples(draws: Indices, n: int) -> None:
    """Draw without replacement from n positions, by the first steps of a Fisher-Yates shuffle."""
    m = draws.shape[2]
    places, moved = np.empty(n, np.uint32), np.empty(m, np.uint32)
    for i in range(n):
        places[i] = i
    for s in range(draws.shape[0]):
        for b in range(draws.shape[1]):
            row = draws[s, b]
            for j in range(m):
                pick = moved[j] = np.uint32(j + _index_below(row[j], n - j))
                row[j], places[pick] = places[pick], places[j]
            for pick in moved:  # so that no resample depends on the previous one
                places[pick] = pick


@kernel
def _variance_of_total(terms: Floats, mean: float, starts: Flags) -> float:
    """Estimate the variance of the terms' total from their blocks, which are independent.

    With k blocks of equal length this is k times the variance of their sums, with divisor k - 1.
    A single block gives 0.
    """
    run = squares = length = length_squares = 0.0
    for j in range(terms.size):
        jump = 1.0 * starts[j]
        squares += jump * run * run
        length_squares += jump * length * length
        run = run * (1 - jump) + (terms[j] - mean)
        length = length * (1 - jump) + 1
    divisor = 1 - (length_squares + length * length) / terms.size**2
    return (squares + run * run) / divisor if divisor > 0 else 0.0


@kernel
def variances_of_totals(
    values: Floats, indices: Indices, starts: Flags, limits: Floats, squared: bool
) -> Floats:
    """Return `_variance_of_total` of each resample's values, or of their squared deviations.

    The values are first clipped to `limits[:, s, b]`. Both `limits` and `starts` may have a single
    entry for all resamples of a sample.
    """
    out, terms = np.empty(indices.shape[:2]), np.empty(indices.shape[2])
    for s in range(indices.shape[0]):
        row = values[s]
        for b in range(indices.shape[1]):
            draws, total = indices[s, b], 0.0
            low, high = limits[:, s, min(b, limits.shape[2] - 1)]
            first = min(max(row[draws[0]], low), high)
            for j in range(terms.size):
                terms[j] = min(max(row[draws[j]], low), high) - first
                total += terms[j]
            if squared:
                mean, total = total / terms.size, 0.0
                for j in range(terms.size):
                    terms[j] = (terms[j] - mean) ** 2
                    total += terms[j]
            jumps = starts[s, min(b, starts.shape[1] - 1)]
            out[s, b] = _variance_of_total(terms, total / terms.size, jumps)
    return out


@kernel
def autoregress(noise: Floats, parameters: Floats) -> None:
    """Turn (samples, series, n) standard normals into stationary AR(1) series, in place.

    A row of `parameters` is the mean, the innovations' standard deviation and phi.
    """
    for s in range(noise.shape[0]):
        mean, sd, phi = parameters[s, 0], parameters[s, 1], parameters[s, 2]
        first_sd = sd / np.sqrt(1 - phi * phi)
        for b in range(noise.shape[1]):
            row = noise[s, b]
            value = first_sd * row[0]
            row[0] = mean + value
            for j in range(1, row.size):
                value = phi * value + sd * row[j]
                row[j] = mean + value


@kernel
def _window(row: Floats, products: Floats, run: int) -> int:
    """Return twice the first lag of a run of negligible autocorrelations, at most the last lag.

    `products` is filled up to the returned lag.
    """
    n, last = row.size, products.size - 1
    negligible = 2 * np.sqrt(np.log10(n) / n)
    head = tail = dot(row, row)
    streak, window = 0, last
    for lag in range(last + 1):
        if lag > window:
            break
        products[lag] = dot(row, row[lag:])
        if lag < n:
            head, tail = head - row[n - 1 - lag] ** 2, tail - row[lag] ** 2
        if streak < run:
            large = lag < n - 1 and abs(products[lag]) >= negligible * np.sqrt(head * tail)
            streak = 0 if large else streak + 1
            if streak == run:
                window = min(2 * max(lag + 1 - run, 1), last)
    return window


@kernel
def flat_top_ratios(centred: Floats, last_lag: int, run: int) -> Floats:
    """Return Σ|k|R(k) / ΣR(k) for each row's autocovariances R, under a flat-top window."""
    ratios, products = np.empty(len(centred)), np.empty(last_lag + 1)
    for s in range(len(centred)):
        window = _window(centred[s], products, run)
        weighted, total = 0.0, products[0]
        for lag in range(1, window + 1):
            term = 2 * min(1.0, 2 * (1 - lag / window)) * products[lag]
            weighted += lag * term
            total += term
        ratios[s] = weighted / total
    return ratios
