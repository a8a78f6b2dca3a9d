"""Estimands of pairs: the mean difference, the correlation, and the ratio of two means."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import part
from coverlab.core.samples import Samples, Shape
from coverlab.errors import NotApplicableError
from coverlab.estimands.columns import (
    RowEstimand,
    check_distinct,
    checked_width,
    needs_pair,
    numeric_positions,
    products_of,
)
from coverlab.estimands.design import ColumnList, Selector
from coverlab.estimands.differences import check_two_groups, group_truths
from coverlab.estimands.expansion import Means, SmoothForm
from coverlab.estimands.moments import Mean
from coverlab.estimands.smooth import SmoothEstimand
from coverlab.kernels.sums import correlations
from coverlab.populations.base import Population

_ZERO = 1e-13  # a mean this small relative to the mean absolute value is treated as 0


@part
@dataclass(frozen=True, kw_only=True)
class PairedDifference(Mean):
    """The mean of the paired differences: the first variable minus the second.

    `columns` lists the two variables. Every method for a mean applies.
    """

    shapes = (Shape.ROWS,)

    column: None = field(default=None, init=False, kw_only=False)
    columns: ColumnList | None = None

    def __post_init__(self) -> None:
        check_distinct(self.columns)

    def selection(self, example: Samples) -> Selector | None:
        if example.shape is not Shape.ROWS:
            return None
        positions = numeric_positions(self.columns, example)
        needs_pair(checked_width(positions))
        return Selector(positions, is_difference=True)


class _CorrelationForm(SmoothForm):
    def value(self, means: Means) -> Floats:
        return correlations(means[0])

    def gradient(self, means: Means) -> Means:
        x, y, xx, _, yy = means[0].transpose(1, 0, 2)
        r, of_x, of_y = self.value(means), xx - x * x, yy - y * y
        moves = np.where(np.abs(r) == 1, 0.0, 1.0)  # collinear points stay so under any weights
        in_xx, in_yy = -moves * r / (2 * of_x), -moves * r / (2 * of_y)
        in_xy = moves / np.sqrt(of_x * of_y)
        in_x, in_y = -2 * x * in_xx - y * in_xy, -2 * y * in_yy - x * in_xy
        return [np.stack([in_x, in_y, in_xx, in_xy, in_yy], axis=1)]


@part
@dataclass(frozen=True, kw_only=True)
class Correlation(RowEstimand, SmoothEstimand):
    """Pearson's correlation of two variables."""

    valid_range = -1.0, 1.0

    def check_size(self, width: int, n: int) -> None:
        needs_pair(width)
        if n < 3:
            raise NotApplicableError(
                "it needs at least 3 rows, since two rows always lie on a line"
            )

    def truth(self, population: Population) -> float | None:
        return self.of_covariance(population, lambda x: x[0, 1] / np.sqrt(x[0, 0] * x[1, 1]))

    def form(self, samples: Samples) -> SmoothForm:
        return _CorrelationForm((products_of(self.rows(samples)),))


class _RatioForm(SmoothForm):
    """The first term is the numerator; the last two are the denominator and its absolute value."""

    def value(self, means: Means) -> Floats:
        above, below, size = means[0][:, 0], means[-1][:, -2], means[-1][:, -1]
        return above / np.where(np.abs(below) > _ZERO * np.abs(size), below, np.nan)

    def gradient(self, means: Means) -> Means:
        slopes, below = [np.zeros(each.shape) for each in means], means[-1][:, -2]
        slopes[0][:, 0], slopes[-1][:, -2] = 1 / below, -self.value(means) / below
        return slopes


@part
@dataclass(frozen=True, kw_only=True)
class Ratio(RowEstimand, SmoothEstimand):
    """The mean of the first variable or group, divided by the mean of the second."""

    shapes: ClassVar[tuple[Shape, ...]] = (Shape.ROWS, Shape.GROUPS)
    finite_moment: ClassVar[int] = 2
    relation = "divided by"

    def check(self, population: Population, n: int) -> None:
        super().check(population, n)
        if population.shape is Shape.GROUPS:
            check_two_groups(population)
            if self.columns:
                raise NotApplicableError("`columns` applies to rows, not to groups")

    def check_size(self, width: int, n: int) -> None:
        needs_pair(width)

    def truth(self, population: Population) -> float | None:
        by_group = population.shape is Shape.GROUPS
        means = group_truths(Mean(), population) if by_group else self.means_of(population)
        if means is None:
            return None
        return float(means[0] / means[1]) if means[1] and np.isfinite(means).all() else math.nan

    def form(self, samples: Samples) -> SmoothForm:
        if samples.shape is Shape.GROUPS:
            return _RatioForm(tuple(np.stack([x, np.abs(x)], axis=-1) for x in samples.groups))
        rows = self.rows(samples)
        return _RatioForm((np.concatenate([rows, np.abs(rows[:, :, 1:])], axis=2),))
