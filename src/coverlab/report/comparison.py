"""Two methods compared on the same replications: their differences, as numbers and as tables."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from coverlab.core.options import as_listed
from coverlab.errors import InputError, did_you_mean
from coverlab.report.pivot import setting_text
from coverlab.report.rounding import (
    counted,
    listed,
    percent,
    rate_decimals,
    significant,
    with_error,
)
from coverlab.report.scores import Line, Scores, cell_text, lines_of
from coverlab.report.table import Document, Table
from coverlab.report.views import views_of
from coverlab.scoring.paired import FALSE_ALARM, PairedDifference, difference, holm
from coverlab.spec.kind import Kind, Loss, kind_named
from coverlab.store.stored import StoredRow, StoredStudy, paired

_LEGEND = (
    "Both methods saw the same samples, and ± is the Monte Carlo standard error of the paired "
    "difference. Holm's rule over all the differences here keeps the chance of calling any of "
    f"them real by mistake within {percent(FALSE_ALARM)}."
)


def compare(
    stored: StoredStudy, a: str, b: str, table: str | None = None
) -> tuple[Kind, pd.DataFrame]:
    """Return the first kind that has both, and `a` minus `b` by cell, level and measure."""
    kind, a, b = _find(stored, [kind_named(table, stored.kinds)] if table else stored.kinds, a, b)
    found = []
    for record in stored.manifest.cells:
        cell, rows = stored.cell(record), record.rows_of(kind)
        partners = {(x.level, x.side): x for x in rows if x.label == b}
        for first in (x for x in rows if x.label == a and (x.level, x.side) in partners):
            pair = list(cell.rows([first, partners[first.level, first.side]]))
            names = record.names | {"level": first.level, "method_a": a, "method_b": b}
            more = first.variant(kind) | record.factors
            for name, each in _differences(kind, pair):
                found.append(names | {"measure": name} | each._asdict() | more)
    if not found:
        raise InputError(f"{a} and {b} apply to no cell together, so they cannot be compared.")
    frame = pd.DataFrame(found)
    adjusted = holm(frame["p_value"].to_numpy())
    place = list(frame.columns).index("p_value") + 1
    frame.insert(place, "real", adjusted < FALSE_ALARM)
    frame.insert(place, "p_adjusted", adjusted)
    return kind, frame


def _differences(kind: Kind, pair: list[StoredRow]) -> Iterator[tuple[str, PairedDifference]]:
    for loss in kind.losses:
        found = None if all(map(loss.is_shared, pair)) else paired_difference(loss, *pair)
        if found and (loss.name != "failed" or found.a or found.b):
            yield loss.name, found


def paired_difference(loss: Loss, *pair: StoredRow) -> PairedDifference | None:
    """Return the first row minus the second, on the replications that are scored for both."""
    first, second = (paired(x if loss.name == "failed" else x.scored()).places for x in pair)
    both = np.intersect1d(first, second, assume_unique=True)
    a, b = map(loss.of, pair)
    return None if a is None or b is None else difference(loss.statistic, a[both], b[both])


def least(scores: Scores, kind: Kind, measure: str, cells: list[list[Line]]) -> Iterator[str]:
    """Say which method has the least of a mean in each cell, where `compare` would agree."""
    loss, lines = kind.loss(measure), scores.lines(kind.name)
    assert loss is not None
    tests = max(Counter(x[kind.label_column] for x in lines).values()) * len(kind.losses)

    def is_less(a: StoredRow, b: StoredRow) -> bool:
        found = a.record.is_paired and b.record.is_paired and paired_difference(loss, a, b)
        return bool(found and found.difference < 0 and found.p_value < FALSE_ALARM / tests)

    winners = Counter[str]()
    for own in (each for each in cells if len(each) > 1):
        best = reduce(lambda a, b: b if is_less(b, a) else a, scores.rows_behind(kind, own))
        others = (x for x in scores.rows_behind(kind, own) if x.record.label != best.record.label)
        winners[best.record.label if all(is_less(best, x) for x in others) else ""] += 1
    if counts := [f"{x} in {counted(count, 'cell')}" for x, count in winners.most_common() if x]:
        rest = " Elsewhere no method is shown to be best." if "" in winners else ""
        yield (
            f"On the replications that methods have in common, the least {loss.title} is that of "
            f"{listed(counts)}.{rest}"
        )


def _find(stored: StoredStudy, kinds: list[Kind], a: str, b: str) -> tuple[Kind, str, str]:
    known: list[str] = []
    for kind in kinds:
        labels = list({x.label: 0 for cell in stored.manifest.cells for x in cell.rows_of(kind)})
        first, second = as_listed(a, labels), as_listed(b, labels)
        if first == second:
            raise InputError(f'both methods are "{first}". Name two different ones.')
        if first in labels and second in labels:
            return kind, first, second
        known += labels
    for label in (a, b):
        if as_listed(label, known) not in known:
            raise InputError(
                f'{stored.folder} has no method "{label}".{did_you_mean(str(label), known)} '
                f"It has: {'; '.join(known[:50])}."
            )
    raise InputError(f"{a} and {b} are different kinds of result, so they cannot be compared.")


def comparison_document(kind: Kind, differences: pd.DataFrame, scores: Scores) -> Document:
    """Return the paired differences, their sum over the grid, and the ranking of all methods."""
    lines, views = lines_of(differences), views_of(kind)
    cells: dict[tuple[object, ...], list[Line]] = {}
    for line in lines:
        cells.setdefault((cell_text(line), line["level"], line.get("side")), []).append(line)
    pair = _Pair(
        lines[0]["method_a"], lines[0]["method_b"], {x.name: x for x in kind.losses}, kind.variants
    )
    tables = [pair.table(some) for some in cells.values()]
    if len(cells) > 1:
        tables.append(pair.overall(lines, len(cells)))
    return Document(
        f"{pair.a} (A) against {pair.b} (B)",
        [f"{views.comparison_legend} {_LEGEND}".strip(), *scores.selection_notes],
        [*tables, *views.ranking_tables(scores, lines)],
    )


@dataclass(frozen=True)
class _Pair:
    a: str
    b: str
    losses: dict[str, Loss]
    variants: Sequence[str]

    def table(self, lines: list[Line]) -> Table:
        counts, level = [line["replications"] for line in lines], lines[0]["level"]
        basis = counted(max(counts), "paired replication")
        if min(counts) != max(counts):
            basis += f"; means and medians are of the {min(counts):,} where neither failed"
        variant = ", ".join(
            setting_text(k, lines[0][k]) for k in self.variants if lines[0][k] != "two"
        )
        notes = [self._sentence(lines), f"{basis}."]
        if any(self.losses[line["measure"]].statistic == "precision" for line in lines):
            notes.append(
                "Relative precision is (B/A)² − 1, of the empirical standard errors A and B."
            )
        decimals = rate_decimals(level or 0.95, max(counts))
        return Table(
            cell_text(lines[0]) + (f": {variant}" if variant else ""),
            ["measure", "A", "B", "A − B", "real"],
            [self._row(line, decimals) for line in lines],
            notes,
            text_columns=(0, 4),
        )

    def _row(self, line: Line, decimals: int) -> list[str]:
        loss = self.losses[line["measure"]]
        is_rate = loss.statistic == "rate"
        return [
            loss.title,
            *(f"{line[x]:.{decimals}f}" if is_rate else significant(line[x]) for x in "ab"),
            with_error(line["difference"], line["difference_mcse"], "+"),
            "-" if math.isnan(line["p_value"]) else "yes" if line["real"] else "no",
        ]

    def _sentence(self, lines: list[Line]) -> str:
        real = [(self.losses[x["measure"]], x["difference"] > 0) for x in lines if x["real"]]
        if not real:
            return f"No difference between {self.a} and {self.b} is beyond Monte Carlo error."
        phrases = [loss.phrases[is_higher].format(loss.title) for loss, is_higher in real]
        return f"Real differences: against {self.b}, {self.a} {listed(phrases)}."

    def overall(self, lines: list[Line], tables: int) -> Table:
        real = Counter((line["measure"], line["difference"] > 0) for line in lines if line["real"])
        present = {line["measure"] for line in lines}
        rows = [
            [loss.title, *(f"{count:,}" for count in (lower, higher, tables - lower - higher))]
            for name, loss in self.losses.items()
            for lower, higher in [(real[name, False], real[name, True])]
            if name in present
        ]
        return Table(
            f"Real differences in the {tables:,} tables above",
            ["measure", "A lower", "A higher", "not shown"],
            rows,
            [f"A is {self.a}; B is {self.b}."],
        )
