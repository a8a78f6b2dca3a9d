"""Two methods compared on the same replications: their differences, as numbers and as tables."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from coverlab.core.options import as_listed
from coverlab.errors import InputError, did_you_mean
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
from coverlab.report.wording import setting_text
from coverlab.scoring import FAMILYWISE_ALPHA, Difference, difference, holm
from coverlab.spec.kind import Kind, Measure, kind_named
from coverlab.store.stored import StoredRow, StoredStudy, paired

_LEGEND = (
    "Both methods saw the same samples, and ± is the Monte Carlo standard error of the paired "
    "difference. A difference is called real if it is significant after Holm's adjustment over all "
    "the differences here. The probability of calling any difference real by mistake is at most "
    f"{percent(FAMILYWISE_ALPHA)}."
)


def compare(
    stored: StoredStudy, a: str, b: str, table: str | None = None
) -> tuple[Kind, pd.DataFrame]:
    """Return the first kind with both methods, and `a` minus `b` by cell, level and measure."""
    kind, a, b = _find_kind_and_labels(
        stored, [kind_named(table, stored.kinds)] if table else stored.kinds, a, b
    )
    lines = []
    for record in stored.manifest.cells:
        cell, rows = stored.cell(record), record.rows_of(kind)
        partners = {(x.level, x.side): x for x in rows if x.label == b}
        for first in (x for x in rows if x.label == a and (x.level, x.side) in partners):
            pair = list(cell.rows([first, partners[first.level, first.side]]))
            names = record.names | {"level": first.level, "method_a": a, "method_b": b}
            more = first.variant(kind) | record.factors
            for name, each in _differences(kind, pair):
                lines.append(names | {"measure": name} | each._asdict() | more)
    if not lines:
        raise InputError(f"{a} and {b} have no cell in common, so they cannot be compared.")
    frame = pd.DataFrame(lines)
    adjusted = holm(frame["p_value"].to_numpy())
    place = list(frame.columns).index("p_value") + 1
    frame.insert(place, "real", adjusted < FAMILYWISE_ALPHA)
    frame.insert(place, "p_adjusted", adjusted)
    return kind, frame


def _differences(kind: Kind, pair: list[StoredRow]) -> Iterator[tuple[str, Difference]]:
    for loss in kind.losses:
        gap = None if all(map(loss.is_shared, pair)) else paired_difference(loss, *pair)
        if gap and (loss.name != "failed" or gap.a or gap.b):
            yield loss.name, gap


def paired_difference(loss: Measure[Any], *pair: StoredRow) -> Difference | None:
    """Return the first row minus the second, on the replications that are scored for both."""
    first, second = (paired(x if loss.name == "failed" else x.scored()).places for x in pair)
    both = np.intersect1d(first, second, assume_unique=True)
    a, b = map(loss.of, pair)
    return None if a is None or b is None else difference(loss.statistic, a[both], b[both])


def best_methods_text(
    scores: Scores, kind: Kind, measure: str, cells: list[list[Line]]
) -> Iterator[str]:
    """Report which method has the significantly lowest mean of a measure in each cell."""
    loss, lines = kind.measure(measure), scores.lines(kind.name)
    tests = max(Counter(x[kind.label_column] for x in lines).values()) * len(kind.losses)

    def is_less(a: StoredRow, b: StoredRow) -> bool:
        gap = a.record.is_paired and b.record.is_paired and paired_difference(loss, a, b)
        return bool(gap and gap.difference < 0 and gap.p_value < FAMILYWISE_ALPHA / tests)

    winners = Counter[str]()
    for own in (each for each in cells if len(each) > 1):
        best = reduce(lambda a, b: b if is_less(b, a) else a, scores.read_rows(kind, own))
        others = (x for x in scores.read_rows(kind, own) if x.record.label != best.record.label)
        winners[best.record.label if all(is_less(best, x) for x in others) else ""] += 1
    if counts := [f"{x} in {counted(count, 'cell')}" for x, count in winners.most_common() if x]:
        rest = " In the other cells, no method is significantly best." if "" in winners else ""
        yield (
            f"On the replications that the methods have in common, the lowest {loss.title} is that "
            f"of {listed(counts)}.{rest}"
        )


def _find_kind_and_labels(
    stored: StoredStudy, kinds: list[Kind], a: str, b: str
) -> tuple[Kind, str, str]:
    known: list[str] = []
    for kind in kinds:
        rows = (row for cell in stored.manifest.cells for row in cell.rows_of(kind))
        labels = list(dict.fromkeys(row.label for row in rows))
        first, second = as_listed(a, labels), as_listed(b, labels)
        if first == second:
            raise InputError(f'both methods are "{first}". Name two different ones.')
        if first in labels and second in labels:
            return kind, first, second
        known += labels
    for label in (a, b):
        if as_listed(label, known) not in known:
            raise InputError(
                f'{stored.store} has no method "{label}".{did_you_mean(str(label), known)} '
                f"It has: {'; '.join(known[:50])}."
            )
    raise InputError(f"{a} and {b} are different kinds of result, so they cannot be compared.")


def comparison_document(kind: Kind, differences: pd.DataFrame, scores: Scores) -> Document:
    """Return the paired differences, their counts over all cells, and the methods' ranking."""
    lines, views = lines_of(differences), views_of(kind, scores)
    cells: dict[tuple[object, ...], list[Line]] = {}
    for line in lines:
        cells.setdefault((cell_text(line), line["level"], line.get("side")), []).append(line)
    a, b = lines[0]["method_a"], lines[0]["method_b"]
    tables = [_cell_table(kind, some, a, b) for some in cells.values()]
    if len(cells) > 1:
        tables.append(_overall_table(kind, lines, len(cells), a, b))
    return Document(
        f"{a} (A) against {b} (B)",
        [f"{views.comparison_legend} {_LEGEND}".strip(), *scores.selection_notes],
        [*tables, *views.ranking_tables(lines)],
    )


