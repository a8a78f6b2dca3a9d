"""Effect sizes that are smooth functions of means: Cohen's d, the odds ratio, mediation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from coverlab.core.arrays import Flags, Floats
from coverlab.core.parts import part
from coverlab.core.samples import AnyResamples, Indexed, Replicates, Resamples, Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.columns import RowEstimand, covariances, gradient_in_products, products_of
from coverlab.estimands.design import column_names, positions_of
from coverlab.estimands.differences import MeanDifference, TwoGroups, each_group, group_truths
from coverlab.estimands.expansion import Means, SmoothForm
from coverlab.estimands.moments import Mean, Variance
from coverlab.estimands.smooth import SmoothEstimand
from coverlab.kernels.sums import CANCELLED
from coverlab.populations.base import Population
from coverlab.populations.composite import Groups
from coverlab.populations.rows import Mediation


@dataclass(frozen=True)
class _StandardisedForm(SmoothForm):
    """Each group's terms are its deviations from its mean, and their squares."""

    difference: Floats  # of the two sample means, as a column
    weights: tuple[float, ...]  # of the variances with divisor n

    def _variance(self, means: Means) -> Floats:
        pooled = sum(w * (x[:, 1] - x[:, 0] ** 2) for w, x in zip(self.weights, means, strict=True))
        squares = sum(w * x[:, 1] for w, x in zip(self.weights, means, strict=True))
        return np.where(pooled > CANCELLED * squares, pooled, np.nan)

    def value(self, means: Means) -> Floats:
        difference = self.difference + (means[0][:, 0] - means[1][:, 0])
        return np.asarray(difference / np.sqrt(self._variance(means)))

    def gradient(self, means: Means) -> Means:
        variance = self._variance(means)
        in_difference, in_variance = 1 / np.sqrt(variance), -self.value(means) / (2 * variance)
        return [
            np.stack(
                [sign * in_difference - 2 * w * x[:, 0] * in_variance, w * in_variance], axis=1
            )
            for sign, w, x in zip((1, -1), self.weights, means, strict=True)
        ]


@part
@dataclass(frozen=True, kw_only=True)
class CohensD(TwoGroups, SmoothEstimand):
    """Cohen's d: the difference of two groups' means, divided by their pooled standard deviation.

    The pooled variance has divisor n₁ + n₂ - 2. For the true value, the population variances are
    weighted in proportion to the group sizes.
    """

    undefined_when = "neither group varies"

    def rate(self, population: Population) -> float:
        return min(map(Variance().rate, population.members))

    def truth(self, population: Population) -> float | None:
        means, variances = (group_truths(each, population) for each in (Mean(), Variance()))
        if means is None or variances is None or not isinstance(population, Groups):
            return None
        pooled = np.average(variances, weights=[1, population.ratio])
        return float((means[0] - means[1]) / np.sqrt(pooled)) if pooled < math.inf else math.nan

    def form(self, samples: Samples) -> SmoothForm:
        return self.form_at(samples, samples.sizes)

    def form_at(self, samples: Samples, sizes: Sequence[int]) -> SmoothForm:
        tables, df = (products_of(x[:, :, None]) for x in samples.groups), sum(sizes) - 2
        weights = tuple(size / df if df > 0 else math.nan for size in sizes)
        return _StandardisedForm(
            tuple(tables), MeanDifference().estimate(samples)[:, None], weights
        )

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        """The form is valid only for resamples of the full size."""
        sizes = isinstance(resamples, Indexed) and tuple(x.shape[2] for x in resamples.indices)
        return super().kernel(resamples, with_errors) if sizes == resamples.source.sizes else None

    def jackknife(self, samples: Samples) -> Floats:
        groups, sizes = each_group(samples), samples.sizes
        squares = [n * Variance().estimate(x)[:, None] for x, n in zip(groups, sizes, strict=True)]
        pooled = [
            (n - 1) * Variance().jackknife(x) + other
            for x, n, other in zip(groups, sizes, squares[::-1], strict=True)
        ]
        sds = np.sqrt(np.concatenate(pooled, axis=1) / (sum(sizes) - 3))
        return np.asarray(MeanDifference().jackknife(samples) / np.where(sds > 0, sds, np.nan))


def are_binary(samples: Samples) -> Flags:
    """Return which samples contain only zeros and ones."""
    return np.asarray(np.all([((x == 0) | (x == 1)).all(axis=1) for x in samples.groups], axis=0))


class _OddsForm(SmoothForm):
    """Each group's terms count its ones, and its zeros."""

    def value(self, means: Means) -> Floats:
        first, second = means
        return first[:, 0] * second[:, 1] / (first[:, 1] * second[:, 0])

    def gradient(self, means: Means) -> Means:
        signed = self.value(means)[:, None] * np.array([[1], [-1]])
        return [signed / means[0], -signed / means[1]]


