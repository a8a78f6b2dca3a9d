"""Differences between two groups: the first minus the second."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.options import Share
from coverlab.core.parts import part
from coverlab.core.samples import AnyResamples, Indexed, Materialised, Replicates, Samples, Shape
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import COMPILED_SECONDS, Estimand, ScalarEstimand
from coverlab.estimands.estimator import replicates_of
from coverlab.estimands.expansion import Expansion
from coverlab.estimands.linear import LinearFit
from coverlab.estimands.moments import Mean
from coverlab.estimands.order import Median, OrderEstimand, Quantile
from coverlab.populations.base import Population


def check_two_groups(population: Population) -> None:
    groups = population.example().groups
    if len(groups) != 2:
        raise NotApplicableError(f"it needs two groups, not {len(groups)}")
    if any(group.ndim != 2 for group in groups):
        raise NotApplicableError("it needs a single variable in each group")


def group_truths(estimand: Estimand, population: Population) -> Floats | None:
    """Return an estimand's exact value in each group, if both are known."""
    if len(population.members) < 2:
        return None
    truths = [estimand.truth(each) for each in population.members]
    return None if None in truths else np.array(truths, float)


def each_group(samples: Samples) -> list[Samples]:
    return [samples.with_groups((group,)) for group in samples.groups]


class TwoGroups(ScalarEstimand):
    shapes: ClassVar[tuple[Shape, ...]] = (Shape.GROUPS,)
    relation = "minus"

    def check(self, population: Population, n: int) -> None:
        check_two_groups(population)


class GroupDifference(TwoGroups):
    seconds_per_number = COMPILED_SECONDS

    @property
    @abstractmethod
    def within(self) -> Mean | OrderEstimand:
        """The estimand within each group."""

    def rate(self, population: Population) -> float:
        return min(map(self.within.rate, population.members))

    def truth(self, population: Population) -> float | None:
        truths = group_truths(self.within, population)
        return None if truths is None else float(truths[0] - truths[1])

    def estimate(self, samples: Samples) -> Floats:
        first, second = map(self.within.estimate, each_group(samples))
        return first - second

    def jackknife(self, samples: Samples) -> Floats:
        first, second = (self.within.estimate(each)[:, None] for each in each_group(samples))
        of_first, of_second = map(self.within.jackknife, each_group(samples))
        return np.concatenate([of_first - second, first - of_second], axis=1)

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        by_group = map(np.ascontiguousarray, samples.by_group(weights))
        first, second = map(self.within.weighted, each_group(samples), by_group)
        return first - second

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        sources = each_group(resamples.source)
        if isinstance(resamples, Indexed):
            indexed = map(Indexed, sources, zip(resamples.indices))
            first, second = (replicates_of(self.within, each) for each in indexed)
        elif isinstance(resamples, Materialised):
            written = map(Materialised, sources, each_group(resamples.samples))
            first, second = (replicates_of(self.within, each) for each in written)
        else:
            return None
        if first.errors is None or second.errors is None:
            return Replicates(first.values - second.values)
        return Replicates(first.values - second.values, _combined(first.errors, second.errors))


def _combined(first: Floats, second: Floats) -> Floats:
    return np.sqrt(first * first + second * second)


@part
@dataclass(frozen=True, kw_only=True)
class MeanDifference(GroupDifference):
    """The mean of the first group minus the mean of the second."""

    within = Mean()

    def se(self, samples: Samples) -> Floats:
        return _combined(*map(self.within.se, each_group(samples)))

    def jackknife_factor(self, n: int) -> float:
        return 1.0

    def influence(self, samples: Samples) -> Floats:
        return self.expansion(samples).effects

    def linear_fit(self, samples: Samples) -> LinearFit:
        response = np.concatenate(samples.groups, axis=1)
        in_first = np.broadcast_to(np.arange(response.shape[1]) < samples.sizes[0], response.shape)
        return LinearFit.of(([in_first.astype(float)], [0.0, 1.0]), response)

    def expansion(self, samples: Samples) -> Expansion:
        first, second = map(self.within.expansion, each_group(samples))
        zeros = np.zeros(len(samples))
        return Expansion(np.concatenate([first.effects, -second.effects], axis=1), zeros, zeros)


@part
@dataclass(frozen=True, kw_only=True)
class MedianDifference(GroupDifference):
    """The median of the first group minus the median of the second."""

    within = Median()


@part
@dataclass(frozen=True, kw_only=True)
class QuantileDifference(GroupDifference):
    """The `p`-quantile of the first group minus the `p`-quantile of the second."""

    p: Share

    @property
    def within(self) -> Quantile:
        return Quantile(p=self.p)
