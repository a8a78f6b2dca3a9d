"""Values of a fitted curve (Efron and Tibshirani 1993, section 7.3).

The local fits are loess (Cleveland 1979) and local linear regression with a Gaussian kernel. `dx`
is each x minus the point at which the line is evaluated, with observations on the last axis.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.polynomial import Polynomial
from pydantic import Field

from coverlab.core.arrays import Floats, Indices, whole_part
from coverlab.core.options import Positive
from coverlab.core.parts import part
from coverlab.core.samples import AnyResamples, Indexed, Replicates, Samples, leaving_out
from coverlab.core.tiles import tiles
from coverlab.errors import NotApplicableError
from coverlab.estimands.columns import needs_pair
from coverlab.estimands.estimator import written_out
from coverlab.estimands.least_squares import (
    LeastSquares,
    RegressionEstimand,
    Smoother,
    powers_of,
    scaled_powers,
    true_coefficients,
)
from coverlab.estimands.linear import Model
from coverlab.kernels.jackknife import means_of_others
from coverlab.kernels.smoothing import FLAT, loess_at_points, resampled_loess
from coverlab.kernels.sums import resampled_sums
from coverlab.populations.base import Population

_CANCELLED = 1e-9  # a variance below this fraction of the mean square is mostly rounding error
_SPAN = 0.75
_MIN_NEIGHBOURS = 3  # the farthest has weight 0, and a line needs two points


def tricube_weights(dx: Floats, near: int) -> tuple[Floats, Floats]:
    """Return the weights of the `near` nearest observations, and the radius that contains them."""
    radius = np.partition(np.abs(dx), near - 1, axis=-1)[..., [near - 1]]
    distance = np.minimum(np.abs(dx) / radius, 1)
    inside = 1 - distance * distance * distance
    weights = inside * inside * inside
    return weights / weights.sum(axis=-1, keepdims=True), radius


def gaussian_weights(dx: Floats, bandwidth: float) -> tuple[Floats, float]:
    squares = np.square(dx / bandwidth)
    weights = np.exp((squares.min(axis=-1, keepdims=True) - squares) / 2)
    return weights / weights.sum(axis=-1, keepdims=True), bandwidth


def _mean(weights: Floats, values: Floats) -> Floats:
    return np.asarray(np.sum(weights * values, axis=-1, keepdims=True))


def _centre_and_variance(dx: Floats, weights: Floats, radius: Any) -> tuple[Floats, Floats]:
    centre = _mean(weights, dx)
    variance = _mean(weights, (dx - centre) ** 2)
    return centre, np.where(variance > FLAT * radius**2, variance, np.nan)


def local_line(dx: Floats, y: Floats, weights: Floats, radius: Any) -> Floats:
    """Return the weighted line's value at dx = 0, or NaN if its slope is undefined."""
    nearest = np.take_along_axis(y, weights.argmax(axis=-1)[..., None], axis=-1)
    (centre, variance), level = (
        _centre_and_variance(dx, weights, radius),
        _mean(weights, y - nearest),
    )
    slope = _mean(weights, (dx - centre) * (y - nearest - level)) / variance
    return np.asarray(nearest + (level - slope * centre))[..., 0]


def local_sensitivity(dx: Floats, weights: Floats, radius: Any) -> Floats:
    """Return the derivative of `local_line` with respect to each response."""
    centre, variance = _centre_and_variance(dx, weights, radius)
    return np.asarray(weights * (1 - centre * (dx - centre) / variance))


def _lines(
    dx: Floats, y: Floats, weights: Floats, radius: Any, add: Callable[[Floats], Floats]
) -> Floats:
    """Return the value of the line through each set of rows that `add` sums; weights are fixed."""
    centre, level = _mean(weights, dx), _mean(weights, y)
    u, v = dx - centre, y - level
    terms = np.stack([weights * each for each in (1, u, v, u * u, u * v)], axis=2)
    total, *sums = add(terms).transpose(1, 0, 2)
    mean_u, mean_v, square, product = sums / total
    variance = square - mean_u**2
    variance[variance <= np.maximum(_CANCELLED * square, FLAT * radius**2)] = np.nan
    return np.asarray(level + mean_v - (product - mean_u * mean_v) / variance * (centre + mean_u))


