"""The textbook families with their usual parameters, and their maximum-likelihood fits.

A family with a closed-form fit also has closed-form true values, because the parametric bootstrap
needs a true value from every fit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from coverlab.core.arrays import Flags, Floats
from coverlab.core.options import Positive, Share
from coverlab.core.parts import Definition, mark, part
from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.kernels.moments import row_moments
from coverlab.kernels.variates import normal_quantiles
from coverlab.populations.base import Population, Univariate
from coverlab.populations.distribution import Distribution, scipy_parameters
from coverlab.populations.families import (
    COUNT_STEP,
    STEP,
    Family,
    Score,
    family,
    mean_score,
    normal_score,
)


@part
@dataclass(frozen=True, kw_only=True)
class Normal(Distribution):
    """The normal distribution with the given `mean` and standard deviation `sd`."""

    mean: float = 0.0
    sd: Positive = 1.0

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of(rng.normal(self.mean, self.sd, (count, n)))

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return "norm", {"loc": self.mean, "scale": self.sd}

    def true_mean(self) -> float:
        return float(self.mean)

    def true_variance(self) -> float:
        return float(self.sd * self.sd)

    def true_quantile(self, p: float) -> float:
        return float(self.mean + self.sd * ndtri(p))

    def true_trimmed_mean(self, trim: float) -> float:
        return float(self.mean)


@part
@dataclass(frozen=True, kw_only=True)
class Exponential(Distribution):
    """The exponential distribution with the given `mean`. Its skewness is 2."""

    mean: Positive = 1.0

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of(rng.exponential(self.mean, (count, n)))

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return "expon", {"scale": self.mean}

    def true_mean(self) -> float:
        return float(self.mean)

    def true_variance(self) -> float:
        return float(self.mean * self.mean)

    def true_quantile(self, p: float) -> float:
        return -self.mean * math.log1p(-p)

    def true_trimmed_mean(self, trim: float) -> float:
        area = trim * math.log(trim) - (1 - trim) * math.log1p(-trim)
        return self.mean * (1 + area / (1 - 2 * trim))


@part
@dataclass(frozen=True, kw_only=True)
class Uniform(Distribution):
    """The uniform distribution on the interval from `low` to `high`."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g}).")
        if math.isinf(self.high - self.low):
            raise ValueError(
                "high - low is beyond the largest floating-point number. Rescale both."
            )

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of(rng.uniform(self.low, self.high, (count, n)))

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return "uniform", {"loc": self.low, "scale": self.high - self.low}

    def true_mean(self) -> float:
        return self.true_quantile(0.5)

    def true_variance(self) -> float:
        return float(np.square(self.high - self.low) / 12)

    def true_quantile(self, p: float) -> float:
        return self.low + p * (self.high - self.low)

    def true_trimmed_mean(self, trim: float) -> float:
        return self.true_mean()

    def support(self) -> tuple[float, float]:
        return float(self.low), float(self.high)

    def is_regular_at(self, p: float) -> bool:
        return True


@part
@dataclass(frozen=True, kw_only=True)
class T(Distribution):
    """Student's t distribution with `df` degrees of freedom: symmetric, with heavy tails."""

    df: Positive

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of(rng.standard_t(self.df, (count, n)))

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return "t", {"df": self.df}


def t3() -> T:
    return T(df=3.0)


mark(t3, Definition("population", "t3", "Student's t with 3 degrees of freedom.", {}, t3))


@part
@dataclass(frozen=True, kw_only=True)
class Lognormal(Distribution):
    """The lognormal distribution, which is skewed to the right.

    Its logarithm is normal with mean `mu` and standard deviation `sigma`.
    """

    mu: float = 0.0
    sigma: Positive = 1.0

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of(rng.lognormal(self.mu, self.sigma, (count, n)))

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return "lognorm", {"s": self.sigma, "scale": float(np.exp(self.mu))}

    def true_mean(self) -> float:
        return float(np.exp(self.mu + self.sigma**2 / 2))

    def true_quantile(self, p: float) -> float:
        return float(np.exp(self.mu + self.sigma * ndtri(p)))

    def true_trimmed_mean(self, trim: float) -> float:
        z = ndtri(trim)
        kept = ndtr(-z - self.sigma) - ndtr(z - self.sigma)
        return float(self.true_mean() * kept / (1 - 2 * trim))

    def true_variance(self) -> float:
        return float(np.expm1(self.sigma**2) * np.exp(2 * self.mu + self.sigma**2))


