"""A study's `tests`: how each is computed and scored."""

import math
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from coverlab.core.arrays import Flags, Floats
from coverlab.core.options import Option
from coverlab.core.parts import definitions_in
from coverlab.errors import did_you_mean
from coverlab.kinds.tests import coefficients, modes
from coverlab.kinds.tests.test import LOW_LEVEL, HypothesisTest
from coverlab.scoring.means import Measured, columns_of
from coverlab.scoring.rates import Z_95, mcse, share_of, verdict
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Loss
from coverlab.spec.plan import CellPlan
from coverlab.spec.procedures import Procedure, key_of
from coverlab.spec.study import Study
from coverlab.store.stored import StoredRow, StoredStudy

_COUNTING = 30  # passes over a resample that a built-in test is worth


def adjusted_power(p_values: Floats, under_null: Floats, size: float) -> Measured:
    """Read the power off the ROC curve, which shares out tied p-values. A NaN never rejects.

    Its Monte Carlo error includes that of the critical value.
    """
    knots = np.append(-1, np.unique(under_null[~np.isnan(under_null)]))
    sizes = np.searchsorted(np.sort(under_null), knots, "right") / under_null.size
    ordered = np.sort(p_values)
    below, up_to = (np.searchsorted(ordered, knots, x) / ordered.size for x in ("left", "right"))
    # The curve rises straight up between the null's values, and slantwise at each of them.
    x, y = np.column_stack([sizes[:-1], sizes[1:]]), np.column_stack([below[1:], up_to[1:]])
    if not x.size:
        return Measured(math.nan, math.nan)
    reach = Z_95 * mcse(size, under_null.size)
    low, power, high = np.interp([size - reach, size, size + reach], x.ravel(), y.ravel())
    return Measured(float(power), math.hypot(mcse(power, ordered.size), (high - low) / 2 / Z_95))


def _size(row: StoredRow) -> float:
    assert row.record.level is not None
    return round(1 - row.record.level, 12)


def _rejected(row: StoredRow) -> Flags:
    return np.asarray(row["p_value"] <= _size(row))


def _failed(row: StoredRow) -> Flags:
    return np.asarray(np.isnan(row["p_value"]))


class TestKind(Kind):
    name, key, category, example, position = "tests", "tests", "test", "silverman", 3
    label_column, variants, needs_estimand = "test", ("level",), False
    parts = (*definitions_in(modes), *definitions_in(coefficients))
    extras = (Option("null_true", tuple[str, ...] | bool, None, in_label=False),)
    columns = (
        *("level", "replications", "null_true", "rejection", "failed", "verdict"),
        *("rejection_mcse", "failed_mcse", "adjusted_power", "adjusted_power_mcse"),
    )
    exported = ("statistic", "p_value")
    views = "coverlab.kinds.tests.tables:TestViews"
    plots = "coverlab.kinds.tests.figures:PLOTS"
    losses = (
        Loss.rate("rejection", "rejects", _rejected, sets_precision=True),
        Loss("failed", _failed, "rate", "failure rate"),
    )

    def check(self, study: Study, entry: Entry[HypothesisTest]) -> None:
        study.check_resamples(entry, max(study.levels, default=0.5))
        if min(study.levels, default=1) < 0.5:
            study.draft.complain(study.places["level"], LOW_LEVEL)
        known = [x for each in study.populations for x in (each.label, each.definition.name)]
        for name in named if isinstance(named := entry.extras.get("null_true"), tuple) else ():
            if name not in known:
                message = f'there is no population "{name}".{did_you_mean(name, known)}'
                study.draft.complain((*entry.where, "null_true"), message)

    def procedures(self, cell: CellPlan, entry: Entry[HypothesisTest]) -> list[Procedure]:
        test, population = (
            entry.part.prepare(cell.setting, cell.study.resamples),
            cell.target.population,
        )
        null_true = entry.extras.get("null_true")
        if isinstance(null_true, tuple):
            null_true = population.label in null_true or population.definition.name in null_true
        return [
            Procedure(
                key_of("test", test, test.revision, level if test.rule.takes_level else None),
                f"test {test.name}",
                partial(test.columns, level),
                test,
                level,
                resamples=(test.resamples or 0) * (1 if test.user_code else _COUNTING),
                reference={
                    "null_true": test.null_true(cell.setting) if null_true is None else null_true
                },
                traceback=test.traceback,
            )
            for level in cell.study.levels
        ]

    def score(self, row: StoredRow) -> dict[str, Any]:
        rejection, count = share_of(_rejected(row)), row.record.replications
        null_true = row.reference["null_true"]
        judged = verdict(rejection.value, 0, 0, 1 - _size(row), count, side="upper")
        return columns_of(rejection=rejection, failed=share_of(_failed(row))) | {
            "replications": count,
            "null_true": null_true,
            "verdict": judged if null_true else None,
            "adjusted_power": math.nan,
            "adjusted_power_mcse": math.nan,
        }

    def across_cells(self, stored: StoredStudy, lines: list[dict[str, Any]]) -> None:
        """Adjust power for size in the null cells of the same n. Of several, the worst counts."""
        alike = defaultdict(list)
        records = ((cell, row) for cell in stored.manifest.cells for row in cell.rows_of(self))
        for line, (cell, row) in zip(lines, records, strict=True):
            if line["replications"]:
                alike[cell.n, cell.estimand, row.label, row.level].append((line, cell, row))
        for some in alike.values():
            if {True, False} <= {line["null_true"] for line, _, _ in some}:
                rows = [
                    (line, next(stored.cell(cell).rows([row])).scored()) for line, cell, row in some
                ]
                nulls = [each["p_value"] for line, each in rows if line["null_true"]]
                for line, own in (each for each in rows if each[0]["null_true"] is False):
                    powers = (adjusted_power(own["p_value"], x, _size(own)) for x in nulls)
                    line.update(columns_of(adjusted_power=min(powers)))

    def replayed(self, row: StoredRow) -> dict[str, Any]:
        return {"level": row.record.level, **super().replayed(row), "note": row["note"][0]}
