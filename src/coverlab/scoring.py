"""Statistics of replications, and of paired differences, with their Monte Carlo errors.

The measures of an estimator follow Morris, White and Crowther (2019). Monte Carlo errors are by the
delta method, so they are also valid for skewed estimates.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, stdtr

from coverlab.core.arrays import Flags, Floats, Ints

Verdict = Literal["liberal", "accurate", "conservative", "undecided"]
# The number of replications, or the effective counts of the left tail, the right tail and both.
Counts = int | list[float]

Z_95 = 1.959963984540054
BAND = (0.5, 1.5)  # times the nominal rate: Bradley's (1978) liberal criterion
FAMILYWISE_ALPHA = 0.05  # the probability of calling any difference real by mistake
_ROUNDING = 1e-12  # values with a smaller relative difference count as equal
T = TypeVar("T")


class Measured(NamedTuple):
    value: float
    error: float = math.nan  # NaN if the error is unknown


UNKNOWN = Measured(math.nan)
FEWEST_TO_TEST_DOMINANCE = 100  # replications needed to tell whether a few of them dominate
_FEW = 10


def columns_of(**measures: Measured) -> dict[str, float]:
    """Return the values by name, and their `_mcse` columns."""
    values = {name: float(each.value) for name, each in measures.items()}
    return values | {f"{name}_mcse": float(each.error) for name, each in measures.items()}


def error_of_mean(values: Floats) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        return float(values.std(ddof=1)) / math.sqrt(values.size) if values.size > 1 else math.nan


def mean_with_error(values: Floats) -> Measured:
    """Return the mean. Its error is NaN if a few extreme values dominate it."""
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(values.mean()) if values.size else math.nan
    return Measured(mean, math.nan if is_dominated(values) else error_of_mean(values))


def is_dominated(values: Floats) -> bool:
    """Whether a few values dominate the variance, and the largest 1% are a third of the total."""
    if not (few := values.size // FEWEST_TO_TEST_DOMINANCE):
        return False
    with np.errstate(all="ignore"):
        squares = (values - values.mean()) ** 2
        if not np.sum((squares / squares.sum()) ** 2) > 1 / _FEW:
            return False
        sizes = np.sort(np.abs(values))
        return bool(sizes[-few:].sum() > sizes.sum() / 3)


def spread_of(values: Floats) -> Measured:
    """Return the standard deviation of the finite values, with its error by the delta method."""
    values = values[np.isfinite(values)]
    if values.size < 2:
        return UNKNOWN
    shifted = values - values[0]  # so that equal values give exactly 0
    sd = float(shifted.std(ddof=1))
    squares = ((shifted - shifted.mean()) / (sd or 1)) ** 2
    return Measured(sd, sd * error_of_mean(squares) / 2)


def spread_with_error(values: Floats) -> Measured:
    """Like `spread_of`, but the error is NaN if a few extreme values dominate it."""
    spread, values = spread_of(values), values[np.isfinite(values)]
    is_erratic = values.size > 1 and is_dominated(standardised_squares(values))
    return Measured(spread.value) if is_erratic else spread


def standardised_squares(values: Floats) -> Floats:
    """Return each value's influence on the log of their variance, up to a constant."""
    squares = (values - values.mean()) ** 2
    return np.asarray(squares / (squares.mean() or 1))


def of_estimates(
    estimates: Floats, errors: Floats, truth: float, truth_error: float = 0.0
) -> dict[str, Measured]:
    """Return the measures of finite estimates. `errors` are the estimates minus the truth."""
    with np.errstate(over="ignore"):
        bias, error = mean_with_error(errors)
        error = math.hypot(error, truth_error)
        return {
            "bias": Measured(bias, error),
            "relative_bias": Measured(bias / truth, error / abs(truth)) if truth else UNKNOWN,
            "empirical_se": spread_with_error(estimates),
            "mse": mean_with_error(errors**2),
        }


def of_standard_errors(estimates: Floats, errors: Floats) -> dict[str, Measured]:
    """Return the root mean square of the standard errors, and its relative error."""
    if errors.size < 2:
        return {"model_se": UNKNOWN, "model_se_error": UNKNOWN}
    with np.errstate(all="ignore"):
        variances, squares = errors**2, standardised_squares(estimates)
        mean, error = mean_with_error(variances)
        model, empirical = math.sqrt(mean), spread_of(estimates).value
        ratio = model / empirical if empirical else math.nan
        # A skewed estimate and its standard error are correlated, which stabilises their ratio.
        relative = error_of_mean(variances / (mean or 1) - squares) / 2
        is_trusted = not (math.isnan(error) or is_dominated(squares))
    return {
        "model_se": Measured(model, error / (2 * model) if model else 0.0),
        "model_se_error": Measured(ratio - 1, ratio * relative if is_trusted else math.nan),
    }


