"""The measures of intervals and estimates, and the columns of summary.csv."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.scores import IntervalRow, Outcomes, Shares, tail_error
from coverlab.report.rounding import rate_decimals, rate_text, text_without_error
from coverlab.report.scores import Line
from coverlab.scoring import (
    UNKNOWN,
    Counts,
    Measured,
    effective_count,
    nominal_tail,
    quantiles,
    share_of,
    spread_of,
)
from coverlab.spec.kind import Measure, in_words, rate

TAILS = ("miss_left", "miss_right")
OF_ESTIMATES = (
    *("bias", "relative_bias", "empirical_se", "mse"),
    *("model_se", "model_se_error", "coverage_bias_eliminated"),
)
COLUMNS = (  # of summary.csv, in the order in which they were released
    *("level", "truth", "replications", "miss_left", "miss_right", "failed", "coverage"),
    *("miss_left_mcse", "miss_right_mcse", "failed_mcse", "coverage_mcse"),
    *("width_median", "width_mean", "unbounded", "out_of_range", "verdict"),
    *("coverage_computed", "width_mean_mcse"),
    *("miss_left_low", "miss_left_high", "miss_right_low", "miss_right_high"),
    *("tail_error", "tail_error_mcse", "width_median_mcse", "width_oracle"),
    *("width_ratio", "width_ratio_mcse", "interval_score", "interval_score_mcse"),
    *("truth_source", "truth_error", "side"),
    *(name + end for name in OF_ESTIMATES for end in ("", "_mcse")),
    *("estimates", "coverage_low", "coverage_high"),
)
AnyOutcomes = Outcomes | Shares
T = TypeVar("T")


def _level(level: float, side: str) -> float:
    return level


def _zero(level: float, side: str) -> float:
    return 0


def _of_limits(
    compute: Callable[[IntervalRow, AnyOutcomes], T],
) -> Callable[[IntervalRow], T | None]:
    """Wrap `compute` so that it returns None for a method with no intervals."""
    return lambda row: compute(row, row.outcomes) if row.outcomes else None


def _of_estimates(
    name: str, nominal: Callable[[float, str], float] | None = None
) -> Measure[IntervalRow]:
    return Measure(
        name, in_words(name), nominal=nominal, summary=lambda row: row.estimator_scores.get(name)
    )


def _is_built_in(row: IntervalRow) -> bool:
    return not row.reference["is_users"]


def _width(row: IntervalRow) -> Floats | None:
    return row.outcomes.width if row.outcomes else None


def _rejection(row: IntervalRow) -> Measured | None:
    if row.reference.get("null_value") is None:
        return None
    return UNKNOWN if row.rejected is None else share_of(row.rejected)


def _width_ratio(row: IntervalRow, outcomes: AnyOutcomes) -> Measured:
    (median,) = quantiles(outcomes.width, 0.5)
    ratio = median.padded_to(row.places, row.oracle.influence.size).divided_by(row.oracle)
    return Measured(ratio.value, ratio.error)


def _tail_error(row: IntervalRow, outcomes: AnyOutcomes) -> Measured:
    return tail_error(row.tails, row.level, row.side)


def _coverage_computed(row: IntervalRow, outcomes: AnyOutcomes) -> float:
    computed = np.sum(1.0 - outcomes.failed)
    return float(outcomes.coverage.sum() / computed) if computed else math.nan


def _empty(row: IntervalRow, outcomes: AnyOutcomes) -> Measured | None:
    return share_of(np.asarray(outcomes.empty, float)) if outcomes.empty.any() else None


def _coverage_sd(row: IntervalRow, outcomes: AnyOutcomes) -> Measured | None:
    return spread_of(np.asarray(outcomes.coverage, float)) if row.targets else None


def tail_counts(line: Line) -> Counts:
    """Return the counts from which the Monte Carlo limits of a line's tails are computed."""
    count: int = line["replications"]
    if not line.get("targets", 0) > 0:
        return count
    left, right, both, failed = (
        effective_count_of(line, x) for x in (*TAILS, "coverage", "failed")
    )
    most = failed if line["failed"] else math.inf  # half of the failures are in each tail
    return [min(left, most), min(right, most), both]


