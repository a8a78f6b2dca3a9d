"""The first-order bootstrap intervals."""

import math

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from coverlab.methods.base import Facts, Rule
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import AT_LAST_REPLICATE, Result
from coverlab.schemes.base import Need
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials


@Rule(INTERVAL, fewest=2, facts=Facts("any estimand", "first order"))
def standard(trials: Trials, level: float) -> Result:
    """The standard interval: the estimate ± z × the bootstrap standard error.

    There is no bias correction (Efron and Tibshirani 1993, ch. 12).
    """
    margin = -ndtri((1 - level) / 2) * trials.bootstrap_se
    return Result(trials.estimate - margin, trials.estimate + margin, se=trials.bootstrap_se)


@Rule(
    INTERVAL,
    fewest=fewest_for_tails,
    facts=Facts("any estimand", "first order", respects_transformations=True, respects_range=True),
)
def percentile(trials: Trials, level: float) -> Result:
    """The percentile interval: the (1 - level)/2 and (1 + level)/2 quantiles of the replicates.

    See Efron and Tibshirani (1993, ch. 13).
    """
    tail = (1 - level) / 2
    return Result(*trials.cut(below=tail, above=tail), se=trials.bootstrap_se)


@Rule(INTERVAL, fewest=fewest_for_tails, facts=Facts("any estimand", "first order"))
def basic(trials: Trials, level: float) -> Result:
    """The basic interval: the percentile limits reflected about the estimate.

    See Davison and Hinkley (1997, ch. 5). If the resamples are drawn from a fitted model, the pivot
    is the replicate minus the value of the estimand in that model.
    """
    tail = (1 - level) / 2
    low, high = trials.cut(below=tail, above=tail)
    mirror = trials.estimate + trials.centre
    return Result(mirror - high, mirror - low, se=trials.bootstrap_se)


@Rule(
    INTERVAL,
    fewest=fewest_for_tails,
    needs=Need.IID,
    facts=Facts("any estimand", "first order", respects_transformations=True, respects_range=True),
)
def expanded_percentile(trials: Trials, level: float) -> Result:
    """Percentile limits widened to match the t interval on normal data (Hesterberg 2015).

    The tail probability p is replaced by Φ(√(n/(n - 1)) × q), where q is the p-quantile of
    Student's distribution with n - 1 degrees of freedom. With several groups, n is the size of the
    smallest group.
    """
    n = min(trials.samples.sizes)
    tail = ndtr(math.sqrt(n / (n - 1)) * stdtrit(n - 1, (1 - level) / 2))
    tails = np.full(len(trials.samples), tail)
    low, high, at_last = trials.ranked.cut_adjusted(tails, tails)
    return Result(low, high, {AT_LAST_REPLICATE: at_last}, se=trials.bootstrap_se)
