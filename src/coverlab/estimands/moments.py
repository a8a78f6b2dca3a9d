"""The mean, the variance, and smooth functions of them."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats, deviations, mean_of
from coverlab.core.parts import part
from coverlab.core.samples import AnyResamples, Deferred, Indexed, Replicates, Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import COMPILED_SECONDS, UnivariateEstimand
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.expansion import Expansion, Means, SmoothForm, sigma_of
from coverlab.estimands.linear import LinearFit
from coverlab.kernels.jackknife import root_errors
from coverlab.kernels.moments import resampled_means, resampled_variances, row_moments
from coverlab.kernels.sums import product_tables, variances_of, weighted_sums
from coverlab.kernels.undrawn import Undrawn
from coverlab.populations.base import Population, Univariate

Ddof = Annotated[int, Field(ge=0, le=1)]


@dataclass(frozen=True)
class _MomentForm(SmoothForm):
    """The terms are the deviations from `centres`, and their squares."""

    g: "OfMoment"
    centres: Floats
    inflation: float  # of the variance with divisor n

    def value(self, means: Means) -> Floats:
        if self.g.is_spread:
            return self.g.forward(variances_of(np.ascontiguousarray(means[0]), self.inflation))
        return self.g.forward(self.centres[:, None] + means[0][:, 0])

    def gradient(self, means: Means) -> Means:
        shift = means[0][:, 0]
        slope = self.g.derivatives(self.value(means))[0] * np.ones_like(shift)
        slopes = [-2 * shift * slope, slope] if self.g.is_spread else [slope, 0 * slope]
        return [np.stack(slopes, axis=1) * self.inflation]


class OfMoment(UnivariateEstimand):
    """A smooth, increasing function g of the mean or the variance. By default g is the identity."""

    seconds_per_number = COMPILED_SECONDS
    is_moment = True
    is_spread: ClassVar[bool] = False  # whether the moment is the variance
    ddof = 0

    def forward(self, moments: Floats) -> Floats:
        return moments

    def inverse(self, values: Floats) -> Floats:
        """Invert `forward`. Outside its range, the inverse is extended monotonically."""
        return values

    def error(self, values: Floats, errors: Floats) -> Floats:
        """Return the standard errors of these values of g, given those of the moment."""
        return errors

    def derivatives(self, values: Floats) -> tuple[Floats | float, Floats | float]:
        """Return g' and g'' where g has these values."""
        return 1.0, 0.0

    @abstractmethod
    def expansion(self, samples: Samples) -> Expansion: ...

    def influence(self, samples: Samples) -> Floats:
        return self.expansion(samples).effects

    @property
    def form(self) -> Callable[[Samples], SmoothForm] | None:  # type: ignore[override]
        """None with `ddof`, since the estimate then depends on the number of rows too."""
        return None if self.ddof else lambda samples: self.form_at(samples, samples.sizes)

    def form_at(self, samples: Samples, sizes: Sequence[int]) -> SmoothForm:
        tables = (product_tables(samples.values[:, :, None], 2),)
        return _MomentForm(tables, self, mean_of(samples.values), self._inflation(*sizes))

    def _inflation(self, n: int) -> float:
        return n / (n - self.ddof) if n > self.ddof else math.nan


def as_moment(estimator: Estimator) -> OfMoment | None:
    return estimator if isinstance(estimator, OfMoment) else None


@part
@dataclass(frozen=True, kw_only=True)
class Mean(OfMoment):
    """The mean."""

    target = "mean"

    def of_distribution(self, population: Univariate) -> float:
        return population.true_mean()

    def rate(self, population: Population) -> float:
        if not population.has_moment(2):
            raise NotApplicableError(
                f"{population.name} has no variance, and the convergence rate 1/2 does not hold"
            )
        return 0.5

    def estimate(self, samples: Samples) -> Floats:
        return mean_of(samples.values)

    def se(self, samples: Samples) -> Floats:
        (n,) = samples.sizes
        return np.asarray(np.sqrt(np.mean(deviations(samples.values) ** 2, axis=1) / (n - 1)))

    def linear_fit(self, samples: Samples) -> LinearFit:
        return LinearFit.of(([], [1.0]), samples.values)

    def jackknife_factor(self, n: int) -> float:
        return 1.0

    def jackknife(self, samples: Samples) -> Floats:
        (n,) = samples.sizes
        return self.estimate(samples)[:, None] - deviations(samples.values) / (n - 1)

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        shift = weighted_sums(deviations(samples.values)[:, :, None], weights)[:, 0]
        return np.asarray(self.estimate(samples)[:, None] + shift)

    def expansion(self, samples: Samples) -> Expansion:
        zeros = np.zeros(len(samples))
        return Expansion(deviations(samples.values) / samples.sizes[0], zeros, zeros)

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates:
        if isinstance(resamples, Indexed | Deferred):
            return Replicates(*resampled_means(resamples.source.values, resamples.indices[0]))
        values = resamples.as_samples().values
        means, variances, _ = (each.reshape(resamples.shape) for each in row_moments(values))
        return Replicates(means, np.sqrt(variances / (values.shape[1] - 1)))


