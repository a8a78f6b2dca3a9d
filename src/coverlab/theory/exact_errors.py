"""Sampling distributions and standard errors that are known exactly, or known to be infinite.

Most closed forms need independent values from a named distribution. They are registered by estimand
with `_iid_quantiles` and `_iid_error`, which receive only such populations.

Infinite variance is deduced from the population's tails, since no simulation can show it.
"""

import math
from collections.abc import Callable
from functools import singledispatch

import numpy as np
from scipy.special import betaincinv, gammaincinv, gammaln, log_ndtr, ndtr, ndtri

from coverlab.core.arrays import Floats
from coverlab.estimands.base import Estimand
from coverlab.estimands.differences import GroupDifference
from coverlab.estimands.least_squares import LEAST_SQUARES, Coefficient, RegressionEstimand
from coverlab.estimands.moments import ExpMean, FunctionOfMoment, Mean, Sd, Variance
from coverlab.estimands.order import OrderEstimand, TrimmedMean
from coverlab.estimands.paired import Ratio
from coverlab.populations.autoregressive import Ar1
from coverlab.populations.base import Population, Univariate
from coverlab.populations.classic import Normal
from coverlab.populations.data import FiniteColumn
from coverlab.populations.distribution import Distribution, has_density
from coverlab.populations.regression import Regression, own_model
from coverlab.populations.rows import JointlyNormal
from coverlab.populations.stable import Stable

Quantiles = Callable[[Floats], Floats]
Draw = Callable[[np.random.Generator, int], Floats]
# The trapezoid rule over normal scores converges very fast for a smooth quantile function.
_SCORES = np.linspace(-16, 16, 321)
_AGREEMENT = 1e-5  # relative tolerance between the full rule and a coarser, shorter rule
_ROUNDING = 1 + 1e-6  # allows for error in a tail index; at equality the moment is infinite


@singledispatch
def exact_quantiles(estimand: Estimand, population: Population, n: int) -> Quantiles | None:
    """Return the estimator's quantile function, or None if it must be simulated."""
    if isinstance(population, Distribution):
        return _iid_quantiles(estimand, population, n)
    if isinstance(population, Ar1) and isinstance(estimand, Mean):
        return lambda p: population.mean + population.error_of_mean(n) * ndtri(p)
    return None


@exact_quantiles.register
def _quantiles_of_function(
    estimand: FunctionOfMoment, population: Population, n: int
) -> Quantiles | None:
    of_moment = exact_quantiles(estimand.moment, population, n)
    return (lambda p: estimand.forward(of_moment(p))) if of_moment else None


@singledispatch
def _iid_quantiles(estimand: Estimand, population: Distribution, n: int) -> Quantiles | None:
    return None


@_iid_quantiles.register
def _quantiles_of_mean(estimand: Mean, population: Distribution, n: int) -> Quantiles | None:
    from scipy import stats

    name, parameters = population.scipy_form()
    loc, scale = parameters.get("loc", 0.0), parameters.get("scale", 1.0)
    if name == "norm":
        return lambda p: loc + scale / math.sqrt(n) * ndtri(p)
    if name in ("expon", "gamma"):
        return lambda p: loc + scale / n * gammaincinv(n * parameters.get("a", 1.0), p)
    if name == "bernoulli":
        return lambda p: loc + stats.binom.ppf(p, n, parameters["p"]) / n
    return None


@_iid_quantiles.register
def _quantiles_of_variance(
    estimand: Variance, population: Distribution, n: int
) -> Quantiles | None:
    if population.family != "normal":
        return None
    scale = 2 * population.true_variance() / (n - estimand.ddof)
    return lambda p: scale * gammaincinv((n - 1) / 2, p)


@_iid_quantiles.register
def _quantiles_of_order(
    estimand: OrderEstimand, population: Distribution, n: int
) -> Quantiles | None:
    place, weight = estimand.position(n)
    if weight or not _has_quantile_formula(population):
        return None
    return lambda p: population.frozen.ppf(betaincinv(place + 1, n - place, p))


def _has_quantile_formula(population: Distribution) -> bool:
    """Whether SciPy has a formula for the quantiles. Simulating is faster than its search."""
    from scipy import stats

    searches = stats.rv_continuous._ppf, stats.rv_discrete._ppf
    return type(population.frozen.dist)._ppf not in searches


