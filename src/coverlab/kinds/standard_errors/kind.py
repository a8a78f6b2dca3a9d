"""A study's `standard_errors`: how each is computed and compared with the true standard error.

Every Monte Carlo error uses the delta method: it is the error of the mean influence.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import definitions_in
from coverlab.kinds.standard_errors import rules
from coverlab.methods.base import Method
from coverlab.report.comparison import best_methods_text
from coverlab.report.rounding import counted, score_text, significant
from coverlab.report.scores import Line, cell_text
from coverlab.report.views import Views
from coverlab.scoring import (
    UNKNOWN,
    Measured,
    error_of_mean,
    mean_with_error,
    spread_of,
    spread_with_error,
)
from coverlab.spec.cells import (
    AUXILIARY_EACH,
    Cell,
    Procedure,
    Reference,
    auxiliary_span,
    procedure_of,
)
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Measure, failure_rate
from coverlab.spec.plan import CellPlan, Plan, planned_replications
from coverlab.spec.study import Study
from coverlab.store.manifest import CellRecord
from coverlab.store.stored import StoredRow
from coverlab.theory.exact_errors import exact_error, why_infinite

_WITH_ERRORS = ("true_se", "mean_se", "relative_bias", "cv", "relative_rmse", "bias")
COLUMNS = (
    *(*_WITH_ERRORS, *(f"{name}_mcse" for name in _WITH_ERRORS)),
    *("median_se", "failed", "truth", "replications", "true_se_source"),
)


def true_error(cell: Cell) -> Reference:
    """Return the true standard error: infinite, exact, or to be simulated."""
    parts = cell.for_theory
    with np.errstate(all="ignore"):
        if reason := why_infinite(*parts):
            return {"source": "infinite", "value": math.inf, "reason": reason}
        if (exact := exact_error(*parts)) is not None:
            return {"source": "exact", "value": float(exact)}
    return {"source": "simulated", "auxiliary": True}


class ErrorRow(StoredRow):
    """An estimator's standard errors in a cell. A value that is not finite counts as a failure."""

    def true_se(self, spread: Callable[[Floats], Measured] = spread_with_error) -> Measured:
        source = self.reference["source"]
        if source == "simulated":
            return self.cell.memo.once(spread, lambda: spread(self.cell.auxiliary_estimates))
        return Measured(float(self.reference["value"]), 0.0 if source == "exact" else math.nan)

    @cached_property
    def _finite(self) -> Floats:
        return self["se"][~self.failed]

    @property
    def _is_comparable(self) -> bool:
        return 0 < self.true_se().value < math.inf and self._finite.size > 0

    def relative_errors(self) -> Floats:
        true_se = self.true_se().value if self._is_comparable else math.nan
        return np.where(self.failed, np.nan, self["se"]) / true_se - 1

    def mean_se(self) -> Measured:
        mean = mean_with_error(self._finite)
        return mean if math.isfinite(self.true_se().value) else Measured(mean.value)

    def median_se(self) -> float:
        return float(np.median(self._finite)) if self._finite.size else math.nan

    def relative_bias(self) -> Measured:
        if not self._is_comparable:
            return UNKNOWN
        mean, true_se = self.mean_se(), self.true_se()
        ratio = mean.value / true_se.value
        return Measured(ratio - 1, math.hypot(mean.error, ratio * true_se.error) / true_se.value)

    def cv(self) -> Measured:
        mean = self.mean_se().value
        if not (math.isfinite(self.true_se().value) and mean > 0):
            return UNKNOWN
        ratios = self._finite / mean
        cv, error = spread_with_error(ratios)
        if not error > 0:
            return Measured(cv, error)
        return Measured(cv, error_of_mean((ratios - 1) ** 2 / (2 * cv) - cv * ratios))

    def relative_rmse(self) -> Measured:
        if not self._is_comparable:
            return UNKNOWN
        true_se = self.true_se()
        ratios = self._finite / true_se.value
        mse, error = mean_with_error((ratios - 1) ** 2)
        rmse = math.sqrt(mse)
        from_truth = np.mean(ratios * (ratios - 1)) * true_se.error / true_se.value
        return Measured(rmse, math.hypot(error / 2, from_truth) / (rmse or 1))

    def bias(self) -> Measured:
        """Return the bias of the estimate itself, not of its standard error."""
        if not math.isfinite(self.true_se().value):
            return UNKNOWN
        estimates = self.cell.estimates
        bias, error = mean_with_error(estimates[np.isfinite(estimates)] - self.truth)
        return Measured(bias, math.hypot(error, self.cell.record.truth_error))

    def reference_sd(self) -> float:
        value, error = self.true_se(spread_of)  # a rough error is better than none for planning
        return error * math.sqrt(self.record.replications / AUXILIARY_EACH) / (value or math.nan)


