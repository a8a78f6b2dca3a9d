"""Intervals that need only a few evaluations of the estimator."""

from itertools import count
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import stdtrit

from coverlab.core.arrays import Floats
from coverlab.core.samples import Indexed, Samples
from coverlab.estimands.estimator import Estimator
from coverlab.methods.base import Facts, Rule
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import Result
from coverlab.trials.batch import Batch
from coverlab.trials.trials import Trials

MedianBias = Annotated[float, Field(ge=0, le=0.49)]


@Rule(INTERVAL, fewest=1, resamples=5, facts=Facts("any estimand", "first order", is_erratic=True))
def cheap(trials: Trials, level: float) -> Result:
    """The cheap bootstrap: the estimate ± t × S, which works even with one resample (Lam 2022).

    S is the root mean square deviation of the replicates from the estimate, not from their own
    mean. t is the quantile of Student's distribution whose degrees of freedom equal the number of
    replicates.
    """
    used = trials.ranked.counts
    squares = np.nansum(trials.deviations**2, axis=1)
    margin = -stdtrit(used, (1 - level) / 2) * np.sqrt(squares / used)
    return Result(trials.estimate - margin, trials.estimate + margin, se=trials.bootstrap_se)


@Rule(
    INTERVAL,
    facts=Facts(
        "any estimand",
        "exact if the estimator is median-unbiased",
        respects_transformations=True,
        respects_range=True,
        is_erratic=True,
    ),
)
def hulc(trials: Trials, level: float, *, median_bias: MedianBias = 0.0) -> Result:
    """The HulC interval: the range of the estimates from a few disjoint parts of the sample.

    This is Algorithm 1 of Kuchibhotla, Balakrishnan and Wasserman (2021), not their adaptive
    version. Each group is shuffled and split evenly into B parts. The interval misses with
    probability (1/2 - Δ)^B + (1/2 + Δ)^B, where Δ is `median_bias`, the median bias of the
    estimator on one part. B is chosen at random from two consecutive integers so that this
    probability averages 1 - level. At 95%, B is 5 or 6 by default.

    The parts of a small sample are tiny, and on such parts an estimator like the variance is far
    from median-unbiased.
    """
    most, chance_of_fewer = _number_of_parts(1 - level, median_bias)
    ends = np.full((2, len(trials.samples)), np.nan)
    if most > min(trials.samples.sizes):
        note = f"this level needs at least {most} observations"
        return Result(ends[0], ends[1], {note: np.isnan(ends[0])})
    shuffled = trials.once("shuffled", lambda: _shuffled(trials.batch))
    coins = trials.batch.streams("hulc parts").uniforms(range(1), 1).ravel()
    parts = most - (coins < chance_of_fewer)
    for number in np.unique(parts):
        estimates = _estimates_on_parts(trials.estimator, shuffled[parts == number], int(number))
        ends[:, parts == number] = estimates.min(axis=0), estimates.max(axis=0)
    return Result(
        ends[0], ends[1], {"the estimator has no value on a part of the sample": np.isnan(ends[0])}
    )


def _number_of_parts(alpha: float, bias: float) -> tuple[int, float]:
    """Return the fewest parts with miss rate ≤ `alpha`, and the probability of using one fewer."""

    def miss(parts: int) -> float:
        return (0.5 - bias) ** parts + (0.5 + bias) ** parts

    most = next(parts for parts in count(2) if miss(parts) <= alpha)
    return most, (alpha - miss(most)) / (miss(most - 1) - miss(most))


def _shuffled(batch: Batch) -> Samples:
    sizes = enumerate(batch.samples.sizes)
    keys = (batch.streams("hulc order", group).uniforms(range(1), size) for group, size in sizes)
    orders = tuple(np.argsort(each, axis=2).astype(np.uint32) for each in keys)
    return Indexed(batch.samples, orders).as_samples()


def _estimates_on_parts(estimator: Estimator, samples: Samples, parts: int) -> Floats:
    pieces = zip(*(np.array_split(group, parts, axis=1) for group in samples.groups), strict=True)
    each = (Samples.of(*piece).named_like(samples) for piece in pieces)
    sign = estimator.orientation or (lambda *_: 1.0)
    return np.array([estimator.estimate(x) * sign(x, samples) for x in each])