def _cell_table(kind: Kind, lines: list[Line], a: str, b: str) -> Table:
    first, counts = lines[0], [line["replications"] for line in lines]
    decimals = rate_decimals(first["level"], max(counts))
    rows, phrases = [], []
    for line in lines:
        measure = kind.measure(line["measure"])
        is_rate = measure.statistic == "rate"
        values = [f"{line[x]:.{decimals}f}" if is_rate else significant(line[x]) for x in "ab"]
        gap = with_error(line["difference"], line["difference_mcse"], "+")
        is_real = "-" if math.isnan(line["p_value"]) else "yes" if line["real"] else "no"
        rows.append([measure.title, *values, gap, is_real])
        if line["real"]:
            phrases.append(measure.phrases[line["difference"] > 0].format(measure.title))
    finding = f"No difference between {a} and {b} is significant."
    if phrases:
        finding = f"Real differences: compared with {b}, {a} {listed(phrases)}."
    basis = counted(max(counts), "paired replication")
    if min(counts) != max(counts):
        basis += f"; means and medians use the {min(counts):,} in which neither method failed"
    notes = [finding, f"{basis}."]
    if any(kind.measure(line["measure"]).statistic == "precision" for line in lines):
        notes.append("Relative precision is (B/A)² − 1, where A and B are the empirical SEs.")
    variant = ", ".join(setting_text(x, first[x]) for x in kind.variants if first[x] != "two")
    title = cell_text(first) + (f": {variant}" if variant else "")
    return Table(title, ["measure", "A", "B", "A − B", "real"], rows, notes, text_columns=(0, 4))


def _overall_table(kind: Kind, lines: list[Line], tables: int, a: str, b: str) -> Table:
    real = Counter((line["measure"], line["difference"] > 0) for line in lines if line["real"])
    present, rows = {line["measure"] for line in lines}, []
    for measure in (each for each in kind.measures if each.name in present):
        lower, higher = real[measure.name, False], real[measure.name, True]
        rows.append([measure.title, f"{lower:,}", f"{higher:,}", f"{tables - lower - higher:,}"])
    title = f"Real differences in the {tables:,} tables above"
    header = ["measure", "A lower", "A higher", "not significant"]
    return Table(title, header, rows, [f"A is {a}; B is {b}."])
