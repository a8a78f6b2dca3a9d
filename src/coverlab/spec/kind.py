"""A kind of result: all that a study, the store, the runner and the report need to know of one."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from operator import methodcaller
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np

from coverlab.core.options import Option
from coverlab.core.parts import Definition
from coverlab.errors import InputError, did_you_mean
from coverlab.scoring import Measured, columns_of, mean_with_error, median_with_error, share_of
from coverlab.spec.cells import Procedure, Reference

if TYPE_CHECKING:
    from coverlab.core.arrays import Flags, Floats
    from coverlab.report.views import Views
    from coverlab.spec.entries import Entry
    from coverlab.spec.plan import CellPlan, Plan
    from coverlab.spec.study import Study
    from coverlab.store.stored import StoredRow, StoredStudy

Row = TypeVar("Row")  # a StoredRow, or a kind's subclass of it

_ABBREVIATIONS = {"mse": "MSE", "se": "SE", "rmse": "RMSE", "ks": "Kolmogorov"}


@dataclass(frozen=True)
class Measure(Generic[Row]):
    """One score of a row. Its columns, comparisons, precision, cells and curves follow from this.

    Attributes
    ----------
    name, title
        Its name in files and options, and in sentences.
    per_replication
        Returns a row's value in each replication, with NaN where there is none, or None if the row
        does not have the measure. Rows are compared by these values, pair by pair.
    statistic
        What is taken of those values. "precision" is 1 / variance.
    nominal
        Returns the value that an exact method has, given the level and the side.
    summary
        Returns a row's score, where that is not simply the statistic of `per_replication`.
    phrases
        What a comparison says of a lower and of a higher value. `{}` is the title.
    heading
        Its heading in a score table, if that is not the title.
    text
        Writes it in a score table, given a line and the name. By default, a column's values are
        written with their errors, to the same decimals.
    sets_precision
        Whether a study's `precision` applies to it without naming it.
    only_paired
        Whether only comparisons have it, so that it has no column.
    is_shared
        Returns whether a row's values are those of the cell. Two such rows are not compared.
    uses_other_cells
        Whether its value rests on other cells' samples too.
    reference_sd
        Returns the sd that a simulated reference adds, scaled to one replication.
    """

    name: str
    title: str
    per_replication: Callable[[Row], Flags | Floats | None] | None = None
    statistic: Literal["rate", "mean", "median", "precision"] = "mean"
    nominal: Callable[[float, str], float] | None = None
    summary: Callable[[Row], Measured | float | None] | None = None
    phrases: tuple[str, str] = ("has a lower {}", "has a higher {}")
    heading: str = ""
    text: Callable[[dict[str, Any], str], str] | None = None
    sets_precision: bool = False
    only_paired: bool = False
    is_shared: Callable[[Row], bool] = lambda row: False
    uses_other_cells: bool = False
    reference_sd: Callable[[Row], float] = lambda row: 0.0

    def of(self, row: Row) -> Flags | Floats | None:
        """Return a row's value in each replication, if it has any."""
        return self.per_replication(row) if self.per_replication else None

    def score(self, row: Row) -> Measured | float | None:
        """Return a row's score, or None if it does not have this measure."""
        if self.summary:
            return self.summary(row)
        if self.only_paired or (values := self.of(row)) is None:
            return None
        if self.statistic == "rate":
            return share_of(values)
        numbers: Floats = np.asarray(values, float)
        if self.statistic == "median":
            return median_with_error(numbers)
        return mean_with_error(numbers[~np.isnan(numbers)])


def rate(
    name: str,
    verb: str,
    per_replication: Callable[[Row], Flags | Floats | None],
    nominal: Callable[[float, str], float] | None = None,
    text: Callable[[dict[str, Any], str], str] | None = None,
    sets_precision: bool = False,
) -> Measure[Row]:
    """Return the measure of how often an event happens. `verb` puts the event into a sentence."""
    return Measure(
        name,
        in_words(name),
        per_replication,
        "rate",
        nominal,
        phrases=(f"{verb} less often", f"{verb} more often"),
        text=text,
        sets_precision=sets_precision,
    )


def failure_rate(failed: Callable[[Row], Flags]) -> Measure[Row]:
    """Return `failed` for a CSV file that has no column for its Monte Carlo error."""
    measure = rate("failed", "fails", failed)
    return replace(measure, summary=lambda row: 1 - share_of(~failed(row)).value)


def scores_of(measures: Iterable[Measure[Row]], row: Row) -> dict[str, Any]:
    """Return the measures that a row has, by name, followed by their Monte Carlo errors."""
    values, measured = {}, {}
    for measure in measures:
        score = measure.score(row)
        if isinstance(score, Measured):
            measured[measure.name] = score
        elif score is not None:
            values[measure.name] = score
    return values | columns_of(**measured)


def in_words(name: str) -> str:
    """Spell a column's name for people: `model_se` is model SE."""
    return " ".join(_ABBREVIATIONS.get(word, word) for word in name.split("_"))


