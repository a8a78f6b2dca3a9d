"""Differences between two methods on the same replications, and which of them are real."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, stdtr

from coverlab.core.arrays import Flags, Floats
from coverlab.scoring.means import mean_with_error, spread_of, standardised_squares
from coverlab.scoring.quantiles import quantiles

FALSE_ALARM = 0.05  # the chance of calling any difference real where none is
_ROUNDING = 1e-12  # widths this close, relative to their size, are equal


class Difference(NamedTuple):
    replications: int  # the number of pairs used
    a: float
    b: float
    difference: float
    difference_mcse: float
    p_value: float


def difference(statistic: str, a: NDArray[Any], b: NDArray[Any]) -> Difference:
    """Return `a` minus `b` in a statistic of the pairs that have no NaN."""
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
