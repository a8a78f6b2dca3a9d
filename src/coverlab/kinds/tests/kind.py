"""A study's `tests`: how each is computed, scored and shown."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from coverlab.core.arrays import Flags, Floats
from coverlab.core.options import Option
from coverlab.core.parts import definitions_in
from coverlab.kinds.tests import rules
from coverlab.kinds.tests.rules import LOW_LEVEL, is_null_true
from coverlab.methods.base import Method
from coverlab.report.rounding import counted, listed, percent
from coverlab.report.scores import Line
from coverlab.report.views import Views
from coverlab.scoring import UNKNOWN, Z_95, Measured, columns_of, mcse, verdict
from coverlab.spec.cells import Procedure, procedure_of
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Measure, rate
from coverlab.spec.plan import CellPlan
from coverlab.spec.study import Study
from coverlab.store.stored import StoredRow, StoredStudy

_BUILT_IN_PASSES = 30  # the cost of a built-in test, in passes over a resample
_NULL = {True: "true", False: "false", None: "unknown"}


def adjusted_power(p_values: Floats, under_null: Floats, size: float) -> Measured:
    """Read the power off the ROC curve, interpolating at tied p-values. A NaN never rejects.

    Its Monte Carlo error includes the error of the critical value.
    """
    knots = np.append(-1, np.unique(under_null[~np.isnan(under_null)]))
    sizes = np.searchsorted(np.sort(under_null), knots, "right") / under_null.size
    ordered = np.sort(p_values)
    below, up_to = (np.searchsorted(ordered, knots, x) / ordered.size for x in ("left", "right"))
    # The curve is vertical between the p-values under the null, and sloped at each of them.
    x, y = np.column_stack([sizes[:-1], sizes[1:]]), np.column_stack([below[1:], up_to[1:]])
    if not x.size:
        return UNKNOWN
    margin = Z_95 * mcse(size, under_null.size)
    low, power, high = np.interp([size - margin, size, size + margin], x.ravel(), y.ravel())
    return Measured(float(power), math.hypot(mcse(power, ordered.size), (high - low) / 2 / Z_95))


def _size(row: StoredRow) -> float:
    assert row.record.level is not None
    return round(1 - row.record.level, 12)


def _rejected(row: StoredRow) -> Flags:
    return np.asarray(row["p_value"] <= _size(row))


MEASURES: tuple[Measure[StoredRow], ...] = (
    rate("rejection", "rejects", _rejected, lambda level, _: 1 - level, sets_precision=True),
    rate("failed", "fails", lambda row: np.isnan(row["p_value"])),
    Measure("adjusted_power", "adjusted power", summary=lambda row: UNKNOWN, uses_other_cells=True),
)


class TestViews(Views):
    title = "Size and power"
    legend = (
        "Rejection is a test's size where its null hypothesis is true, and its power otherwise. ± "
        "is one Monte Carlo standard error. The verdict checks whether the size is within 0.5 to "
        "1.5 times its nominal value. Adjusted power is the power at the critical value that gives "
        "the nominal size in the study's cells with a true null hypothesis and the same n."
    )
    aim = "how often each test rejects, where its null hypothesis is true and where it is not"
    measures_text = (
        "A test rejects when its p-value is at most 1 minus the level. A failed replication counts "
        "as not rejecting, and stays in the denominator."
    )

    def usual_measures(self, lines: list[Line], wide: bool) -> list[str]:
        return ["rejection", "adjusted_power", "verdict"]

    def columns(self, lines: list[Line], names: list[str]) -> list[Measure[Any]]:
        return super().columns(lines, ["null", *names])

    def subject(self, lines: list[Line]) -> str:
        return f"tests at significance level {percent(round(1 - lines[0]['level'], 12))}"

    def findings(self) -> Iterator[str]:
        by_test = defaultdict(list)
        for line in self.lines:
            if line["null_true"]:
                by_test[line["test"]].append(line["verdict"])
        for test, verdicts in by_test.items():
            counts = pd.Series(verdicts).value_counts()
            phrases = [f"{name} in {counted(count, 'row')}" for name, count in counts.items()]
            yield f"Where its null hypothesis is true, {test} is {listed(phrases)}."


class TestKind(Kind):
    name, key, category, example, position = "tests", "tests", "test", "silverman", 3
    label_column, variants, needs_estimand = "test", ("level",), False
    takes_drawn_truths = True  # a test does not use true values
    decorator = staticmethod(rules.hypothesis_test)
    parts = tuple(definitions_in(rules))
    entry_options = (Option("null_true", tuple[str, ...] | bool, None, in_label=False),)
    columns = (
        *("level", "replications", "null_true", "rejection", "failed", "verdict"),
        *("rejection_mcse", "failed_mcse", "adjusted_power", "adjusted_power_mcse"),
    )
    shares = ("adjusted_power",)
    exported = ("statistic", "p_value")
    measures, views = MEASURES, TestViews
    plots = "coverlab.kinds.tests.figures:PLOTS"

    def check(self, study: Study, entry: Entry[Method]) -> None:
        study.check_resamples(entry, max(study.levels, default=0.5))
        if min(study.levels, default=1) < 0.5:
            study.draft.complain(study.places["level"], LOW_LEVEL)
        labels = [each.label for each in study.populations]
        known = [*labels, *(each.definition.name for each in study.populations)]
        named = entry.entry_options.get("null_true")
        for name in named if isinstance(named, tuple) else ():
            if name not in known:
                quoted = listed([f'"{label}"' for label in labels], 20)
                message = f'there is no population "{name}". Write labels in quotes: {quoted}.'
                study.draft.complain((*entry.where, "null_true"), message)

    def procedures(self, cell: CellPlan, entry: Entry[Method]) -> list[Procedure]:
        test = entry.part.bind(cell.setting, cell.study.resamples)
        population = cell.target.population
        null_true = entry.entry_options.get("null_true")
        if isinstance(null_true, tuple):
            null_true = population.label in null_true or population.definition.name in null_true
        if null_true is None:
            null_true = is_null_true(test, cell.setting)
        passes = (test.resamples or 0) * (1 if test.user_code else _BUILT_IN_PASSES)
        procedures = (procedure_of(test, level) for level in cell.study.levels)
        return [
            replace(x, resamples=passes, reference={"null_true": null_true}) for x in procedures
        ]

    def score(self, row: StoredRow) -> dict[str, Any]:
        line, null_true = super().score(row), row.reference["null_true"]
        line.update(null_true=null_true, null=_NULL[null_true], verdict=None)
        if null_true:
            level, count = 1 - _size(row), line["replications"]
            line["verdict"] = verdict(line["rejection"], 0, 0, level, count, "upper")
        return line

    def across_cells(self, stored: StoredStudy, lines: list[dict[str, Any]]) -> None:
        """Adjust power for size in each null cell of the same n, and keep the lowest power."""
        by_setting = defaultdict(list)
        records = ((cell, row) for cell in stored.manifest.cells for row in cell.rows_of(self))
        for line, (cell, row) in zip(lines, records, strict=True):
            if line["replications"]:
                by_setting[cell.n, cell.estimand, row.label, row.level].append((line, cell, row))
        for some in by_setting.values():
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