class Kind(ABC):
    """A package of `coverlab.kinds` holds one; so may another distribution, by an entry point."""

    name: ClassVar[str]  # of its table, its CSV file and its attribute of the results
    key: ClassVar[str]  # of its list of entries in a study file
    category: ClassVar[str]  # of the parts that the entries name
    example: ClassVar[str]  # of an entry
    entry_options: ClassVar[Sequence[Option]] = ()  # besides the options of an entry's part
    parts: ClassVar[Sequence[Definition]] = ()  # that it brings to the catalogue
    # Declares a user's function, given `resampling`. With it, a study may list a plain one.
    decorator: ClassVar[Callable[..., Any] | None] = None
    needs_estimand: ClassVar[bool] = True
    takes_vectors: ClassVar[bool] = False  # as its estimands
    takes_drawn_truths: ClassVar[bool] = False  # that differ between replications
    takes_extras: ClassVar[bool] = False  # further numbers from a user's rule, as measures
    details: ClassVar[str | None] = None  # a second table, of the lines in each line's `_details`
    position: ClassVar[int] = 100  # among the kinds, in every output
    label_column: ClassVar[str] = "method"
    variants: ClassVar[Sequence[str]] = ()  # the columns that tell an entry's rows apart
    measures: Sequence[Measure[Any]]  # in the order of a comparison
    extras: Sequence[str] = ()  # the names of those that a study adds
    # The columns that its CSV file always has, in order. Other measures follow if a row has them.
    columns: ClassVar[Sequence[str]] = ("replications",)
    shares: ClassVar[Collection[str]] = ()  # the columns besides rates that `percent` is for
    needs: ClassVar[Mapping[str, str]] = {}  # by measure, the key of a study that it requires
    exported: ClassVar[Sequence[str]]  # the columns that it adds to an export
    also_exported: ClassVar[Sequence[str]] = ()  # and those that it adds where they apply
    row_type: ClassVar[type[StoredRow] | None] = None  # a subclass that its methods are given
    views: ClassVar[type[Views] | None] = None  # a subclass with its own words and findings
    plots: ClassVar[str] = ""  # a list of `Plot` as "module:name", as Matplotlib is slow to import

    def with_extras(self, names: Iterable[str]) -> Self:
        """Return it with a measure for each of a study's extras."""
        new = [name for name in names if self.takes_extras and name not in self.extras]
        if not new:
            return self
        extended = copy.copy(self)
        extended.extras = *self.extras, *new
        extended.measures = (
            *self.measures,
            *(Measure(x, in_words(x), methodcaller("extra", x)) for x in new),
        )
        return extended

    @property
    def optional_measures(self) -> list[str]:
        """The names of the measures that have a column only if some row has them."""
        return [x.name for x in self.measures if not x.only_paired and x.name not in self.columns]

    @property
    def measure_names(self) -> list[str]:
        """The columns that a table or a figure may show."""
        names = (*self.columns, *self.optional_measures)
        return [name for name in names if name not in self.variants and not name.endswith("_mcse")]

    @property
    def losses(self) -> list[Measure[Any]]:
        """The measures that have a value for each replication."""
        return [measure for measure in self.measures if measure.per_replication]

    def measure(self, name: str) -> Measure[Any]:
        """Return a measure by name. Any other column is treated as a plain number."""
        declared = (measure for measure in self.measures if measure.name == name)
        return next(declared, Measure(name, in_words(name)))

    def is_share(self, name: str) -> bool:
        name = name.removesuffix("_mcse")
        return name in self.shares or self.measure(name).statistic == "rate"

    def row_type_of(self, columns: Sequence[str]) -> type[StoredRow] | None:
        """Return the class of a row that has these stored columns."""
        return self.row_type

    def check(self, study: Study, entry: Entry[Any]) -> None:  # noqa: B027
        """Record a mistake in the study's draft if an entry cannot work in any cell."""

    def reference(self, cell: CellPlan) -> Reference:
        """Return what a cell's rows are scored against besides the true value, or raise ValueError.

        It is kept in the manifest. Its key `auxiliary` asks for the estimates of further samples.
        """
        return {}

    @abstractmethod
    def procedures(self, cell: CellPlan, entry: Entry[Any]) -> list[Procedure]:
        """Return what to compute for each of an entry's rows, or raise NotApplicableError."""

    def expectations(self, plan: Plan) -> Iterable[str]:
        """Say what precision to expect, before the study is run."""
        return ()

    def score(self, row: Any) -> dict[str, Any]:
        """Return a line of this kind's table. Keys that are not columns are for the views."""
        return {"replications": row.record.replications, **scores_of(self.measures, row)}

    def across_cells(self, stored: StoredStudy, lines: list[dict[str, Any]]) -> None:  # noqa: B027
        """Add scores that depend on other cells. The lines are in the manifest's order."""

    def export(self, row: Any) -> dict[str, Any]:
        """Return its `exported` columns. It may add arrays or constants of its own."""
        return {name: row[name] for name in self.exported}

    def replayed(self, row: Any) -> dict[str, Any]:
        """Return what to show of a row of one replication."""
        return {name: values[0] for name, values in self.export(row).items()}


@functools.cache
def kinds() -> tuple[Kind, ...]:
    packages = pkgutil.iter_modules(importlib.import_module("coverlab.kinds").__path__)
    modules = [importlib.import_module(f"coverlab.kinds.{each.name}.kind") for each in packages]
    modules += [each.load() for each in metadata.entry_points(group="coverlab.kinds")]
    classes = (
        each for module in modules for _, each in inspect.getmembers(module, inspect.isclass)
    )
    named = {x.name: x() for x in classes if issubclass(x, Kind) and not inspect.isabstract(x)}
    return tuple(sorted(named.values(), key=lambda kind: (kind.position, kind.name)))


def declared_measures() -> set[str]:
    """Return the names of the measures of all kinds. Any other is an extra."""
    return {name for kind in kinds() for name in kind.measure_names}


def kind_named(name: str, among: Sequence[Kind]) -> Kind:
    known = {each.name: each for each in among}
    if name not in known:
        hint = did_you_mean(name, known)
        raise InputError(f"there is no {name} table.{hint} Ask for {' or '.join(known)}.")
    return known[name]
