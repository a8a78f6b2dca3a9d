"""Least squares by modified Gram-Schmidt, robust standard errors, and the wild cluster bootstrap.

With an orthonormal basis B and contrast c, the estimate's derivative with respect to the responses
is Bc. A function f of a cluster's I - BBᵀ maps this derivative to B f(I - BᵀB) c, so only small
matrices are needed.

Imposing a null value d below the estimate adds d times a fixed vector to the residuals. So a wild
resample's estimate is linear in d and its variance is quadratic in d, and five numbers suffice for
every null value.
"""

import numpy as np

from coverlab.core.arrays import Floats, Indices, Ints
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.eigen import NEGLIGIBLE, diagonalise
from coverlab.kernels.sums import SIDE_BY_SIDE, dot

_COLLINEAR = 1e-7  # minimum share of a predictor's norm after projection, as in R's lm
_EXACT_FIT = 1e-14
MIN_RESIDUAL_FRACTION = 1e-10  # if 1 - leverage is smaller, the fit passes through the rows
NEGLIGIBLE_CONTRAST = 1e-7  # a smaller share of the contrast is rounding error
_TIED = 1e-9  # a statistic this close to the sample's counts as equally extreme
_FARTHEST = 2.0**16  # standard errors; if a null is accepted there, the limit is infinite
_HALVINGS = 40


@kernel
def orthonormalise(columns: Floats, contrasts: Floats) -> None:
    """Turn each `columns[s]` (ones, predictors, response) into a basis and the residuals.

    `contrasts[s]` undergoes the same steps. On input it has the weights of the coefficients, then
    0. On output it has the weights of the basis coefficients, then minus the estimate, or NaN for a
    singular fit.
    """
    last = columns.shape[1] - 1
    for s in range(columns.shape[0]):
        basis, contrast = columns[s], contrasts[s]
        for j in range(last + 1):
            column = basis[j]
            if j:  # exact for close values, so that data far from zero keep their precision
                first = column[0]
                column -= first
                contrast[j] -= first * contrast[0] / basis[0, 0]
            before = np.sqrt(dot(column, column))
            for k in range(j):
                earlier = basis[k]
                share = dot(earlier, column)
                for i in range(column.size):
                    column[i] -= share * earlier[i]
                contrast[j] -= share * contrast[k]
            length = np.sqrt(dot(column, column))
            if j < last:
                scale = 1 / length if length > _COLLINEAR * before else np.nan
                column *= scale
                contrast[j] *= scale
            elif length <= _EXACT_FIT * before:
                column[:] = 0.0


@kernel
def cluster_adjusted(
    basis: Floats, contrasts: Floats, clusters: Ints, count: int, power: float
) -> Floats:
    """Return Bc, with each cluster's part times (I - BBᵀ)^-power.

    A direction that a single cluster determines is left out, as with fixed effects. If the estimate
    depends on such a direction, its variance cannot be estimated, and the result is NaN.
    """
    size, n = basis.shape[1:]
    out = np.zeros((len(basis), n))
    for s in range(len(basis)):
        contrast, cluster = contrasts[s], clusters[s]
        slack, vectors = np.zeros((size, size, count)), np.zeros((size, size, count))
        for j in range(size):
            slack[j, j], vectors[j, j] = 1.0, 1.0
            for k in range(j, size):
                for i in range(n):
                    slack[j, k, cluster[i]] -= basis[s, j, i] * basis[s, k, i]
        diagonalise(slack, vectors, NEGLIGIBLE)
        adjusted, least = (
            np.zeros((size, count)),
            NEGLIGIBLE_CONTRAST * np.sqrt(dot(contrast, contrast)),
        )
        for g in range(count):
            for k in range(size):
                share = dot(contrast, vectors[:, k, g])
                if slack[k, k, g] > MIN_RESIDUAL_FRACTION:
                    share /= slack[k, k, g] ** power
                else:
                    share = 0.0 if abs(share) <= least else np.nan
                for j in range(size):
                    adjusted[j, g] += share * vectors[j, k, g]
        for j in range(size):
            for i in range(n):
                out[s, i] += basis[s, j, i] * adjusted[j, cluster[i]]
    return out


@kernel
def satterthwaite(squares: Floats, projections: Floats) -> Floats:
    """Return tr(Q)²/tr(Q²), where Q is diag(squares) minus the projections' inner products.

    The diagonal is summed separately, to avoid cancellation at a high leverage.
    """
    out, size = np.empty(len(squares)), projections.shape[2]
    earlier = np.empty((size, size))
    for s in range(len(squares)):
        earlier[:] = 0.0
        trace = of_square = 0.0
        for g in range(squares.shape[1]):
            own = squares[s, g]
            for j in range(size):
                own -= projections[s, g, j] ** 2
                for k in range(size):
                    product = projections[s, g, j] * projections[s, g, k]
                    of_square += 2 * product * earlier[j, k]
                    earlier[j, k] += product
            trace, of_square = trace + own, of_square + own * own
        out[s] = trace * trace / of_square
    return out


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
    """Return the distances below and above each estimate at which the null is still accepted.

    A null is accepted if at least `fewest` resamples are as extreme as the sample.
    """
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