def stable_mean(estimand: Estimand, population: Population, n: int) -> Draw | None:
    """Return a sampler for a stable sample's mean. The mean is stable, so one draw is enough."""
    if not (isinstance(estimand, Mean) and isinstance(population, Stable)):
        return None
    mean, shrink = population.true_mean(), n ** (1 / population.alpha - 1)
    return lambda rng, count: mean + shrink * (population.draw(rng, 1, count).values[0] - mean)


@singledispatch
def exact_error(estimand: Estimand, population: Population, n: int) -> float | None:
    """Return the sd of the estimator in samples of size n, or None if it must be simulated."""
    return _iid_error(estimand, population, n) if isinstance(population, Distribution) else None


@exact_error.register
def _error_of_mean(estimand: Mean, population: Population, n: int) -> float | None:
    if isinstance(population, Ar1):
        return population.error_of_mean(n)
    if isinstance(population, Univariate) and population.is_independent:
        return math.sqrt(population.true_variance() / n)
    if isinstance(population, FiniteColumn):  # the finite population correction
        total = len(population.values)
        return math.sqrt(population.true_variance() / n * (total - n) / (total - 1))
    return None


@exact_error.register
def _error_of_difference(estimand: GroupDifference, population: Population, n: int) -> float | None:
    if len(population.members) != 2:
        return None
    groups = zip(population.members, population.sizes(n), strict=True)
    first, second = (exact_error(estimand.within, group, size) for group, size in groups)
    return None if first is None or second is None else math.hypot(first, second)


@exact_error.register
def _error_of_slope(estimand: Coefficient, population: Population, n: int) -> float | None:
    """Given x, a line's slope has variance σ² / Σ(x - x̄)², and for a normal x that sum is χ²."""
    if estimand != Coefficient() or not isinstance(population, Regression):
        return None
    if population.curve.degree() > 1 or population.growth:
        return None
    x, noise = population.x, population.noise
    if not (isinstance(x, Normal) and isinstance(noise, Distribution)):
        return None
    return math.sqrt(noise.true_variance() / (n - 3)) / x.sd


@singledispatch
def _iid_error(estimand: Estimand, population: Distribution, n: int) -> float | None:
    return None


@_iid_error.register
def _error_of_exp_mean(estimand: ExpMean, population: Distribution, n: int) -> float | None:
    if population.family != "normal":
        return None
    variance = population.true_variance() / n  # of the mean, whose exponential is lognormal
    return float(np.exp(population.true_mean() + variance / 2) * np.sqrt(np.expm1(variance)))


@_iid_error.register
def _error_of_variance(estimand: Variance, population: Distribution, n: int) -> float | None:
    kurtosis = _kurtosis(population)
    if kurtosis is None:
        return None
    unbiased = population.true_variance() * math.sqrt((kurtosis - (n - 3) / (n - 1)) / n)
    return unbiased * (n - 1) / (n - estimand.ddof)


@_iid_error.register
def _error_of_sd(estimand: Sd, population: Distribution, n: int) -> float | None:
    if population.family != "normal":
        return None
    df = n - 1
    if df < 1000:
        of_chi = df - 2 * math.exp(2 * (gammaln(n / 2) - gammaln(df / 2)))
    else:  # where the difference above loses precision
        of_chi = 0.5 - 1 / (8 * df) - 1 / (16 * df**2)
    return math.sqrt(population.true_variance() * of_chi / (n - estimand.ddof))


@_iid_error.register
def _error_of_order(estimand: OrderEstimand, population: Distribution, n: int) -> float | None:
    if population.is_discrete or not _has_quantile_formula(population):
        return None
    place, weight = estimand.position(n)
    below = betaincinv(place + 1, n - place, ndtr(_SCORES))
    above = betaincinv(n - place, place + 1, ndtr(-_SCORES))
    # Each formula is accurate only on its own side of the median.
    below, above = np.where(_SCORES < 0, (below, 1 - below), (1 - above, above))
    values = _quantiles(population, below, above)
    if weight:  # the next order statistic is the minimum of the values above this one
        logs = log_ndtr(_SCORES)[:, None] / (n - place - 1)
        following = _quantiles(population, below - above * np.expm1(logs), above * np.exp(logs))
        values = values + weight * (following - values)
    variance = _central_moment(values, 2)
    return None if variance is None else math.sqrt(variance)


