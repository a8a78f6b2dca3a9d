"""All other univariate distributions of `scipy.stats`, under SciPy's names, and their fits.

Moments are checked against the density. SciPy's moments are closed forms for some distributions and
integrals accurate to about 1e-8 for others, and a few closed forms return a number although the
moment does not exist.

Samples are fitted one at a time. A fit's quantile function may take microseconds per value, so it
is interpolated piecewise over normal scores. The exact function is used in the tails, and on any
piece whose relative error at a check point exceeds 1e-11, such as at a corner or a pole.
"""

import functools
import itertools
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts2
from scipy.special import ndtr, pdtr

from coverlab.core.arrays import Floats
from coverlab.core.options import Option, Positive
from coverlab.core.parts import Definition
from coverlab.core.samples import Samples
from coverlab.core.streams import numpy_generator
from coverlab.errors import InputError, NotApplicableError
from coverlab.kernels.variates import TERMS, normal_quantiles, piecewise
from coverlab.populations.base import Population
from coverlab.populations.distribution import (
    MAX_TERMS,
    Distribution,
    centre_and_spread,
    scipy_parameters,
)
from coverlab.populations.families import COUNT_STEP, STEP, Family, Score, mean_score
from coverlab.populations.stable import Stable

# A circular distribution has no mean or quantile to cover.
_READ_AS = {"vonmises": "vonmises_line"}
_VECTOR_SHAPES = {"poisson_binom"}
_TAIL_SHARES = np.array([1e-6, 1e-3, 0.02, 0.1, 0.3])
_LARGEST_COUNT = 2.0**63  # NumPy's samplers wrap, clip or redraw larger values
_LIMIT, _WIDTH = 4.0, 0.2  # in normal scores: the pieces span ±_LIMIT, each _WIDTH wide
_TOLERANCE = 1e-11
_NODES, _CHECK = chebpts2(TERMS), 0.0  # the interpolation error is largest in the middle
_MIDDLES = np.arange(-_LIMIT + _WIDTH / 2, _LIMIT, _WIDTH)
_SHARES = ndtr(_MIDDLES[:, None] + np.append(_NODES, _CHECK) * _WIDTH / 2)
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_NODES)).round(12)
_TOO_SLOW = {"levy_stable", "studentized_range"}
# The midpoint rule over normal scores. No point is the median, where a density may have a corner.
_POINTS = np.linspace(-6, 6, 240)
_WEIGHTS = np.exp(-(_POINTS**2) / 2) / np.exp(-(_POINTS**2) / 2).sum()
_DIFFERENCE_STEP = 1e-4  # as a fraction of a move, to differentiate the log density


@dataclass(frozen=True, kw_only=True)
class ScipyFamily(Distribution):
    scipy_name: str
    parameters: dict[str, Any]

    def __post_init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            if math.isnan(self.support()[0]):
                name = f"scipy.stats.{self.scipy_name}"
                raise ValueError(
                    f"these are not valid parameters. See the documentation of {name}."
                )
            # Some parameters are valid, but the sampler cannot handle them.
            if self.scipy_name == "nhypergeom" and self.support()[1] > MAX_TERMS:
                raise self._cannot_draw("it would have to list every possible value")
            self.draw(numpy_generator("trial"), 1, 1)
            if self.is_discrete and self.frozen.pmf(_LARGEST_COUNT) * _LARGEST_COUNT > 1e-4:
                raise self._cannot_draw("its values go beyond the largest integer")

    def _cannot_draw(self, reason: object) -> InputError:
        return InputError(
            f"SciPy cannot draw from {self.scipy_name} with these parameters ({reason}). Choose "
            "less extreme parameters."
        )

    @property
    def name(self) -> str:
        return self.scipy_name

    @property
    def part_options(self) -> Mapping[str, Any]:
        return self.parameters

    @property
    def family(self) -> str | None:
        if self.scipy_name == "expon" and self.parameters["loc"] == 0:
            return "exponential"
        if self.scipy_name == "bernoulli" and self.parameters["loc"]:
            return None  # its values are not zeros and ones
        return "normal" if self.scipy_name == "norm" else self.scipy_name

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return _READ_AS.get(self.scipy_name, self.scipy_name), self.parameters

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        shapes = dict(self.parameters)
        loc, scale = shapes.pop("loc"), shapes.pop("scale", 1.0)
        if self.is_discrete:  # NumPy's samplers take counts only as integers
            shapes = {
                k: int(v) if isinstance(v, float) and v.is_integer() else v
                for k, v in shapes.items()
            }
        try:
            standard = self.frozen.dist.rvs(**shapes, size=(count, n), random_state=rng)
        except (ArithmeticError, RuntimeError, TypeError, ValueError) as error:
            raise self._cannot_draw(error) from None
        # Shift here, since SciPy wraps a shifted von Mises draw but does not wrap its true values.
        return Samples.of(loc + scale * standard)

    def true_mean(self) -> float:
        return self._moment(1)

    def true_variance(self) -> float:
        return self._moment(2)

    def _moment(self, order: int) -> float:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            value = float(self.frozen.stats("m" if order == 1 else "v"))
            return value if self.is_discrete else self._checked_moment(order, value)

    def _checked_moment(self, order: int, scipy_value: float) -> float:
        """Return the mean (order 1) or variance (order 2), or NaN where it does not exist."""
        # If a tail index is close to the order, accept SciPy's result that there is no moment.
        margin = 1e-6 if math.isfinite(scipy_value) else 0.05
        if min(self.tail_indices()) <= order + margin:
            return math.nan
        median, spread = centre_and_spread(self.frozen)
        (mass, first, *second), error = _integrals(self.frozen, order)
        if abs(mass - 1) > 1e-10 or error > 1e-10 * max(1, abs(first), *second):
            return scipy_value
        value = median + spread * first if order == 1 else spread**2 * (second[0] - first**2)
        agree = math.isclose(value, scipy_value, rel_tol=2e-10, abs_tol=2e-10 * spread**order)
        return scipy_value if agree else value


