"""Selecting the samples that show the least of a population's tail."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from coverlab.core.parts import part
from coverlab.core.samples import Samples
from coverlab.populations.base import Population, Univariate


@part
@dataclass(frozen=True, kw_only=True)
class Mildest(Univariate):
    """The least skewed `among` several samples `of` a population, or the least `by: kurtosis`.

    It shows how a method does on the samples that happen to lack the tail, and so look benign.
    The true values are the population's. Zeros are left out of both moments.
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
        """The default `by` is left out, since these options seed the samples."""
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
