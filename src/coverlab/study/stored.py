"""A complete study in its store, read back cell by cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from coverlab.arrays import Floats
from coverlab.errors import InputError
from coverlab.scoring.intervals import Outcomes, rounding_slack
from coverlab.study.manifest import CellRecord, Manifest, RowRecord
from coverlab.study.measures import ESTIMATES, IntervalMeasure
from coverlab.study.store import Store

_ROWS_IN_MEMORY = 2**20  # replications times measures


@dataclass(frozen=True)
class StoredIntervals:
    """One row of a cell's table, replication by replication."""

    row: RowRecord
    level: float
    outcomes: Outcomes
    estimates: Floats
    table: pa.Table  # lower, upper, note, se


@dataclass(frozen=True)
class StoredStudy:
    store: Store
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "StoredStudy":
        store = Store(folder)
        manifest = store.manifest()
        if manifest is None:
            inside = sorted(path.parent.parent for path in folder.glob("*/store/manifest.json"))
            fix = f"Did you mean {inside[0]}?" if inside else "`coverlab run` writes or mends them."
            raise InputError(f"{folder} holds no stored results that can be read. {fix}")
        if not manifest.complete:
            raise InputError(
                f"the run in {folder} is not complete. Run the study again to finish it."
            )
        return cls(store, manifest)

    @property
    def folder(self) -> Path:
        return self.store.folder

    @property
    def title(self) -> str:
        return self.manifest.title or self.folder.resolve().name

    def only(self, cells: list[CellRecord]) -> "StoredStudy":
        """Return the part of the study that a worker needs for these cells."""
        manifest = self.manifest.model_copy(update={"cells": cells})
        return StoredStudy(self.store.only(cell.key for cell in cells), manifest)

    def estimates(self, cell: CellRecord) -> Floats:
        (table,) = self.store.read(cell.key, {ESTIMATES.key: range(cell.replications)}).values()
        values: Floats = table["value"].to_numpy()
        return values

    def tables(
        self, cell: CellRecord, rows: Sequence[RowRecord]
    ) -> Iterator[tuple[RowRecord, pa.Table]]:
        """Yield each row's stored columns, holding only a few rows in memory at a time."""
        step = max(_ROWS_IN_MEMORY // cell.replications, 1)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            longest = {
                row.key: range(row.replications)
                for row in sorted(some, key=lambda r: r.replications)
            }
            tables = self.store.read(cell.key, longest)
            yield from ((row, tables[row.key].slice(0, row.replications)) for row in some)

    def intervals(
        self, cell: CellRecord, rows: Sequence[RowRecord] | None = None
    ) -> Iterator[StoredIntervals]:
        """Yield these rows of intervals, or all of the cell's."""
        estimates = self.estimates(cell)
        slack = rounding_slack(cell.truth, estimates)
        for row, table in self.tables(
            cell, cell.rows_of(IntervalMeasure.kind) if rows is None else rows
        ):
            assert row.level is not None
            outcomes = Outcomes(
                table["lower"].to_numpy(), table["upper"].to_numpy(), cell.truth, slack
            )
            yield StoredIntervals(row, row.level, outcomes, estimates[: row.replications], table)