@part
@dataclass(frozen=True, kw_only=True)
class Variance(OfMoment):
    """The variance, estimated with divisor n - `ddof`."""

    is_spread = True
    valid_range = 0.0, math.inf

    ddof: Ddof = 0

    def of_distribution(self, population: Univariate) -> float:
        return population.true_variance()

    def rate(self, population: Population) -> float:
        if not isinstance(population, Univariate):
            return 0.5
        if not population.has_moment(4):
            name = population.name
            raise NotApplicableError(
                f"{name} has no fourth moment, and the convergence rate 1/2 does not hold"
            )
        low, high = population.support()
        if math.isclose(math.sqrt(population.true_variance()), (high - low) / 2):
            raise NotApplicableError(
                "the convergence rate 1/2 does not hold for two equally likely values"
            )
        return 0.5

    def estimate(self, samples: Samples) -> Floats:
        squares = deviations(samples.values) ** 2
        return np.asarray(squares.mean(axis=1) * self._inflation(*samples.sizes))

    def se(self, samples: Samples) -> Floats:
        (n,) = samples.sizes
        spread = np.mean(deviations(deviations(samples.values) ** 2) ** 2, axis=1)
        return np.asarray(np.sqrt(spread / n) * self._inflation(n))

    def jackknife_factor(self, n: int) -> float:
        return math.sqrt(n / (n - 1)) ** 3 * self._inflation(n - 1) / self._inflation(n)

    def jackknife(self, samples: Samples) -> Floats:
        (n,) = samples.sizes
        squares = deviations(samples.values) ** 2
        left = squares.sum(axis=1, keepdims=True) - squares * n / (n - 1)
        # Leaving out the farthest value can cause cancellation, so compute that case directly.
        rows, farthest = np.arange(len(samples)), squares.argmax(axis=1)
        others = samples.values[np.arange(n) != farthest[:, None]].reshape(-1, n - 1)
        left[rows, farthest] = np.sum(deviations(others) ** 2, axis=1)
        return np.asarray(np.maximum(left, 0) / (n - 1) * self._inflation(n - 1))

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        means = weighted_sums(product_tables(samples.values[:, :, None], 2), weights)
        return np.asarray((means[:, 1] - means[:, 0] ** 2) * self._inflation(*samples.sizes))

    def expansion(self, samples: Samples) -> Expansion:
        (n,) = samples.sizes
        centred = deviations(samples.values)
        effects = deviations(centred**2) / n
        sigma = sigma_of(effects)
        mean_shift = np.sum(effects * centred, axis=1) / (n * sigma)  # along the direction
        plug_in = Expansion(effects, -np.mean(centred**2, axis=1) / n, -(mean_shift**2) / sigma)
        return plug_in.mapped(self._inflation(n), 0.0)

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates:
        if isinstance(resamples, Indexed | Deferred):
            (draws,) = resamples.indices
            n = draws.n if isinstance(draws, Undrawn) else draws.shape[2]
            variances, errors = resampled_variances(resamples.source.values, draws)
        else:
            values = resamples.as_samples().values
            _, variances, spreads = (each.reshape(resamples.shape) for each in row_moments(values))
            n = values.shape[1]
            errors = np.sqrt(spreads / n)
        if self.ddof:
            variances *= self._inflation(n)
            errors *= self._inflation(n)
        return Replicates(variances, errors)


class FunctionOfMoment(OfMoment):
    """Everything is derived from the moment by the delta method."""

    @property
    @abstractmethod
    def moment(self) -> Mean | Variance: ...

    def rate(self, population: Population) -> float:
        return self.moment.rate(population)

    def estimate(self, samples: Samples) -> Floats:
        return self.forward(self.moment.estimate(samples))

    def se(self, samples: Samples) -> Floats:
        return self.error(self.estimate(samples), self.moment.se(samples))

    def jackknife(self, samples: Samples) -> Floats:
        return self.forward(self.moment.jackknife(samples))

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        return self.forward(self.moment.weighted(samples, weights))

    def expansion(self, samples: Samples) -> Expansion:
        return self.moment.expansion(samples).mapped(*self.derivatives(self.estimate(samples)))

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates:
        moments, errors = self.moment.kernel(resamples)
        assert errors is not None
        values = self.forward(moments)
        return Replicates(values, self.error(values, errors))


@part
@dataclass(frozen=True, kw_only=True)
class ExpMean(FunctionOfMoment):
    """The exponential of the mean."""

    valid_range = 0.0, math.inf
    moment = Mean()

    def of_distribution(self, population: Univariate) -> float:
        return float(np.exp(population.true_mean())) or math.nan  # not 0 from underflow

    def forward(self, moments: Floats) -> Floats:
        return np.exp(moments)

    def inverse(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 0))

    def error(self, values: Floats, errors: Floats) -> Floats:
        return values * errors

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        return values, values


@part
@dataclass(frozen=True, kw_only=True)
class Sd(FunctionOfMoment):
    """The standard deviation, estimated with divisor n - `ddof`."""

    is_spread = True
    valid_range = 0.0, math.inf

    ddof: Ddof = 0

    @property
    def moment(self) -> Variance:
        return Variance(ddof=self.ddof)

    def of_distribution(self, population: Univariate) -> float:
        return float(np.sqrt(population.true_variance()))

    def forward(self, moments: Floats) -> Floats:
        return np.sqrt(moments)

    def inverse(self, values: Floats) -> Floats:
        return values * np.abs(values)

    def jackknife_errors(self, resamples: Indexed) -> Floats:
        (indices,), centred = resamples.indices, deviations(resamples.source.values)
        left = indices.shape[2] - 1
        return root_errors(centred, indices) * math.sqrt(self._inflation(left) / left)

    def error(self, values: Floats, errors: Floats) -> Floats:
        return errors / np.where(values > 0, 2 * values, 1)

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        sd = np.where(values > 0, values, 1)  # a constant sample has no effects to scale
        return 1 / (2 * sd), -1 / (4 * sd**3)
