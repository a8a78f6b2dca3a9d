"""Populations of real data, each shipped as a table of its quantiles."""

import functools
import inspect
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.options import Option, options_of
from coverlab.core.parts import Definition, mark
from coverlab.core.samples import Samples
from coverlab.errors import did_you_mean
from coverlab.populations.base import Univariate

TABLES = Path(__file__).with_name("real.json")  # by `make real-populations`
_BANDS = {0.5: "0 to 0.5", 2: "0.5 to 2", 5: "2 to 5", math.inf: "above 5"}  # by upper limit


@functools.cache
def _tables() -> dict[Any, dict[str, Any]]:
    return dict(json.loads(TABLES.read_text("utf-8")))


@dataclass(frozen=True, kw_only=True)
class Real(Univariate):
    """The distribution of a variable from a real data set.

    `data` names one variable, such as "AER/CPSSW8:earnings", and `set: benchmark` selects all 130.
    Each variable is stored as a table of quantiles, with flat segments for ties, and its true
    values are exactly those of the table. Results can be arranged by `population.skewness`, which
    groups the variables into ranges of absolute skewness.
    """

    family = None
    draws_sequentially = True

    data: str | None = None

    def __post_init__(self) -> None:
        if self.data is None:
            raise ValueError(
                'give `set: benchmark`, or name one variable, as in `data: "AER/CPSSW8:earnings"`.'
            )
        if self.data not in _tables():
            raise ValueError(
                f'the benchmark has no "{self.data[:80]}".{did_you_mean(self.data, _tables())} '
                "docs/reference/real-populations.md lists them all."
            )

    @functools.cached_property
    def _segments(self) -> tuple[Floats, Floats, Floats]:
        """The probabilities that bound the segments, and each segment's low and high value.

        The population is uniform within a segment.
        """
        table = [(x[0], x[1], x[-1]) for x in _tables()[self.data]["stretches"]]
        rows, low, high = np.array(table, float).T
        return np.append(0, np.cumsum(rows)) / rows.sum(), low, high

    @property
    def derived_factors(self) -> dict[str, Any]:
        skewness = abs(self._central_moment(3)) / self.true_variance() ** 1.5
        return {"skewness": next(band for limit, band in _BANDS.items() if skewness <= limit)}

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of(self._quantiles(rng.random((count, n))))

    def _quantiles(self, shares: Floats) -> Floats:
        edges, low, high = self._segments
        place = np.searchsorted(edges[1:-1], shares)
        slopes = (high - low) / np.diff(edges)
        return np.asarray(low[place] + slopes[place] * (shares - edges[place]))

    def _central_moment(self, order: Literal[2, 3]) -> float:
        edges, low, high = self._segments
        offsets, within = (low + high) / 2 - self.true_mean(), (high - low) ** 2 / 12
        moments = offsets**2 + within if order == 2 else offsets**3 + 3 * offsets * within
        return math.fsum(np.diff(edges) * moments)

    def true_mean(self) -> float:
        return self.true_trimmed_mean(0)

    def true_variance(self) -> float:
        return self._central_moment(2)

    def true_quantile(self, p: float) -> float:
        return float(self._quantiles(np.array(p)))

    def true_trimmed_mean(self, trim: float) -> float:
        edges, median = np.clip(self._segments[0], trim, 1 - trim), self.true_quantile(0.5)
        means = self._quantiles((edges[:-1] + edges[1:]) / 2)
        return median + math.fsum(np.diff(edges) * (means - median)) / (1 - 2 * trim)

    def true_cdf(self, x: Floats) -> Floats:
        edges, low, high = self._segments
        values = np.column_stack([low, high]).ravel()
        return np.asarray(np.interp(x, values, np.repeat(edges, 2)[1:-1], left=0))

    def support(self) -> tuple[float, float]:
        _, low, high = self._segments
        return float(low[0]), float(high[-1])

    def is_regular_at(self, p: float) -> bool:
        """Whether p lies inside a segment that is not flat."""
        edges, low, high = self._segments
        return bool(np.any((edges[:-1] < p) & (p < edges[1:]) & (low < high)))


_SET = Option("set", Literal["benchmark"], None, sweeps=("data", lambda: list(_tables())))
_OPTIONS = {"set": _SET, **options_of(Real)}
mark(Real, Definition("population", "real", inspect.getdoc(Real) or "", _OPTIONS, Real))
