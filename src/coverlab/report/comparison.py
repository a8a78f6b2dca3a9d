"""The comparison of two methods, as tables with a sentence on which differences are real."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from coverlab.report.document import Document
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
from coverlab.report.table import Table
from coverlab.report.views import views_of
from coverlab.scoring.paired import FALSE_ALARM
from coverlab.spec.kind import Kind, Loss

_LEGEND = (
    "Both methods saw the same samples, and ± is the Monte Carlo standard error of the paired "
    "difference. Holm's rule over all the differences here keeps the chance of calling any of "
    f"them real by mistake within {percent(FALSE_ALARM)}."
)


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