@part
@dataclass(frozen=True, kw_only=True)
class OddsRatio(TwoGroups, SmoothEstimand):
    """The odds of a 1 in the first group, divided by the odds of a 1 in the second.

    If a count in the 2 × 2 table is 0, a sample has no estimate and counts as a failure, but a
    resample has the value 0 or ∞.
    """

    valid_range = 0.0, math.inf
    relation = "relative to"
    undefined_when = "a group has no zeros, or no ones (mean_difference is still defined then)"

    def check(self, population: Population, n: int) -> None:
        super().check(population, n)
        if not all(each.may_be_binary for each in population.members):
            raise NotApplicableError("it needs zeros and ones")

    def truth(self, population: Population) -> float | None:
        p = group_truths(Mean(), population)
        return None if p is None else float(p[0] * (1 - p[1]) / ((1 - p[0]) * p[1]))

    def form(self, samples: Samples) -> SmoothForm:
        known = np.where(are_binary(samples), 1, np.nan)[:, None, None]
        return _OddsForm(tuple(known * np.stack([x, 1 - x], axis=2) for x in samples.groups))

    def estimate(self, samples: Samples) -> Floats:
        ratios = super().estimate(samples)
        return np.where((ratios > 0) & (ratios < np.inf), ratios, np.nan)

    def written(self, resamples: Resamples, with_errors: bool = False) -> Replicates:
        values = super().estimate(resamples.as_samples()).reshape(resamples.shape)
        return Replicates(values, super().written(resamples, with_errors).errors)

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if (replicates := super().kernel(resamples, with_errors)) is None:
            return None
        values, errors = replicates
        values[np.isnan(self.estimate(resamples.source))] = np.nan
        if errors is not None:  # make the pivot extreme for a zero count, like the value
            errors[(values == 0) | (values == np.inf)] = 0.0
        return replicates

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        return super().weighted(samples, weights) + 0 * self.estimate(samples)[:, None]


def _paths(matrices: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a, b, and the variance of m given x, from (samples, 3, 3, ...) covariances."""
    (xx, xm, xy), (_, mm, my), _ = np.moveaxis(matrices, 0, 2)
    a = xm / xx
    left = mm - a * xm
    return a, (my - a * xy) / left, left


class _MediationForm(SmoothForm):
    def value(self, means: Means) -> Floats:
        matrices = covariances(means[0], 3)
        a, b, left = _paths(matrices)
        x, m = (matrices[:, j, j] + means[0][:, j] ** 2 for j in range(2))
        return np.where((matrices[:, 0, 0] > CANCELLED * x) & (left > CANCELLED * m), a * b, np.nan)

    def gradient(self, means: Means) -> Means:
        """A path's derivative comes from the covariance of its predictor's residual and noise."""
        matrices = covariances(means[0], 3)
        (a, b, left), xx = _paths(matrices), matrices[:, 0, 0]
        zero, one = np.zeros_like(a), np.ones_like(a)
        of_m, of_y = [-a, one, zero], [a * b - matrices[:, 0, 2] / xx, -b, one]
        x, m, y = (np.stack(each, axis=1) for each in ([b / xx, zero, zero], of_m, of_y))
        slopes = (x + y * (a / left)[:, None])[:, :, None] * m[:, None]
        return [gradient_in_products(means[0], slopes)]


@part
@dataclass(frozen=True, kw_only=True)
class IndirectEffect(RowEstimand, SmoothEstimand):
    """The indirect effect ab of X on Y through a mediator M.

    a is the slope of M on X, and b is the coefficient of M in the regression of Y on X and M.
    `columns` lists X, M and Y, in this order.
    """

    finite_moment: ClassVar[int] = 2
    undefined_when = "X is constant, or M is a linear function of X"

    def check_size(self, width: int, n: int) -> None:
        if width != 3:
            raise NotApplicableError(f"it needs three variables, X, M and Y, not {width}")
        if n < 4:
            raise NotApplicableError("it needs at least 4 rows")

    def described(self, example: Samples) -> str:
        x, m, y = (column_names(example)[i - 1] for i in positions_of(self.columns, example))
        return f"indirect effect of {x} on {y} through {m}"

    def truth(self, population: Population) -> float | None:
        if isinstance(population, Mediation) and self.columns in (None, (1, 2, 3)):
            return population.a * population.b
        return self.of_covariance(population, lambda x: np.prod(_paths(x[None])[:2]))

    def form(self, samples: Samples) -> SmoothForm:
        return _MediationForm((products_of(self.rows(samples)),))
