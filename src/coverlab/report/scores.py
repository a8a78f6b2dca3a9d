"""Scoring a stored study into a table of numbers for each kind of result."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from coverlab.runner.pool import Pool
from coverlab.scoring import FEWEST_TO_TEST_DOMINANCE, columns_of, share_of
from coverlab.spec.cells import CELL_COLUMNS, cell_name
from coverlab.spec.kind import Kind
from coverlab.store.manifest import CellRecord, RowRecord
from coverlab.store.stored import StoredRow, StoredStudy

Line = dict[str, Any]  # of a table

DOMINATED = "may be dominated by a few extreme replications, so no Monte Carlo error is given"
_AMONG = {
    "successful": "Each method is scored only on the replications in which it succeeded.",
    "common": "Only the replications in which all of a cell's methods succeeded are scored.",
}
_PARTIAL = (
    "These results are partial: the run stopped at its time limit. Each row is scored on the "
    "replications that it has so far, and a row with no replications is left out. Run the study "
    "again to continue."
)
_NOTE_COLUMNS = [*CELL_COLUMNS, "method", "level", "failed", "note", "count", "first_rep", "side"]
_NOTES = ""  # the key of the notes among a cell's lines; no kind has this name
_REPLICATIONS_AT_ONCE = 2**21  # in total, over the cells that are scored in parallel


@dataclass(frozen=True)
class Scores:
    stored: StoredStudy
    by_cell: list[dict[str, list[Line]]]  # in the manifest's order, and by kind

    def lines(self, name: str) -> list[Line]:
        return [line for cell in self.by_cell for line in cell.get(name, [])]

    @property
    def selection_notes(self) -> list[str]:
        """Say which replications are scored, unless all are."""
        note = _AMONG.get(self.stored.manifest.among)
        notes = [f"{note} Failure rates are based on all replications."] if note else []
        return [_PARTIAL, *notes] if self.stored.manifest.is_partial else notes

    def frame(self, kind: Kind) -> pd.DataFrame:
        """Return a kind's table, with the study's factors at the end."""
        lines, kind = self.lines(kind.name), kind.with_extras(self.stored.manifest.extras)
        optional = [name + end for name in kind.optional_measures for end in ("", "_mcse")]
        optional += ["among", "partial"]
        optional = [name for name in optional if any(name in line for line in lines)]
        names = [*CELL_COLUMNS, kind.label_column, *kind.columns, *optional, *self.factors(kind)]
        return pd.DataFrame(lines, columns=names)

    def details(self, kind: Kind) -> pd.DataFrame:
        """Return a kind's second table."""
        names, factors = [*CELL_COLUMNS, kind.label_column, *kind.variants], self.factors(kind)
        return pd.DataFrame(
            {k: line[k] for k in names} | each | {k: line.get(k) for k in factors}
            for line in self.lines(kind.name)
            for each in line["_details"]
        )

    def factors(self, kind: Kind) -> list[str]:
        """Return the column names of the options that the study sets."""
        cells = self.stored.manifest.cells
        records: list[CellRecord | RowRecord] = [
            *cells,
            *(row for cell in cells for row in cell.rows_of(kind)),
        ]
        return list(dict.fromkeys(name for each in records for name in each.factors))

    @property
    def notes(self) -> pd.DataFrame:
        """How often each row failed, by reason, or had a note."""
        return pd.DataFrame(self.lines(_NOTES), columns=_NOTE_COLUMNS)

    def cell_of(self, line: Line) -> CellRecord:
        return self.stored.cells_by_name[cell_text(line)]

    def read_rows(self, kind: Kind, lines: Sequence[Line]) -> Iterator[StoredRow]:
        """Read the replications of some lines of one cell, in their order."""
        cell = self.cell_of(lines[0])
        records = {(x.label, *x.variant(kind).values()): x for x in cell.rows_of(kind)}
        names = kind.label_column, *kind.variants
        return self.stored.cell(cell).rows([records[tuple(x[k] for k in names)] for x in lines])

    def cells(self, name: str) -> list[tuple[CellRecord, list[Line], list[Line]]]:
        """Return each cell with its lines and notes of a kind."""
        cells = zip(self.stored.manifest.cells, self.by_cell, strict=True)
        return [
            (cell, lines.get(name, []), [x for x in lines.get(_NOTES, []) if x["kind"] == name])
            for cell, lines in cells
        ]


