"""A user's data with what is asked of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.options import REQUIRED
from coverlab.core.samples import Samples, Shape
from coverlab.datafiles.dataset import Dataset
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import Estimand
from coverlab.estimands.differences import MeanDifference
from coverlab.estimands.moments import Mean
from coverlab.estimands.reduced import OfColumn, Reduced
from coverlab.kinds.intervals.kind import two_sided
from coverlab.methods.base import Method
from coverlab.own_data.request import Request, entries_of
from coverlab.populations.base import Population
from coverlab.populations.data import family_of
from coverlab.schemes.base import Setting
from coverlab.schemes.blocks import CircularBlock
from coverlab.schemes.clusters import Cluster
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.entries import Entry
from coverlab.trials.batch import Batch

_TRANSFORMS = {(0.0, np.inf): "log", (0.0, 1.0): "logit", (-1.0, 1.0): "fisher_z"}  # by valid range


@dataclass(frozen=True, kw_only=True, eq=False)
class Observed(Population):
    """The unknown source of the data. It tells parts their shape, and claims nothing more."""

    name = "data"

    data: Dataset

    @property
    def part_options(self) -> Mapping[str, Any]:
        return {}

    @property
    def shape(self) -> Shape:
        return self.data.samples.shape

    @property
    def members(self) -> tuple[Population, ...]:
        return (
            tuple(Observed(data=x) for x in self.data.by_group()) if self.data.labels else (self,)
        )

    @property
    def family(self) -> str | None:
        return None if self.data.labels else family_of(self.data.groups[0])

    @property
    def may_be_binary(self) -> bool:
        return self.family == "bernoulli"

    @property
    def is_two_valued(self) -> bool:
        return self.may_be_binary or len(np.unique(self.data.groups[0])) == 2

    def sizes(self, n: int) -> tuple[int, ...]:
        return self.data.sizes

    def example(self) -> Samples:
        return self.data.samples

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        groups = (x[rng.integers(len(x), size=(count, n))] for x in self.data.groups)
        return Samples.of(*groups, names=self.data.names)


@dataclass(frozen=True)
class Problem:
    request: Request
    catalogue: Catalogue
    data: Dataset
    estimand: Entry[Estimand]  # bound to the data's columns
    subject: str  # what is estimated, in words
    asked: list[Entry[Method]]  # empty if the methods are left to us
    group: str  # if it is one of several
    question: str | None = None  # about the design, which the user must answer
    lag: float | None = None  # the correlation of neighbouring rows, if it matters

    @property
    def is_series(self) -> bool:
        return self.request.series

    @cached_property
    def samples(self) -> Samples:
        return self.data.samples

    @cached_property
    def setting(self) -> Setting:
        return Setting(Observed(data=self.data), self.data.sizes[0], self.estimand.part)

    @cached_property
    def estimate(self) -> float:
        return float(self.batch().estimate.item())

    @property
    def two_sided(self) -> float:
        """The level of the interval that is computed, of which a bound is one limit."""
        return two_sided(self.request.level, self.request.side)

    @property
    def inner(self) -> Estimand:
        """The estimand, or that of the one variable that it takes from rows."""
        part = self.estimand.part
        return part.inner if isinstance(part, Reduced) else part

    @cached_property
    def variables(self) -> tuple[Floats, ...]:
        """The groups, or that variable."""
        part = self.estimand.part
        return (
            tuple(part.variable(self.samples).values)
            if isinstance(part, Reduced)
            else self.data.groups
        )

    @property
    def is_binary(self) -> bool:
        is_difference = isinstance(self.estimand.part, Reduced) and not isinstance(
            self.estimand.part, OfColumn
        )
        return not is_difference and all(map(family_of, self.variables))

    @property
    def valid_range(self) -> tuple[float, float]:
        if self.is_binary and isinstance(self.inner, Mean | MeanDifference):
            return (0.0 if isinstance(self.inner, Mean) else -1.0), 1.0
        return self.estimand.part.valid_range

    def batch(self, repeat: int = 0) -> Batch:
        """Return the data as a replication. Each `repeat` gets random numbers of its own."""
        key = (self.request.seed, "own data", repeat)
        return Batch(self.samples, self.estimand.part, self.setting.n, key, range(1))

    @property
    def size(self) -> str:
        clusters = f" in {self.data.units:,} clusters" if self.data.units else ""
        return f"n = {' and '.join(f'{size:,}' for size in self.data.sizes)}{clusters}"

    def __str__(self) -> str:
        return f"{self.subject}{self.group and f' in {self.group}'}, {self.size}"

    def resampled_by_design(self, entry: Entry[Method]) -> Entry[Method]:
        """Let a method that names no scheme resample clusters, or blocks of a series."""
        scheme = Cluster() if self.data.units else CircularBlock() if self.is_series else None
        if scheme is None or "scheme" not in entry.definition.options or "scheme" in entry.factors:
            return entry
        return replace(entry, part=replace(entry.part, scheme=scheme))

    def methods(self, entries: Sequence[Any]) -> list[Entry[Method]]:
        """Return those of these methods that apply to the data."""
        found = entries_of(self.catalogue, "method", list(entries))
        return [x for x in map(self.resampled_by_design, found) if not self.objection(x.part)]

    @property
    def transform(self) -> str | None:
        return _TRANSFORMS.get(self.estimand.part.valid_range)

    def every_method(self) -> list[Entry[Method]]:
        """Return each one that applies as it stands."""
        return self.methods(list(self._plain_entries()))

    def _plain_entries(self) -> Iterator[Any]:
        for name, definition in self.catalogue.own("method").items():
            if all(option.default is not REQUIRED for option in definition.options.values()):
                yield name
            if self.transform and name == "bootstrap_t":
                yield {"name": name, "transform": self.transform}

    def prepared(self, method: Method, affordable: int) -> Method:
        """Give it the resamples asked for, or else so many, or as the level needs."""
        default = max(affordable, method.resamples_needed(self.two_sided))
        return method.prepare(self.setting, self.request.resamples or default)

    def objection(self, method: Method) -> str | None:
        """Return why a method does not apply to the data, if it does not."""
        try:
            method.prepare(self.setting, 1)
        except NotApplicableError as reason:
            return str(reason)
        return None
