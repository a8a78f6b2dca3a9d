"""The coverage tables: for each cell and level, a row per method."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from coverlab.core import caps
from coverlab.kinds.intervals.ranking import findings, intervals_text, ranking, ranking_tables
from coverlab.kinds.intervals.scores import OF_ESTIMATES, TAILS
from coverlab.report.pivot import title_of
from coverlab.report.rounding import (
    column_with_errors,
    counted,
    listed,
    percent,
    rate_decimals,
    rate_with_error,
    supported,
)
from coverlab.report.scores import DOMINATED, Line, Scores, lacks_error
from coverlab.report.table import Table
from coverlab.report.views import Views, replay_command, truth_text
from coverlab.scoring.rates import mcse, nominal_tail
from coverlab.spec.plan import Plan, planned_replications
from coverlab.store.manifest import CellRecord

SIDES = "Miss left: the whole interval lies below the true value. Miss right: it lies above."
_EXACT = "Exact is the coverage summed over all outcomes, for methods that draw no random numbers."
_HEADINGS = {"width_median": "width", "width_ratio": "÷ oracle", "interval_score": "score"}
_HEADINGS |= {"exact_coverage": "exact"}
_RATES = ("miss_left", "miss_right", "coverage", "coverage_bias_eliminated", "rejection")
_OF_INTERVALS = [
    "miss_left",
    "miss_right",
    "coverage",
    "exact_coverage",
    "rejection",
    "width_median",
]
_OF_FITS = ["bias", "empirical_se", "model_se", "coverage", "rejection"]
_MOST_NOTES = 4  # of one method; the rest are added up


class IntervalViews(Views):
    title = "Coverage"
    legend = (
        f"{SIDES} ± is one Monte Carlo standard error. Width is the median. The verdict holds each "
        "tail against 0.5 to 1.5 times its nominal rate, and both together against 1.5 times "
        "theirs."
    )
    aim = "how often each method's interval misses the true value on either side, and at what width"
    measures = (
        "The rates of misses on each side, of failures and of coverage, which add up to 1. "
        "Endpoints count as covering. A rate p from R replications has a Monte Carlo standard "
        "error of √(p(1 − p)/R). The oracle interval is the one that the true sampling "
        "distribution gives. The interval score adds to the width a penalty for the distance of "
        "each miss; lower is better."
    )
    comparison_legend = SIDES

    def tables(self, scores: Scores, wide: bool = False) -> Iterator[Table]:
        names = self.chosen_measures(scores) or _usual(scores.lines(self.kind.name), wide)
        for cell, rows, notes in scores.cells(self.kind.name):
            for variant in dict.fromkeys(map(_variant, rows)):
                own, own_notes = ([x for x in xs if _variant(x) == variant] for xs in (rows, notes))
                folder = None if scores.stored.manifest.made_elsewhere else scores.stored.folder
                yield _table(folder, cell, own, own_notes, names, self.left_out(cell))
            if not rows:
                yield Table(str(cell), ["method"], [], self.left_out(cell))

    def legend_of(self, scores: Scores) -> str:
        names = self.chosen_measures(scores) or _usual(scores.lines(self.kind.name), False)
        return self.legend if {*TAILS, "verdict", "width_median"} & {*names} else Views.legend

    def findings(self, scores: Scores) -> list[str]:
        return findings(scores, self.kind, self.ranking(scores))

    def ranking(self, scores: Scores) -> pd.DataFrame:
        return ranking(scores.lines(self.kind.name), partial(scores.rows_behind, self.kind))

    def ranking_tables(self, scores: Scores, differences: Iterable[Line] = ()) -> Iterator[Table]:
        return ranking_tables(scores.lines(self.kind.name), self.ranking(scores), differences)

    def nominal_values(self, rows: pd.DataFrame) -> set[float]:
        found = set()
        for name, level, side in rows[["measure", "level", "side"]].drop_duplicates().to_numpy():
            tails = dict.fromkeys(TAILS, nominal_tail(level, side))
            zeros = dict.fromkeys(("bias", "relative_bias", "model_se_error"), 0)
            covers = {name: level} if "coverage" in name else {}
            found |= {(tails | zeros | covers | {"rejection": 1 - level}).get(name)}
        return {value for value in found if value is not None}

    def main_measures(self, scores: Scores) -> list[str]:
        has_fits = any(line["_has_fits"] for line in scores.lines(self.kind.name))
        return ["coverage", "rejection", *(["bias"] if has_fits else [])]

    def expectations(self, plan: Plan) -> list[str]:
        study, count = plan.study, planned_replications(plan.study)
        if study.precisions:
            return [f"A pilot sets each cell's replications. The time is for {count:,}."]
        if study.precision:
            return [
                f"A pilot sets each cell's replications, up to {caps.REPLICATIONS:,}, for a "
                f"Monte Carlo error of at most {study.precision:g} in each tail. Nominal rates "
                f"need {count:,}, and the time is for those; twice the misses need twice as many."
            ]
        return [
            f"With {count:,} replications at {percent(level)}, expect a Monte Carlo error of "
            f"{mcse((1 - level) / 2, count):.2g} in each tail and {mcse(level, count):.2g} in "
            "coverage."
            for level in study.levels
        ]


def _usual(summary: list[Line], wide: bool) -> list[str]:
    if any(line["_has_fits"] for line in summary):
        return [*_OF_FITS[:3], "mse", *_OF_FITS[3:], "verdict"] if wide else _OF_FITS
    return [*_OF_INTERVALS, *(["width_ratio", "interval_score"] if wide else []), "verdict"]


def _variant(line: Line) -> tuple[float, str]:
    return line["level"], line["side"]


def _table(
    folder: Path | None,
    cell: CellRecord,
    rows: list[Line],
    notes: list[Line],
    names: list[str],
    left_out: list[str],
) -> Table:
    level, side = _variant(rows[0])
    other_tail = {"lower": "miss_left", "upper": "miss_right"}.get(side)
    names = [x for x in names if x != other_tail and any(pd.notna(row.get(x)) for row in rows)]
    if "failed" not in names and any(row["failed"] for row in rows):
        names.insert(names.index("coverage") if "coverage" in names else len(names), "failed")
    headings = _HEADINGS | ({} if side == "two" else {"width_median": "distance"})
    header = ["method", *(headings.get(name) or title_of(name) for name in names)]
    columns = [_column(rows, name) for name in names]
    has_intervals = any("coverage" in row for row in rows)
    title = f"{cell}: {intervals_text(level, side) if has_intervals else 'estimates'}"
    truth = truth_text(cell.truth, cell.truth_source, cell.truth_error)
    remarks = [f"True value {truth}; {counted(cell.replications, 'replication')}."]
    remarks += [f"It is the {cell.description}."] if cell.description else []
    remarks += [_EXACT] if "exact_coverage" in names else []
    failures, methods_by_remark = [], defaultdict(list)
    for row in rows:
        own = [note for note in notes if note["method"] == row["method"]]
        failures += [note for note in own[:_MOST_NOTES] if note["failed"]]
        for text in _remarks(cell, row, own, names):
            methods_by_remark[text].append(row["method"])
    for text, methods in methods_by_remark.items():
        everyone = len(methods) == len(rows) > 2
        remarks.append(f"{'Every method' if everyone else ', '.join(methods)}: {text}.")
    return Table(
        title,
        header,
        [[row["method"], *texts] for row, *texts in zip(rows, *columns, strict=True)],
        remarks + left_out,
        [replay_command(folder, note) for note in failures] if folder else [],
        text_columns=(0, *(i for i, name in enumerate(names, 1) if name == "verdict")),
    )


def _column(rows: list[Line], name: str) -> list[str]:
    values, errors = ([row.get(name + end, math.nan) for row in rows] for end in ("", "_mcse"))
    if name not in (*_RATES, *_HEADINGS, "failed"):
        return column_with_errors(values, errors)
    return [_text(name, *each) for each in zip(values, errors, rows, strict=True)]


def _text(name: str, value: float, error: float, row: Line) -> str:
    if math.isnan(value):
        return "-"
    decimals = rate_decimals(row["level"], row["replications"])
    if name in _RATES:
        return rate_with_error(value, error, decimals, row["replications"])
    if name in ("failed", "exact_coverage"):
        return f"{value:.{decimals if name == 'failed' else 5}f}"
    return supported(value, error)


def _remarks(cell: CellRecord, row: Line, notes: list[Line], names: list[str]) -> Iterator[str]:
    count = row["replications"]
    if count != cell.replications:
        yield f"{count:,} replications"
    if row.get("estimates", count) < count and {*names} & {*OF_ESTIMATES}:
        yield f"bias, MSE and standard errors are of {counted(row['estimates'], 'replication')}"
    if unsure := [title_of(name) for name in names if lacks_error(row, name)]:
        yield f"{listed(unsure)} {DOMINATED}"
    for note in notes[:_MOST_NOTES]:
        verb = "failed in" if note["failed"] else "in"
        yield f"{verb} {note['count']:,} of {note['of']:,}, {note['note']}"
    if rest := notes[_MOST_NOTES:]:
        yield f"{len(rest)} other notes on {sum(note['count'] for note in rest):,} replications"
    for name, text in (("unbounded", "are unbounded"), ("out_of_range", "leave the valid range")):
        if row.get(name, 0) > 0:
            yield f"{round(row[name] * count):,} of {count:,} intervals {text}"
