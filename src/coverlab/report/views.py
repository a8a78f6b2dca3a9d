"""How a kind of result is shown in words and tables. The defaults serve any kind."""

import math
import pkgutil
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from coverlab.report.pivot import title_of
from coverlab.report.rounding import (
    column_with_errors,
    counted,
    listed,
    percent,
    significant,
    with_error,
)
from coverlab.report.scores import DOMINATED, Line, Scores, lacks_error
from coverlab.report.table import Table
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.kind import Kind
from coverlab.spec.plan import Plan
from coverlab.store.manifest import CellRecord

_MOST_NOTES = 12  # under a table


@dataclass(frozen=True)
class Views:
    kind: Kind

    legend = "± is one Monte Carlo standard error."
    aim = "how the methods do"  # completes "To find out ..."
    measures = ""  # the page's account of what is measured
    comparison_legend = ""

    @property
    def title(self) -> str:
        return self.kind.name.replace("_", " ").capitalize()

    def tables(self, scores: Scores, wide: bool = False) -> Iterable[Table]:
        """Yield each cell's. They may be `wide` on the page, where there is more room."""
        label = self.kind.label_column
        names = [*self.kind.variants, *(self.chosen_measures(scores) or self.kind.measures)]
        for cell, lines, _ in scores.cells(self.kind.name):
            rows = [[line[label], *(shown(line, name) for name in names)] for line in lines]
            notes = list(self.shortfalls(cell, lines))
            yield Table(f"{cell}: {self.title.lower()}", [label, *names], rows, notes)

    def legend_of(self, scores: Scores) -> str:
        """Return the legend for the tables that are not `wide`."""
        return self.legend

    def chosen_measures(self, scores: Scores) -> list[str]:
        """Return those of the study's `measures` that are of this kind."""
        return [name for name in scores.stored.manifest.measures if name in self.kind.measures]

    def main_measures(self, scores: Scores) -> list[str]:
        """Return what the report draws against a swept factor, unless the study chooses."""
        return [loss.name for loss in self.kind.losses if loss.sets_precision][:1]

    def nominal_values(self, rows: pd.DataFrame) -> set[float]:
        """Return where to draw lines for these rows, whose `measure` names what they show."""
        return set()

    def findings(self, scores: Scores) -> Iterable[str]:
        return ()

    def ranking(self, scores: Scores) -> pd.DataFrame | None:
        return None

    def ranking_tables(self, scores: Scores, differences: Iterable[Line] = ()) -> Iterable[Table]:
        """`differences` are those of a comparison that is shown above them."""
        return ()

    def expectations(self, plan: Plan) -> Iterable[str]:
        """Say what precision to expect, before the study is run."""
        return ()

    def left_out(self, cell: CellRecord) -> list[str]:
        reasons = cell.left_out.get(self.kind.name, {})
        return [f"{label} is left out: {reason}." for label, reason in reasons.items()]

    def by_level(
        self, scores: Scores
    ) -> Iterator[tuple[CellRecord, float, list[Line], list[Line]]]:
        """Yield each cell's lines and notes at each level."""
        for cell, lines, notes in scores.cells(self.kind.name):
            for level in dict.fromkeys(line["level"] for line in lines):
                own = [x for x in notes if x["level"] == level]
                yield cell, level, [line for line in lines if line["level"] == level], own

    def table(self, title: str, lines: list[Line], names: list[str], notes: list[str]) -> Table:
        """Lay out those of some measures that any line has, and its failures if there are any."""
        names = [name for name in names if any(pd.notna(line[name]) for line in lines)]
        if "failed" not in names and any(line["failed"] for line in lines):
            names.append("failed")
        names = [self.kind.label_column, *names]
        columns = [
            column_with_errors(
                [x[name] for x in lines],
                [x.get(f"{name}_mcse", math.nan) for x in lines],
                [x["replications"] for x in lines if name in self.kind.rates],
            )
            for name in names
        ]
        texts = tuple(
            i for i, name in enumerate(names) if any(isinstance(x[name], str) for x in lines)
        )
        header = [name.removesuffix("_median").replace("_", " ") for name in names]
        return Table(
            title, header, list(map(list, zip(*columns, strict=True))), notes, text_columns=texts
        )

    def remarks(self, cell: CellRecord, lines: list[Line], notes: list[Line]) -> list[str]:
        """Say how many replications some rows have, what they noted, and which were left out."""
        counts = {line[self.kind.label_column]: line["replications"] for line in lines}
        found = [f"{counted(cell.replications, 'replication')}."]
        found += [
            f"{k}: {counted(x, 'replication')}."
            for k, x in counts.items()
            if x != cell.replications
        ]
        for note in notes[:_MOST_NOTES]:
            share = f"{'failed ' * note['failed']}in {note['count']:,} of {note['of']:,}"
            found.append(f"{note['method']}: {share}, {note['note']}.")
        return found + self.left_out(cell)

    def shortfalls(self, cell: CellRecord, lines: list[Line]) -> Iterator[str]:
        """Say which rows have fewer replications or failed in some, and which were left out."""
        for line in lines:
            label, count = line[self.kind.label_column], line.get("replications", cell.replications)
            if count != cell.replications:
                yield f"{label}: {counted(count, 'replication')}."
            if failed := line.get("failed"):
                yield f"{label}: no finite value in {significant(100 * failed)}%, left out."
            if unsure := [title_of(x) for x in self.kind.measures if lacks_error(line, x)]:
                yield f"{label}: {listed(unsure)} {DOMINATED}."
        yield from self.left_out(cell)


def views_of(kind: Kind) -> Views:
    views: Views = pkgutil.resolve_name(kind.views)(kind)
    return views


def shown(line: Line, name: str, digits: int = 3) -> str:
    """Write any value of a line, with its Monte Carlo error if it has one."""
    value = line.get(name, math.nan)
    if f"{name}_mcse" in line:
        return with_error(value, line[f"{name}_mcse"], "+" if name.endswith("bias") else "")
    if name == "level":
        return percent(value)
    return significant(value, digits) if isinstance(value, float) else str(value)


def truth_text(value: float, source: str, error: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.10g}" if source != "estimated" else f"{value:.6g} ± {error:.2g} (estimated)"


def replay_command(folder: Path, note: Line) -> str:
    """Return the command that shows the first replication with this note."""
    choices = [f"--{name}={shlex.quote(str(note[name]))}" for name in (*CELL_COLUMNS, "method")]
    return " ".join(
        ["coverlab replay", shlex.quote(str(folder)), f"--rep={note['first_rep']}", *choices]
    )
