"""A user's data, together with the requested estimand and methods."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.options import REQUIRED
from coverlab.core.samples import Samples, Shape
from coverlab.datafiles.dataset import Dataset
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import Estimand
from coverlab.estimands.columns import RowEstimand
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.least_squares import Coefficient, RegressionEstimand
from coverlab.estimands.moments import Mean
from coverlab.estimands.setting import Setting
from coverlab.estimands.vectors import as_vector
from coverlab.kinds.intervals.kind import two_sided
from coverlab.methods.base import Method
from coverlab.own_data.request import Request, entries_of
from coverlab.populations.base import Population
from coverlab.populations.data import family_of
from coverlab.schemes.blocks import CircularBlock
from coverlab.schemes.clusters import Cluster
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.cells import Cell, Procedure, procedure_of
from coverlab.spec.entries import Entry
from coverlab.trials.trials import SharedTrials

_TRANSFORMS = {(0.0, np.inf): "log", (0.0, 1.0): "logit", (-1.0, 1.0): "fisher_z"}  # by valid range
_BINARY_RANGES = {"mean": (0.0, 1.0), "mean_difference": (-1.0, 1.0)}


def target_of(estimand: Estimand) -> str:
    """Return a built-in estimand's name in the catalogue, and "" for a user's."""
    return "" if estimand.user_functions else estimand.name


@dataclass(frozen=True, kw_only=True, eq=False)
class Observed(Population):
    """The unknown source of the data. It only tells other parts the shape of the data."""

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
        if not self.data.labels:
            return (self,)
        return tuple(Observed(data=x) for x in self.data.by_group())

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
        """Return the data, which are the only sample."""
        return self.data.samples

    def replications(self, seed: int, n: int, span: range) -> Samples:
        return self.data.samples


@dataclass(frozen=True)
class Problem:
    request: Request
    catalogue: Catalogue
    data: Dataset
    cell: Cell  # its only replication is the data
    label: str  # of the estimand
    subject: str  # the estimand, in words
    requested: list[Entry[Method]]  # the requested methods; empty for the default methods
    group: str  # the group's label, if several groups are analysed separately
    question: str | None = None  # a question about the design, which the user must answer
    lag: float | None = (
        None  # the correlation of neighbouring rows, if it is large enough to matter
    )

    @property
    def is_series(self) -> bool:
        return self.request.series

    @property
    def n(self) -> int:
        """The sample size as in a study: the number of clusters, or of rows in the first group."""
        return self.data.clusters or self.data.sizes[0]

    @cached_property
    def samples(self) -> Samples:
        return self.data.samples

    @cached_property
    def setting(self) -> Setting:
        setting = self.cell.setting
        if not self.is_series:
            return setting
        return replace(setting, design=replace(setting.design, structure="series"))

    @property
    def estimand(self) -> Estimand:
        return self.cell.estimand

    @cached_property
    def estimate(self) -> float:
        return float(self.trials().batch.estimate.item())

    @property
    def two_sided(self) -> float:
        """The level of the two-sided interval. A one-sided bound is one limit of that interval."""
        return two_sided(self.request.level, self.request.side)

    @property
    def target(self) -> str:
        """The built-in estimand's name. It is also "mean" for the differences within pairs."""
        return "mean" if self.is_paired else target_of(self.estimand)

    @property
    def is_paired(self) -> bool:
        select = self.setting.design.select
        return bool(select and select.is_difference)

    @cached_property
    def variables(self) -> tuple[Floats, ...]:
        """The groups, or the variable that is selected from rows."""
        return tuple(group[0] for group in self.setting.design.selected(self.samples).groups)

    @property
    def fit(self) -> RegressionEstimand | None:
        """The regression that the estimand comes from, if any."""
        if vector := as_vector(self.estimand):
            return vector.regression
        is_fit = self.target in ("coefficient", "curve_value", "curve_contrast")
        return cast(RegressionEstimand, self.estimand) if is_fit else None

    @property
    def estimator(self) -> Estimator | None:
        """The estimand's estimator. For a regression's vector, that of the first component."""
        return self.fit.estimator if self.fit else self.setting.estimator

    @property
    def rows(self) -> Floats:
        """The columns that an estimand of rows uses, in its order, with factors as indicators."""
        if self.setting.design.select or not self.target:
            return self.variables[0]
        return np.asarray(cast(RowEstimand, self.fit or self.estimand).rows(self.samples)[0])

    @property
    def estimand_for_used_columns(self) -> Estimand:
        """The estimand for data that contain only `rows`, after the cluster column if any."""
        estimand: Any = self.estimand
        select = self.setting.design.select
        if self.samples.shape is not Shape.ROWS or not (select or self.target):
            return self.estimand
        if self.is_paired:
            return Mean()
        if self.target == "coefficient":
            return Coefficient(term=estimand.term, degree=estimand.degree)
        if not select:
            return cast(Estimand, replace(estimand, columns=None))
        after_clusters = tuple(range(2, self.rows[0].size + 2))
        column = after_clusters if self.data.clusters and not self.target else None
        return cast(Estimand, replace(estimand, column=column))

    @property
    def is_linear(self) -> bool:
        return bool(self.estimator and self.estimator.linear_fit)

    @property
    def has_influence(self) -> bool:
        return bool(self.estimator and self.estimator.influence)

    @property
    def has_formula(self) -> bool:
        return bool(self.estimator and self.estimator.se)

    @property
    def is_binary(self) -> bool:
        return not self.is_paired and all(map(family_of, self.variables))

    @property
    def valid_range(self) -> tuple[float, float]:
        if self.is_binary and self.target in _BINARY_RANGES:
            return _BINARY_RANGES[self.target]
        return self.estimand.valid_range

    def trials(self, repeat: int = 0) -> SharedTrials:
        """Return the data as a replication. Each `repeat` uses different random numbers."""
        key = (self.request.seed, "own data", repeat)
        return SharedTrials(replace(self.cell.batch(range(1)), key=key))

    def __str__(self) -> str:
        group = f" in {self.group}" if self.group else ""
        clusters = f" in {self.data.clusters:,} clusters" if self.data.clusters else ""
        sizes = " and ".join(f"{size:,}" for size in self.data.sizes)
        return f"{self.subject}{group}, n = {sizes}{clusters}"

    def resampled_by_design(self, entry: Entry[Method]) -> Entry[Method]:
        """Make a method with no explicit scheme resample clusters, or blocks of a series."""
        scheme = Cluster() if self.data.clusters else CircularBlock() if self.is_series else None
        if scheme is None or "scheme" not in entry.definition.options or "scheme" in entry.factors:
            return entry
        return replace(entry, part=replace(entry.part, scheme=scheme))

    def methods(self, entries: Sequence[Any]) -> list[Entry[Method]]:
        """Return the given methods that apply to the data."""
        listed = entries_of(self.catalogue, "method", list(entries))
        return [
            x for x in map(self.resampled_by_design, listed) if not self.why_not_applicable(x.part)
        ]

    @property
    def transform(self) -> str | None:
        return _TRANSFORMS.get(self.estimand.valid_range)

    def every_method(self) -> list[Entry[Method]]:
        """Return every method that applies to the data and has no required options."""
        entries: list[Any] = []
        for name, definition in self.catalogue.own("method").items():
            if all(option.default is not REQUIRED for option in definition.options.values()):
                entries.append(name)
            if self.transform and name == "bootstrap_t":
                entries.append({"name": name, "transform": self.transform})
        return self.methods(entries)

    def prepared(
        self, method: Method, counts: Sequence[int], is_affordable: Callable[[int], bool]
    ) -> Method:
        """Bind a method with the requested number of resamples, or with a default number.

        The default is the first affordable number in the decreasing `counts`, or the last if none
        is affordable. It is never below the number that the level needs.
        """
        needed = method.resamples_needed(self.two_sided)
        counts = [max(count, needed) for count in counts]
        count = self.request.resamples or next(filter(is_affordable, counts), counts[-1])
        return method.bind(self.setting, count)

    def procedure(self, method: Method, setting: Setting, resamples: int) -> Procedure:
        """Return a method's interval as a study computes it, with its count of operations."""
        return procedure_of(method.bind(setting, resamples), self.two_sided)

    def why_not_applicable(self, method: Method) -> str | None:
        """Return the reason why a method does not apply to the data, or None if it applies."""
        try:
            method.bind(self.setting, 1)
        except NotApplicableError as reason:
            return str(reason)
        return None
