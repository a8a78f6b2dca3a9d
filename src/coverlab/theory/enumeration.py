"""A method's exact coverage on one or two Bernoulli populations, by enumerating outcomes."""

import math
import warnings
from dataclasses import dataclass, field
from typing import TypeGuard

import numpy as np
from scipy.special import betaincc

from coverlab.core.arrays import TRUTH_TOLERANCE, Floats, Ints
from coverlab.core.samples import Samples
from coverlab.core.streams import Streams
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Method
from coverlab.populations.base import Population, Univariate
from coverlab.trials.batch import Batch
from coverlab.trials.trials import SharedTrials

_NUMBERS_AT_ONCE = 2**22  # in the samples of one evaluation
_FEWEST_OUTCOMES = 33
_PROBES = 8
_COVERING = {"two": [0], "lower": [0, 1], "upper": [0, 2]}  # verdicts


def exact_coverage(
    method: Method, setting: Setting, level: float, truth: float, side: str = "two"
) -> float | None:
    """Return the probability that a prepared method covers `truth`.

    Return None if the population is not Bernoulli, or if the method draws random numbers or depends
    on the order of the sample. Outcomes with a total probability below 1e-15 are left out. Up to
    n = 5,000 all the other outcomes are evaluated. For a larger n, evenly spaced outcomes are
    evaluated, and bisection finds where the verdict changes. Outcomes between two with the same
    verdict are given that verdict. For two groups, all outcomes are evaluated, but only for a
    built-in method and up to about n = 125 in each group.
    """
    if method.rule.resampling and not method.user_code:
        return None
    population = setting.population
    shares = [x.true_mean() for x in population.members if _is_bernoulli(x)]
    if len(shares) < len(population.members):
        return None
    with warnings.catch_warnings(action="ignore"):  # the run counts the user's warnings
        outcomes = _Outcomes(method, setting, setting.sizes, level)
        if len(shares) == 1:
            enumerated = _enumerate_one_group(outcomes, truth, *shares)
        else:
            enumerated = _enumerate_two_groups(outcomes, truth, *shares)
    if enumerated is None or outcomes.purposes:
        return None
    verdicts, chances = enumerated
    return float(chances[np.isin(verdicts, _COVERING[side])].sum())


def _is_bernoulli(population: Population) -> TypeGuard[Univariate]:
    is_iid = isinstance(population, Univariate) and population.is_independent
    return is_iid and population.family == "bernoulli"


def _chances(ones: Ints, n: int, p: float) -> Floats:
    """Return the probability of each range of counts, from one entry of `ones` up to the next."""
    of_fewer = np.where(ones > 0, betaincc(ones, n - ones + 1, p), 0.0)
    return np.diff([0.0, *of_fewer[1:], 1.0])


def _enumerate_two_groups(
    outcomes: "_Outcomes", truth: float, p: float, q: float
) -> tuple[Ints, Floats] | None:
    m, n = outcomes.sizes
    if (m + 1) * (n + 1) * (m + n) > _NUMBERS_AT_ONCE or outcomes.method.user_code:
        return None
    ones = np.indices((m + 1, n + 1)).reshape(2, -1).T
    if not outcomes.counts_determine_limits(ones):
        return None
    chances = np.outer(_chances(np.arange(m + 1), m, p), _chances(np.arange(n + 1), n, q))
    return outcomes.verdicts(ones, truth), chances.ravel()


def _enumerate_one_group(
    outcomes: "_Outcomes", truth: float, p: float
) -> tuple[Ints, Floats] | None:
    (n,) = outcomes.sizes
    half_width = 8.5 * np.sqrt(n * p * (1 - p)) + 24  # by Bernstein's inequality
    first, last = max(int(n * p - half_width), 0), min(int(n * p + half_width) + 1, n)
    count = min(last - first + 1, max(_NUMBERS_AT_ONCE // n, _FEWEST_OUTCOMES))
    ones = np.linspace(first, last, count).round().astype(np.int64)
    if not outcomes.counts_determine_limits(ones):
        return None
    verdicts = outcomes.verdicts(ones, truth)
    while (gaps := np.flatnonzero((np.diff(verdicts) != 0) & (np.diff(ones) > 1))).size:
        middles = (ones[gaps] + ones[gaps + 1]) // 2
        ones = np.insert(ones, gaps + 1, middles)
        verdicts = np.insert(verdicts, gaps + 1, outcomes.verdicts(middles, truth))
    return verdicts, _chances(ones, n, p)


@dataclass(frozen=True)
class _RecordingBatch(Batch):
    """A batch that records the purpose of each request for random numbers."""

    purposes: list[object]

    def streams(self, *purpose: object) -> Streams:
        self.purposes.append(purpose)
        return super().streams(*purpose)


@dataclass(frozen=True)
class _Outcomes:
    method: Method
    setting: Setting
    sizes: tuple[int, ...]
    level: float
    purposes: list[object] = field(default_factory=list)

    def counts_determine_limits(self, ones: Ints) -> bool:
        """Whether the limits depend only on the number of ones, not on the seed or the order."""
        probes = ones[:: math.ceil(len(ones) / _PROBES)]
        first, second = self._limits(probes, 0), self._limits(probes, 1)
        return not self.purposes and np.allclose(first, second, 1e-7, 1e-12, equal_nan=True)

    def verdicts(self, ones: Ints, truth: float) -> Ints:
        """Return 0 for an interval that covers, 1 or 2 for one that misses, 3 for a failure."""
        lower, upper = self._limits(ones, 0)
        slack = TRUTH_TOLERANCE * abs(truth)
        return np.select(
            [upper < truth - slack, lower > truth + slack, np.isnan(lower)], [1, 2, 3], 0
        )

    def _limits(self, ones: Ints, seed: int) -> Floats:
        """Return the limits for each number of ones. Seed 0 puts the ones first; others shuffle."""
        order = np.random.default_rng(0).permutation if seed else np.arange
        places = [order(size) for size in self.sizes]
        step = max(_NUMBERS_AT_ONCE // sum(self.sizes), 1)
        limits = []
        for start in range(0, len(ones), step):
            counts = ones[start : start + step].reshape(-1, len(places)).T[:, :, None]
            samples = Samples.of(*map(np.less, places, counts))
            span = range(len(samples))
            batch = _RecordingBatch(samples, self.setting, (seed,), span, self.purposes)
            with np.errstate(all="ignore"):
                trials = self.method.trials(SharedTrials(batch))
                limits.append(self.method.apply(trials, self.level).limits)
        return np.concatenate(limits, axis=1)
