"""A method's stored intervals, estimates and rejections, scored against the true value."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from coverlab.core.arrays import TRUTH_TOLERANCE, Flags, Floats
from coverlab.scoring import (
    Linearised,
    Measured,
    mcse,
    nominal_tail,
    of_estimates,
    of_standard_errors,
    quantiles,
    share_of,
)
from coverlab.store.stored import StoredRow

T = TypeVar("T")


def rounding_slack(truth: Floats | float, estimates: Floats) -> Floats | float:
    """Return the distance within which an endpoint counts as equal to the true value.

    With discrete data an endpoint often equals the true value, apart from rounding error.
    """
    sizes = np.abs(estimates[np.isfinite(estimates)])
    return TRUTH_TOLERANCE * np.maximum(np.abs(truth), np.median(sizes) if sizes.size else 0.0)


@dataclass(frozen=True)
class Outcomes:
    """One method's intervals in one cell. NaN limits mean a failure or an empty set."""

    lower: Floats
    upper: Floats
    truth: Floats | float
    slack: Floats | float = 0.0
    side: str = "two"  # a one-sided bound ignores its other limit
    empty: Flags | np.bool_ = np.False_

    @property
    def _limits(self) -> list[Floats]:
        if self.side == "two":
            return [self.lower, self.upper]
        return [self.lower if self.side == "lower" else self.upper]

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
        """An empty set counts half in each tail, or fully in the single tail of a bound."""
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
        """The width, plus a miss's distance divided by the nominal tail rate, or NaN."""
        with np.errstate(invalid="ignore", over="ignore"):
            above = self.lower - self.truth if self.side != "upper" else 0
            below = self.truth - self.upper if self.side != "lower" else 0
            distance = np.maximum(np.maximum(above, below), 0)
            # The distance of a bound is penalised as width only when the bound covers.
            width = self.width if self.side == "two" else self.width - 2 * distance
            return width + distance / nominal_tail(level, self.side)

    def out_of_range(self, low: float, high: float) -> Flags:
        below = (self.lower < low - self.slack) & (self.side != "upper")
        return below | ((self.upper > high + self.slack) & (self.side != "lower"))

    def rejections(self, null: float, p_values: Floats | None, level: float) -> Flags:
        """Decide by the p-value, or by the limits where there is no p-value."""
        excluded = ~(replace(self, truth=null).coverage | self.failed)
        # A method is not told the side, so its p-value does not apply to a bound.
        if p_values is None or self.side != "two":
            return excluded
        return np.where(np.isnan(p_values) | self.empty, excluded, p_values <= round(1 - level, 12))

    def coverage_of(self, mean: Floats | float, estimates: Floats) -> Measured:
        """Return the share of intervals that contain `mean`, the mean of the estimates."""
        covers = replace(self, truth=mean).coverage
        share, sd = np.count_nonzero(covers) / covers.size, float(np.nanstd(estimates - mean))
        if not 0 < sd < math.inf:
            return Measured(share, mcse(share, covers.size))
        # The mean has an error too. It changes the share if more limits lie near it on one side.
        step = sd * covers.size**-0.2
        above, below = (replace(self, truth=mean + x).coverage.mean() for x in (step, -step))
        shifts = np.nan_to_num(estimates - mean) * (above - below) / (2 * step)
        return Measured(share, float(np.std(covers + shifts)) / math.sqrt(covers.size))


class Shares(NamedTuple):
    """The `Outcomes` of many targets, averaged within each replication."""

    miss_left: Floats
    miss_right: Floats
    failed: Floats
    coverage: Floats
    empty: Floats
    unbounded: Floats
    width: Floats  # of the targets that have limits


def oracle_width(estimates: Floats, level: float, side: str = "two") -> Linearised:
    """Return the width of the equal-tailed interval from the true sampling distribution."""
    shares = {"lower": (0.5, level), "upper": (1 - level, 0.5)}  # a bound: its median distance
    low, high = quantiles(estimates, *shares.get(side, ((1 - level) / 2, (1 + level) / 2)))
    return high.minus(low)


def tail_influences(tails: Floats, level: float) -> Floats:
    """Return what each replication adds to the mean distance of two `tails` from nominal."""
    nominal = (1 - level) / 2
    signs = np.copysign(1, tails.mean(axis=1, keepdims=True) - nominal)
    return np.asarray(((tails - nominal) * signs).mean(axis=0))


def tail_error(tails: Floats, level: float, side: str = "two") -> Measured:
    """Return the mean distance of the miss rates from nominal, and its Monte Carlo error."""
    return share_of(tail_influences(tails, level) * (1 if side == "two" else 2))


def centred_if_drawn(estimates: Floats, truths: Floats | float) -> Floats:
    """Subtract the true values if they vary, so that the spread is that of the errors."""
    return estimates - truths if np.ndim(truths) else estimates