def _kurtosis(population: Distribution) -> float | None:
    if population.is_discrete:
        kurtosis = float(population.frozen.stats("k")) + 3
        return kurtosis if math.isfinite(kurtosis) else None
    if not _has_quantile_formula(population):
        return None
    values = _quantiles(population, ndtr(_SCORES), ndtr(-_SCORES))
    return _central_moment(values / math.sqrt(population.true_variance()), 4)


def _quantiles(population: Distribution, below: Floats, above: Floats) -> Floats:
    """Return quantiles from the smaller tail probability, which is the more accurate."""
    values, low = np.empty(below.shape), below < above
    values[low] = population.frozen.ppf(below[low])
    values[~low] = population.frozen.isf(above[~low])
    return values


def _central_moment(values: Floats, order: int) -> float | None:
    """Integrate over a normal score on each axis; None if a cruder rule disagrees."""

    def moment(points: slice) -> float:
        some = values[(points,) * values.ndim]
        density = np.exp(-(_SCORES[points] ** 2) / 2)
        weights = density if some.ndim == 1 else np.outer(density, density)
        # SciPy returns no finite quantile at some tiny probabilities, whose weight is negligible.
        weights = np.where(np.isfinite(some) | (weights > 1e-13), weights, 0)
        shifted = np.where(weights > 0, some - np.median(some[np.isfinite(some)]), 0)
        centred = shifted - np.average(shifted, weights=weights)
        return float(np.average(centred**order, weights=weights))

    fine, crude = moment(slice(None)), moment(slice(20, -20, 2))
    return fine if math.isfinite(fine) and math.isclose(fine, crude, rel_tol=_AGREEMENT) else None


@singledispatch
def why_infinite(estimand: Estimand, population: Population, n: int) -> str | None:
    """Return the reason, as a clause, if the true standard error is known to be infinite."""
    return None


def _has_infinite_moment(population: Population, order: int) -> bool:
    return min(population.tail_indices()) <= order * _ROUNDING


@why_infinite.register
def _why_for_mean_or_sd(estimand: Mean | Sd, population: Population, n: int) -> str | None:
    return "the population's variance is infinite" if _has_infinite_moment(population, 2) else None


@why_infinite.register
def _why_for_variance(estimand: Variance, population: Population, n: int) -> str | None:
    return (
        "the population's fourth moment is infinite"
        if _has_infinite_moment(population, 4)
        else None
    )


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
        near_zero = _mean_is_too_near_zero(denominator, population.sizes(n)[1])
    elif not isinstance(population, Regression):
        near_zero = isinstance(population, JointlyNormal)
    elif estimand.columns == (2, 1):
        numerator, near_zero = population.noise, _mean_is_too_near_zero(population.x, n)
    else:
        near_zero = _spans_zero(population.noise, math.inf)
    if near_zero:
        return "the sample mean of the denominator can be arbitrarily close to 0"
    if numerator and _has_infinite_moment(numerator, 2):
        return "the numerator's variance is infinite"
    return None


@why_infinite.register
def _why_for_fit(estimand: RegressionEstimand, population: Population, n: int) -> str | None:
    if model := own_model(population, estimand.columns):
        if _has_infinite_moment(model.noise, 2):
            return "the noise's variance is infinite"
        x_is_continuous = all(each.is_continuous for each in model.sources)
    else:
        x_is_continuous = isinstance(population, JointlyNormal)
    # All n values of x lie within ε with probability ε^(n - 1); the fit then varies as ε^-degree.
    width = len(estimand.columns or population.example().values[0, 0])
    if (
        x_is_continuous
        and estimand.estimator.target in LEAST_SQUARES
        and population.rows(n) <= max(2 * estimand.degree, width) + 1
    ):
        return "with so few rows, the predictors are too often nearly collinear"
    return None


def _mean_is_too_near_zero(population: Population, n: int) -> bool:
    """Whether the reciprocal of the mean of n values has infinite variance."""
    if has_density(population):
        low, high = population.support()
        if 0 in (low, high):
            # If P(|value| < ε) is of order ε^a, then P(|mean| < ε) is of order ε^(na).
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
        return "the estimator uses an order statistic that is too extreme for such a heavy tail"
    return None
