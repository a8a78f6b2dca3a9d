"""Intervals for a quantile from the sample's order statistics."""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np
from scipy.special import betaincc

from coverlab.core.arrays import Floats
from coverlab.estimands.order import Median, Quantile
from coverlab.methods.base import Facts, Rule, only_for
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import Result
from coverlab.trials.trials import Trials

LowerLimit = Callable[[Floats, float, float], Floats]  # takes sorted samples, p and the tail rate
_needs_quantile = only_for({"median", "quantile"}, "a median or another quantile")


@Rule(
    INTERVAL,
    prepare=_needs_quantile,
    facts=Facts(
        "a quantile",
        "at most the nominal miss rate",
        respects_transformations=True,
        respects_range=True,
    ),
)
def order_statistic(trials: Trials, level: float) -> Result:
    """The distribution-free interval between two order statistics, as in SciPy's `quantile_test`.

    Each limit is the innermost order statistic whose binomial probability of missing is at most
    (1 - level)/2. If even the most extreme value of the sample misses too often, the limit is
    infinite.
    """
    return _both_ends(trials, level, _order_statistic)


@Rule(
    INTERVAL,
    prepare=_needs_quantile,
    facts=Facts("a quantile", "second order", respects_range=True),
)
def nyblom(trials: Trials, level: float) -> Result:
    """Order statistics, interpolated to bring each tail near its nominal miss rate (Nyblom 1992).

    Each finite limit of `order_statistic` is moved towards the next order statistic on the inside.
    An infinite limit stays infinite. For the median, this is the interval of Hettmansperger and
    Sheather (1986).
    """
    return _both_ends(trials, level, _interpolated)


def _both_ends(trials: Trials, level: float, lower_limit: LowerLimit) -> Result:
    """The upper limit is the negative of the lower limit for the negated sample."""
    assert isinstance(trials.estimator, Median | Quantile)
    p, tail = trials.estimator.share, (1 - level) / 2
    ordered = trials.once("ordered", lambda: np.sort(trials.samples.values, axis=1))
    lower, upper = lower_limit(ordered, p, tail), -lower_limit(-ordered[:, ::-1], 1 - p, tail)
    notes = {"the sample is too small for a finite limit": np.isinf(lower) | np.isinf(upper)}
    return Result(lower, upper, notes)


def _chance_above(rank: int, n: int, p: float) -> float:
    """Return the probability that the order statistic of a rank (from 1) exceeds the p-quantile."""
    return float(betaincc(rank, n - rank + 1, p))


def _conservative_rank(n: int, p: float, tail: float) -> int:
    """Return the highest rank that misses no more often than `tail`, or 0 if there is none."""
    return bisect_right(range(1, n + 1), tail * (1 + 1e-12), key=lambda r: _chance_above(r, n, p))


def _order_statistic(ordered: Floats, p: float, tail: float) -> Floats:
    rank = _conservative_rank(ordered.shape[1], p, tail)
    return ordered[:, rank - 1] if rank else np.full(len(ordered), -np.inf)


def _interpolated(ordered: Floats, p: float, tail: float) -> Floats:
    n, safe = ordered.shape[1], _order_statistic(ordered, p, tail)
    r = _conservative_rank(n, p, tail)
    if r in (0, n):
        return safe
    spare = (n - r) * p * max(tail - _chance_above(r, n, p), 0)
    excess = r * (1 - p) * (_chance_above(r + 1, n, p) - tail)
    return np.asarray(safe + spare / (spare + excess) * (ordered[:, r] - safe))
