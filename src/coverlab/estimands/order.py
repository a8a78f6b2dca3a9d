"""Estimands built from order statistics."""

import functools
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats, deviations, mean_of, whole_part
from coverlab.core.options import Share
from coverlab.core.parts import part
from coverlab.core.samples import AnyResamples, Indexed, Replicates, Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import COMPILED_SECONDS, UnivariateEstimand
from coverlab.estimands.moments import Mean
from coverlab.kernels.order import (
    resampled_order_statistics,
    resampled_trimmed_means,
    weighted_quantiles,
    weighted_trimmed_means,
)
from coverlab.populations.base import Population, Univariate

Definition = Literal[
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "linear",
    "median_unbiased",
    "normal_unbiased",
    "lower",
    "higher",
    "midpoint",
    "nearest",
]

_SPARSE = 16  # resamples are sparse if n exceeds this multiple of their size


class OrderEstimand(UnivariateEstimand):
    """A quantile that lies between two neighbouring order statistics."""

    seconds_per_number = COMPILED_SECONDS

    @property
    @abstractmethod
    def share(self) -> float: ...

    def exact_place(self, n: int) -> float:
        return self.share * (n - 1)

    def position(self, n: int) -> tuple[int, float]:
        """Return the index (from 0) of the lower order statistic, and the weight of the next."""
        exact = self.exact_place(n)
        place = int(whole_part(exact))
        return place, exact - place if exact - place > 1e-9 else 0.0

    def of_distribution(self, population: Univariate) -> float:
        return population.true_quantile(self.share)

    def rate(self, population: Population) -> float:
        if not population.is_regular_at(self.share):
            raise NotApplicableError(
                f"{population.name} has no positive, finite density at its {self.name}, and the "
                "usual convergence rate does not hold"
            )
        return 0.5 if self.share < 1 else 1.0

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        order = np.argsort(samples.values, axis=1, kind="stable")
        return weighted_quantiles(samples.values, order, weights, self.share)

    def estimate(self, samples: Samples) -> Floats:
        place, weight = self.position(*samples.sizes)
        ordered = np.sort(samples.values, axis=1)
        return _between(ordered[:, place], ordered[:, place + (weight > 0)], weight)

    def jackknife(self, samples: Samples) -> Floats:
        place, weight = self.position(samples.sizes[0] - 1)
        values, ordered = samples.values, np.sort(samples.values, axis=1)

        def without_each(k: int) -> Floats:
            """If a value at or below index k is left out, the next value takes index k."""
            return np.where(values <= ordered[:, [k]], ordered[:, [k + 1]], ordered[:, [k]])

        return _between(without_each(place), without_each(place + (weight > 0)), weight)

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if not isinstance(resamples, Indexed) or _is_sparse(resamples):
            return None
        (indices,) = resamples.indices
        place, weight = self.position(indices.shape[2])
        places = [place, place + 1] if weight else [place]
        ends = resampled_order_statistics(resamples.source.values, indices, places)
        return Replicates(_between(ends[0], ends[-1], weight))


@functools.lru_cache(maxsize=256)
def _place_by(definition: Definition, p: float, n: int) -> float:
    return float(np.quantile(np.arange(n), p, method=definition))


def _is_sparse(resamples: Indexed) -> bool:
    """Whether sorting a resample's few values is faster than counting over all the ranks."""
    return bool(resamples.source.sizes[0] > _SPARSE * resamples.indices[0].shape[2])


def _between(low: Floats, high: Floats, weight: float) -> Floats:
    return low + weight * (high - low)


@part
@dataclass(frozen=True, kw_only=True)
class Median(OrderEstimand):
    """The median."""

    share = 0.5


@part
@dataclass(frozen=True, kw_only=True)
class Quantile(OrderEstimand):
    """The `p`-quantile.

    `definition` chooses the sample quantile, as `method` does in `numpy.quantile`.
    """

    p: Share
    definition: Definition = "linear"

    def exact_place(self, n: int) -> float:
        is_usual = self.definition == "linear"
        return super().exact_place(n) if is_usual else _place_by(self.definition, self.p, n)

    @property
    def share(self) -> float:
        return self.p


@part
@dataclass(frozen=True, kw_only=True)
class Maximum(OrderEstimand):
    """The upper end of the population's support, estimated by the sample maximum."""

    share = 1.0

    def of_distribution(self, population: Univariate) -> float:
        return population.support()[1]


@part
@dataclass(frozen=True, kw_only=True)
class TrimmedMean(UnivariateEstimand):
    """The mean after the fraction `trim` is removed from each tail.

    The estimator removes floor(n × `trim`) values from each end of the sorted sample.
    """

    seconds_per_number = COMPILED_SECONDS

    trim: Annotated[float, Field(ge=0, lt=0.5)] = 0.1

    def cut(self, n: int) -> int:
        """Return how many values are dropped from each end."""
        return min(int(whole_part(self.trim * n)), (n - 1) // 2)

    def of_distribution(self, population: Univariate) -> float:
        return population.true_trimmed_mean(self.trim) if self.trim else population.true_mean()

    def rate(self, population: Population) -> float:
        return 0.5 if self.trim else Mean().rate(population)

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        (n,), order = samples.sizes, np.argsort(samples.values, axis=1, kind="stable")
        return weighted_trimmed_means(samples.values, order, weights, self.cut(n) / n)

    def influence(self, samples: Samples) -> Floats:
        (n,) = samples.sizes
        cut, ordered = self.cut(n), np.sort(samples.values, axis=1)
        winsorised = np.clip(samples.values, ordered[:, [cut]], ordered[:, [n - 1 - cut]])
        return deviations(winsorised) / (n - 2 * cut)

    def estimate(self, samples: Samples) -> Floats:
        (n,) = samples.sizes
        cut = self.cut(n)
        return mean_of(np.sort(samples.values, axis=1)[:, cut : n - cut])

    def se(self, samples: Samples) -> Floats:
        """The influence function is the winsorised value divided by the fraction that is kept."""
        (n,) = samples.sizes
        cut, ordered = self.cut(n), np.sort(samples.values, axis=1)
        winsorised = np.clip(ordered, ordered[:, [cut]], ordered[:, [n - 1 - cut]])
        return self._error(np.sum(deviations(winsorised) ** 2, axis=1), n)

    def _error(self, squares: Floats, n: int) -> Floats:
        return np.asarray(np.sqrt(squares / (n - 1) * n) / (n - 2 * self.cut(n)))

    def jackknife(self, samples: Samples) -> Floats:
        (n,) = samples.sizes
        cut = self.cut(n - 1)
        window = np.sort(samples.values, axis=1)[:, cut : n - cut]  # one more than is kept
        dropped = np.clip(samples.values, window[:, :1], window[:, -1:])
        mean = mean_of(window)[:, None]
        return np.asarray(mean - (dropped - mean) / (window.shape[1] - 1))

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if not isinstance(resamples, Indexed) or _is_sparse(resamples):
            return None
        (indices,) = resamples.indices
        values, n = resamples.source.values, indices.shape[2]
        means, squares = resampled_trimmed_means(values, indices, self.cut(n), with_errors)
        return Replicates(means, self._error(squares, n) if with_errors else None)
