"""A method's stored intervals, estimates and rejections, scored against the true value."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from coverlab.core.arrays import ON_THE_TRUTH, Flags, Floats, Ints
from coverlab.scoring.means import (
    UNKNOWN,
    Measured,
    columns_of,
    mean_with_error,
    of_estimates,
    of_standard_errors,
)
from coverlab.scoring.quantiles import Linearised, quantiles
from coverlab.scoring.rates import mcse, nominal_tail, share_of, verdict, wilson
from coverlab.store.stored import StoredRow

TAILS = ("miss_left", "miss_right")
OF_ESTIMATES = (
    *("bias", "relative_bias", "empirical_se", "mse"),
    *("model_se", "model_se_error", "coverage_bias_eliminated"),
)
COLUMNS = (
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
T = TypeVar("T")


def rounding_slack(truth: float, estimates: Floats) -> float:
    """Return how far from the truth an endpoint may be and still be on it.

    With discrete data an endpoint often is the true value, by a sum that rounds differently.
    """
    sizes = np.abs(estimates[np.isfinite(estimates)])
    return ON_THE_TRUTH * max(abs(truth), float(np.median(sizes)) if sizes.size else 0.0)


@dataclass(frozen=True)
class Outcomes:
    """One method's intervals in one cell. NaN limits are failures, or else empty sets."""

    lower: Floats
    upper: Floats
    truth: float
    slack: float = 0.0
    side: str = "two"  # a one-sided bound ignores its other limit
    empty: Flags | np.bool_ = np.False_

    @property
    def _limits(self) -> list[Floats]:
        return {"lower": [self.lower], "upper": [self.upper]}.get(
            self.side, [self.lower, self.upper]
        )

    @cached_property
    def failed(self) -> Flags:
        return np.asarray((np.isnan(self.lower) | np.isnan(self.upper)) & ~self.empty)

    @cached_property
    def below(self) -> Flags:
        """The whole interval lies below the true value."""
        return (self.upper < self.truth - self.slack) & (self.side != "lower")

    @cached_property
    def above(self) -> Flags:
        return (self.lower > self.truth + self.slack) & (self.side != "upper")

    @property
    def miss_left(self) -> Flags | Floats:
        """An empty set counts half in each tail, or wholly in a bound's one tail."""
        share = {"two": 0.5, "upper": 1.0}.get(self.side, 0.0)
        return self.below + share * self.empty if self.empty.any() else self.below

    @property
    def miss_right(self) -> Flags | Floats:
        share = {"two": 0.5, "lower": 1.0}.get(self.side, 0.0)
        return self.above + share * self.empty if self.empty.any() else self.above

    @cached_property
    def coverage(self) -> Flags:
        return ~(self.below | self.above | self.failed | self.empty)

    @cached_property
    def unbounded(self) -> Flags:
        return np.asarray(np.logical_or.reduce(list(map(np.isinf, self._limits))))

    @cached_property
    def width(self) -> Floats:
        """NaN where there are no limits. For a one-sided bound, its distance from the truth."""
        if self.side != "two":
            return np.abs(self._limits[0] - self.truth)
        with np.errstate(invalid="ignore", over="ignore"):
            return np.where(self.unbounded, np.inf, self.upper - self.lower)

    def interval_score(self, level: float) -> Floats:
        """The width, plus a miss's distance over the nominal tail rate. NaN with no limits."""
        with np.errstate(invalid="ignore", over="ignore"):
            above = self.lower - self.truth if self.side != "upper" else 0
            below = self.truth - self.upper if self.side != "lower" else 0
            distance = np.maximum(np.maximum(above, below), 0)
            # A bound's distance counts against it only on the side where it covers.
            width = self.width if self.side == "two" else self.width - 2 * distance
            return width + distance / nominal_tail(level, self.side)

    @property
    def tails(self) -> Flags:
        """Whether each replication counts on the left, and on the right. With no limits, both."""
        misses = [self.below, self.above] if self.side == "two" else [~self.coverage] * 2
        return np.asarray(np.array(misses) | self.failed | self.empty)

    def out_of_range(self, low: float, high: float) -> Flags:
        below = (self.lower < low - self.slack) & (self.side != "upper")
        return below | ((self.upper > high + self.slack) & (self.side != "lower"))

    def coverage_of(self, mean: float, estimates: Floats) -> Measured:
        """Return the share of intervals that hold the mean of these estimates."""
        covers = replace(self, truth=mean).coverage
        rate, sd = np.count_nonzero(covers) / covers.size, float(np.nanstd(estimates))
        if not 0 < sd < math.inf:
            return Measured(rate, mcse(rate, covers.size))
        # The mean is noisy too, and moves the share where more limits lie near it on one side.
        step = sd * covers.size**-0.2
        above, below = (replace(self, truth=mean + x).coverage.mean() for x in (step, -step))
        shifts = np.nan_to_num(estimates - mean) * (above - below) / (2 * step)
        return Measured(rate, float(np.std(covers + shifts)) / math.sqrt(covers.size))