def resampled_gaussian(dx: Floats, y: Floats, indices: Indices, bandwidth: float) -> Floats:
    """Return (samples, resamples) fitted values. With fixed weights, each needs only five sums."""
    return _lines(dx, y, *gaussian_weights(dx, bandwidth), lambda x: resampled_sums(x, indices))


def lines_without_each(dx: Floats, y: Floats, weights: Floats, radius: Any) -> Floats:
    return _lines(dx, y, weights, radius, means_of_others)


@dataclass(frozen=True, kw_only=True)
class FittedCurve(RegressionEstimand):
    """A weighted sum of the values of a curve, fitted by least squares or by local lines."""

    fit: Literal["polynomial", "loess", "kernel"] = "polynomial"
    span: Annotated[float, Field(gt=0, le=1)] | None = None
    bandwidth: Positive | None = None

    @property
    @abstractmethod
    def weighted_points(self) -> list[tuple[float, float]]:
        """The pairs (weight, x)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.span and self.fit != "loess":
            raise ValueError("`span` applies only to loess. Add `fit: loess`.")
        if (self.bandwidth is None) == (self.fit == "kernel"):
            raise ValueError("`fit: kernel` and `bandwidth` need each other. Give both.")
        if self.degree > 1 and self.fit != "polynomial":
            raise ValueError(f"{self.fit} is locally linear. Remove `degree`.")

    @property
    def estimator(self) -> Smoother:
        if self.fit == "polynomial":
            return _Polynomial(curve=self, columns=self.columns, degree=self.degree)
        return LocalFit(self)

    def check_size(self, width: int, n: int) -> None:
        needs_pair(width)
        super().check_size(width, n)
        if self.fit == "loess" and self.near(n) < _MIN_NEIGHBOURS:
            raise NotApplicableError(
                f"the span must contain at least {_MIN_NEIGHBOURS} of the {n} rows"
            )

    def truth(self, population: Population) -> float | None:
        known = true_coefficients(self, population)
        if known is None:
            return None
        return math.fsum(weight * Polynomial(known)(x) for weight, x in self.weighted_points)

    def combined(self, values: Iterable[Floats]) -> Floats:
        pairs = zip(self.weighted_points, values, strict=True)
        return np.asarray(sum(weight * value for (weight, _), value in pairs))

    def near(self, n: int) -> int:
        return max(int(whole_part((self.span or _SPAN) * n)), 1)

    def oversmoothed(self, factor: float) -> Self:
        """Return the curve with its bandwidth or span multiplied by a factor, if it has either."""
        if self.fit == "loess":
            return replace(self, span=min((self.span or _SPAN) * factor, 1))
        return replace(self, bandwidth=self.bandwidth and self.bandwidth * factor)


@dataclass(frozen=True, kw_only=True)
class _Polynomial(LeastSquares):
    target = "polynomial"

    curve: FittedCurve

    def model(self, predictors: Floats) -> Model:
        columns, centre, scale = scaled_powers(predictors[:, :, 0], self.degree)
        values = (
            powers_of((x - centre) / scale, self.degree) for _, x in self.curve.weighted_points
        )
        return columns, [self.curve.combined(each) for each in zip(*values, strict=True)]


@dataclass(frozen=True)
class LocalFit(Smoother):
    """A local linear fit. It has no weighted form: loess neighbourhoods jump with the weights."""

    target = "local_fit"

    curve: FittedCurve

    def estimate(self, samples: Samples) -> Floats:
        return self.curve.combined(self.local_values(samples, self._points[None]).T)

    @property
    def _points(self) -> Floats:
        return np.array([x for _, x in self.curve.weighted_points])

    def _local_weights(self, samples: Samples, at: Floats) -> tuple[Floats, Floats, Any]:
        dx = np.ascontiguousarray(self.curve.rows(samples)[:, None, :, 0] - at[:, :, None])
        if self.curve.bandwidth:
            return dx, *gaussian_weights(dx, self.curve.bandwidth)
        return dx, *tricube_weights(dx, self.curve.near(dx.shape[2]))

    def local_values(self, samples: Samples, at: Floats) -> Floats:
        """Return the local lines' values at (samples or 1, points)."""
        dx, weights, radius = self._local_weights(samples, at)
        return local_line(dx, self.curve.rows(samples)[:, None, :, 1], weights, radius)

    def sensitivity(self, samples: Samples) -> Floats:
        each = local_sensitivity(*self._local_weights(samples, self._points[None]))
        return self.curve.combined(each.swapaxes(0, 1))

    def smoothed(self, samples: Samples) -> tuple[Floats, Floats]:
        x, y = self.curve.rows(samples).transpose(2, 0, 1)
        fitted, slack = np.empty((2, *x.shape))
        if not self.curve.bandwidth:
            by_x = np.arange(len(x))[:, None], np.argsort(x, axis=1, kind="stable")
            fitted[by_x], slack[by_x] = loess_at_points(
                x[by_x], y[by_x], self.curve.near(x.shape[1])
            )
            return fitted, slack
        for rows, span in tiles(len(x), x.shape[1], 8 * x.shape[1]):
            hat = local_sensitivity(*self._local_weights(samples[rows], x[rows][:, span]))
            # At a point with no neighbour the slope is undefined, but the line goes through it.
            hat = np.where(np.isnan(hat), np.eye(len(span), x.shape[1], span.start), hat)
            fitted[rows, span] = np.sum(hat * y[rows, None], axis=2)
            slack[rows, span] = 1 - 2 * hat.diagonal(span.start, 1, 2) + np.sum(hat * hat, axis=2)
        return fitted, slack

    def jackknife(self, samples: Samples) -> Floats:
        x, y = self.curve.rows(samples).transpose(2, 0, 1)
        values = self.curve.combined(self._without_each(x - at, y) for at in self._points)
        for row, left_out in np.argwhere(
            np.isnan(values) & ~np.isnan(self.estimate(samples))[:, None]
        ):
            one = leaving_out(samples[row : row + 1], 0, range(left_out, left_out + 1))
            # Recompute directly, since the sums may have lost their digits to cancellation.
            values[row, left_out] = written_out(self, one).values.item()
        return values

    def _without_each(self, dx: Floats, y: Floats) -> Floats:
        """Leaving out a row within the radius extends the radius to the next row."""
        if self.curve.bandwidth:
            return lines_without_each(dx, y, *gaussian_weights(dx, self.curve.bandwidth))
        near = self.curve.near(dx.shape[1] - 1)
        (narrow, radius), wide = (tricube_weights(dx, k) for k in (near, near + 1))
        within, beyond = (lines_without_each(dx, y, *each) for each in (wide, (narrow, radius)))
        return np.where(np.abs(dx) <= radius, within, beyond)

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if not isinstance(resamples, Indexed):
            return None
        (indices,), rows = resamples.indices, self.curve.rows(resamples.source)
        x, y = rows.transpose(2, 0, 1)
        if self.curve.bandwidth:
            fits = (
                resampled_gaussian(x - at, y, indices, self.curve.bandwidth) for at in self._points
            )
            return Replicates(self.curve.combined(fits))
        near = self.curve.near(indices.shape[2])
        return Replicates(self.curve.combined(resampled_loess(x, y, indices, self._points, near)))


@part
@dataclass(frozen=True, kw_only=True)
class CurveValue(FittedCurve):
    """The conditional mean of y at the point x = `at`, estimated by a fitted curve.

    `fit: polynomial` is a least-squares polynomial of the given `degree`. `fit: loess` is locally
    linear, with tricube weights on the nearest fraction `span` of the rows (default 0.75).
    `fit: kernel` is locally linear, with Gaussian weights whose standard deviation is `bandwidth`.
    """

    at: float

    @property
    def weighted_points(self) -> list[tuple[float, float]]:
        return [(1.0, self.at)]


@part
@dataclass(frozen=True, kw_only=True)
class CurveContrast(FittedCurve):
    """A weighted sum of the conditional means of y at several values of x.

    `at` lists the values of x, and `weights` lists their weights. The other options are those of
    `curve_value`.
    """

    at: tuple[float, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.at) != len(self.weights):
            raise ValueError("`at` and `weights` differ in length. Give a weight for each x.")
        if not any(self.weights):
            raise ValueError("`weights` are all 0. Give nonzero weights, such as [-1, 1].")

    @property
    def weighted_points(self) -> list[tuple[float, float]]:
        return list(zip(self.weights, self.at, strict=True))
