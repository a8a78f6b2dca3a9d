"""A study in its store, read back cell by cell and row by row."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coverlab.core.arrays import Flags, Floats, Ints
from coverlab.core.memo import Memo
from coverlab.errors import InputError
from coverlab.methods.result import EXTRA
from coverlab.spec.cells import ESTIMATES, Reference, auxiliary_span
from coverlab.spec.kind import Kind, kind_named, kinds
from coverlab.spec.study import SETTINGS, read_argument
from coverlab.store.base import Store
from coverlab.store.folder import SHARDS, FolderStore
from coverlab.store.manifest import CellRecord, Manifest, RowRecord

_VALUES_IN_MEMORY = 2**20  # replications times rows
_COMPONENT = re.compile(r"(lower|upper)\.\d+")
_COMPONENT_VALUES = 2**22  # replications times components


@dataclass(frozen=True)
class StoredCell:
    record: CellRecord
    read: Callable[..., dict[str, pa.Table]]  # as `Store.read`, for this cell
    first: int = 0  # the first replication; not 0 for a pilot or a replay
    among: str = "all"
    memo: Memo = field(default_factory=Memo)  # values that its rows share

    @classmethod
    def of(
        cls, store: Store, record: CellRecord, first: int = 0, among: str = "all"
    ) -> "StoredCell":
        return cls(record, partial(store.read, record.key), first, among)

    @cached_property
    def shared(self) -> pa.Table:
        """The columns that all its rows share."""
        return self.read({ESTIMATES.key: self._span(self.record.replications)})[ESTIMATES.key]

    @cached_property
    def estimates(self) -> Floats:
        return np.asarray(self.shared["value"].to_numpy())

    @cached_property
    def true_values(self) -> Floats | float:
        """The true value. If drawn, one per replication: the mean, if there are many targets."""
        is_drawn = self.record.truth_source == "drawn"
        return np.asarray(self.shared["truth"].to_numpy()) if is_drawn else self.record.truth

    @property
    def auxiliary_estimates(self) -> Floats:
        """The estimates of auxiliary samples, if a reference needs them. A pilot uses its own."""
        if self.first:
            return self.estimates
        spans = {ESTIMATES.key: auxiliary_span(self.record.replications)}
        return np.asarray(self.read(spans)[ESTIMATES.key]["value"].to_numpy())

    def _span(self, count: int) -> range:
        return range(self.first, self.first + count)

    def rows(self, records: Sequence[RowRecord]) -> Iterator[Any]:
        """Yield these rows, each as its kind's `row_type`, keeping only a few in memory."""
        step = max(_VALUES_IN_MEMORY // max(self.record.replications, 1), 1)
        for start in range(0, len(records), step):
            some = records[start : start + step]
            longest_last = sorted(some, key=lambda row: row.replications)
            spans = {row.key: self._span(row.replications) for row in longest_last}
            tables = self.read(spans, lambda name: not _COMPONENT.fullmatch(name))
            for record in some:
                table = tables[record.key].slice(0, record.replications)
                row_type = kind_named(record.kind, kinds()).row_type_of(table.column_names)
                yield (row_type or StoredRow)(self, record, table)


@dataclass(frozen=True, eq=False)
class StoredRow:
    """A row's columns, with one value per replication, and the values used to score them."""

    cell: StoredCell
    record: RowRecord
    table: pa.Table
    picked: Ints | None = None  # its replications, unless they are the first ones

    def __getitem__(self, column: str) -> NDArray[Any]:
        values: NDArray[Any] = self.table[column].to_numpy()
        return values

    def components(self, name: str, count: int, rows: Ints | None = None) -> Iterator[Floats]:
        """Yield the columns `name.1`, `name.2`, ..., a few at a time. They are not in `table`."""
        places = self.places if rows is None else self.places[rows]
        key, span = self.record.key, self.cell._span(int(places.max(initial=0)) + 1)
        step = max(_COMPONENT_VALUES // len(span), 1)
        for first in range(0, count, step):
            names = [f"{name}.{j + 1}" for j in range(count)[first : first + step]]
            table = self.cell.read({key: span}, set(names).__contains__)[key]
            yield from (table[each].to_numpy()[places] for each in names)

    def given(self, column: str) -> Floats | None:
        """Return a column of numbers, or None if no replication has a value in it."""
        if column not in self.table.column_names:
            return None
        values = np.asarray(self[column], float)
        return None if np.isnan(values).all() else values

    def extra(self, name: str) -> Floats | None:
        return self.given(EXTRA + name)

    @property
    def extras(self) -> list[str]:
        names = (x.removeprefix(EXTRA) for x in self.table.column_names if x.startswith(EXTRA))
        return [name for name in names if self.extra(name) is not None]

    @property
    def truth(self) -> float:
        return self.cell.record.truth

    @cached_property
    def targets(self) -> float | None:
        """The mean number of targets per replication, if there are many targets."""
        if "targets" not in self.cell.shared.column_names:
            return None
        return float(self.cell.shared["targets"].to_numpy()[self.places].mean())

    @property
    def true_values(self) -> Floats | float:
        """The same as `truth`, or each replication's true value if the values were drawn."""
        values = self.cell.true_values
        return values[self.places] if isinstance(values, np.ndarray) else values

    @property
    def estimates(self) -> Floats:
        return self.cell.estimates[slice(len(self.table)) if self.picked is None else self.picked]

    @property
    def places(self) -> Ints:
        return np.arange(self.record.replications) if self.picked is None else self.picked

    @cached_property
    def failed(self) -> Flags:
        return np.asarray(self.failures, bool)

    @property
    def failures(self) -> Flags | Floats:
        """Whether each replication failed, or the share of its targets that failed."""
        failed = kind_named(self.record.kind, kinds()).measure("failed").of(self)
        return np.zeros(len(self.table), bool) if failed is None else failed

    @property
    def peers(self) -> Iterator[Self]:
        """The cell's rows of this kind, level and side, including this row."""
        own = self.record.kind, self.record.level, self.record.side
        return self.cell.rows(
            [x for x in self.cell.record.rows if (x.kind, x.level, x.side) == own]
        )

    def scored(self) -> Self:
        """Return this row with only the replications that `among` selects."""
        if self.cell.among == "all":
            return self
        places, own = np.flatnonzero(~self.failed), self.record
        if self.cell.among == "common":
            key = "common", own.kind, own.level, own.side
            places = self.cell.memo.once(key, lambda: common_successes(self.peers))
        record = own.model_copy(update={"replications": places.size})
        return replace(self, record=record, table=self.table.take(places), picked=places)

    @property
    def reference(self) -> Reference:
        """The kind's reference for the cell, combined with the procedure's own reference."""
        return {**self.cell.record.references[self.record.kind], **self.record.reference}


def common_successes(rows: Iterable[StoredRow]) -> Ints:
    """Return the replications in which all the given rows succeeded."""
    successes = (row.places[~row.failed] for row in map(paired, rows))
    return reduce(partial(np.intersect1d, assume_unique=True), successes)


def paired(row: StoredRow) -> StoredRow:
    if not row.record.is_paired:
        raise InputError(
            f"{row.record.label} has fewer rows than another method for {row.cell.record}, so the "
            "order of the rows does not show which rows belong to the same replication. Score them "
            "again with --rep COLUMN."
        )
    return row


@dataclass(frozen=True)
class StoredStudy:
    store: Store
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "StoredStudy":
        store = FolderStore(folder)
        manifest = store.manifest()
        if manifest is None:
            inside = sorted(path.parent.parent for path in folder.glob("*/store/manifest.json"))
            fix = (
                f"Did you mean {inside[0]}?"
                if inside
                else "Use `coverlab run` to write or repair them."
            )
            if (folder / SHARDS).is_dir():
                fix = "Use `coverlab merge` to join its shards."
            if folder.is_file():
                fix = f"Give the study's results folder, such as {Path('results', folder.stem)}."
            raise InputError(f"{folder} contains no readable stored results. {fix}")
        if manifest.shard:
            raise InputError(
                f"{folder} is one shard of a study. Use `coverlab merge` to join all the shards."
            )
        if not manifest.complete:
            raise InputError(
                f"the run in {folder} is not complete. Run the study again to finish it."
            )
        return cls(store, manifest)

    @property
    def folder(self) -> Path | None:
        return self.store.folder

    @property
    def title(self) -> str:
        return self.manifest.title or (self.folder.resolve().name if self.folder else "study")

    @cached_property
    def kinds(self) -> list[Kind]:
        """The kinds of result in the study."""
        held = {row.kind for cell in self.manifest.cells for row in cell.rows}
        if unknown := held - {kind.name for kind in kinds()}:
            raise InputError(
                f"{self.store} contains results of the unknown kind {min(unknown)}. Install the "
                "package that defines this kind."
            )
        return [kind.with_extras(self.manifest.extras) for kind in kinds() if kind.name in held]

    def cell(self, record: CellRecord, first: int = 0) -> StoredCell:
        return StoredCell.of(self.store, record, first, self.manifest.among)

    def among(self, choice: str) -> "StoredStudy":
        """Return this study with a different choice of the replications to score."""
        choice = read_argument(SETTINGS["among"], choice)
        return StoredStudy(self.store, self.manifest.model_copy(update={"among": choice}))

    @cached_property
    def cells_by_name(self) -> dict[str, CellRecord]:
        return {str(cell): cell for cell in self.manifest.cells}

    def only(self, cells: list[CellRecord]) -> "StoredStudy":
        """Return the part of the study that a worker needs for these cells."""
        manifest = self.manifest.model_copy(update={"cells": cells, "checked": {}})
        return StoredStudy(self.store.only(cell.key for cell in cells), manifest)