def of_many_estimates(errors: Floats, squares: Floats, given: Floats | None) -> dict[str, Measured]:
    """Return the measures of the estimates, pooled over many targets and the replications.

    For each replication, the arguments are the mean error, the mean squared error, and the root
    mean square of the standard errors that were given.
    """
    with np.errstate(all="ignore"):
        bias = mean_with_error(errors)
        centred = squares - bias.value * (2 * errors - bias.value)
        scores = {
            "bias": bias,
            "mse": mean_with_error(squares),
            "empirical_se": _root_mean(centred),
        }
        if given is not None:
            model, empirical = _root_mean(given**2), scores["empirical_se"]
            ratio = np.divide(model.value, empirical.value)
            relative = error_of_mean((given / model.value) ** 2 - centred / empirical.value**2) / 2
            error = math.nan if math.isnan(model.error + empirical.error) else ratio * relative
            scores |= {"model_se": model, "model_se_error": Measured(ratio - 1, error)}
    return scores


def _root_mean(squares: Floats) -> Measured:
    mean, error = mean_with_error(squares)
    root = math.sqrt(max(mean, 0))
    return Measured(root, error / (2 * root) if root else 0.0)


def mcse(rate: float, replications: int) -> float:
    return math.sqrt(rate * (1 - rate) / replications)


def share_of(events: Flags | Floats) -> Measured:
    """Return the rate of some events, each of which may count as a fraction."""
    if events.dtype != bool:
        return Measured(float(events.mean()), float(events.std()) / math.sqrt(events.size))
    rate = np.count_nonzero(events) / events.size
    return Measured(rate, mcse(rate, events.size))


def effective_count(rate: float, error: float, replications: int) -> float:
    """Return the number of independent events for which a rate has this error (Kish 1965).

    It equals the number of replications, unless each replication has a share of many events.
    """
    if not (0 < rate < 1 and error >= 0 and replications > 1):
        return replications
    return rate * (1 - rate) / error**2 if error else math.inf


def wilson(rate: float, replications: float, z: float = Z_95) -> tuple[float, float]:
    """Return Wilson's (1927) limits for a rate. The two limits differ even at a rate of 0."""
    shrinkage = z * z / replications
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    margin = z * math.sqrt((rate * (1 - rate) + shrinkage / 4) / replications) / (1 + shrinkage)
    return 0.0 if rate == 0 else centre - margin, 1.0 if rate == 1 else centre + margin


def limits_of(values: Iterable[float], errors: Iterable[float], trials: Iterable[int]) -> Floats:
    """Return 95% Monte Carlo limits. A value with `trials` above 0 is a rate: use Wilson's."""
    limits = [
        wilson(value, effective_count(value, error, count))
        if count
        else (value - Z_95 * error, value + Z_95 * error)
        for value, error, count in zip(values, errors, trials, strict=True)
    ]
    return np.array(limits, float).reshape(-1, 2).T


def tail_limits(
    left: float, right: float, failed: float, counts: Counts
) -> list[tuple[float, float]]:
    """Return Wilson's limits for each tail and for their mean. A failure counts half in each."""
    rates = left + failed / 2, right + failed / 2, min(left + right + failed, 1)
    *tails, (low, high) = map(wilson, rates, counts if isinstance(counts, list) else [counts] * 3)
    return [*tails, (low / 2, high / 2)]


def nominal_tail(level: float, side: str) -> float:
    return (1 - level) / 2 if side == "two" else 1 - level


def verdict(
    left: float, right: float, failed: float, level: float, counts: Counts, side: str = "two"
) -> Verdict:
    """Compare each tail's limits with the band, and the total's limits with its upper end."""
    floor, ceiling = (factor * (1 - level) / 2 for factor in BAND)
    *tails, together = tail_limits(left, right, failed, counts)
    if side != "two":  # a bound's single tail has all the misses, and twice the nominal rate
        tails = [together]
    if any(low > ceiling for low, _ in (*tails, together)):
        return "liberal"
    if any(high > ceiling for _, high in tails):
        return "undecided"
    if all(low >= floor for low, _ in tails):
        return "accurate"
    return "conservative" if any(high < floor for _, high in tails) else "undecided"


class Linearised(NamedTuple):
    """A statistic of the replications, whose error is about the mean of `influence`."""

    value: float
    influence: Floats

    @property
    def error(self) -> float:
        return error_of_mean(self.influence) if math.isfinite(self.value) else math.nan

    def padded_to(self, places: Ints, count: int) -> "Linearised":
        """Return this statistic extended to `count` replications, of which it uses `places`."""
        influence = np.zeros(count)
        influence[places] = self.influence * (count / places.size)
        return Linearised(self.value, influence)

    def minus(self, other: "Linearised") -> "Linearised":
        with np.errstate(invalid="ignore"):
            return Linearised(self.value - other.value, self.influence - other.influence)

    def divided_by(self, other: "Linearised") -> "Linearised":
        """Divide by a statistic of the same replications. Return NaN unless it is positive."""
        divisor = other.value if 0 < other.value < math.inf else math.nan
        ratio = self.value / divisor
        with np.errstate(invalid="ignore", over="ignore"):
            return Linearised(ratio, (self.influence - ratio * other.influence) / divisor)