@part
@dataclass(frozen=True, kw_only=True)
class Bernoulli(Distribution):
    """The Bernoulli distribution: 1 with probability `p`, and 0 otherwise."""

    p: Share = 0.5

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of((rng.random((count, n)) < self.p).astype(float))

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return "bernoulli", {"p": self.p}

    def true_mean(self) -> float:
        return float(self.p)

    def true_variance(self) -> float:
        return self.p * (1 - self.p)

    def true_quantile(self, p: float) -> float:
        return float(p + self.p > 1 + 1e-15)

    def true_trimmed_mean(self, trim: float) -> float:
        return min(max((self.p - trim) / (1 - 2 * trim), 0.0), 1.0)

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0


def _valid_fits(valid: Flags, *parameters: Floats) -> Floats:
    """Stack the parameters in columns, with NaN for the samples that have no valid fit."""
    return np.where(valid[:, None], np.stack(parameters, axis=1), np.nan)


@family("normal")
class NormalFit(Family):
    def fit(self, values: Floats) -> Floats:
        mean, variance, _ = row_moments(values)
        return np.stack([mean, np.sqrt(variance)], axis=1)

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        values = normal_quantiles(uniforms)
        values *= fits[:, 1, None, None]
        values += fits[:, 0, None, None]
        return values

    def member(self, fit: Floats) -> Population:
        return Normal(mean=fit[0], sd=fit[1])

    def score(self, fits: Floats) -> Score:
        return normal_score(fits)


@family("lognormal")
class LognormalFit(NormalFit):
    lower_end = 0.0

    def fit(self, values: Floats) -> Floats:
        return super().fit(np.log(np.where(values > 0, values, np.nan)))

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        return np.exp(super().draw(fits, uniforms))

    def member(self, fit: Floats) -> Population:
        return Lognormal(mu=fit[0], sigma=fit[1])


@family("exponential")
class ExponentialFit(Family):
    lower_end = 0.0

    def fit(self, values: Floats) -> Floats:
        return _valid_fits(values.min(axis=1) >= 0, values.mean(axis=1))

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        values = np.log(uniforms)
        values *= -fits[:, :, None]
        return values

    def member(self, fit: Floats) -> Population:
        return Exponential(mean=fit[0])

    def score(self, fits: Floats) -> Score:
        mean = fits[:, 0]
        return mean_score(STEP * fits, mean * mean, 2 * mean * mean * mean)


@family("uniform")
@dataclass(frozen=True)
class UniformFit(Family):
    has_upper_end = True

    low: float = 0.0

    @property
    def lower_end(self) -> float:
        return self.low

    def anchored(self, low: float | None, own: Population | None) -> Family:
        known = float(scipy_parameters(own).get("loc", 0.0))
        return replace(self, low=known if low is None else low)

    def fit(self, values: Floats) -> Floats:
        high = values.max(axis=1)
        return _valid_fits((values.min(axis=1) >= self.low) & (high > self.low), high)

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        return self.low + uniforms * (fits[:, :, None] - self.low)

    def member(self, fit: Floats) -> Population:
        return Uniform(low=self.low, high=fit[0])

    def score(self, fits: Floats) -> None:
        """The likelihood is discontinuous at its maximum, so there is no score."""


@family("bernoulli")
class BernoulliFit(Family):
    has_upper_end = True
    lower_end = 0.0

    def check(self, population: Univariate, name: str) -> None:
        if not set(population.support()) <= {0, 1} or population.true_quantile(0.5) % 1:
            raise NotApplicableError(f"{name} fits only zeros and ones")

    def fit(self, values: Floats) -> Floats:
        return _valid_fits(((values == 0) | (values == 1)).all(axis=1), values.mean(axis=1))

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        p = fits[:, :, None]
        return np.asarray((uniforms < p) + 0 * p)  # NaN where there is no fit

    def member(self, fit: Floats) -> Population:
        return Bernoulli(p=fit[0])

    def score(self, fits: Floats) -> Score:
        p = fits[:, 0]
        return mean_score(COUNT_STEP * fits * (1 - fits), p * (1 - p), p * (1 - p) * (1 - 2 * p))