def score_study(stored: StoredStudy, pool: Pool | None = None) -> Scores:
    """Score every cell, in the pool's workers as far as memory allows."""
    pool, cells = pool or Pool(jobs=1), stored.manifest.cells
    room = max(_REPLICATIONS_AT_ONCE // max(cell.replications for cell in cells), 1)
    count = min(pool.readers, len(cells), room)
    shares = pool.map(_score_cells, [stored.only(cells[i::count]) for i in range(count)])
    scores = Scores(stored, [shares[i % count][i // count] for i in range(len(cells))])
    for kind in stored.kinds:
        kind.across_cells(stored, scores.lines(kind.name))
    return scores


def _score_cells(stored: StoredStudy) -> list[dict[str, list[Line]]]:
    return [_score_cell(stored, cell) for cell in stored.manifest.cells]


def _score_cell(stored: StoredStudy, record: CellRecord) -> dict[str, list[Line]]:
    cell, lines = stored.cell(record), defaultdict(list)
    for kind in stored.kinds:
        for row in cell.rows(record.rows_of(kind)):
            own = row.record
            names = record.names | record.factors | own.variant(kind) | own.factors
            lines[kind.name].append(names | {kind.label_column: own.label} | _score(kind, row))
            if stored.manifest.is_partial:
                lines[kind.name][-1]["partial"] = own.is_partial
            names |= {"method": own.label, "kind": kind.name}
            lines[_NOTES] += [names | each for each in _notes(row)]
    return lines


def _score(kind: Kind, row: StoredRow) -> Line:
    """Score the replications that `among` selects. The failure rate uses all replications."""
    if row.cell.among == "all":
        return kind.score(row)
    scored = row.scored()
    line = kind.score(scored if scored.record.replications else row)
    if not scored.record.replications:
        for name, value in line.items():
            is_score = name in kind.measure_names and isinstance(value, float)
            if is_score or name.endswith("_mcse") or name == "verdict":
                line[name] = math.nan
        line["_details"] = []
    own = {"among": row.cell.among, "replications": scored.record.replications, "truth": row.truth}
    return line | own | columns_of(failed=share_of(row.failures))


def _notes(row: StoredRow) -> list[Line]:
    if "note" not in row.table.column_names:
        return []
    if row.table["note"].null_count == len(row.table) and not row.failed.any():
        return []
    encoded = row.table["note"].combine_chunks().dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy() * 2 + row.failed
    omitted = "it omitted a result that it returned in other replications"
    texts = [*encoded.dictionary.to_pylist(), omitted]
    tallies = zip(*np.unique(codes, return_index=True, return_counts=True), strict=True)
    notes = [
        {
            "failed": bool(code % 2),
            "note": texts[code // 2],
            "count": count,
            "first_rep": first + 1,
            "of": row.record.replications,
        }
        for code, first, count in tallies
        if code != -2  # neither a note nor a failure
    ]
    return sorted(notes, key=lambda note: (not note["failed"], -note["count"]))


def is_unstable(line: Line, name: str) -> bool:
    """Whether a measure has a value that is too unstable for a Monte Carlo error."""
    is_judged = line.get("replications", 0) >= FEWEST_TO_TEST_DOMINANCE and f"{name}_mcse" in line
    return is_judged and math.isfinite(line[name]) and math.isnan(line[f"{name}_mcse"])


def lines_of(frame: pd.DataFrame) -> list[Line]:
    return [
        dict(zip(frame.columns, values, strict=True)) for values in frame.itertuples(index=False)
    ]


def cell_text(line: Line) -> str:
    n: int | None = None if pd.isna(line["n"]) else int(line["n"])
    return cell_name(line["population"], n, line["estimand"])


def main_level(levels: Iterable[float]) -> float:
    """Return the level that findings and figures are about: the one nearest to 95%."""
    return float(min(levels, key=lambda level: abs(level - 0.95)))
