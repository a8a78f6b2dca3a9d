"""An estimand, which is what a study file names, and its binding to a cell."""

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

COMPILED_SECONDS = 1.5e-9  # for each number of a resample that a kernel reduces


class Estimand(Part, ABC):
    """All of this is for planning. While a study runs, only the `estimator` is used."""

    category: ClassVar[str] = "estimand"
    shapes: ClassVar[tuple[Shape, ...]] = (Shape.VECTOR,)
    is_scalar: ClassVar[bool] = True  # whether it has one true value
    reads_samples: ClassVar[bool] = True  # or else only a user's methods do, which take any
    reads_clusters: ClassVar[bool] = False  # whether its estimator needs the clusters' labels
    is_moment: ClassVar[bool] = False  # whether the mean and the variance decide it
    relation: ClassVar[str] = "and"  # between the names of two groups
    fails_where: ClassVar[str] = ""  # as a clause: on which samples it has no value
    seconds_per_number: ClassVar[float] = 2e-8  # of a resample that is written out

    @property
    def estimator(self) -> Estimator | None:
        """That of one number."""
        return None

    def selection(self, example: Samples) -> Selector | None:
        """Return what to take from rows for the estimator, or None to give it all of a sample."""
        return None

    def bind(self, example: Samples) -> "Estimand":
        """Return it with the names of columns resolved, or raise NotApplicableError."""
        return self

    def adapted(self, population: Population, samples: Samples, as_vector: bool) -> "Estimand":
        """Return it with what only a cell's own samples show, such as a vector's length."""
        return self

    def check(self, population: Population, n: int) -> None:
        """Raise NotApplicableError if samples of this population and size give no estimate."""

    def truth(self, population: Population) -> float | None:
        """Return the exact true value: not finite if there is none, None if it is not known."""
        return None

    @property
    def given_truths(self) -> Truths:
        """True values that the estimand's author states, by the population's name."""
        return {}

    def rate(self, population: Population) -> float:
        """Return r, where t - θ shrinks as n^-r, or raise NotApplicableError with the reason."""
        return 0.5

    @property
    def valid_range(self) -> tuple[float, float]:
        return -math.inf, math.inf

    def seconds(self, numbers: int) -> float:
        """Return the rough cost of one resample that holds this many numbers."""
        return self.seconds_per_number * numbers

    def most_observations(self, variables: int) -> int:
        """Return how many observations of this many variables fit in memory at once."""
        return caps.SAMPLE_NUMBERS // variables

    def described(self, example: Samples) -> str:
        """Say which columns play which part, if its label may leave that open."""
        return ""

    @property
    def remark(self) -> str:
        """What `coverlab check` should say of how it runs."""
        return ""

    def traceback_on(self, samples: Samples) -> str | None:
        """Return the traceback of a user's function on one sample, if it raises there."""
        return None


class ScalarEstimand(Estimand, Estimator):
    """An estimand that is its own estimator, as most built-in ones are."""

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

    Once it is bound, `column` is a position among the population's columns, counted from 1.
    """

    reads_clusters = True

    column: Column | None = None

    def selection(self, example: Samples) -> Selector:
        select = Selector.of(self.column, example) if example.names.cluster else None
        if select is None:
            raise NotApplicableError("it needs rows with a column that names their clusters")
        return replace(select, keeps_clusters=True)

    def bind(self, example: Samples) -> Estimand:
        return replace(self, column=self.selection(example).positions[0])
