"""The structure of a cell's data, and the variable that an estimand selects from rows."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats, Ints
from coverlab.core.clusters import InClusters
from coverlab.core.options import as_listed
from coverlab.core.samples import (
    AnyResamples,
    Deferred,
    Indexed,
    Materialised,
    Replicates,
    Samples,
    Shape,
)
from coverlab.errors import NotApplicableError
from coverlab.estimands.estimator import Estimator, replicates_of
from coverlab.estimands.linear import LinearFit
from coverlab.populations.base import Population
from coverlab.populations.classic import Normal
from coverlab.populations.data import Finite, finite

Position = Annotated[int, Field(ge=1)]  # counted from 1
Column = Position | str
ColumnList = Annotated[tuple[Column, ...], Field(min_length=2)]
Structure = Literal["iid", "groups", "clusters", "series"]


def column_names(example: Samples) -> tuple[str, ...]:
    width = example.values.shape[2]
    return example.names.columns or tuple(f"column {i + 1}" for i in range(width))


def position_of(column: Column, example: Samples) -> int:
    """Find a column by its name, in any letter case, or by its position."""
    names = column_names(example)
    if isinstance(column, str) and (name := as_listed(column, names)) in names:
        position = names.index(name) + 1
    elif str(column).isdecimal() and 1 <= int(column) <= len(names):
        position = int(column)
    elif isinstance(column, int):
        raise NotApplicableError(f"there is no column {column} among {len(names)}")
    else:
        raise NotApplicableError(f'there is no column "{column}" among {", ".join(names)}')
    if names[position - 1] == example.names.cluster:
        raise NotApplicableError(
            f"{example.names.cluster} contains the cluster labels, and cannot be used as a variable"
        )
    return position


def positions_of(
    columns: tuple[Column, ...] | None, example: Samples, unless_listed: Container[str] = ()
) -> tuple[int, ...]:
    """Return the positions of the listed columns.

    The default is all columns except the cluster column and those in `unless_listed`.
    """
    if columns:
        positions = tuple(position_of(each, example) for each in columns)
        if len(set(positions)) < len(positions):
            raise NotApplicableError("`columns` lists a variable twice")
        return positions
    names = enumerate(column_names(example), 1)
    return tuple(i for i, x in names if x != example.names.cluster and x not in unless_listed)


@dataclass(frozen=True)
class Selector:
    """Selects some columns from rows, or the difference of two columns."""

    positions: tuple[int, ...]
    is_difference: bool = False
    keeps_clusters: bool = False  # whether the cluster labels are kept with the variable

    @classmethod
    def of(cls, columns: tuple[Column, ...] | Column | None, example: Samples) -> Self | None:
        """Read the option `column`, whose default is the rows' only variable."""
        if example.shape is not Shape.ROWS:
            if columns is not None:
                raise NotApplicableError(f"`column` applies to rows, not to {example.shape.value}")
            return None
        names, levels = column_names(example), example.names.levels
        free = [names[i - 1] for i in positions_of(None, example, levels)]
        if columns is None and len(free) != 1:
            given = f"{example.shape.value} (pick a `column` among {', '.join(free)})"
            raise NotApplicableError(f"it needs {Shape.VECTOR.value}, not {given}")
        listed = columns if isinstance(columns, tuple) else (columns or free[0],)
        positions = positions_of(listed, example)
        if text := {names[i - 1] for i in positions} & levels.keys():
            raise NotApplicableError(f"{min(text)} contains text")
        return cls(positions)

    @property
    def places(self) -> Ints:
        return np.subtract(self.positions, 1)

    def __call__(self, samples: Samples) -> Samples:
        rows = samples.values.take(self.places, axis=2)
        if self.is_difference:
            return Samples.of(rows[:, :, 0] - rows[:, :, 1])
        selected = Samples.of(rows if rows.shape[2] > 1 else rows[:, :, 0])
        clusters = samples.clusters if self.keeps_clusters else None
        return selected if clusters is None else InClusters(selected.groups, clusters)

    def described(self, example: Samples) -> str:
        names = (column_names(example)[place] for place in self.places)
        return (" minus " if self.is_difference else ", ").join(names)

    def distribution(self, population: Population) -> Population | None:
        """Return the distribution of one row's variable, if it is known."""
        if isinstance(population, Finite):
            variable = self(Samples.of(population.values[None])).values[0]
            return finite(variable, replace=population.replace)
        if population.has_normal_rows:
            return self.normal_like(population)
        return None if self.is_difference else population.margin(self.places[0])

    def normal_like(self, population: Population) -> Population | None:
        """Return the normal distribution with the variable's mean and variance, if known."""
        means, matrix = population.true_means(), population.true_covariance()
        if means is None or matrix is None:
            return None
        weights = np.array([1, -1] if self.is_difference else [1])
        variance = np.sum(matrix[np.ix_(self.places, self.places)] * np.outer(weights, weights))
        return Normal(mean=float(np.sum(means[self.places] * weights)), sd=float(np.sqrt(variance)))


@dataclass(frozen=True)
class Design:
    """The dependence structure of the observations, and the columns that the estimator uses."""

    structure: Structure = "iid"
    select: Selector | None = None
    has_text: bool = False

    @classmethod
    def of(cls, example: Samples, select: Selector | None) -> "Design":
        if example.shape is Shape.GROUPS:
            return cls("groups")
        return cls(
            "clusters" if example.names.cluster else "iid", select, bool(example.names.levels)
        )

    def selected(self, samples: Samples) -> Samples:
        return self.select(samples) if self.select else samples


class OnRows(Estimator):
    """An estimator of a selected variable, for use when whole rows must be resampled."""

    def __init__(self, inner: Estimator, select: Selector) -> None:
        self.inner, self.select = inner, select
        for name in ("se", "influence", "weighted", "expansion", "form"):
            if member := getattr(inner, name):
                setattr(self, name, partial(self._selecting, member))
        self.linear_fit = self._linear_fit if inner.linear_fit else None

    def _selecting(self, member: Callable[..., Any], samples: Samples, *weights: Floats) -> Any:
        return member(self.select(samples), *weights)

    def _linear_fit(self, samples: Samples) -> LinearFit:
        assert self.inner.linear_fit
        fit = self.inner.linear_fit(self.select(samples))
        return replace(fit, response=self.select.positions[0] - 1)

    def estimate(self, samples: Samples) -> Floats:
        return self.inner.estimate(self.select(samples))

    def jackknife(self, samples: Samples) -> Floats:
        if self.select.keeps_clusters:
            return super().jackknife(samples)
        return self.inner.jackknife(self.select(samples))

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if isinstance(resamples, Deferred) or self.select.keeps_clusters:
            return None
        source = self.select(resamples.source)
        if isinstance(resamples, Indexed):
            return replicates_of(self.inner, Indexed(source, resamples.indices), with_errors)
        written = Materialised(source, self.select(resamples.as_samples()))
        return replicates_of(self.inner, written, with_errors)


@dataclass(frozen=True, kw_only=True)
class UnknownVariable(Population):
    """A selected variable whose distribution is unknown."""

    family = None

    rows_of: Population
    select: Selector

    @property
    def name(self) -> str:
        return self.rows_of.name

    @property
    def may_be_binary(self) -> bool:
        return bool(np.isin(self.select(self.rows_of.example()).values, (0, 1)).all())

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        _, some = next(self.rows_of.draw(rng, count, n).split_by_size())
        return self.select(some)