MEASURES: tuple[Measure[ErrorRow], ...] = (
    failure_rate(lambda row: ~np.isfinite(row["se"])),
    Measure(
        "relative_bias",
        "relative bias",
        ErrorRow.relative_errors,
        summary=ErrorRow.relative_bias,
        phrases=("is smaller on average", "is larger on average"),
        text=score_text,
        sets_precision=True,
        reference_sd=ErrorRow.reference_sd,
    ),
    Measure("relative_mse", "relative MSE", lambda x: x.relative_errors() ** 2, only_paired=True),
    Measure("relative_rmse", "relative RMSE", summary=ErrorRow.relative_rmse, text=score_text),
    Measure("cv", "cv", summary=ErrorRow.cv, text=score_text),
    Measure("true_se", "true SE", summary=ErrorRow.true_se, text=score_text),
    Measure("mean_se", "mean SE", summary=ErrorRow.mean_se, heading="mean", text=score_text),
    Measure("median_se", "median SE", summary=ErrorRow.median_se),
    Measure("bias", "bias", summary=ErrorRow.bias, text=score_text),
)


class ErrorViews(Views):
    legend = (
        "Standard errors: relative bias is the mean estimate divided by the true standard error, "
        "minus 1. cv is the standard deviation of the estimates divided by their mean. Relative "
        "RMSE is their root mean squared error divided by the true standard error. ± is one Monte "
        "Carlo standard error."
    )
    aim = "how close each estimate of a standard error is to the true standard error"
    measures_text = (
        "Each standard error is scored by its relative bias, coefficient of variation and relative "
        "RMSE. Their Monte Carlo errors are computed by the delta method. If the true standard "
        "error is simulated, they include its error."
    )

    def usual_measures(self, lines: list[Line], wide: bool) -> list[str]:
        return ["mean_se", "relative_bias", "cv", "relative_rmse"]

    def columns(self, lines: list[Line], names: list[str]) -> list[Measure[Any]]:
        is_unscored = lines[0]["true_se_source"] == "infinite" and not self.chosen_measures
        return [] if is_unscored else super().columns(lines, names)

    def basis(self, cell: CellRecord, lines: list[Line], names: list[str]) -> Iterator[str]:
        if reason := cell.references[self.kind.name].get("reason"):
            yield (
                f"The true standard error is infinite: {reason}. Every estimate of it is "
                "finite, so none is scored."
            )
            return
        line, draws = lines[0], len(auxiliary_span(cell.replications))
        if line["true_se_source"] == "exact":
            truth = f"{significant(line['true_se'], 5)} (exact)"
        else:
            truth = f"{score_text(line, 'true_se')} (from {draws:,} other samples)"
        yield (
            f"True standard error {truth}. The estimator's own bias is {score_text(line, 'bias')}; "
            f"{counted(cell.replications, 'replication')}."
        )

    def remarks(self, line: Line, notes: list[Line], names: list[str]) -> Iterator[str]:
        """Also cover the true SE and the bias, which `basis` shows."""
        return super().remarks(line, notes, list(dict.fromkeys(["true_se", *names, "bias"])))

    def findings(self) -> Iterator[str]:
        """Report the best estimator, the largest bias, and any infinite true standard errors."""
        cells = [lines for _, lines, _ in self.scores.cells(self.kind.name)]
        yield from best_methods_text(self.scores, self.kind, "relative_mse", cells)
        if scored := [line for line in self.lines if not math.isnan(line["relative_rmse"])]:
            worst = max(scored, key=lambda line: abs(line["relative_bias"]))
            yield (
                "The largest relative bias of a standard error is "
                f"{score_text(worst, 'relative_bias')}: {worst['method']} for {cell_text(worst)}."
            )
        if infinite := {cell_text(x) for x in self.lines if x["true_se_source"] == "infinite"}:
            yield f"The true standard error is infinite in {counted(len(infinite), 'cell')}."


class StandardErrorKind(Kind):
    name = key = "standard_errors"
    category, example = "standard_error", "bootstrap"
    position, columns, parts = 1, COLUMNS, tuple(definitions_in(rules))
    shares = ("relative_bias", "relative_rmse", "cv")
    exported = ("se",)
    measures, row_type, views = MEASURES, ErrorRow, ErrorViews
    plots = "coverlab.kinds.standard_errors.figures:PLOTS"

    def check(self, study: Study, entry: Entry[Method]) -> None:
        count, needed = entry.part.resamples or study.resamples, entry.part.resamples_needed(0)
        if count < needed:
            study.draft.complain(
                entry.where,
                f"{count} resamples are too few for {entry.label}. "
                f"Use at least {needed:,} resamples.",
            )

    def reference(self, cell: CellPlan) -> Reference:
        return true_error(cell.cell) if cell.setting.estimator else {}

    def procedures(self, cell: CellPlan, entry: Entry[Method]) -> list[Procedure]:
        method = entry.part.bind(cell.setting, cell.study.resamples)
        return [replace(procedure_of(method, math.nan), level=None)]

    def expectations(self, plan: Plan) -> Iterator[str]:
        for cell in plan.cells:
            if reason := cell.references.get(self.name, {}).get("reason"):
                yield f"The standard error for {cell.target} is infinite: {reason}."
        if precision := plan.study.precision:
            yield (
                f"A standard error whose cv is 0.3 needs {0.09 / precision**2:,.0f} replications "
                f"for a Monte Carlo error of {precision:g} in its relative bias."
            )
        else:
            count = planned_replications(plan.study)
            yield (
                f"With {count:,} replications, expect a Monte Carlo error of "
                f"{0.3 / count**0.5:.2g} in the relative bias of a standard error whose cv is 0.3."
            )

    def score(self, row: ErrorRow) -> dict[str, Any]:
        return super().score(row) | {"truth": row.truth, "true_se_source": row.reference["source"]}
