"""Intervals for one proportion (the mean of zeros and ones), and for comparing two proportions."""

import numpy as np
from scipy.special import ndtri

from coverlab.core.arrays import Floats, mean_of
from coverlab.errors import NotApplicableError
from coverlab.estimands.effects import are_binary
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Facts, Rule, only_for
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import Notes, Result
from coverlab.trials.trials import Trials


def _needs_proportion(setting: Setting) -> None:
    if not (setting.target == "mean" and setting.population.may_be_binary):
        raise NotApplicableError("it is an interval for the mean of zeros and ones")


def _needs_two_proportions(setting: Setting) -> None:
    may_be_binary = all(each.may_be_binary for each in setting.population.members)
    if not (setting.target == "mean_difference" and may_be_binary):
        raise NotApplicableError("it is an interval for the mean difference of zeros and ones")


def _proportions(trials: Trials) -> tuple[list[Floats], Notes]:
    other = ~are_binary(trials.samples)
    shares = [np.where(other, np.nan, mean_of(group)) for group in trials.samples.groups]
    return shares, {"a value is neither 0 nor 1": other}


@Rule(INTERVAL, prepare=_needs_proportion, facts=Facts("a proportion", "first order"))
def wald(trials: Trials, level: float) -> Result:
    """The Wald interval for a proportion: p ± z × √(p(1 - p)/n) (Brown, Cai and DasGupta 2001).

    p is the sample proportion. There is no continuity correction, and the limits are not clipped to
    [0, 1].
    """
    (p,), notes = _proportions(trials)
    se = np.sqrt(p * (1 - p) / trials.n)
    margin = -ndtri((1 - level) / 2) * se
    return Result(p - margin, p + margin, notes, se=se)


@Rule(
    INTERVAL,
    prepare=_needs_proportion,
    facts=Facts("a proportion", "first order", respects_transformations=True, respects_range=True),
)
def wilson(trials: Trials, level: float) -> Result:
    """The Wilson interval: the proportions that the score test does not reject (Wilson 1927).

    It contains every π with |p - π| ≤ z × √(π(1 - π)/n), where p is the sample proportion. There is
    no continuity correction.
    """
    (p,), notes = _proportions(trials)
    return Result(*_score_limits(p, trials.n, level), notes)


def _score_limits(p: Floats, n: int, level: float) -> tuple[Floats, Floats]:
    k = ndtri((1 - level) / 2) ** 2 / n
    return _lower_root(p, k), 1 - _lower_root(1 - p, k)


def _lower_root(p: Floats, k: float) -> Floats:
    """Solve (p - π)² = k × π(1 - π), in a form that gives exactly 0 at p = 0."""
    return np.asarray(p * p / (p + k / 2 + np.sqrt(k * (p * (1 - p) + k / 4))))


@Rule(
    INTERVAL,
    prepare=_needs_two_proportions,
    facts=Facts("a difference of proportions", "first order", respects_range=True),
)
def newcombe(trials: Trials, level: float) -> Result:
    """Newcombe's hybrid score interval for a difference of proportions (Newcombe 1998).

    On each side, the margin is √(d₁² + d₂²), where d₁ and d₂ are the distances from the two sample
    proportions to their Wilson limits. This is Newcombe's method 10, with no continuity correction.
    """
    (p, q), notes = _proportions(trials)
    (p_low, p_high), (q_low, q_high) = map(_score_limits, (p, q), trials.samples.sizes, [level] * 2)
    below, above = np.hypot(p - p_low, q_high - q), np.hypot(p_high - p, q - q_low)
    return Result(p - q - below, p - q + above, notes)


@Rule(
    INTERVAL,
    prepare=_needs_two_proportions,
    facts=Facts("a difference of proportions", "first order"),
)
def agresti_caffo(trials: Trials, level: float) -> Result:
    """The Wald interval after adding one success and one failure to each of two groups.

    It is an interval for a difference of proportions (Agresti and Caffo 2000). The limits are not
    clipped to [-1, 1].
    """
    (p, q), notes = _proportions(trials)
    m, n = trials.samples.sizes
    p, q = (m * p + 1) / (m + 2), (n * q + 1) / (n + 2)
    margin = -ndtri((1 - level) / 2) * np.sqrt(p * (1 - p) / (m + 2) + q * (1 - q) / (n + 2))
    return Result(p - q - margin, p - q + margin, notes)


@Rule(
    INTERVAL,
    prepare=only_for({"odds_ratio"}, "an odds ratio"),
    facts=Facts("an odds ratio", "first order", respects_range=True),
)
def woolf(trials: Trials, level: float) -> Result:
    """Woolf's interval for an odds ratio, computed on the log scale (Woolf 1955).

    The limits are exp(log(odds ratio) ± z × √(1/a + 1/b + 1/c + 1/d)), where a, b, c and d are the
    counts in the 2 × 2 table. Nothing is added to a count of 0: such a sample has no odds ratio,
    and counts as a failure.
    """
    factor = np.exp(-ndtri((1 - level) / 2) * trials.batch.formula_se / trials.estimate)
    return Result(trials.estimate / factor, trials.estimate * factor, se=trials.batch.formula_se)
