"""Shared by the estimands of several variables: column selection, and covariances from means."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Floats, dot
from coverlab.core.samples import Samples, Shape
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import Estimand
from coverlab.estimands.design import Column, ColumnList, column_names, positions_of
from coverlab.kernels.sums import product_tables
from coverlab.populations.base import Population
from coverlab.populations.regression import WithNoise


@dataclass(frozen=True, kw_only=True)
class RowEstimand(Estimand):
    """An estimand of rows. It uses all their variables, or the `columns` that are listed."""

    shapes: ClassVar[tuple[Shape, ...]] = (Shape.ROWS,)
    finite_moment: ClassVar[int] = 4  # this moment must be finite for the usual rate

    columns: ColumnList | None = None

    def __post_init__(self) -> None:
        check_distinct(self.columns)

    def bind(self, example: Samples) -> Estimand:
        if example.shape is not Shape.ROWS:
            return self
        positions = numeric_positions(self.columns, example)
        is_all = not self.columns and len(positions) == len(column_names(example))
        return self if is_all else replace(self, columns=positions)

    def check(self, population: Population, n: int) -> None:
        if population.shape is Shape.ROWS:
            self.check_size(checked_width(positions_of(self.columns, population.example())), n)

    def rate(self, population: Population) -> float:
        sources = population.members
        if isinstance(population, WithNoise):
            sources = *population.sources, population.noise
        for each in sources:
            if not each.has_moment(self.finite_moment):
                raise NotApplicableError(
                    f"{each.name} has no moment of order {self.finite_moment}, and the "
                    "convergence rate 1/2 does not hold"
                )
        return 0.5

    def check_size(self, width: int, n: int) -> None:
        """Raise NotApplicableError if n rows of this many variables give no estimate."""

    def most_observations(self, variables: int) -> int:
        width = self.table_width(len(self.columns) if self.columns else variables)
        terms = width * (width + 3) // 2  # as in `products_of`
        return min(super().most_observations(variables), caps.PRODUCTS // terms)

    def table_width(self, width: int) -> int:
        """Return how many columns have their products tabulated, given the number of variables."""
        return width

    def rows(self, samples: Samples) -> Floats:
        """Return the variables that are used, (samples, observations, variables)."""
        return self._picked(samples.values, 2)

    def means_of(self, population: Population) -> Floats | None:
        means = population.true_means()
        return None if means is None else self._picked(means, 0)

    def covariance_of(self, population: Population) -> Floats | None:
        matrix = population.true_covariance()
        return None if matrix is None else self._picked(self._picked(matrix, 0), 1)

    def of_covariance(
        self, population: Population, value: Callable[[Floats], float]
    ) -> float | None:
        """Return a true value that is a function of the covariance matrix."""
        matrix = self.covariance_of(population)
        if matrix is None:
            return None
        return float(value(matrix)) if np.isfinite(matrix).all() else math.nan

    def _picked(self, values: Floats, axis: int) -> Floats:
        picked = values.take(np.array(self.columns, int) - 1, axis) if self.columns else values
        return np.ascontiguousarray(picked)


def check_distinct(columns: tuple[Column, ...] | None) -> None:
    if columns and len(set(columns)) < len(columns):
        raise ValueError("`columns` lists a variable twice. List each variable once.")


def numeric_positions(columns: tuple[Column, ...] | None, example: Samples) -> tuple[int, ...]:
    """Return the positions of the listed columns, or by default of all numeric variables."""
    names, levels = column_names(example), example.names.levels
    positions = positions_of(columns, example, levels)
    if text := [names[i - 1] for i in positions if names[i - 1] in levels]:
        raise NotApplicableError(f"{text[0]} contains text, which only `coefficient` accepts")
    return positions


def checked_width(positions: tuple[int, ...]) -> int:
    if len(positions) < 2:
        raise NotApplicableError("it needs at least two variables")
    return len(positions)


def needs_pair(width: int) -> None:
    if width != 2:
        raise NotApplicableError(f"it needs two variables, not {width} (pick `columns: [1, 2]`)")


def products_of(rows: Floats) -> Floats:
    """Tabulate the variables' deviations, then the product of every pair of them."""
    width = rows.shape[2]
    return product_tables(rows, width + width * (width + 1) // 2)


def _pairs(means: Floats, width: int) -> Iterator[tuple[int, tuple[int, int]]]:
    """Yield the index of each product among the means, and its two variables."""
    pairs = combinations_with_replacement(range(width), 2)
    return zip(range(width, means.shape[1]), pairs, strict=False)


def covariances(means: Floats, width: int) -> Floats:
    """Return (samples, width, width, k) covariances from means of products; NaN if omitted."""
    out = np.full((len(means), width, width, means.shape[2]), np.nan)
    for term, (i, j) in _pairs(means, width):
        out[:, i, j] = out[:, j, i] = means[:, term] - means[:, i] * means[:, j]
    return out


def gradient_in_products(means: Floats, slopes: Floats) -> Floats:
    """Convert a gradient in the entries of the covariance matrix into a gradient in the means."""
    width, both = slopes.shape[1], slopes + slopes.transpose(0, 2, 1, 3)
    out = np.empty(means.shape)
    out[:, :width] = -dot(both, means[:, :width, None])
    for term, (i, j) in _pairs(means, width):
        out[:, term] = (slopes if i == j else both)[:, i, j]
    return out
