"""A kind of result: all that a study, the store, the runner and the report need to know of one."""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from coverlab.core.options import Option
from coverlab.core.parts import Definition
from coverlab.errors import InputError, did_you_mean
from coverlab.spec.procedures import Procedure, Reference

if TYPE_CHECKING:
    from coverlab.core.arrays import Flags, Floats
    from coverlab.spec.entries import Entry
    from coverlab.spec.plan import CellPlan
    from coverlab.spec.study import Study
    from coverlab.store.stored import StoredRow, StoredStudy


@dataclass(frozen=True)
class Loss:
    """A value for each replication of a row. Rows are compared by their losses, pair by pair."""

    name: str
    of: Callable[[StoredRow], Flags | Floats | None]  # NaN in a failure; None if the row has none
    statistic: Literal["rate", "mean", "median", "precision"]  # the last is 1 / variance
    title: str
    phrases: tuple[str, str] = ("has a lower {}", "has a higher {}")  # {} is the title
    sets_precision: bool = False  # without being named
    is_shared: Callable[[StoredRow], bool] = lambda row: False  # by all such rows of a cell
    # For a precision: the sd that a simulated reference adds, as if to each replication.
    reference_sd: Callable[[StoredRow], float] = lambda row: 0.0

    @classmethod
    def rate(cls, name: str, verb: str, of: Callable[[StoredRow], Any], **traits: Any) -> Loss:
        """Return the loss of an event, which `verb` puts into a sentence."""
        phrases = f"{verb} less often", f"{verb} more often"
        return cls(name, of, "rate", name.replace("_", " "), phrases, **traits)


class Kind(ABC):
    """A package of `coverlab.kinds` holds one; so may another distribution, by an entry point."""

    name: ClassVar[str]  # of its table, its CSV file and its attribute of the results
    key: ClassVar[str]  # in a study file, over its entries
    category: ClassVar[str]  # of the parts that those name
    example: ClassVar[str]  # of an entry
    extras: ClassVar[Sequence[Option]] = ()  # what an entry may say besides its part's options
    parts: ClassVar[Sequence[Definition]] = ()  # that it brings to the catalogue
    needs_estimand: ClassVar[bool] = True
    takes_vectors: ClassVar[bool] = False  # as its estimands
    details: ClassVar[str | None] = None  # a second table, of the lines in each line's `_details`
    position: ClassVar[int] = 100  # among the kinds, in every output
    label_column: ClassVar[str] = "method"
    columns: ClassVar[Sequence[str]]  # of its table, after the label
    variants: ClassVar[Sequence[str]] = ()  # those that tell an entry's rows apart
    optional_columns: ClassVar[Sequence[str]] = ()  # that it has only if some row does
    needs: ClassVar[Mapping[str, str]] = {}  # the study's key without which a measure is empty
    losses: ClassVar[Sequence[Loss]]
    exported: ClassVar[Sequence[str]]  # the columns that it adds to an export
    # Its `Views` and its list of `Plot`, as "module:name", since Matplotlib is slow to import.
    views: ClassVar[str] = "coverlab.report.views:Views"
    plots: ClassVar[str] = ""

    @property
    def measures(self) -> list[str]:
        names = (*self.columns, *self.optional_columns)
        return [name for name in names if name not in self.variants and not name.endswith("_mcse")]

    @property
    def rates(self) -> list[str]:
        """The measures that are shares of the replications."""
        return [loss.name for loss in self.losses if loss.statistic == "rate"]

    def loss(self, name: str) -> Loss | None:
        return next((loss for loss in self.losses if loss.name == name), None)

    def check(self, study: Study, entry: Entry[Any]) -> None:  # noqa: B027
        """Complain in the study's draft of an entry that can work in no cell."""

    def reference(self, cell: CellPlan) -> Reference:
        """Return what a cell's rows are scored against besides the true value, or raise ValueError.

        It is kept in the manifest. Its key `auxiliary` asks for the estimates of further samples.
        """
        return {}

    @abstractmethod
    def procedures(self, cell: CellPlan, entry: Entry[Any]) -> list[Procedure]:
        """Return what to compute for each of an entry's rows, or raise NotApplicableError."""

    @abstractmethod
    def score(self, row: StoredRow) -> dict[str, Any]:
        """Return a line of its table. Names that start with `_` are for its views alone."""

    def across_cells(self, stored: StoredStudy, lines: list[dict[str, Any]]) -> None:  # noqa: B027
        """Add to its lines, which are in the manifest's order, what needs other cells too."""

    def export(self, row: StoredRow) -> dict[str, Any]:
        """Return its `exported` columns. It may add arrays or constants of its own."""
        return {name: row[name] for name in self.exported}

    def replayed(self, row: StoredRow) -> dict[str, Any]:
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
    found = {x.name: x() for x in classes if issubclass(x, Kind) and not inspect.isabstract(x)}
    return tuple(sorted(found.values(), key=lambda kind: (kind.position, kind.name)))


def kind_named(name: str, among: Sequence[Kind]) -> Kind:
    known = {each.name: each for each in among}
    if name not in known:
        hint = did_you_mean(name, known)
        raise InputError(f"there is no {name} table.{hint} Ask for {' or '.join(known)}.")
    return known[name]
