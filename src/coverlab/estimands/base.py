"""The interface of an estimand, as named in a study file, and its binding to a cell."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from coverlab.core import caps
from coverlab.core.parts import Part
from coverlab.core.samples import Samples, Shape
from coverlab.errors import NotApplicableError
from coverlab.estimands.design import Column, Selector
from coverlab.estimands.estimator import Estimator
from coverlab.populations.base import Population, Truths, Univariate

COMPILED_SECONDS = 1.5e-9  # per number in a resample that a kernel evaluates


class Estimand(Part, ABC):
    """These members are for planning. While a study runs, only the `estimator` is used."""

    category: ClassVar[str] = "estimand"
    shapes: ClassVar[tuple[Shape, ...]] = (Shape.VECTOR,)
    is_scalar: ClassVar[bool] = True  # whether the true value is a single number
    # If False, only a user's methods read the samples, which may then be any objects.
    reads_samples: ClassVar[bool] = True
    reads_clusters: ClassVar[bool] = False  # whether its estimator needs the clusters' labels
    is_moment: ClassVar[bool] = False  # whether the mean and the variance determine it
    relation: ClassVar[str] = "and"  # the word between the names of two groups
    undefined_when: ClassVar[str] = ""  # a clause that says when the estimate is undefined
    seconds_per_number: ClassVar[float] = 2e-8  # for a resample built as an array

    @property
    def estimator(self) -> Estimator | None:
        """The estimator, if the estimand is a single number."""
        return None

    def selection(self, example: Samples) -> Selector | None:
        """Return the columns that the estimator uses, or None if it uses the whole sample."""
        return None

    def bind(self, example: Samples) -> "Estimand":
        """Return the estimand with its column names resolved, or raise NotApplicableError."""
        return self

    def adapted(self, population: Population, samples: Samples, as_vector: bool) -> "Estimand":
        """Return the estimand adapted to a cell's samples, for example to a vector's length."""
        return self

    def check(self, population: Population, n: int) -> None:
        """Raise NotApplicableError if samples of this population and size give no estimate."""

    def truth(self, population: Population) -> float | None:
        """Return the exact true value: not finite if it does not exist, None if it is unknown."""
        return None

    @property
    def given_truths(self) -> Truths:
        """The true values given by the estimand's author, by population name."""
        return {}

    def rate(self, population: Population) -> float:
        """Return r, where t - θ shrinks as n^-r, or raise NotApplicableError with the reason."""
        return 0.5

    @property
    def valid_range(self) -> tuple[float, float]:
        return -math.inf, math.inf

    def seconds(self, numbers: int) -> float:
        """Return the rough cost of one resample that contains this many numbers."""
        return self.seconds_per_number * numbers

    def most_observations(self, variables: int) -> int:
        """Return how many observations of this many variables fit in memory at once."""
        return caps.SAMPLE_NUMBERS // variables

    def described(self, example: Samples) -> str:
        """Describe the role of each column, if the label may not make it clear."""
        return ""

    @property
    def remark(self) -> str:
        """A remark for `coverlab check` on how the estimator is evaluated."""
        return ""

    def traceback_on(self, samples: Samples) -> str | None:
        """Return the traceback if a user's function raises an exception on the sample."""
        return None


class ScalarEstimand(Estimand, Estimator):
    """An estimand that is its own estimator, as most built-in estimands are."""

    @property
    def estimator(self) -> Estimator:
        return self

    @property
    def target(self) -> str:
        return self.name


@dataclass(frozen=True, kw_only=True)
class UnivariateEstimand(ScalarEstimand):
    """An estimand of one variable or `column`, whose true value follows from the distribution."""

    column: Column | None = None

    def selection(self, example: Samples) -> Selector | None:
        return Selector.of(self.column, example)

    @abstractmethod
    def of_distribution(self, population: Univariate) -> float: ...

    def truth(self, population: Population) -> float | None:
        return self.of_distribution(population) if isinstance(population, Univariate) else None


@dataclass(frozen=True, kw_only=True)
class ClusteredEstimand(ScalarEstimand):
    """An estimand of one `column` and of its clusters, such as an intraclass correlation.

    After binding, `column` is a position among the population's columns, counted from 1.
    """

    reads_clusters = True

    column: Column | None = None

    def selection(self, example: Samples) -> Selector:
        select = Selector.of(self.column, example) if example.names.cluster else None
        if select is None:
            raise NotApplicableError("it needs rows with a column of cluster labels")
        return replace(select, keeps_clusters=True)

    def bind(self, example: Samples) -> Estimand:
        return replace(self, column=self.selection(example).positions[0])
