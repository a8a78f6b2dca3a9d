"""The interface of a population, and the drawing of its replications."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import Part
from coverlab.core.samples import Samples, Shape
from coverlab.core.streams import numpy_generator

Blocks = list[tuple[np.random.Generator, int]]  # generators, each with its number of samples
Truths = Mapping[str, float | Callable[..., float]]


def stated_truths(truth: object) -> Truths:
    """Check the `truth` argument of a decorator."""
    if not isinstance(truth, Mapping | None):
        raise ValueError(
            '`truth` must be a dict of true values by name, as in truth={"name": value}'
        )
    return truth or {}


class Population(Part, ABC):
    """A source of samples. An unknown property is None, or has a default that passes all checks."""

    category: ClassVar[str] = "population"
    has_normal_rows: ClassVar[bool] = False  # each row is normal; rows may be dependent

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        """Draw `count` independent samples of size n."""

    @property
    def shape(self) -> Shape:
        return Shape.VECTOR

    @property
    def family(self) -> str | None:
        """The parametric family that exact intervals may assume."""
        return self.name

    @property
    def members(self) -> tuple["Population", ...]:
        """The population of each group."""
        return (self,)

    @property
    def given_truths(self) -> Truths:
        """The true values given by the population's author, as numbers or functions of options."""
        return {}

    @property
    def draws_sequentially(self) -> bool:
        """Whether the first samples that `draw` returns do not depend on `count`."""
        return False

    @property
    def is_continuous(self) -> bool:
        """Whether ties are known to be impossible, except through rounding."""
        return False

    @property
    def may_be_binary(self) -> bool:
        """Whether the values are known to be zeros and ones, or only samples can show this."""
        return bool(self.user_functions)

    @property
    def is_two_valued(self) -> bool:
        """Whether the population is known to take at most two values."""
        return False

    def rows(self, n: int) -> int:
        """Return the approximate number of rows in the first group: n, unless n counts clusters."""
        return n

    def sizes(self, n: int) -> tuple[int, ...]:
        """Return the size of each group in a sample with the given number of `rows`."""
        return (n,)

    def check_size(self, n: int) -> None:
        """Raise ValueError if samples of size n cannot be drawn."""
        for inner in self.inner_parts:
            if isinstance(inner, Population):
                inner.check_size(n)

    def tail_indices(self) -> tuple[float, float]:
        """Return the left and right tail indices. Only moments of lower order exist.

        The index of a light tail or an unknown tail is infinite.
        """
        return math.inf, math.inf

    def exponential_rate(self) -> float:
        """Return the c at which E exp(cX) becomes infinite: 0 for a heavy tail, ∞ if unknown."""
        return math.inf

    def has_moment(self, order: int) -> bool:
        """Whether the moment of this order, 2 or more, is finite as far as is known."""
        return True

    def true_cdf(self, x: Floats) -> Floats | None:
        """Return the distribution function, if it is known."""
        return None

    def true_modes(self) -> Floats | None:
        """Return the local maxima of the density, if the population has a known density."""
        return None

    def is_regular_at(self, p: float) -> bool:
        """Whether the density at the p-quantile is positive and finite, as far as is known."""
        return True

    def true_means(self) -> Floats | None:
        """Return the mean of each column. A moment that does not exist is not finite."""
        return None

    def true_covariance(self) -> Floats | None:
        return None

    def margin(self, place: int) -> "Population | None":
        """Return the population of one column, if the column is drawn from its own population."""
        return None

    def value_of(self, statistic: Callable[[Samples], Floats], plug_in: bool) -> float | None:
        """Return an estimator's value on the whole population, if the population is finite."""
        return None

    def example(self) -> Samples:
        """Draw a small sample, which shows the number of variables and groups."""
        return self.draw(numpy_generator("shape"), 1, 16)

    def replications(self, seed: int, n: int, span: range) -> Samples:
        """Return the samples of these replications, the same as if whole blocks were drawn."""
        size, blocks = block_size(self.rows(n)), []
        skip = span.start % size
        for start in range(span.start - skip, span.stop, size):
            rng = numpy_generator(seed, self.identity, n, "sample", start // size)
            count = min(size, span.stop - start) if self.draws_sequentially else size
            blocks.append((rng, count))
        return self.draw_blocks(blocks, n)[skip : skip + len(span)]

    def draw_blocks(self, blocks: Blocks, n: int) -> Samples:
        drawn = [self.draw(rng, count, n) for rng, count in blocks]
        return drawn[0].joined(drawn)


def block_size(rows: int) -> int:
    """Return how many replications share a NumPy generator, given the rows in each."""
    return min(max(8192 // rows, 1), 256)


class Univariate(Population):
    """A population of one variable whose distribution is known.

    A true value that does not exist is returned as NaN or infinity.
    """

    @property
    def is_independent(self) -> bool:
        """Whether the observations are independent, as far as is known."""
        return True

    @property
    def may_be_binary(self) -> bool:
        return set(self.support()) <= {0, 1} and self.is_two_valued

    @property
    def is_two_valued(self) -> bool:
        """Only a two-valued population has the largest variance that its range and mean allow."""
        low, high = self.support()
        if math.isinf(high - low):
            return False
        mean = self.true_mean()
        return math.isclose(self.true_variance(), (mean - low) * (high - mean))

    @abstractmethod
    def true_mean(self) -> float: ...

    @abstractmethod
    def true_variance(self) -> float: ...

    @abstractmethod
    def true_quantile(self, p: float) -> float:
        """The smallest x with F(x) ≥ p."""

    @abstractmethod
    def true_trimmed_mean(self, trim: float) -> float:
        """The mean of the quantile function from `trim` to 1 - `trim`."""

    @abstractmethod
    def support(self) -> tuple[float, float]: ...

    def has_moment(self, order: int) -> bool:
        return math.isfinite(self.true_variance()) and min(self.tail_indices()) > order + 1e-6
