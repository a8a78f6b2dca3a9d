"""A study's `standard_errors`: how each is computed and scored against the true one.

Every Monte Carlo error is by the delta method: that of the mean of each replication's influence.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import definitions_in
from coverlab.kinds.standard_errors import estimators
from coverlab.kinds.standard_errors.estimators import ResampledError, StandardError
from coverlab.scoring.means import (
    UNKNOWN,
    Measured,
    columns_of,
    error_of_mean,
    mean_with_error,
    spread_of,
    spread_with_error,
)
from coverlab.spec.cells import AUXILIARY_EACH, Cell
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Loss
from coverlab.spec.plan import CellPlan
from coverlab.spec.procedures import Procedure, Reference, key_of
from coverlab.spec.study import Study
from coverlab.store.stored import StoredRow
from coverlab.theory.exact_errors import exact_error
from coverlab.theory.infinite_errors import why_infinite

_MEASURES = ("true_se", "mean_se", "relative_bias", "cv", "relative_rmse", "bias")
COLUMNS = (
    *(*_MEASURES, *(f"{name}_mcse" for name in _MEASURES)),
    *("median_se", "failed", "truth", "replications", "true_se_source"),
)


def score_errors(errors: Floats, true_se: Measured, bias: Measured) -> dict[str, float]:
    """Return a row of `standard_errors.csv`. A replication with no finite value has failed."""
    found = errors[np.isfinite(errors)]
    mean, finite = mean_with_error(found), math.isfinite(true_se.value)
    comparable = finite and true_se.value > 0 and found.size > 0
    return {
        **columns_of(
            true_se=true_se,
            mean_se=mean if finite else Measured(mean.value),
            relative_bias=_relative_bias(mean, true_se) if comparable else UNKNOWN,
            cv=_cv(found / mean.value) if finite and mean.value > 0 else UNKNOWN,
            relative_rmse=_relative_rmse(found, true_se) if comparable else UNKNOWN,
            bias=bias if finite else UNKNOWN,
        ),
        "median_se": float(np.median(found)) if found.size else math.nan,
        "failed": 1 - found.size / errors.size,
    }


def _relative_bias(mean: Measured, true_se: Measured) -> Measured:
    ratio = mean.value / true_se.value
    return Measured(ratio - 1, math.hypot(mean.error, ratio * true_se.error) / true_se.value)


def _cv(ratios: Floats) -> Measured:
    """`ratios` are the estimates over their mean."""
    cv, error = spread_with_error(ratios)
    if not error > 0:
        return Measured(cv, error)
    return Measured(cv, error_of_mean((ratios - 1) ** 2 / (2 * cv) - cv * ratios))


def _relative_rmse(found: Floats, true_se: Measured) -> Measured:
    ratios = found / true_se.value
    mse, error = mean_with_error((ratios - 1) ** 2)
    rmse = math.sqrt(mse)
    from_truth = np.mean(ratios * (ratios - 1)) * true_se.error / true_se.value
    return Measured(rmse, math.hypot(error / 2, from_truth) / (rmse or 1))


def true_error(cell: Cell) -> Reference:
    """Return the true standard error: infinite, exact, or else to be simulated."""
    parts = cell.estimand, cell.population, cell.n
    with np.errstate(all="ignore"):
        if reason := why_infinite(*parts):
            return {"source": "infinite", "value": math.inf, "reason": reason}
        if (exact := exact_error(*parts)) is not None:
            return {"source": "exact", "value": float(exact)}
    return {"source": "simulated", "auxiliary": True}


def _true_se(row: StoredRow, spread: Callable[[Floats], Measured] = spread_with_error) -> Measured:
    source = row.reference["source"]
    if source == "simulated":
        return row.cell.once(spread, lambda: spread(row.cell.auxiliary_estimates))
    return Measured(float(row.reference["value"]), 0.0 if source == "exact" else math.nan)


def _relative_errors(row: StoredRow) -> Floats:
    true_se = _true_se(row).value
    errors = np.where(np.isfinite(row["se"]), row["se"], np.nan)
    return errors / (true_se if 0 < true_se < math.inf else math.nan) - 1


def _sd_from_true_se(row: StoredRow) -> float:
    value, error = _true_se(row, spread_of)  # even a rough error sets a better count than none
    return error * math.sqrt(row.record.replications / AUXILIARY_EACH) / (value or math.nan)


class StandardErrorKind(Kind):
    name, key, category, example = (
        "standard_errors",
        "standard_errors",
        "standard_error",
        "bootstrap",
    )
    position, columns, parts = 1, COLUMNS, tuple(definitions_in(estimators))
    exported = ("se",)
    views = "coverlab.kinds.standard_errors.tables:ErrorViews"
    plots = "coverlab.kinds.standard_errors.figures:PLOTS"
    losses = (
        Loss("failed", lambda row: ~np.isfinite(row["se"]), "rate", "failure rate"),
        Loss(
            "relative_bias",
            _relative_errors,
            "mean",
            "relative bias",
            ("is smaller on average", "is larger on average"),
            sets_precision=True,
            reference_sd=_sd_from_true_se,
        ),
        Loss("relative_mse", lambda row: _relative_errors(row) ** 2, "mean", "relative MSE"),
    )

    def check(self, study: Study, entry: Entry[StandardError]) -> None:
        if isinstance(entry.part, ResampledError):
            count, needed = entry.part.resamples or study.resamples, entry.part.fewest_resamples
            if count < needed:
                study.draft.complain(
                    entry.where,
                    f"{count} resamples are too few for {entry.label}. "
                    f"Ask for at least {needed:,} resamples.",
                )

    def reference(self, cell: CellPlan) -> Reference:
        return true_error(cell.cell) if cell.cell.estimand.has_estimator else {}

    def procedures(self, cell: CellPlan, entry: Entry[StandardError]) -> list[Procedure]:
        cell.setting.require_estimator()
        part = entry.part.prepare(cell.setting, cell.study.resamples)
        procedure = Procedure(
            key_of("standard_error", part),
            f"standard error {part.name}",
            lambda shared: {"se": part.estimate(shared)},
            part,
            resamples=(part.resamples or 0) if isinstance(part, ResampledError) else 0,
        )
        return [procedure]

    def score(self, row: StoredRow) -> dict[str, Any]:
        estimates = row.cell.estimates
        bias, error = mean_with_error(estimates[np.isfinite(estimates)] - row.truth)
        with_truths_error = Measured(bias, math.hypot(error, row.cell.record.truth_error))
        return score_errors(row["se"], _true_se(row), with_truths_error) | {
            "truth": row.truth,
            "replications": row.record.replications,
            "true_se_source": row.reference["source"],
        }