def oracle_width(estimates: Floats, level: float, side: str = "two") -> Linearised:
    """Return the width of the equal-tailed interval of one who knows the sampling distribution."""
    shares = {"lower": (0.5, level), "upper": (1 - level, 0.5)}  # of a bound, its median distance
    low, high = quantiles(estimates, *shares.get(side, ((1 - level) / 2, (1 + level) / 2)))
    return high.minus(low)


def tail_error(
    left: float, right: float, failed: float, level: float, count: int, side: str = "two"
) -> tuple[float, float]:
    """Return the mean distance of the two miss rates from nominal, and its Monte Carlo error.

    Half of the failures count toward each tail.
    """
    if side != "two":
        return abs(left + right + failed - (1 - level)), mcse(min(left + right + failed, 1), count)
    errors = [rate + failed / 2 - (1 - level) / 2 for rate in (left, right)]
    a, b = (math.copysign(0.5, error) for error in errors)
    terms = (a, left), (b, right), ((a + b) / 2, failed)  # what each outcome adds, and its rate
    variance = sum(x * x * rate for x, rate in terms) - sum(x * rate for x, rate in terms) ** 2
    return a * errors[0] + b * errors[1], math.sqrt(max(variance, 0) / count)


def score(
    outcomes: Outcomes,
    level: float,
    valid_range: tuple[float, float] = (-math.inf, math.inf),
    oracle: Linearised | None = None,
    places: Ints | None = None,
) -> dict[str, float | str]:
    """Return a row of the summary. Every share is of all replications, failed ones included.

    `oracle` is the cell's `oracle_width`, and `places` says which of its replications these are.
    """
    count = outcomes.lower.size
    rates = {x: share_of(getattr(outcomes, x)) for x in (*TAILS, "failed", "coverage")}
    left, right = (np.count_nonzero(each) / count for each in (outcomes.below, outcomes.above))
    has_limits = ~(outcomes.failed | outcomes.empty)
    in_both = np.count_nonzero(~has_limits) / count
    computed = outcomes.coverage[~outcomes.failed]
    (median,) = quantiles(outcomes.width, 0.5)
    oracle = oracle or Linearised(math.nan, np.zeros(count))
    places = np.arange(count) if places is None else places
    ratio = median.spread_over(places, oracle.influence.size).over(oracle)
    line: dict[str, float | str] = {
        "unbounded": share_of(outcomes.unbounded).value,
        "out_of_range": share_of(outcomes.out_of_range(*valid_range)).value,
        "verdict": verdict(left, right, in_both, level, count, outcomes.side),
        "coverage_computed": share_of(computed).value if computed.size else math.nan,
        "width_oracle": oracle.value,
    }
    for name in (*TAILS, "coverage"):
        line[f"{name}_low"], line[f"{name}_high"] = wilson(rates[name].value, count)
    return line | columns_of(
        **rates,
        tail_error=Measured(*tail_error(left, right, in_both, level, count, outcomes.side)),
        width_median=Measured(median.value, median.error),
        width_mean=mean_with_error(outcomes.width[has_limits]),
        width_ratio=Measured(ratio.value, ratio.error),
        interval_score=mean_with_error(outcomes.interval_score(level)[has_limits]),
    )