def _integrals(frozen: Any, order: int) -> tuple[list[float], float]:
    """Return the standardised variable's moments up to `order`, and the total integration error."""
    from scipy import integrate

    median, spread = centre_and_spread(frozen)
    inner = [*frozen.ppf(_TAIL_SHARES), median, *frozen.isf(_TAIL_SHARES)]
    edges = np.unique(
        (np.array([*frozen.support(), *filter(math.isfinite, inner)]) - median) / spread
    )
    totals, error = [0.0] * (order + 1), 0.0
    for power, (start, stop) in itertools.product(range(order + 1), itertools.pairwise(edges)):
        area, bound, *_ = integrate.quad(
            lambda z, k: z**k * spread * frozen.pdf(median + spread * z),
            *(start, stop),
            args=(power,),
            epsabs=1e-12,
            epsrel=1e-12,
            limit=100,
            full_output=True,
        )
        totals[power] += area
        error += bound
    return totals, error if math.isfinite(error + sum(totals)) else math.inf


@functools.cache
def scipy_definitions() -> dict[str, Definition]:
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    return {
        name: _definition(name, each)
        for name, each in vars(stats).items()
        if isinstance(each, kinds)
    }


def shape_names(distribution: Any) -> list[str]:
    """Return the names of a SciPy distribution's parameters, besides `loc` and `scale`."""
    return str(distribution.shapes or "").replace(",", " ").split()


def _definition(name: str, distribution: Any) -> Definition:
    shape_type = tuple[float, ...] if name in _VECTOR_SHAPES else float
    shapes = shape_names(distribution)
    options = [*(Option(shape, shape_type) for shape in shapes), Option("loc", float, 0.0)]
    if hasattr(distribution, "pdf"):
        options.append(Option("scale", Positive, 1.0))
    defaults = {option.name: option.default for option in options}

    def build(**given: Any) -> Distribution:
        family = ScipyFamily(scipy_name=name, parameters=defaults | given)
        # SciPy's stable quantiles are inaccurate near alpha = 1 and near `loc`.
        return Stable(**family.parameters) if name == "levy_stable" else family

    doc = f"SciPy's `{name}` distribution."
    by_name = {each.name: each for each in options}
    return Definition("population", name, doc, by_name, build, distribution)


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
        raise NotApplicableError(f"SciPy has no fit for the discrete family {name}")
    return ScipyFit(name)


@dataclass(frozen=True)
class ScipyFit(Family):
    name: str
    loc: float = 0.0
    scale: float = 1.0  # fixed only if the lower end depends on it, as for the Pareto

    @property
    def _distribution(self) -> Any:
        from scipy import stats

        return getattr(stats, self.name)

    @property
    def _start(self) -> float:
        """The standard member's lower end, if fixing parameters can keep it constant; or -∞."""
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

    If the density jumps at a fitted end, the score's mean is not 0. If the density only falls too
    steeply there, the third moment is infinite, and the outermost points dominate it.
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
        """Search a table of the distribution function that covers the range of the uniforms."""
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
        """Avoid creating a frozen SciPy distribution, which would take most of a fit's time."""
        from scipy import stats

        name, parameters = self.scipy_form()
        return _Frozen(getattr(stats, name), parameters)

    def _moment(self, order: int) -> float:
        with warnings.catch_warnings(action="ignore"):
            return float(self.frozen.stats(moments="m" if order == 1 else "v"))
