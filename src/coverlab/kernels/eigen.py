"""Eigenvalues of many small symmetric matrices at once, by Jacobi rotations."""

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.kernels.compiler import kernel, lean_kernel
from coverlab.kernels.sums import CANCELLED

# Off-diagonal entries this small, relative to the diagonal, count as 0. Such an entry moves an
# eigenvalue by its square divided by the gap, so eigenvalues alone allow a larger tolerance.
NEGLIGIBLE = 1e-17
_NEGLIGIBLE_FOR_VALUES = 1e-11
_AT_ONCE = 128  # matrices
_MOST_SWEEPS = 50


@lean_kernel
def _rotate(left: Floats, right: Floats, cosines: Floats, sines: Floats) -> None:
    for b in range(left.size):
        x, y = left[b], right[b]
        left[b], right[b] = cosines[b] * x - sines[b] * y, sines[b] * x + cosines[b] * y


@lean_kernel
def _find_rotations(
    first: Floats,
    second: Floats,
    between: Floats,
    cosines: Floats,
    sines: Floats,
    negligible: float,
) -> int:
    """Find the rotations that make `between` 0, and return how many are not the identity."""
    rotations = 0
    for b in range(first.size):
        off, half = between[b], (second[b] - first[b]) / 2
        rotates = abs(off) > negligible * (abs(first[b]) + abs(second[b]))
        tangent = off / (half + np.copysign(np.sqrt(half * half + off * off), half))
        tangent = tangent if rotates else 0.0
        cosines[b] = 1 / np.sqrt(1 + tangent * tangent)
        sines[b] = tangent * cosines[b]
        first[b], second[b], between[b] = first[b] - tangent * off, second[b] + tangent * off, 0.0
        rotations += rotates
    return rotations


@kernel
def diagonalise(matrices: Floats, vectors: Floats, negligible: float) -> None:
    """Leave the eigenvalues of each `matrices[:, :, b]` on its diagonal, from its upper triangle.

    Each `vectors[i, :, b]` is rotated likewise, into its coordinates along the eigenvectors.
    """
    size, cosines, sines = len(matrices), np.empty(matrices.shape[2]), np.empty(matrices.shape[2])
    for _ in range(_MOST_SWEEPS):
        rotations = 0
        for p in range(size):
            for q in range(p + 1, size):
                rotations += _find_rotations(
                    matrices[p, p], matrices[q, q], matrices[p, q], cosines, sines, negligible
                )
                for r in range(size):
                    if r != p and r != q:
                        left, right = matrices[min(r, p), max(r, p)], matrices[min(r, q), max(r, q)]
                        _rotate(left, right, cosines, sines)
                for vector in vectors:
                    _rotate(vector[p], vector[q], cosines, sines)
        if not rotations:
            break


@kernel
def largest_shares(means: Floats, width: int) -> Floats:
    """Return the largest eigenvalue's share of each covariance matrix, or NaN on cancellation.

    `means[s, :, b]` are the means of the terms of `product_tables`.
    """
    out, none = np.empty((len(means), means.shape[2])), np.empty((0, width, 0))
    for s in range(len(means)):
        for start in range(0, means.shape[2], _AT_ONCE):
            shares = out[s, start : start + _AT_ONCE]
            matrices, term = np.empty((width, width, shares.size)), width
            traces, squares = np.zeros(shares.size), np.zeros(shares.size)
            for i in range(width):
                x = means[s, i, start:]
                for j in range(i, width):
                    y, xy, entry = means[s, j, start:], means[s, term, start:], matrices[i, j]
                    term += 1
                    for b in range(shares.size):
                        entry[b] = xy[b] - x[b] * y[b]
                for b in range(shares.size):
                    traces[b], squares[b] = traces[b] + matrices[i, i, b], squares[b] + x[b] * x[b]
            diagonalise(matrices, none, _NEGLIGIBLE_FOR_VALUES)
            for b in range(shares.size):
                largest = 0.0
                for i in range(width):
                    largest = max(largest, matrices[i, i, b])
                shares[b] = largest / traces[b] if traces[b] > CANCELLED * squares[b] else np.nan
    return out


@kernel
def eigensystems(matrices: Floats) -> tuple[Floats, Floats]:
    """Return `values[s, j, b]`, largest first, and `vectors[s, j, :, b]` of `matrices[s, :, :, b]`.

    The matrices are covariances, and should be scaled to a trace near 1.
    """
    count, width, _, each = matrices.shape
    values, vectors = np.empty((count, width, each)), np.empty(matrices.shape)
    for s in range(count):
        for start in range(0, each, _AT_ONCE):
            some = matrices[s, :, :, start : start + _AT_ONCE].copy()
            axes = np.zeros(some.shape)
            for i in range(width):
                axes[i, i] = 1.0
            diagonalise(some, axes, NEGLIGIBLE)
            for b in range(some.shape[2]):
                for j in range(width):
                    place, value = 0, some[j, j, b]
                    for k in range(width):
                        place += some[k, k, b] > value or (some[k, k, b] == value and k < j)
                    values[s, place, start + b] = value
                    for i in range(width):
                        vectors[s, place, i, start + b] = axes[i, j, b]
    return values, vectors