def effective_count_of(line: Line, name: str) -> float:
    """Return the effective number of independent events for one of a line's rates."""
    count: int = line["replications"]
    has_many = line.get("targets", 0) > 0
    return effective_count(line[name], line[f"{name}_mcse"], count) if has_many else count


def _failed_text(line: Line, name: str) -> str:
    return f"{line[name]:.{rate_decimals(line['level'], line['replications'])}f}"


_left = _of_limits(lambda _, outcomes: outcomes.miss_left)
_right = _of_limits(lambda _, outcomes: outcomes.miss_right)
_covers = _of_limits(lambda _, outcomes: outcomes.coverage)

MEASURES: tuple[Measure[IntervalRow], ...] = (
    rate("miss_left", "misses left", _left, nominal_tail, rate_text, sets_precision=True),
    rate("miss_right", "misses right", _right, nominal_tail, rate_text, sets_precision=True),
    rate("failed", "fails", lambda row: row.failures, text=_failed_text),
    rate("coverage", "covers", _covers, _level, rate_text),
    replace(
        rate("rejection", "rejects", lambda row: row.rejected, lambda level, _: 1 - level),
        summary=_rejection,
        text=rate_text,
        sets_precision=True,
    ),
    replace(
        _of_estimates("bias", _zero),
        per_replication=lambda row: row.estimate_errors,
        phrases=("estimates lower", "estimates higher"),
        is_shared=_is_built_in,
    ),
    replace(
        _of_estimates("mse"),
        per_replication=lambda row: row.squared_errors,
        is_shared=_is_built_in,
    ),
    Measure(
        "relative_precision",
        "relative precision",
        lambda row: None if row.targets else row.estimate_errors,
        "precision",
        phrases=("is less precise", "is more precise"),
        only_paired=True,
        is_shared=_is_built_in,
    ),
    Measure(
        "width_median",
        "median width",
        _width,
        "median",
        phrases=("is narrower at the median", "is wider at the median"),
        heading="width",
        text=text_without_error,
    ),
    Measure(
        "width_mean",
        "mean width",
        _width,
        phrases=("is narrower on average", "is wider on average"),
    ),
    Measure(
        "interval_score",
        "interval score",
        lambda row: row.interval_scores,
        phrases=("has a better score", "has a worse score"),
        heading="score",
        text=text_without_error,
    ),
    Measure(
        "width_ratio",
        "width ratio",
        summary=_of_limits(_width_ratio),
        heading="÷ oracle",
        text=text_without_error,
    ),
    Measure("tail_error", "tail error", summary=_of_limits(_tail_error)),
    Measure(
        "coverage_computed",
        "coverage computed",
        nominal=_level,
        summary=_of_limits(_coverage_computed),
    ),
    Measure("coverage_low", "coverage low", nominal=_level),  # see IntervalKind.score
    Measure("coverage_high", "coverage high", nominal=_level),
    Measure(
        "exact_coverage",
        "exact coverage",
        nominal=_level,
        summary=_of_limits(lambda row, _: row.reference["exact_coverage"]),
        heading="exact",
        text=lambda line, name: f"{line[name]:.5f}",
    ),
    Measure("empty", "empty", statistic="rate", summary=_of_limits(_empty)),
    Measure("coverage_sd", "coverage sd", summary=_of_limits(_coverage_sd)),
    Measure("targets", "targets", summary=lambda row: row.targets),
    _of_estimates("relative_bias", _zero),
    _of_estimates("empirical_se"),
    _of_estimates("model_se"),
    _of_estimates("model_se_error", _zero),
    replace(_of_estimates("coverage_bias_eliminated", _level), statistic="rate", text=rate_text),
)
