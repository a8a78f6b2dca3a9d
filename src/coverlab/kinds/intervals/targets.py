"""Many targets in each replication. A worker scores them and stores only the mean scores."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from coverlab.core.arrays import TRUTH_TOLERANCE, Floats
from coverlab.estimands.drawn import mean_over_targets
from coverlab.kinds.intervals.scores import IntervalRow, Outcomes, Shares
from coverlab.methods.result import Result
from coverlab.scoring import Linearised, Measured, of_many_estimates
from coverlab.spec.cells import Columns, Reference
from coverlab.trials.batch import Batch

# What a row stores and exports of each replication, besides its mean estimate and standard error.
SHARES = [*Shares._fields[:-1], "out_of_range"]
TARGET_COLUMNS = [*SHARES, "rejection", "width", "interval_score", "error", "squared_error"]


def by_target(result: Result, batch: Batch, is_users: bool) -> Columns:
    """Return (replications, targets) arrays. A single number applies to all the targets."""
    return {
        "truth": batch.truths,
        "estimate": _per_target(result.estimate if is_users else batch.estimate, batch),
        "lower": _per_target(result.lower, batch),
        "upper": _per_target(result.upper, batch),
    }


def _per_target(values: Any, batch: Batch, default: Any = np.nan) -> Any:
    columns = default if values is None else np.reshape(values, (len(batch.truths), -1))
    return np.broadcast_to(columns, batch.truths.shape)


def target_columns(
    result: Result, batch: Batch, level: float, side: str, reference: Reference, is_users: bool
) -> Columns:
    """Score a result against each target, and return the means within each replication."""
    truths, estimates, lower, upper = by_target(result, batch, is_users).values()
    mean = partial(mean_over_targets, truths=truths)
    estimates = np.where(np.isfinite(estimates), estimates, np.nan)
    slack = TRUTH_TOLERANCE * np.fmax(np.abs(truths), np.abs(estimates))
    limits = Outcomes(lower, upper, truths, slack, side, _per_target(result.empty, batch, False))
    has_limits = ~(limits.failed | limits.empty)
    columns = {name: mean(getattr(limits, name)) for name in Shares._fields[:-1]}
    for name, values in ("width", limits.width), ("interval_score", limits.interval_score(level)):
        columns[name] = mean(np.where(has_limits, values, 0)) / mean(has_limits)
    columns["out_of_range"] = mean(limits.out_of_range(*reference["valid_range"]))
    columns["error"], columns["squared_error"] = (mean((estimates - truths) ** x) for x in (1, 2))
    columns["se"] = np.sqrt(mean(_per_target(result.se, batch) ** 2))
    if is_users:
        columns["estimate"] = mean(estimates)
    if (null := reference["null_value"]) is not None:
        p_values = _per_target(result.p_value, batch)
        can_reject = mean(~limits.failed | (~np.isnan(p_values) & (side == "two"))) > 0
        columns["rejection"] = np.where(
            can_reject, mean(limits.rejections(null, p_values, level)), np.nan
        )
    whole = Result(note=result.note, named=result.named, extras=result.extras)
    return columns | whole.columns


class TargetRow(IntervalRow):
    """A row that stores, for each replication, shares of its targets and means over them."""

    @cached_property
    def intervals(self) -> None:
        return None

    @cached_property
    def outcomes(self) -> Shares | None:
        if self.fitted is not None and (self["failed"] == 1).all():
            return None
        return Shares(*(self[name] for name in Shares._fields))

    @property
    def interval_scores(self) -> Floats | None:
        return self["interval_score"] if self.outcomes else None

    @property
    def out_of_range(self) -> Floats:
        return self["out_of_range"]

    @cached_property
    def rejected(self) -> Floats | None:
        shares = self.given("rejection")
        return None if shares is None else np.nan_to_num(shares)

    def _where_estimated(self, column: str) -> Floats | None:
        estimates = self.own_estimates
        return None if estimates is None else np.where(np.isnan(estimates), np.nan, self[column])

    @cached_property
    def estimate_errors(self) -> Floats | None:
        return self._where_estimated("error")

    @property
    def squared_errors(self) -> Floats | None:
        return self._where_estimated("squared_error")

    @property
    def oracle(self) -> Linearised:
        """There is no oracle, since each target has its own sampling distribution."""
        return Linearised(np.nan, np.zeros(self.cell.record.replications))

    @cached_property
    def estimator_scores(self) -> dict[str, Measured]:
        errors, squares, given = self.estimate_errors, self.squared_errors, self.standard_errors
        if errors is None or squares is None:
            return {}
        used = ~np.isnan(errors)
        return of_many_estimates(
            errors[used], squares[used], None if given is None else given[used]
        )