@dataclass(frozen=True)
class MethodResults:
    """What a method did not give in any replication is None."""

    row: StoredRow

    def _given(self, column: str) -> Floats | None:
        if column not in self.row.table.column_names:
            return None
        values = np.asarray(self.row[column], float)
        return None if np.isnan(values).all() else values

    @cached_property
    def fitted(self) -> Floats | None:
        """The estimates of its own Fits."""
        return self._given("estimate")

    @cached_property
    def own_estimates(self) -> Floats | None:
        """Those, or for a built-in method the estimand's. Bare limits from a user have none.

        It is NaN where the estimate or its standard error is missing, so that all the measures
        of estimates rest on the same replications.
        """
        estimates = self.fitted if self.row.reference["is_users"] else self.row.estimates
        if estimates is None:
            return None
        lacks_error = False if self.errors is None else np.isnan(self.errors)
        return np.where(np.isfinite(estimates) & ~np.array(lacks_error), estimates, np.nan)

    @property
    def estimates(self) -> Floats:
        return self.row.estimates if self.fitted is None else self.fitted

    @property
    def errors(self) -> Floats | None:
        return self._given("se") if self.row.reference["has_se"] else None

    @property
    def p_values(self) -> Floats | None:
        return self._given("p_value")

    def _shared(self, what: object, compute: Callable[[], T]) -> T:
        """Work out once what follows from the estimates, if they are the cell's."""
        is_cells = self.fitted is None and self.row.picked is None
        return self.row.cell.once((what, len(self.row.table)), compute) if is_cells else compute()

    @cached_property
    def outcomes(self) -> Outcomes | None:
        row, empty = self.row, self._given("empty")
        is_empty = np.False_ if empty is None else empty > 0
        if self.fitted is not None and self._given("lower") is None and not is_empty.any():
            return None
        slack = self._shared("slack", lambda: rounding_slack(row.truth, self.estimates))
        return Outcomes(row["lower"], row["upper"], row.truth, slack, self.side, is_empty)

    @property
    def failed(self) -> Flags:
        return self.outcomes.failed if self.outcomes else np.isnan(self.estimates)

    @property
    def rejected(self) -> Flags | None:
        if (null := self.row.reference.get("null_value")) is None:
            return None
        # A method is not told the side, so its p-value cannot be that of a bound.
        p_values, alpha = self.p_values if self.side == "two" else None, round(1 - self.level, 12)
        if self.outcomes is None:
            return None if p_values is None else p_values <= alpha
        excluded = ~(replace(self.outcomes, truth=null).coverage | self.failed)
        if p_values is None:
            return excluded
        return np.where(np.isnan(p_values) | self.outcomes.empty, excluded, p_values <= alpha)

    @property
    def level(self) -> float:
        assert self.row.record.level is not None
        return self.row.record.level

    @property
    def side(self) -> str:
        return self.row.record.side or "two"

    def scores(self) -> dict[str, Any]:
        """Return its measures. Those of what it did not give are left out."""
        row, found = self.row, columns_of(failed=share_of(self.failed)) | self._of_estimates()
        if row.reference.get("null_value") is not None:
            found |= columns_of(rejection=UNKNOWN if (x := self.rejected) is None else share_of(x))
        if (outcomes := self.outcomes) is None:
            return found
        if outcomes.empty.any():
            found |= columns_of(empty=share_of(np.asarray(outcomes.empty)))
        oracle = row.cell.once(("oracle", self.level, self.side), self._oracle)
        low, high = map(float, row.reference["valid_range"])
        # For the ranking: three bits for each replication, its two tails and whether it is scored.
        bits = np.zeros((3, row.cell.record.replications), bool)
        bits[:2, row.places], bits[2, row.places] = outcomes.tails, True
        line = score(outcomes, self.level, (low, high), oracle, row.places)
        return found | line | {"_misses": np.packbits(bits, axis=1)}

    def _oracle(self) -> Linearised:
        """Return the one width that all of a cell's widths are divided by.

        It is the estimand's own. With no estimator, it is the narrowest of any method's estimates.
        """
        cell = self.row.cell
        count = max(x.replications for x in cell.record.rows if x.kind == self.row.record.kind)
        if not np.isnan(cell.estimates).all():
            return oracle_width(cell.estimates[:count], self.level, self.side)
        each = (
            oracle_width(MethodResults(x).estimates, self.level, self.side).spread_over(
                x.places, count
            )
            for x in self.row.peers
        )
        return min(each, key=lambda width: width.value if width.value > 0 else math.inf)

    def _of_estimates(self) -> dict[str, Any]:
        if (estimates := self.own_estimates) is None:
            return {}
        cell, used = self.row.cell.record, ~np.isnan(estimates)
        compute = partial(of_estimates, estimates[used], cell.truth, cell.truth_error)
        found = self._shared("own", compute) if used.all() else compute()
        if (errors := self.errors) is not None:
            found = found | of_standard_errors(estimates[used], errors[used])
        if self.row.reference.get("infinite_variance") and self._has_the_estimands_estimates:
            found = {name: Measured(each.value) for name, each in found.items()}
            found |= dict.fromkeys(["mse", "empirical_se"], Measured(math.inf))
            found.pop("model_se_error", None)
        if self.outcomes and np.isfinite(mean := cell.truth + found["bias"].value):
            found = found | {"coverage_bias_eliminated": self.outcomes.coverage_of(mean, estimates)}
        return columns_of(**found) | {"estimates": np.count_nonzero(used)}

    @property
    def _has_the_estimands_estimates(self) -> bool:
        own = np.asarray(self.own_estimates)
        return bool(np.allclose(own, self.row.estimates, 1e-9, 0, equal_nan=True))
