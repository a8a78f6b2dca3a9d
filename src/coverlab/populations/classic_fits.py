"""The textbook families' maximum-likelihood fits, which have closed forms."""

from dataclasses import dataclass, replace

import numpy as np

from coverlab.core.arrays import Flags, Floats
from coverlab.errors import NotApplicableError
from coverlab.kernels.moments import row_moments
from coverlab.kernels.variates import normal_quantiles
from coverlab.populations.base import Population, Univariate
from coverlab.populations.classic import Bernoulli, Exponential, Lognormal, Normal, Uniform
from coverlab.populations.distribution import scipy_parameters
from coverlab.populations.families import (
    COUNT_STEP,
    STEP,
    Family,
    Score,
    family,
    mean_score,
    normal_score,
)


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
        """The likelihood jumps at the fit, so it has no derivative there."""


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
