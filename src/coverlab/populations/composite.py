"""Populations built from others: two groups, a mixture, and the mildest of several samples."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats, whole_part
from coverlab.core.options import Positive
from coverlab.core.parts import part
from coverlab.core.samples import Samples, Shape
from coverlab.populations.base import Population, Univariate
from coverlab.populations.distribution import Distribution, modes_of, trimmed_from_clipped


@part
@dataclass(frozen=True, kw_only=True)
class Groups(Population):
    """Two independent samples, one from each of the two populations listed in `of`.

    The first sample has size n. The second has size `ratio` × n, rounded, and at least 2.
    """

    shape = Shape.GROUPS
    family = None

    of: tuple[Population, ...]
    ratio: Annotated[float, Field(ge=0.01, le=100)] = 1.0

    def __post_init__(self) -> None:
        if len(self.of) != 2:
            raise ValueError(
                f"`of` lists {len(self.of)} populations. Give two, as in [normal, normal]."
            )

    @property
    def members(self) -> tuple[Population, ...]:
        return self.of

    @property
    def is_continuous(self) -> bool:
        return all(each.is_continuous for each in self.of)

    def sizes(self, n: int) -> tuple[int, ...]:
        return n, max(int(whole_part(self.ratio * n + 0.5)), 2)

    def check_size(self, n: int) -> None:
        for each, size in zip(self.of, self.sizes(n), strict=True):
            each.check_size(size)

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        groups = zip(self.of, self.sizes(n), strict=True)
        return _as_groups([each.draw(rng, count, size) for each, size in groups])

    def example(self) -> Samples:
        return _as_groups([each.example() for each in self.of])


def _as_groups(drawn: list[Samples]) -> Samples:
    if {each.shape for each in drawn} not in ({Shape.VECTOR}, {Shape.ROWS}):
        raise ValueError(
            "`of` must list two populations of one variable, or two populations of rows."
        )
    if any(each.names.cluster for each in drawn):
        raise ValueError(
            "`of` cannot list a population with clusters. Make the group a column of the "
            "clustered rows."
        )
    first, second = drawn
    groups = Samples.of(first.values, second.values)
    return groups.named_like(first) if first.names == second.names else groups


def _checked_component(population: Population) -> Distribution:
    if not isinstance(population, Distribution):
        raise ValueError(
            f"{population.name} cannot be mixed. `of` accepts only named distributions of one "
            "variable. Write any other mixture as a plugin."
        )
    return population


@part
@dataclass(frozen=True, kw_only=True)
class Mixture(Univariate):
    """A mixture of the distributions listed in `of`.

    `weights` are the mixing probabilities. They must add up to 1, and are equal by default.
    """

    family = None

    of: tuple[Population, ...]
    weights: tuple[Positive, ...] | None = None

    def __post_init__(self) -> None:
        count = len(self.components)
        weights = self.weights or (1 / count,) * count
        if len(weights) != count:
            raise ValueError(f"give {count} `weights`, one for each distribution in `of`.")
        if abs(sum(weights) - 1) > 0.002:
            raise ValueError(f"`weights` must add up to 1, not {sum(weights):g}.")
        # Store the default, so that it gives the same population as equal weights written out.
        object.__setattr__(self, "weights", weights)

    @cached_property
    def components(self) -> tuple[Distribution, ...]:
        return tuple(map(_checked_component, self.of))

    @property
    def shares(self) -> Floats:
        weights = np.array(self.weights)
        return np.asarray(weights / weights.sum())

    @property
    def is_continuous(self) -> bool:
        return all(each.is_continuous for each in self.of)

    def tail_indices(self) -> tuple[float, float]:
        lefts, rights = zip(*(each.tail_indices() for each in self.of), strict=True)
        return min(lefts), min(rights)

    def exponential_rate(self) -> float:
        return min(each.exponential_rate() for each in self.of)

    def _average(self, values: list[float]) -> float:
        return float(np.sum(self.shares * values))

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        chosen = rng.choice(len(self.of), (count, n), p=self.shares)
        values = np.empty((count, n))
        for number, each in enumerate(self.of):
            places = chosen == number
            if places.any():
                values[places] = each.draw(rng, 1, int(places.sum())).values[0]
        return Samples.of(values)

    def true_mean(self) -> float:
        return self._average([each.true_mean() for each in self.components])

    def true_variance(self) -> float:
        mean = self.true_mean()
        squares = [x.true_variance() + np.square(x.true_mean() - mean) for x in self.components]
        return self._average(squares)

    def _excess(self, x: float, p: float) -> float:
        """Return F(x) - p. Using each component's nearer tail keeps the sign between modes."""
        below = np.array([each.frozen.cdf(x) for each in self.components])
        above = np.array([each.frozen.sf(x) for each in self.components])
        passed = below > above
        whole = self.shares[passed].sum() - p
        tails = self._average(list(np.where(passed, -above, below)))
        excess = (whole if abs(whole) > 1e-15 else 0) + tails
        is_discrete = all(each.is_discrete for each in self.components)
        return 0.0 if is_discrete and abs(excess) < 1e-15 else float(excess)

    def true_quantile(self, p: float) -> float:
        quantiles = [each.true_quantile(p) for each in self.components]
        low, high = min(quantiles), max(quantiles)
        if self._excess(low, p) >= 0:
            return low
        tiny = 1e-14 * min(-low, high or -low)
        if low < 0 <= high and self._excess(-tiny, p) < 0 <= self._excess(tiny, p):
            return 0.0  # near 0, bisection would end on rounding noise
        # Use bisection, since F may jump or be flat. Stop at adjacent floating-point numbers.
        while low < (middle := low / 2 + high / 2) < high:
            low, high = (low, middle) if self._excess(middle, p) >= 0 else (middle, high)
        return high

    def true_cdf(self, x: Floats) -> Floats:
        pairs = zip(self.shares, self.components, strict=True)
        return np.asarray(sum(share * each.true_cdf(x) for share, each in pairs))

    def true_modes(self) -> Floats | None:
        frozen = [each.frozen for each in self.components]
        return modes_of(frozen, list(self.shares)) if self.is_continuous else None

    def true_trimmed_mean(self, trim: float) -> float:
        low, high = self.true_quantile(trim), self.true_quantile(1 - trim)
        clipped = self._average([each.clipped_mean(low, high) for each in self.components])
        return trimmed_from_clipped(clipped, low, high, trim)

    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(each.support() for each in self.components), strict=True)
        return min(lows), max(highs)

    def is_regular_at(self, p: float) -> bool:
        x = self.support()[1] if p == 1 else self.true_quantile(p)
        if any(each.is_discrete and each.frozen.pmf(x) > 0 for each in self.components):
            return False
        smooth = [each.frozen for each in self.components if not each.is_discrete]
        sides = [x] if p == 1 else [x - 1e-9 * (1 + abs(x)), x, x + 1e-9 * (1 + abs(x))]
        return all(0 < sum(each.pdf(side) for each in smooth) < math.inf for side in sides)


