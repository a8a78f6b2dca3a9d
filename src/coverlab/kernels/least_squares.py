"""Least squares by modified Gram-Schmidt, and its robust standard errors.

With an orthonormal basis B and contrast c, the estimate's derivative in the responses is Bc. A
function f of a cluster's I - BBᵀ takes that to B f(I - BᵀB) c, so only small matrices are needed.
"""

import numpy as np

from coverlab.core.arrays import Floats, Ints
from coverlab.kernels.compiler import kernel
from coverlab.kernels.eigen import NEGLIGIBLE, diagonalise
from coverlab.kernels.sums import dot

_COLLINEAR = 1e-7  # the share of a predictor's length that the others must leave, as in R's lm
_EXACT_FIT = 1e-14
LEAST_SLACK = 1e-10  # of 1 - leverage, below which the fit goes through the rows
UNINVOLVED = 1e-7  # a share of the contrast that is rounding error


@kernel
def orthonormalise(columns: Floats, contrasts: Floats) -> None:
    """Turn each `columns[s]` (ones, predictors, response) into a basis and the residuals.

    `contrasts[s]` goes through the same steps. If it weighs the coefficients and ends in 0, it
    then weighs the basis's, and ends in minus the estimate. A singular fit ends in NaN.
    """
    last = columns.shape[1] - 1
    for s in range(columns.shape[0]):
        basis, contrast = columns[s], contrasts[s]
        for j in range(last + 1):
            column = basis[j]
            if j:  # exact for close values, so that data far from zero keep their digits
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

    A direction that one cluster alone decides is left out, as under fixed effects. If the
    estimate depends on it, nothing shows its variance, and the result is NaN.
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
        adjusted, least = np.zeros((size, count)), UNINVOLVED * np.sqrt(dot(contrast, contrast))
        for g in range(count):
            for k in range(size):
                share = dot(contrast, vectors[:, k, g])
                if slack[k, k, g] > LEAST_SLACK:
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
    """Return tr(Q)²/tr(Q²), where Q is diag(squares) less the projections' inner products.

    The diagonal is summed separately, since at a high leverage their sum would cancel.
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
