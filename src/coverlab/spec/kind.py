"""A kind of result, and its interface to the study, the store, the runner and the report."""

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
    """One score of a row. It defines the columns, comparisons, precision, cells and curves.

    Attributes
    ----------
    name, title
        The name for files and options, and the name for sentences.
    per_replication
        Returns a row's value in each replication, with NaN where there is none, or None if the row
        does not have the measure. Rows are compared by these values, pair by pair.
    statistic
        The statistic that summarises those values. "precision" is 1 / variance.
    nominal
        Returns the measure's value for an exact method, given the level and the side.
    summary
        Returns a row's score, if the score is not simply the statistic of `per_replication`.
    phrases
        The phrases that a comparison uses for a lower and a higher value. `{}` is the title.
    heading
        The heading in a score table, if it differs from the title.
    text
        Formats the score for a score table, given a line and the name. By default, the values in
        a column are written with their errors, to the same number of decimals.
    sets_precision
        Whether a study's `precision` applies to this measure by default.
    only_paired
        Whether the measure is used only in comparisons, and so has no column.
    is_shared
        Returns whether a row's values are those of the cell. Two such rows are not compared.
    uses_other_cells
        Whether the value also depends on the samples of other cells.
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
        """Return a row's value in each replication, or None if the row has no such values."""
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
    """Return a measure of how often an event happens. `verb` names the event in sentences."""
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
    """Return the measure `failed`, for a CSV file that has no column for its Monte Carlo error."""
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
    """Convert a column's name to words: `model_se` becomes "model SE"."""
    return " ".join(_ABBREVIATIONS.get(word, word) for word in name.split("_"))


class Kind(ABC):
    """A kind of result, defined in `coverlab.kinds` or by an entry point of another package."""

    name: ClassVar[str]  # the name of its table, CSV file and attribute of the results
    key: ClassVar[str]  # the key of its list of entries in a study file
    category: ClassVar[str]  # the category of the parts that the entries name
    example: ClassVar[str]  # an example of an entry, for messages
    entry_options: ClassVar[Sequence[Option]] = ()  # in addition to the options of an entry's part
    parts: ClassVar[Sequence[Definition]] = ()  # the parts that it adds to the catalogue
    # The decorator for a user's function, which takes `resampling`. If the kind has a decorator, a
    # study may list undecorated functions.
    decorator: ClassVar[Callable[..., Any] | None] = None
    needs_estimand: ClassVar[bool] = True
    takes_vectors: ClassVar[bool] = False  # whether its estimands may be vectors
    # Whether true values may differ between replications.
    takes_drawn_truths: ClassVar[bool] = False
    takes_extras: ClassVar[bool] = False  # whether extra numbers from a user's rule become measures
    # The name of a second table, made from the `_details` of each line.
    details: ClassVar[str | None] = None
    position: ClassVar[int] = 100  # its position among the kinds, in every output
    label_column: ClassVar[str] = "method"
    variants: ClassVar[Sequence[str]] = ()  # the columns that distinguish an entry's rows
    measures: Sequence[Measure[Any]]  # in the order of a comparison
    extras: Sequence[str] = ()  # the names of the measures that a study adds
    # The columns that its CSV file always has, in order. Other measures follow if a row has them.
    columns: ClassVar[Sequence[str]] = ("replications",)
    # The columns, other than rates, that `percent` applies to.
    shares: ClassVar[Collection[str]] = ()
    needs: ClassVar[Mapping[str, str]] = {}  # the study key that each measure requires
    exported: ClassVar[Sequence[str]]  # the columns that it adds to an export
    also_exported: ClassVar[Sequence[str]] = ()  # columns that it adds only where they apply
    # The class of the rows that its methods receive.
    row_type: ClassVar[type[StoredRow] | None] = None
    views: ClassVar[type[Views] | None] = None  # a subclass with the kind's wording and findings
    # The "module:name" of a list of `Plot`, because Matplotlib is slow to import.
    plots: ClassVar[str] = ""

    def with_extras(self, names: Iterable[str]) -> Self:
        """Return this kind with an added measure for each of a study's extras."""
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
        """Return a cell's reference values, other than the true value, or raise ValueError.

        The reference is stored in the manifest. Its key `auxiliary` requests the estimates of
        additional samples.
        """
        return {}

    @abstractmethod
    def procedures(self, cell: CellPlan, entry: Entry[Any]) -> list[Procedure]:
        """Return the procedure for each of an entry's rows, or raise NotApplicableError."""

    def expectations(self, plan: Plan) -> Iterable[str]:
        """Describe the expected precision, before the study is run."""
        return ()

    def score(self, row: Any) -> dict[str, Any]:
        """Return a line of this kind's table. Keys that are not columns are for the views."""
        return {"replications": row.record.replications, **scores_of(self.measures, row)}

    def across_cells(self, stored: StoredStudy, lines: list[dict[str, Any]]) -> None:  # noqa: B027
        """Add scores that depend on other cells. The lines are in the manifest's order."""

    def export(self, row: Any) -> dict[str, Any]:
        """Return a row's `exported` columns. A kind may add its own arrays or constants."""
        return {name: row[name] for name in self.exported}

    def replayed(self, row: Any) -> dict[str, Any]:
        """Return the values to show for a row of one replication."""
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
    """Return the names of the measures of all kinds. Any other measure is an extra."""
    return {name for kind in kinds() for name in kind.measure_names}


def kind_named(name: str, among: Sequence[Kind]) -> Kind:
    known = {each.name: each for each in among}
    if name not in known:
        hint = did_you_mean(name, known)
        raise InputError(f"there is no {name} table.{hint} Choose {' or '.join(known)}.")
    return known[name]
