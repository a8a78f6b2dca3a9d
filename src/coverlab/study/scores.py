"""Scoring a stored study into tables of numbers."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coverlab.scoring.intervals import oracle_width, score
from coverlab.scoring.quantiles import Linearised
from coverlab.study.manifest import CellRecord
from coverlab.study.pools import InProcess, Pool
from coverlab.study.spread_scores import (
    DISTRIBUTION_COLUMNS,
    ERROR_COLUMNS,
    distribution_scores,
    error_scores,
)
from coverlab.study.stored import StoredIntervals, StoredStudy

CELL_COLUMNS = ["population", "n", "estimand"]
SUMMARY_COLUMNS = [
    *(*CELL_COLUMNS, "method", "level", "truth", "replications"),
    *("miss_left", "miss_right", "failed", "coverage"),
    *("miss_left_mcse", "miss_right_mcse", "failed_mcse", "coverage_mcse"),
    *("width_median", "width_mean", "unbounded", "out_of_range", "verdict"),
    *("coverage_computed", "width_mean_mcse"),
    *("miss_left_low", "miss_left_high", "miss_right_low", "miss_right_high"),
    *("tail_error", "tail_error_mcse", "width_median_mcse", "width_oracle"),
    *("width_ratio", "width_ratio_mcse", "interval_score", "interval_score_mcse"),
    *("truth_source", "truth_error"),
]
NOTE_COLUMNS = [*CELL_COLUMNS, "method", "level", "failed", "note", "count", "first_rep"]
_REPLICATIONS_AT_ONCE = 2**21  # of cells that are scored side by side


@dataclass(frozen=True)
class Scores:
    summary: pd.DataFrame  # a row per cell, method and level
    notes: pd.DataFrame  # how often each method failed, by reason, or gave an interval with a note
    standard_errors: pd.DataFrame  # a row per cell and estimator
    distributions: pd.DataFrame  # a row per cell and scheme


class _Rows(NamedTuple):
    """One cell's rows of each of the `Scores`."""

    summary: list[dict[str, Any]]
    notes: list[dict[str, Any]]
    errors: list[dict[str, Any]]
    distributions: list[dict[str, Any]]


def score_study(stored: StoredStudy, pool: Pool | None = None) -> Scores:
    """Score every cell, in the pool's workers as far as memory allows."""
    pool, cells = pool or InProcess(), stored.manifest.cells
    room = max(_REPLICATIONS_AT_ONCE // max(cell.replications for cell in cells), 1)
    count = min(pool.workers_at_hand, len(cells), room)
    shares = pool.map(_score_cells, [stored.only(cells[i::count]) for i in range(count)])
    in_order = [shares[i % count][i // count] for i in range(len(cells))]
    summary, notes, errors, distributions = (
        list(itertools.chain(*each)) for each in zip(*in_order, strict=True)
    )
    exact = ["exact_coverage"] * any("exact_coverage" in row for row in summary)
    return Scores(
        pd.DataFrame(summary, columns=SUMMARY_COLUMNS + exact),
        pd.DataFrame(notes, columns=NOTE_COLUMNS),
        pd.DataFrame(errors, columns=CELL_COLUMNS + ERROR_COLUMNS),
        pd.DataFrame(distributions, columns=CELL_COLUMNS + DISTRIBUTION_COLUMNS),
    )


def _score_cells(stored: StoredStudy) -> list[_Rows]:
    return [_score_cell(stored, cell) for cell in stored.manifest.cells]


def _score_cell(stored: StoredStudy, cell: CellRecord) -> _Rows:
    summary, notes = [], []
    oracles: dict[tuple[int, float], Linearised] = {}
    for intervals in stored.intervals(cell):
        key = intervals.row.replications, intervals.level
        if key not in oracles:
            oracles[key] = oracle_width(intervals.estimates, intervals.level)
        names = {**names_of(cell), "method": intervals.row.label, "level": intervals.level}
        summary.append(names | _summary_row(cell, intervals, oracles[key]))
        notes += [names | each for each in _notes(intervals)]
    errors = [names_of(cell) | row for row in error_scores(stored, cell)]
    distributions = [names_of(cell) | row for row in distribution_scores(stored, cell)]
    return _Rows(summary, notes, errors, distributions)


def names_of(cell: CellRecord) -> dict[str, Any]:
    return {name: getattr(cell, name) for name in CELL_COLUMNS}


def _summary_row(
    cell: CellRecord, intervals: StoredIntervals, oracle: Linearised
) -> dict[str, Any]:
    exact = intervals.row.exact_coverage
    return {
        "truth": cell.truth,
        "replications": intervals.row.replications,
        **score(intervals.outcomes, intervals.level, cell.valid_range, oracle),
        "truth_source": cell.truth_source,
        "truth_error": cell.truth_error,
        **({} if exact is None else {"exact_coverage": exact}),
    }


def _notes(intervals: StoredIntervals) -> list[dict[str, Any]]:
    column = intervals.table["note"]
    if column.null_count == len(column):
        return []
    encoded = column.combine_chunks().dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy() * 2 + intervals.outcomes.failed
    texts = encoded.dictionary.to_pylist()
    found = zip(*np.unique(codes, return_index=True, return_counts=True), strict=True)
    return [
        {"failed": bool(code % 2), "note": texts[code // 2], "count": count, "first_rep": first + 1}
        for code, first, count in sorted(found, key=lambda each: (-(each[0] % 2), -each[2]))
        if code >= 0
    ]
