"""How a method's intervals did against the true value."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coverlab.core.arrays import ON_THE_TRUTH, Flags, Floats, Ints
from coverlab.scoring.means import Measured, columns_of, mean_with_error
from coverlab.scoring.quantiles import Linearised, quantiles
from coverlab.scoring.rates import mcse, nominal_tail, share_of, verdict, wilson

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
