"""Fitting any other distribution of `scipy.stats`, a sample at a time.

A fit's quantile function may take microseconds. So it is interpolated over normal scores, piece by
piece. A piece that misses a further point by more than 1e-11 of its value, as at a corner or a
pole, is left to the function itself, as are the tails.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts2
from scipy.special import ndtr, pdtr

from coverlab.core.arrays import Floats
from coverlab.errors import NotApplicableError
from coverlab.kernels.variates import TERMS, normal_quantiles, piecewise
from coverlab.populations.base import Population
from coverlab.populations.distribution import scipy_parameters
from coverlab.populations.families import COUNT_STEP, STEP, Family, Score, mean_score
from coverlab.populations.scipy_family import ScipyFamily, shape_names

_LIMIT, _WIDTH = 4.0, 0.2  # in normal scores: the pieces span ±_LIMIT, each _WIDTH wide
_TOLERANCE = 1e-11
_NODES, _CHECK = chebpts2(TERMS), 0.0  # the middle is where such a polynomial errs most
_MIDDLES = np.arange(-_LIMIT + _WIDTH / 2, _LIMIT, _WIDTH)
_SHARES = ndtr(_MIDDLES[:, None] + np.append(_NODES, _CHECK) * _WIDTH / 2)
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_NODES)).round(12)
_TOO_SLOW = {"levy_stable", "studentized_range"}
# The midpoint rule over normal scores. No point is the median, where a density may have a corner.
_POINTS = np.linspace(-6, 6, 240)
_WEIGHTS = np.exp(-(_POINTS**2) / 2) / np.exp(-(_POINTS**2) / 2).sum()
_DIFFERENCE_STEP = 1e-4  # of a move, for the derivative of the log density


def quantiles(ppf: Callable[..., Floats], fits: Floats, uniforms: Floats) -> Floats:
    """Return `ppf(uniforms[s], *fits[s])`."""
    known = ppf(_SHARES, *fits.T[:, :, None, None])
    middle, rises = known[:, :, -1], known[:, :, :-1] - known[:, :, -1:]
    pieces = np.sum(rises[:, :, None] * _TO_COEFFICIENTS, axis=3)
    scale = np.abs(middle) + np.abs(rises[:, :, 0])
    pieces[:, :, -1] = np.where(
        np.abs(pieces[:, :, -1]) <= _TOLERANCE * scale, pieces[:, :, -1] + middle, np.nan
    )
    values = normal_quantiles(uniforms).reshape(len(fits), -1)
    piecewise(values, pieces, -_LIMIT, _WIDTH)
    rows, places = np.nonzero(np.isnan(values))
    values[rows, places] = ppf(uniforms.reshape(len(fits), -1)[rows, places], *fits[rows].T)
    return values.reshape(uniforms.shape)


def scipy_fit(name: str) -> Family:
    from scipy import stats

    if name in _TOO_SLOW:
        raise NotApplicableError(f"SciPy's fit of {name} takes too long for a simulation")
    if name == "poisson":
        return PoissonFit(name)
    if not hasattr(getattr(stats, name), "fit"):
        raise NotApplicableError(f"SciPy has no fit of the discrete family {name}")
    return ScipyFit(name)


@dataclass(frozen=True)
class ScipyFit(Family):
    name: str
    loc: float = 0.0
    scale: float = 1.0  # fixed only where the lower end moves with it, as a Pareto's does

    @property
    def _distribution(self) -> Any:
        from scipy import stats

        return getattr(stats, self.name)

    @property
    def _start(self) -> float:
        """The standard member's lower end, where fixing parameters can hold it in place."""
        start = float(self._distribution.a)
        return start if start >= 0 else -math.inf

    @property
    def has_upper_end(self) -> bool:
        distribution = self._distribution
        return math.isfinite(distribution.support(*[0.5] * distribution.numargs)[1])

    @property
    def lower_end(self) -> float:
        return self.loc + self.scale * self._start

    def anchored(self, low: float | None, own: Population | None) -> Family:
        known = scipy_parameters(own)
        loc, scale = known.get("loc", 0.0), known.get("scale", 1.0)
        if low is not None and self._start == 0:
            loc = low
        elif low is not None and self._start > 0 and low > loc:
            scale = (low - loc) / self._start
        return replace(self, loc=loc, scale=scale)

    def fit(self, values: Floats) -> Floats:
        distribution = self._distribution
        fixed = {"floc": self.loc} if self._start >= 0 else {}
        if self._start > 0:
            fixed["fscale"] = self.scale
        fits = np.full((len(values), distribution.numargs + 2), np.nan)
        possible = (values.min(axis=1) >= self.lower_end) & (np.ptp(values, axis=1) > 0)
        with warnings.catch_warnings(action="ignore"):
            for row in np.flatnonzero(possible):
                try:
                    fits[row] = distribution.fit(values[row], **fixed)
                except (ValueError, RuntimeError):  # SciPy's FitError and FitDataError
                    continue
        return fits

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore"):
            return quantiles(self._distribution.ppf, fits, uniforms)

    def member(self, fit: Floats) -> Population:
        names = [*shape_names(self._distribution), "loc", "scale"]
        return _FittedScipyFamily(
            scipy_name=self.name, parameters=dict(zip(names, fit, strict=False))
        )

    def score(self, fits: Floats) -> Score:
        """Differentiate the log density of each fit's standard member, and integrate."""
        standard = np.hstack([fits[:, :-2], np.tile([0.0, 1.0], (len(fits), 1))])
        is_fitted = [True] * (fits.shape[1] - 2) + [self._start < 0, self._start <= 0]
        free = np.eye(fits.shape[1])[is_fitted]
        steps = STEP * np.maximum(np.abs(standard), 0.1)
        units = np.hstack([np.ones_like(fits[:, :-2]), fits[:, [-1, -1]]])

        def cumulants(changes: Floats) -> tuple[Floats, Floats]:
            with warnings.catch_warnings(action="ignore"):
                scores = (
                    self._scores(x, step * free) for x, step in zip(standard, steps, strict=True)
                )
                variance, third = np.transpose(list(map(_least_favourable, scores, changes)))
            return variance, third

        return Score([steps * units * one for one in free], cumulants)

    def _scores(self, fit: Floats, moves: Floats) -> Floats:
        """Return each move's score at the points of the integral."""
        values = self._distribution.ppf(ndtr(_POINTS), *fit)
        up, down = (
            self._distribution.logpdf(values, *(fit + step * moves).T[:, :, None])
            for step in (_DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        )
        return np.asarray((up - down) / (2 * _DIFFERENCE_STEP))


def _least_favourable(scores: Floats, changes: Floats) -> tuple[float, float]:
    """Return the two cumulants of one fit, or NaN if an end of its support dominates its score.

    Where the density jumps at a fitted end, the score's mean is not 0. Where it only falls too
    steeply, the third moment is infinite, and so comes from the outermost points.
    """
    if not (np.isfinite(scores).all() and np.isfinite(changes).all()):
        return math.nan, math.nan
    information = np.sum(scores * scores[:, None] * _WEIGHTS, axis=2)
    direction = np.linalg.lstsq(information, changes, rcond=1e-12)[0]
    score = np.sum(direction[:, None] * scores, axis=0)
    mean, squares, cubes = np.sum(_WEIGHTS * score), _WEIGHTS * score**2, _WEIGHTS * score**3
    outermost = np.abs(cubes[np.abs(_POINTS) > 5]).sum()
    if abs(mean) > 0.05 * math.sqrt(squares.sum()) or outermost > 0.1 * np.abs(cubes).sum():
        return math.nan, math.nan
    return squares.sum(), cubes.sum()


class PoissonFit(ScipyFit):
    def fit(self, values: Floats) -> Floats:
        counts = values - self.loc
        means = np.where((counts >= 0) & (counts % 1 == 0), counts, np.nan).mean(axis=1)
        return np.stack([means, np.full(len(values), self.loc)], axis=1)

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        """Search a table of the distribution function, as far as these uniforms reach."""
        out = np.full(uniforms.shape, np.nan)
        for row in np.flatnonzero(~np.isnan(fits[:, 0])):
            own, (mean, loc) = uniforms[row], fits[row]
            low, high = self._distribution.ppf([own.min(), own.max()], mean)
            if high - low < own.size:
                out[row] = loc + low + np.searchsorted(pdtr(np.arange(low, high), mean), own)
            else:
                out[row] = self._distribution.ppf(own, mean, loc)
        return out

    def score(self, fits: Floats) -> Score:
        step = COUNT_STEP * np.minimum(fits, np.sqrt(np.abs(fits))) * [1, 0]
        return mean_score(step, fits[:, 0], fits[:, 0])


@dataclass(frozen=True)
class _Frozen:
    dist: Any
    parameters: dict[str, float]

    def __getattr__(self, name: str) -> Any:
        return partial(getattr(self.dist, name), **self.parameters)


class _FittedScipyFamily(ScipyFamily):
    """Uses SciPy's moments unchecked, since checking would cost more than the resamples."""

    def __post_init__(self) -> None:
        """Skip validation: an invalid fit gives NaN for its true values."""

    @cached_property
    def frozen(self) -> Any:
        """Avoid SciPy's freezing, which would take most of the time spent on a fit."""
        from scipy import stats

        name, parameters = self.scipy_form()
        return _Frozen(getattr(stats, name), parameters)

    def _moment(self, order: int) -> float:
        with warnings.catch_warnings(action="ignore"):
            return float(self.frozen.stats(moments="m" if order == 1 else "v"))
