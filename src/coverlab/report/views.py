"""How a kind of result is shown in words and tables. The defaults serve any kind."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from coverlab.report.rounding import column_with_errors, counted, listed, significant
from coverlab.report.scores import DOMINATED, Line, Scores, is_unstable
from coverlab.report.table import Table
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.kind import Kind, Measure
from coverlab.store.manifest import CellRecord

_MOST_NOTES = 4  # shown for one row; the rest are only counted


@dataclass(frozen=True)
class Views:
    """One kind's scores, as tables and findings. A subclass supplies the kind's own words."""

    kind: Kind
    scores: Scores

    legend = "± is one Monte Carlo standard error."
    aim = "how the methods perform"  # completes "To find out ..."
    measures_text = ""  # the page's description of what is measured
    comparison_legend = ""

    @property
    def title(self) -> str:
        return self.kind.name.replace("_", " ").capitalize()

    @property
    def printed_legend(self) -> str:
        """The legend for the tables that are not `wide`."""
        return self.legend

    @cached_property
    def lines(self) -> list[Line]:
        return self.scores.lines(self.kind.name)

    @cached_property
    def chosen_measures(self) -> list[str]:
        """The study's `measures` that belong to this kind."""
        return [x for x in self.scores.stored.manifest.measures if x in self.kind.measure_names]

    def usual_measures(self, lines: list[Line], wide: bool) -> list[str]:
        """Return the measures that the tables of these lines show by default."""
        return self.kind.measure_names

    def main_measures(self) -> list[str]:
        """Return the measures that the report plots against a swept factor by default."""
        return [measure.name for measure in self.kind.measures if measure.sets_precision][:1]

    def findings(self) -> Iterable[str]:
        return ()

    @property
    def ranking(self) -> pd.DataFrame | None:
        return None

    def ranking_tables(self, differences: Iterable[Line] = ()) -> Iterable[Table]:
        """`differences` come from a comparison that is shown above the tables."""
        return ()

    def tables(self, wide: bool = False) -> Iterator[Table]:
        """Yield a table for each cell, level and side. The page uses the `wide` tables."""

        def variant(line: Line) -> tuple[Any, ...]:
            return tuple(line[name] for name in self.kind.variants)

        for cell, lines, notes in self.scores.cells(self.kind.name):
            names = self.chosen_measures or [*self.usual_measures(lines, wide), *self.kind.extras]
            for each in dict.fromkeys(map(variant, lines)):
                own_lines = [line for line in lines if variant(line) == each]
                own_notes = [note for note in notes if variant(note) == each]
                yield self._table(cell, own_lines, own_notes, self.columns(own_lines, names))
            if not lines and self._left_out(cell):
                yield Table(f"{cell}: {self.title.lower()}", ["method"], [], self._left_out(cell))

    def columns(self, lines: list[Line], names: list[str]) -> list[Measure[Any]]:
        """Return the named measures that the lines have values for, and any failure rate."""
        names = [name for name in names if any(pd.notna(line.get(name)) for line in lines)]
        if "failed" not in names and any(line.get("failed") for line in lines):
            names.insert(names.index("coverage") if "coverage" in names else len(names), "failed")
        return [self.kind.measure(name) for name in names]

    def subject(self, lines: list[Line]) -> str:
        """Return what a table shows, for its title."""
        return self.title.lower()

    def basis(self, cell: CellRecord, lines: list[Line], names: list[str]) -> Iterator[str]:
        """Say what a table's scores are based on. `names` are its columns."""
        yield f"{counted(cell.replications, 'replication')}."

    def remarks(self, line: Line, notes: list[Line], names: list[str]) -> Iterator[str]:
        """Yield the footnotes of one row."""
        if dominated := [
            self.kind.measure(name).title for name in names if is_unstable(line, name)
        ]:
            yield f"{listed(dominated)} {DOMINATED}"
        for note in notes[:_MOST_NOTES]:
            share = f"in {note['count']:,} of {counted(note['of'], 'replication')}"
            yield (
                f"failed {share} ({note['note']})" if note["failed"] else f"{share}, {note['note']}"
            )
        if rest := notes[_MOST_NOTES:]:
            yield f"{len(rest)} other notes on {sum(note['count'] for note in rest):,} replications"
        if line.get("failed") and not notes:
            share = f"{significant(100 * line['failed'])}% of the replications"
            yield f"no finite value in {share}, which are left out"

    def _table(
        self, cell: CellRecord, lines: list[Line], notes: list[Line], measures: list[Measure[Any]]
    ) -> Table:
        labels = [line[self.kind.label_column] for line in lines]
        names = [measure.name for measure in measures]
        failures, labels_by_remark = [], defaultdict(list)
        for label, line in zip(labels, lines, strict=True):
            own_notes = [note for note in notes if note["method"] == label]
            failures += [note for note in own_notes[:_MOST_NOTES] if note["failed"]]
            if line["replications"] != cell.replications:
                labels_by_remark[counted(line["replications"], "replication")].append(label)
            for remark in self.remarks(line, own_notes, names):
                labels_by_remark[remark].append(label)
        footnotes = list(self.basis(cell, lines, names))
        for remark, some in labels_by_remark.items():
            is_all = len(some) == len(lines) > 2
            who = f"Every {self.kind.label_column}" if is_all else ", ".join(some)
            footnotes.append(f"{who}: {remark}.")
        columns = [_column(measure, lines) for measure in measures]
        is_text = [any(isinstance(line.get(name), str) for line in lines) for name in names]
        stored = self.scores.stored
        replayable = [] if stored.manifest.made_elsewhere else failures
        return Table(
            f"{cell}: {self.subject(lines)}{' (partial)' * any(x.get('partial') for x in lines)}",
            [self.kind.label_column, *(each.heading or each.title for each in measures)],
            [list(row) for row in zip(labels, *columns, strict=True)] if columns else [],
            footnotes + self._left_out(cell),
            [replay_command(stored.folder, note) for note in replayable if stored.folder],
            text_columns=tuple(i for i, flag in enumerate([True, *is_text]) if flag),
        )

    def _left_out(self, cell: CellRecord) -> list[str]:
        reasons = cell.left_out.get(self.kind.name, {})
        return [f"{label} is left out: {reason}." for label, reason in reasons.items()]


def views_of(kind: Kind, scores: Scores) -> Views:
    return (kind.views or Views)(kind, scores)


def _column(measure: Measure[Any], lines: list[Line]) -> list[str]:
    name = measure.name
    if measure.text:
        return [measure.text(line, name) if pd.notna(line.get(name)) else "-" for line in lines]
    values = [line.get(name, math.nan) for line in lines]
    errors = [line.get(f"{name}_mcse", math.nan) for line in lines]
    trials = [line["replications"] if measure.statistic == "rate" else 0 for line in lines]
    return column_with_errors(values, errors, trials)


def replay_command(folder: Path, note: Line) -> str:
    """Return the command that shows the first replication with this note."""
    choices = [f"--{name}={shlex.quote(str(note[name]))}" for name in (*CELL_COLUMNS, "method")]
    return " ".join(
        ["coverlab replay", shlex.quote(str(folder)), f"--rep={note['first_rep']}", *choices]
    )