class IntervalRow(StoredRow):
    """A method's results in a cell. A quantity that it never returned is None."""

    @property
    def level(self) -> float:
        assert self.record.level is not None
        return self.record.level

    @property
    def side(self) -> str:
        return self.record.side or "two"

    @cached_property
    def fitted(self) -> Floats | None:
        """The estimates in the Fits that the method returned."""
        return self.given("estimate")

    @property
    def reported_estimates(self) -> Floats:
        return self.estimates if self.fitted is None else self.fitted

    @cached_property
    def standard_errors(self) -> Floats | None:
        """The method's own standard errors, if it has any.

        A built-in method's NaN beside a finite estimate is unbounded, as when a replicate is
        infinite. Treating it as missing would drop the largest estimates from the bias.
        """
        # Store format 1 has a standard error for every method, even if not the method's own.
        errors = self.given("se") if self.reference.get("has_se", True) else None
        if errors is None or self.reference["is_users"]:
            return errors
        return np.where(np.isnan(errors) & np.isfinite(self.estimates), np.inf, errors)

    @property
    def p_values(self) -> Floats | None:
        return self.given("p_value")

    @cached_property
    def own_estimates(self) -> Floats | None:
        """The estimates in a user's Fits, or the estimand's estimates for a built-in method.

        A user's method that returns only limits has no estimates.
        A value is NaN where the estimate or its standard error is missing, so that all the measures
        of estimates use the same replications.
        """
        estimates = self.fitted if self.reference["is_users"] else self.estimates
        if estimates is None:
            return None
        is_complete = np.isfinite(estimates)
        if self.standard_errors is not None:
            is_complete &= ~np.isnan(self.standard_errors)
        return np.where(is_complete, estimates, np.nan)

    @cached_property
    def estimate_errors(self) -> Floats | None:
        with np.errstate(over="ignore"):
            return None if self.own_estimates is None else self.own_estimates - self.true_values

    @property
    def squared_errors(self) -> Floats | None:
        with np.errstate(over="ignore"):
            return None if self.estimate_errors is None else self.estimate_errors**2

    def _shared(self, what: object, compute: Callable[[], T]) -> T:
        """Compute a value once for all the rows that use the cell's own estimates."""
        uses_cell_estimates = self.fitted is None and self.picked is None
        return (
            self.cell.memo.once((what, len(self.table)), compute)
            if uses_cell_estimates
            else compute()
        )

    @cached_property
    def intervals(self) -> Outcomes | None:
        """The single interval of each replication."""
        empty = self.given("empty")
        is_empty = np.False_ if empty is None else empty > 0
        if self.fitted is not None and self.given("lower") is None and not is_empty.any():
            return None
        truth = self.true_values
        slack = self._shared("slack", lambda: rounding_slack(truth, self.reported_estimates))
        return Outcomes(self["lower"], self["upper"], truth, slack, self.side, is_empty)

    @cached_property
    def outcomes(self) -> Outcomes | Shares | None:
        return self.intervals

    @property
    def failures(self) -> Flags | Floats:
        return self.outcomes.failed if self.outcomes else np.isnan(self.reported_estimates)

    @cached_property
    def rejected(self) -> Flags | Floats | None:
        if (null := self.reference.get("null_value")) is None:
            return None
        if self.outcomes is None and (self.p_values is None or self.side != "two"):
            return None
        outcomes = self.intervals or Outcomes(self["lower"], self["upper"], self.truth)
        return outcomes.rejections(null, self.p_values, self.level)

    @cached_property
    def tails(self) -> Floats:
        """(2, replications): how much each replication counts on the left and on the right.

        A failure counts half in each tail, and so does the miss of a one-sided bound.
        """
        outcomes = self.outcomes
        assert outcomes is not None
        if self.side != "two":
            return np.tile((1.0 - outcomes.coverage) / 2, (2, 1))
        return np.asarray(
            np.array([outcomes.miss_left, outcomes.miss_right], float) + outcomes.failed / 2
        )

    @property
    def interval_scores(self) -> Floats | None:
        return self.intervals.interval_score(self.level) if self.intervals else None

    @property
    def out_of_range(self) -> Flags | Floats:
        assert self.intervals is not None
        return self.intervals.out_of_range(*map(float, self.reference["valid_range"]))

    @property
    def oracle(self) -> Linearised:
        """The oracle width, by which all the widths of a cell are divided."""
        return self.cell.memo.once(("oracle", self.level, self.side), self._oracle)

    def _oracle(self) -> Linearised:
        """Use the estimand's estimates. With no estimator, use the method with the least spread."""
        cell, variant = self.cell, (self.level, self.side)
        count = max(x.replications for x in cell.record.rows if x.kind == self.record.kind)
        if not np.isnan(cell.estimates).all():
            return oracle_width(
                centred_if_drawn(cell.estimates, cell.true_values)[:count], *variant
            )
        widths = (
            oracle_width(centred_if_drawn(x.reported_estimates, x.true_values), *variant).padded_to(
                x.places, count
            )
            for x in self.peers
        )
        return min(widths, key=lambda width: width.value if width.value > 0 else math.inf)

    @cached_property
    def estimator_scores(self) -> dict[str, Measured]:
        """The measures of estimates that this row has, such as bias, by name."""
        estimates, errors = self.own_estimates, self.estimate_errors
        if estimates is None or errors is None:
            return {}
        used, truth_error = ~np.isnan(estimates), self.cell.record.truth_error
        varying = centred_if_drawn(estimates, self.true_values)[used]
        scale = 0.0 if np.ndim(self.true_values) else self.truth  # of the relative bias, if any
        compute = partial(of_estimates, varying, errors[used], scale, truth_error)
        scores = dict(self._shared("own", compute) if used.all() else compute())
        if self.standard_errors is not None:
            scores |= of_standard_errors(varying, self.standard_errors[used])
        is_infinite = self.reference.get("infinite_variance")  # of the estimand's own estimates
        if is_infinite and np.allclose(estimates, self.estimates, 1e-9, 0, equal_nan=True):
            scores = {name: Measured(each.value) for name, each in scores.items()}
            scores["mse"] = scores["empirical_se"] = Measured(math.inf)
            scores.pop("model_se_error", None)
        if self.intervals and math.isfinite(bias := scores["bias"].value):
            mean = self.true_values + bias
            scores["coverage_bias_eliminated"] = self.intervals.coverage_of(mean, estimates)
        return scores
