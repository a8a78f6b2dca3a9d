"""Rows in clusters, with a random effect in the predictor and in the noise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from coverlab.core import caps
from coverlab.core.arrays import Floats, Ints
from coverlab.core.irregular import Irregular
from coverlab.core.parts import part
from coverlab.core.samples import Names, Samples
from coverlab.errors import RunError
from coverlab.populations.base import Population, Univariate
from coverlab.populations.rows import Multivariate

Correlation = Annotated[float, Field(ge=0, le=1)]


@part
@dataclass(frozen=True, kw_only=True)
class Clustered(Multivariate):
    """n clusters of rows (cluster, x, y), with y = `slope` × x + noise.

    x and the noise are standard normal, with the intraclass correlations `x_icc` and `icc`. A
    cluster's `size` is a number, or is drawn from a population: rounded, and at least 1.
    """

    family = None
    is_continuous = has_normal_rows = True
    names = Names(("cluster", "x", "y"), "cluster")

    size: Annotated[int, Field(ge=1, le=caps.CLUSTER_SIZE)] | Population = 10
    icc: Correlation = 0.0
    x_icc: Correlation = 0.0
    slope: float = 1.0

    def __post_init__(self) -> None:
        if not self._mean_size <= caps.CLUSTER_SIZE:
            raise ValueError(
                f"size must be a named distribution with a mean of at most {caps.CLUSTER_SIZE:,}."
            )

    @cached_property
    def _mean_size(self) -> float:
        if isinstance(self.size, int):
            return self.size
        return max(self.size.true_mean(), 1) if isinstance(self.size, Univariate) else math.nan

    def rows(self, n: int) -> int:
        return round(n * self._mean_size)

    def true_means(self) -> Floats:
        return np.array([np.nan, 0, 0])

    def true_covariance(self) -> Floats:
        of_rows = np.array([[1, self.slope], [self.slope, self.slope**2 + 1]])
        return np.pad(of_rows, (1, 0), constant_values=np.nan)

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        sizes = self._sizes(rng, count, n)
        x, noise = (_correlated(rng, sizes.ravel(), share) for share in (self.x_icc, self.icc))
        clusters = np.tile(np.arange(n), count).repeat(sizes.ravel())
        rows = np.column_stack([clusters, x, self.slope * x + noise])
        if isinstance(self.size, int):
            return Samples.of(rows.reshape(count, -1, 3), names=self.names)
        ends = sizes.sum(axis=1).cumsum()
        return Irregular([(sample,) for sample in np.split(rows, ends[:-1])], self.names)

    def _sizes(self, rng: np.random.Generator, count: int, n: int) -> Ints:
        if isinstance(self.size, int):
            sizes = np.full((count, n), float(self.size))
        else:
            sizes = np.maximum(np.rint(self.size.draw(rng, count, n).values), 1)
        if sizes.sum(axis=1).max() > caps.SAMPLE_SIZE:
            raise RunError(f"a sample may have at most {caps.SAMPLE_SIZE:,} rows. Lower n or size.")
        return sizes.astype(np.int64)


def _correlated(rng: np.random.Generator, sizes: Ints, share: float) -> Floats:
    common = math.sqrt(share) * rng.standard_normal(len(sizes))
    return np.asarray(
        common.repeat(sizes) + math.sqrt(1 - share) * rng.standard_normal(sizes.sum())
    )
