"""The array types that pass between the layers, and numerically accurate sums."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.uint32]
Words = NDArray[np.uint64]

EPSILON = float(np.finfo(np.float64).eps)
TRUTH_TOLERANCE = 32 * EPSILON  # a limit within this relative distance of the true value covers it


def whole_part(values: Floats | float) -> Ints:
    """Floor a product that rounding may have put just below an integer: 2000 * (1 - 0.9) / 2."""
    return np.asarray(np.floor(values * (1 + 1e-12) + 1e-9), dtype=np.int64)


def read_only(values: Floats) -> Floats:
    """Return a view through which shared values cannot be changed."""
    view = values.view()
    view.flags.writeable = False
    return view


def mean_of(values: Floats) -> Floats:
    """Average each row. The mean of a constant row is exact, which a plain sum cannot ensure."""
    means: Floats = values.mean(axis=1)
    candidates = (values[:, 0] == values[:, -1]).nonzero()[0]
    constant = candidates[(values[candidates] == values[candidates, :1]).all(axis=1)]
    means[constant] = values[constant, 0]
    return means


def deviations(values: Floats) -> Floats:
    """Subtract each row's mean twice, because a mean far from zero has a rounding error."""
    rough = values - mean_of(values)[:, None]
    return np.asarray(rough - rough.mean(axis=1, keepdims=True))


def dot(left: Floats, right: Floats) -> Floats:
    """Sum products over axis 1, in an order that does not depend on the other axes."""
    return np.asarray(sum(left[:, j] * right[:, j] for j in range(left.shape[1])))
