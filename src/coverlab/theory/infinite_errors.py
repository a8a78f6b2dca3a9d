"""Infinite variance is read from the population's tails, since no simulation can show it."""

import math
from functools import singledispatch

from coverlab.estimands.base import Estimand
from coverlab.estimands.differences import GroupDifference
from coverlab.estimands.least_squares import LEAST_SQUARES, RegressionEstimand
from coverlab.estimands.moments import ExpMean, Mean, Sd, Variance
from coverlab.estimands.order import OrderEstimand, TrimmedMean
from coverlab.estimands.paired import Ratio
from coverlab.populations.base import Population, Univariate
from coverlab.populations.distribution import has_density
from coverlab.populations.regression import Regression, own_model
from coverlab.populations.rows import JointlyNormal

_ROUNDING = 1 + 1e-6  # error of an index estimated from a density; at equality there is no moment


@singledispatch
def why_infinite(estimand: Estimand, population: Population, n: int) -> str | None:
    """Return the reason, as a clause, if the true standard error is known to be infinite."""
    return None


def _lacks_moment(population: Population, order: int) -> bool:
    return min(population.tail_indices()) <= order * _ROUNDING


@why_infinite.register
def _why_for_mean_or_sd(estimand: Mean | Sd, population: Population, n: int) -> str | None:
    return "the population's variance is infinite" if _lacks_moment(population, 2) else None


@why_infinite.register
def _why_for_variance(estimand: Variance, population: Population, n: int) -> str | None:
    return "the population's fourth moment is infinite" if _lacks_moment(population, 4) else None


@why_infinite.register
def _why_for_exp_mean(estimand: ExpMean, population: Population, n: int) -> str | None:
    if population.exponential_rate() <= 2 / n * _ROUNDING:
        return "the population's right tail is too heavy for E exp(2X/n) to be finite"
    return None


@why_infinite.register
def _why_for_order(estimand: OrderEstimand, population: Population, n: int) -> str | None:
    place, weight = estimand.position(n)
    return _too_near_an_end(population, place + 1, n - place - (weight > 0))


@why_infinite.register
def _why_for_trimmed_mean(estimand: TrimmedMean, population: Population, n: int) -> str | None:
    depth = estimand.cut(n) + 1
    return _too_near_an_end(population, depth, depth)


@why_infinite.register
def _why_for_difference(estimand: GroupDifference, population: Population, n: int) -> str | None:
    if len(population.members) != 2:
        return None
    groups = zip(population.members, population.sizes(n), strict=True)
    reasons = (why_infinite(estimand.within, group, size) for group, size in groups)
    return next((f"in one group {reason}" for reason in reasons if reason), None)


@why_infinite.register
def _why_for_ratio(estimand: Ratio, population: Population, n: int) -> str | None:
    numerator = None
    if len(population.members) == 2:
        numerator, denominator = population.members
        near_zero = _nears_zero(denominator, population.sizes(n)[1])
    elif not isinstance(population, Regression):
        near_zero = isinstance(population, JointlyNormal)
    elif estimand.columns == (2, 1):
        numerator, near_zero = population.noise, _nears_zero(population.x, n)
    else:
        near_zero = _spans_zero(population.noise, math.inf)
    if near_zero:
        return "the denominator's mean comes too near 0, however seldom"
    if numerator and _lacks_moment(numerator, 2):
        return "the numerator's variance is infinite"
    return None


@why_infinite.register
def _why_for_fit(estimand: RegressionEstimand, population: Population, n: int) -> str | None:
    if model := own_model(population, estimand.columns):
        if _lacks_moment(model.noise, 2):
            return "the noise's variance is infinite"
        x_is_continuous = all(each.is_continuous for each in model.sources)
    else:
        x_is_continuous = isinstance(population, JointlyNormal)
    # All n values of x lie within ε with chance ε^(n - 1), and the fit then varies as ε^-degree.
    width = len(estimand.columns or population.example().values[0, 0])
    if (
        x_is_continuous
        and estimand.estimator.target in LEAST_SQUARES
        and population.rows(n) <= max(2 * estimand.degree, width) + 1
    ):
        return "so few rows are too often nearly collinear"
    return None


def _nears_zero(population: Population, n: int) -> bool:
    """Whether the reciprocal of the mean of n values has infinite variance."""
    if has_density(population):
        low, high = population.support()
        if 0 in (low, high):
            # If a value is within ε of 0 with chance ε^a, the mean is with chance ε^(na).
            quantile = population.frozen.ppf if low == 0 else population.frozen.isf
            nearer, near = abs(quantile([1e-12, 1e-10]))
            return bool(nearer == 0 or n * math.log(100) <= 2.001 * math.log(near / nearer))
    return _spans_zero(population, 0)


def _spans_zero(population: Population, distance: float) -> bool:
    """Whether the population is continuous and extends this distance on both sides of 0."""
    if not (isinstance(population, Univariate) and population.is_continuous):
        return False
    low, high = population.support()
    return low < 0 < high and min(-low, high) >= distance


def _too_near_an_end(population: Population, from_below: int, from_above: int) -> str | None:
    """The tail index of the k-th value from an end is k times that of the population."""
    left, right = population.tail_indices()
    if min(left * from_below, right * from_above) <= 2 * _ROUNDING:
        return "it uses an order statistic too near the end of so heavy a tail"
    return None