@part
@dataclass(frozen=True, kw_only=True)
class Mildest(Univariate):
    """The sample with the least skewness or kurtosis among several from one population.

    Each replication draws `among` samples from the population `of`, and keeps the sample with the
    smallest absolute skewness, or with `by: kurtosis` the smallest kurtosis. Zeros are left out
    when these are computed. The true values are those of the population `of`.

    This shows how a method performs on samples that contain no values from the tail, and so give no
    sign of it.
    """

    family = None
    is_independent = False

    of: Population
    among: Annotated[int, Field(ge=2, le=20)] = 4
    by: Literal["skewness", "kurtosis"] = "skewness"

    def __post_init__(self) -> None:
        _ = self._source  # validates `of`

    @cached_property
    def _source(self) -> Univariate:
        """The population `of`, checked."""
        if not isinstance(self.of, Univariate):
            raise ValueError(
                f"`of` must be a known distribution of one variable, not {self.of.name}."
            )
        return self.of

    @property
    def part_options(self) -> Mapping[str, Any]:
        """Omit `by` if it has its default value, since these options seed the samples."""
        return {k: x for k, x in super().part_options.items() if (k, x) != ("by", "skewness")}

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        values = self.of.draw(rng, count * self.among, n).values.reshape(count, self.among, n)
        counted = values != 0
        sizes = np.maximum(counted.sum(axis=2, keepdims=True), 1)
        centred = (values - values.sum(axis=2, keepdims=True) / sizes) * counted
        sds = np.sqrt(np.sum(centred * centred, axis=2, keepdims=True) / sizes)
        z = centred / np.where(sds > 0, sds, 1)
        moment = np.sum(z * z * z * (z if self.by == "kurtosis" else 1) / sizes, axis=2)
        return Samples.of(values[np.arange(count), np.abs(moment).argmin(axis=1)])

    def true_mean(self) -> float:
        return self._source.true_mean()

    def true_variance(self) -> float:
        return self._source.true_variance()

    def true_quantile(self, p: float) -> float:
        return self._source.true_quantile(p)

    def true_trimmed_mean(self, trim: float) -> float:
        return self._source.true_trimmed_mean(trim)

    def support(self) -> tuple[float, float]:
        return self._source.support()