def quantiles(values: Floats, *shares: float) -> list[Linearised]:
    """Return quantiles by NumPy's default definition, ignoring NaN."""
    ordered = np.sort(values[~np.isnan(values)])
    if not ordered.size:
        return [Linearised(math.nan, np.zeros(values.size)) for _ in shares]
    return [_quantile(values, ordered, share) for share in shares]


def median_with_error(values: Floats) -> Measured:
    (median,) = quantiles(values, 0.5)
    return Measured(median.value, median.error)


def _quantile(values: Floats, ordered: Floats, share: float) -> Linearised:
    count = ordered.size
    position = share * (count - 1)
    below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    value = below if below == above else below * (1 - position % 1) + above * (position % 1)
    # The slope of the quantile function, between the order statistics of a 95% interval.
    margin = Z_95 * mcse(share, count) * count
    low, high = max(math.floor(position - margin), 0), min(math.ceil(position + margin), count - 1)
    slope = (float(ordered[high]) - float(ordered[low])) * count / max(high - low, 1)
    side = (values > value) * share - (values < value) * (1 - share)
    scale = slope * values.size / count if math.isfinite(slope) else math.nan
    return Linearised(value, side * scale)


class Difference(NamedTuple):
    replications: int  # the number of pairs used
    a: float
    b: float
    difference: float
    difference_mcse: float
    p_value: float


def difference(statistic: str, a: NDArray[Any], b: NDArray[Any]) -> Difference:
    """Return a statistic of `a` minus the same statistic of `b`, on the pairs that have no NaN."""
    if statistic == "rate" and a.dtype == b.dtype == bool and a.size:
        return _of_rates(a, b)
    a, b = np.asarray(a, float), np.asarray(b, float)
    both = ~(np.isnan(a) | np.isnan(b))
    of = {"median": _of_medians, "precision": _of_precisions}.get(statistic, _of_means)
    return of(*_without_rounding_differences(a[both], b[both]))


def holm(p_values: Floats) -> Floats:
    """Adjust p-values by Holm's step-down rule, which allows any dependence. NaN stays NaN."""
    count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values, kind="stable")[:count]
    adjusted = np.full(p_values.size, np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * range(count, 0, -1)), 1)
    return adjusted


def _of_rates(a: Flags, b: Flags) -> Difference:
    """Use McNemar's exact test, which counts only the replications where the two disagree."""
    only_a, only_b = np.count_nonzero(a & ~b), np.count_nonzero(b & ~a)
    difference, discordant = (only_a - only_b) / a.size, only_a + only_b
    error = math.sqrt((discordant / a.size - difference**2) / a.size)
    p_value = min(2 * float(bdtr(min(only_a, only_b), discordant, 0.5)), 1.0)
    return Difference(a.size, float(a.mean()), float(b.mean()), difference, error, p_value)


def _without_rounding_differences(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Treat two values as equal if they differ only by rounding error."""
    return a, np.where(np.isclose(a, b, rtol=_ROUNDING, atol=0), a, b)


def _of_means(a: Floats, b: Floats) -> Difference:
    with np.errstate(invalid="ignore"):
        difference, error = mean_with_error(a - b)
    return _t_test(a.size, mean_with_error(a)[0], mean_with_error(b)[0], difference, error)


def _of_medians(a: Floats, b: Floats) -> Difference:
    (first,), (second,) = quantiles(a, 0.5), quantiles(b, 0.5)
    difference = first.minus(second)
    return _t_test(a.size, first.value, second.value, difference.value, difference.error)


def _of_precisions(a: Floats, b: Floats) -> Difference:
    """Return the two sds and the relative gain in precision of `a`, tested on the log scale."""
    first, second = spread_of(a).value, spread_of(b).value
    if not (first > 0 and second > 0):
        return Difference(a.size, first, second, math.nan, math.nan, math.nan)
    ratio = (second / first) ** 2
    error = mean_with_error(standardised_squares(b) - standardised_squares(a)).error
    tested = _t_test(a.size, first, second, math.log(ratio), error)
    return tested._replace(difference=ratio - 1, difference_mcse=ratio * error)


def _t_test(count: int, a: float, b: float, difference: float, error: float) -> Difference:
    if error == 0:
        return Difference(count, a, b, difference, error, float(difference == 0))
    p_value = 2 * float(stdtr(count - 1, -abs(difference) / error))
    return Difference(count, a, b, difference, error, p_value)


def tiers(
    methods: Iterable[T],
    error: Callable[[T], float],
    ties: Callable[[T, list[T]], bool],
) -> Iterator[list[T]]:
    """Yield tiers in order of error: the best remaining method and the methods tied with it.

    `ties` receives a method and the tier so far, which starts with the best method.
    """
    left = sorted(methods, key=error)
    while left:
        tier, others, left = left[:1], left[1:], []
        for each in others:
            (tier if ties(each, tier) else left).append(each)
        yield tier
