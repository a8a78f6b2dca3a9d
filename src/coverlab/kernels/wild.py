"""Sums within clusters, and the wild cluster bootstrap from them.

Imposing a null value d below the estimate adds d times a fixed vector to the residuals. So a
resample's estimate is linear in d and its variance quadratic, and five numbers serve every null.
"""

import numpy as np

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.counted import SIDE_BY_SIDE
from coverlab.kernels.sums import dot

_TIED = 1e-9  # a statistic this near the sample's is as extreme
_FARTHEST = 2.0**16  # standard errors; if a null is accepted there, the limit is infinite
_HALVINGS = 40


@kernel
def cluster_sums(tables: Floats, clusters: Ints, count: int) -> Floats:
    """Return `sums[s, g, term]`, the sum of `tables[s, i, term]` where `clusters[s, i]` is g."""
    sums = np.zeros((len(tables), count, tables.shape[2]))
    for s in range(len(tables)):
        for i in range(tables.shape[1]):
            for term in range(tables.shape[2]):
                sums[s, clusters[s, i], term] += tables[s, i, term]
    return sums


@kernel
def joined_clusters(rows: Floats, edges: Ints, picks: Ints, total: int, label: int) -> Floats:
    """Join the clusters `picks[k]`, each the rows between two edges, and renumber them."""
    out = np.empty((len(picks), total, rows.shape[1]))
    for k in range(len(picks)):
        place = 0
        for number, cluster in enumerate(picks[k]):
            for i in range(edges[cluster], edges[cluster + 1]):
                for column in range(rows.shape[1]):
                    out[k, place, column] = rows[i, column]
                out[k, place, label] = number
                place += 1
    return out


@lean_kernel
def _add_multiple(totals: Floats, factor: float, values: Floats) -> None:
    for b in range(totals.size):
        totals[b] += factor * values[b]


@kernel
def wild_terms(
    residuals: Floats, sensitivities: Floats, contrasts: Floats, picks: Indices, values: Floats
) -> Floats:
    """Return `out[s, :, b]`: the coefficients in d of the estimate's change, then of its variance.

    `residuals[s, g]` and `sensitivities[s, g]` are cluster g's inner products with the basis, and
    its weight in resample b is `values[picks[s, b, g]]`.
    """
    count, size = residuals.shape[1:]
    out, lanes = np.zeros((len(picks), 5, picks.shape[1])), min(SIDE_BY_SIDE, picks.shape[1])
    weights = np.zeros((count, lanes))
    refits, scores = np.empty((2, size, lanes)), np.empty((2, lanes))
    for s in range(len(picks)):
        contrast = contrasts[s]
        parts = residuals[s], sensitivities[s] / dot(contrast, contrast)
        for start in range(0, picks.shape[1], lanes):
            some, stop = picks[s, start : start + lanes], start + lanes
            refits[:] = 0.0
            for g in range(count):
                for b in range(len(some)):
                    weights[g, b] = values[some[b, g]]
                for order in range(2):
                    for j in range(size):
                        _add_multiple(refits[order, j], parts[order][g, j], weights[g])
            for order in range(2):
                for j in range(size):
                    _add_multiple(out[s, order, start:stop], contrast[j], refits[order, j])
            constant = out[s, 2, start:stop]
            linear, square = out[s, 3, start:stop], out[s, 4, start:stop]
            for g in range(count):
                scores[:] = 0.0
                for order in range(2):
                    _add_multiple(scores[order], dot(contrast, parts[order][g]), weights[g])
                    for j in range(size):
                        _add_multiple(scores[order], -sensitivities[s, g, j], refits[order, j])
                for b in range(constant.size):
                    constant[b] += scores[0, b] * scores[0, b]
                    linear[b] += 2 * scores[0, b] * scores[1, b]
                    square[b] += scores[1, b] * scores[1, b]
    return out


@lean_kernel
def count_extreme(terms: Floats, error: float, d: float) -> int:
    """Count one sample's resamples whose |t| is at least d / error."""
    count, bound = 0, (1 - _TIED) * (d / error) ** 2
    for b in range(terms.shape[1]):
        change = terms[0, b] + d * terms[1, b]
        count += change * change >= bound * (terms[2, b] + d * (terms[3, b] + d * terms[4, b]))
    return count


@kernel
def accepted_distances(terms: Floats, errors: Floats, fewest: int) -> Floats:
    """Return how far below, and above, each estimate `fewest` resamples stay as extreme."""
    out = np.empty((2, len(terms)))
    for s in range(len(terms)):
        for side, step in enumerate((errors[s], -errors[s])):
            inside, outside = 0.0, 1.0
            while (
                inside < _FARTHEST and count_extreme(terms[s], errors[s], outside * step) >= fewest
            ):
                inside, outside = outside, 2 * outside
            for _ in range(_HALVINGS):
                middle = (inside + outside) / 2
                if count_extreme(terms[s], errors[s], middle * step) >= fewest:
                    inside = middle
                else:
                    outside = middle
            out[side, s] = inside * errors[s] if inside < _FARTHEST else np.inf
    return out
