"""Populations that are consistent with one column of data.

Small samples underestimate skewness and tail weight. Both are measured here by L-moments (Hosking
1990), which are underestimated least, and are then increased to a confidence limit.
"""

import functools
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import stats
from scipy.special import ndtri, stdtrit

from coverlab.core.arrays import Floats
from coverlab.core.samples import UNNAMED, Names
from coverlab.populations.base import Population
from coverlab.populations.classic import Bernoulli, Lognormal, Normal, Uniform
from coverlab.populations.composite import Mildest, Mixture
from coverlab.populations.data import family_of, finite
from coverlab.populations.distribution import Distribution
from coverlab.populations.scipy_family import ScipyFamily
from coverlab.scoring import wilson

TABLE_ROWS = 2**14  # rows of a table that represents a population
_SHARES = (np.arange(TABLE_ROWS) + 0.5) / TABLE_ROWS
NORMAL = ndtri(_SHARES)
_SIGMAS = tuple(np.arange(1, 41) / 20)  # of a lognormal
_DEGREES = (30.0, 20.0, 15.0, 12.0, 10.0, 8.0, 7.0, 6.0, 5.0, 4.5, 4.0, 3.5, 3.0)  # of a t
# √n times the standard errors of L-skewness and L-kurtosis, for normal samples.
_SKEWNESS_ERROR, _KURTOSIS_ERROR = 0.45, 0.32
_NORMAL_KURTOSIS = 0.1226
_SIGNIFICANT_Z = 3.3  # standard errors for independent values; those for a series are larger
_SLIGHT_SKEWNESS, _SLIGHT_KURTOSIS = 0.1, 0.05
Z_90 = 1.28  # standard errors: a one-sided 90% limit
_KOLMOGOROV = 1.36  # the 5% critical value of √n times the Kolmogorov distance
_MOST_VALUES = 20_000
Role = Literal["sample", "best fit", "second fit", "skewed", "heavy", "unseen tail"]
ROLES: tuple[Role, ...] = ("sample", "best fit", "second fit", "skewed", "heavy", "unseen tail")
_REPEATS = 0.25  # the proportion of repeated values at which data count as discrete
_FEW_WHOLE_NUMBERS = 20
_FEWEST_NONZERO = 5  # distinct non-zero values, for their distribution to be modelled separately
_SIGMA_INFLATION = 1.5  # √n times the logarithm of the factor by which sigma is multiplied
_MOST_SIGMA = 3.0


def l_ratios(values: Floats) -> tuple[float, float]:
    """Return the L-skewness and the L-kurtosis."""
    skewness, kurtosis = stats.lmoment((values - values.mean()) / values.std(), order=[3, 4])
    return float(skewness), float(kurtosis)


def looks_normal(values: Floats) -> bool:
    """Whether skewness and excess kurtosis are each small or not significant."""
    (skewness, kurtosis), root = l_ratios(values), math.sqrt(len(values))
    is_skewed = abs(skewness) > max(_SIGNIFICANT_Z * _SKEWNESS_ERROR / root, _SLIGHT_SKEWNESS)
    is_heavy = kurtosis - _NORMAL_KURTOSIS > max(
        _SIGNIFICANT_Z * _KURTOSIS_ERROR / root, _SLIGHT_KURTOSIS
    )
    return not (is_skewed or is_heavy)


@functools.cache
def _lognormal(sigma: float) -> tuple[Floats, float]:
    table = np.exp(sigma * NORMAL)
    return table, l_ratios(table)[0]


@functools.cache
def _student(df: float) -> tuple[Floats, float]:
    table = stdtrit(df, _SHARES)
    return table, l_ratios(table)[1]


def more_skewed(values: Floats) -> tuple[Floats, float]:
    """Return a shifted lognormal, mirrored if the data are left-skewed, and its sigma."""
    skewness, _ = l_ratios(values)
    wanted = abs(skewness) + Z_90 * _SKEWNESS_ERROR / math.sqrt(len(values))
    sigma = min(_SIGMAS, key=lambda each: abs(_lognormal(each)[1] - wanted))
    return _with_moments_of(values, math.copysign(1, skewness) * _lognormal(sigma)[0]), sigma


def heavier_tailed(values: Floats) -> tuple[Floats, float] | None:
    """Return a Student's t and its degrees of freedom, unless the data rule it out."""
    (skewness, kurtosis), root = l_ratios(values), math.sqrt(len(values))
    wanted = kurtosis + Z_90 * _KURTOSIS_ERROR / root
    too_light = kurtosis + 2 * _KURTOSIS_ERROR / root < _student(_DEGREES[0])[1]
    # Heavy tails make the sample skewness highly variable.
    if too_light or abs(skewness) > max(2 * _SKEWNESS_ERROR / root, kurtosis / 2):
        return None
    df = min(_DEGREES, key=lambda each: abs(_student(each)[1] - wanted))
    return _with_moments_of(values, _student(df)[0]), df


def smoothed(values: Floats, rng: np.random.Generator) -> Floats:
    """Smooth the values with a normal kernel of Silverman's bandwidth, and restore the variance."""
    low, high = np.quantile(values, [0.25, 0.75])
    spread = min(values.std(), (high - low) / 1.34 or math.inf)
    noise = 0.9 * spread * len(values) ** -0.2 * rng.permutation(NORMAL)
    return _with_moments_of(values, tabulated(np.sort(values)) + noise)


def longer_tailed(values: Floats) -> Floats:
    """Return the sample with an added tail of probability 1/(n + 1) beyond its extreme value."""
    side = math.copysign(1, l_ratios(values)[0])
    table, count = tabulated(np.sort(side * values)), max(TABLE_ROWS // (len(values) + 1), 1)
    beyond = -np.log((np.arange(count) + 0.5) / count)
    table[-count:] = table[-1] + values.std() * beyond
    return _within_support(values, side * table)


def tabulated(rows: Floats, size: int = TABLE_ROWS) -> Floats:
    """Repeat or thin rows evenly, to the size of a table."""
    return np.asarray(rows[((np.arange(size) + 0.5) / size * len(rows)).astype(int)])


def _with_moments_of(values: Floats, table: Floats) -> Floats:
    """Give a table the data's mean and variance."""
    moved = values.mean() + values.std() * (table - table.mean()) / table.std()
    return _within_support(values, moved)


def _within_support(values: Floats, table: Floats) -> Floats:
    """Reflect a table at zero if no value is negative."""
    return np.sort(np.abs(table) if values.min() >= 0 else table)


class _ClosedForm(ScipyFamily):
    """A family whose moments SciPy has in closed form, so they need no numerical check."""

    true_mean = Distribution.true_mean
    true_variance = Distribution.true_variance


def scipy_family(name: str, **parameters: float) -> Distribution:
    given = {"loc": 0.0} | {key: float(value) for key, value in parameters.items()}
    return _ClosedForm(scipy_name=name, parameters=given)


def best_fits(values: Floats, discrete: bool) -> list[Distribution]:
    """Return the families that the data do not rule out, in order of decreasing likelihood."""
    ordered = np.sort(values)
    thinned = ordered[:: math.ceil(len(ordered) / _MOST_VALUES)]
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        fits = list(_discrete_fits(values) if discrete else _continuous_fits(thinned))
        scores = [_log_likelihood(fit.frozen, thinned, discrete) for fit in fits]
        ranked = sorted(zip(scores, fits, strict=True), key=lambda each: -each[0])
        return [
            fit
            for score, fit in ranked
            if score > -math.inf and _passes_kolmogorov(fit.frozen, ordered)
        ]


def _continuous_fits(values: Floats) -> Iterator[Distribution]:
    """Fit two parameters of each family, so that likelihoods can be compared directly."""
    mean, sd, median = float(values.mean()), float(values.std()), float(np.median(values))
    yield Normal(mean=mean, sd=sd)
    yield scipy_family("laplace", loc=median, scale=np.abs(values - median).mean())
    # Use unbiased end points. With the sample extremes, the uniform would be chosen too often.
    spacing = float(values[-1] - values[0]) / (len(values) - 1)
    yield Uniform(low=float(values[0]) - spacing, high=float(values[-1]) + spacing)
    scale, side = sd * math.sqrt(6) / math.pi, 1 if mean >= median else -1
    name = "gumbel_r" if side > 0 else "gumbel_l"
    yield scipy_family(name, loc=mean - side * np.euler_gamma * scale, scale=scale)
    if values[0] > 0 and sd > 0.05 * mean:  # otherwise both are almost normal
        logs = np.log(values)
        yield Lognormal(mu=float(logs.mean()), sigma=float(logs.std()))
        shape, _, scale = stats.gamma.fit(values / mean, floc=0)
        yield scipy_family("gamma", a=shape, scale=scale * mean)


def _discrete_fits(values: Floats) -> Iterator[Distribution]:
    """Fit a Poisson by moments, and a negative binomial or binomial if the variance needs it."""
    if values.min() < 0 or (values % 1).any():
        return
    mean, variance = float(values.mean()), float(values.var(ddof=1))
    yield scipy_family("poisson", mu=mean)
    if variance > 1.05 * mean:
        yield scipy_family("nbinom", n=mean**2 / (variance - mean), p=mean / variance)
    elif variance < 0.95 * mean:
        trials = max(round(mean**2 / (mean - variance)), float(values.max()))
        yield scipy_family("binom", n=trials, p=mean / trials)


def _log_likelihood(frozen: Any, values: Floats, discrete: bool) -> float:
    total = float(np.sum(frozen.logpmf(values) if discrete else frozen.logpdf(values)))
    return total if math.isfinite(total) else -math.inf


def _passes_kolmogorov(frozen: Any, ordered: Floats) -> bool:
    points, counts = np.unique(ordered, return_counts=True)
    up_to, n = np.cumsum(counts), len(ordered)
    before = points - 0.5 if hasattr(frozen.dist, "pmf") else points
    gaps = frozen.cdf(points) - up_to / n, frozen.cdf(before) - (up_to - counts) / n
    return bool(np.abs(gaps).max() * math.sqrt(n) <= _KOLMOGOROV)


@dataclass(frozen=True, eq=False)
class Margin:
    """A population of one group, with the details needed to write it in a study file."""

    label: str
    source: Population
    table: Floats | None = None  # the source's rows, if it is not a named distribution
    mildest: Literal["skewness", "kurtosis"] | None = None  # keep only samples that miss the tail

    @classmethod
    def of_table(cls, label: str, table: Floats, names: Names = UNNAMED) -> "Margin":
        return cls(label, finite(table, names), table)

    @property
    def population(self) -> Population:
        return Mildest(of=self.source, by=self.mildest) if self.mildest else self.source

    def with_table(self, table: Floats) -> "Margin":
        return replace(self, source=finite(table), table=table)

    def values(self, rng: np.random.Generator) -> Floats:
        """Return the source's table, or a large sample from the source."""
        if self.table is None:
            return np.asarray(self.source.draw(rng, 1, TABLE_ROWS).values[0])
        return self.table


def is_discrete(values: Floats) -> bool:
    repeats = len(values) - len(np.unique(values))
    return repeats >= (1 if _are_small_counts(values) else _REPEATS * len(values))


def _are_small_counts(values: Floats) -> bool:
    return bool(not (values % 1).any() and np.ptp(values) <= _FEW_WHOLE_NUMBERS)


def margins(values: Floats, rng: np.random.Generator) -> dict[Role, Margin]:
    if len(np.unique(values)) <= 2:
        return dict(_two_valued(values))
    discrete, others = is_discrete(values), values[values != 0]
    has_zeros = len(others) < (len(values) / 2 if is_discrete(others) else len(values) - 1)
    if has_zeros and len(np.unique(others)) >= _FEWEST_NONZERO:
        share = len(others) / len(values)
        return {role: _with_zeros(x, share) for role, x in margins(others, rng).items()}
    by_role: dict[Role, Margin] = {}
    if discrete:
        by_role["sample"] = Margin.of_table("the sample", tabulated(np.sort(values)))
    else:
        by_role["sample"] = Margin.of_table("smoothed sample", smoothed(values, rng))
    for role, fit in zip(ROLES[1:3], best_fits(values, discrete), strict=False):
        by_role[role] = Margin(f"fitted {fit.name}", fit)
    step = _step(values) if discrete else None
    # The logarithms of small counts would suggest a long tail even where there is none.
    if values.min() > 0 or (values.min() == 0 and not _are_small_counts(values)):
        unseen, share = _long_tailed(others, step), len(others) / len(values)
        by_role["unseen tail"] = _with_zeros(unseen, share) if share < 1 else unseen
    if discrete and not step:  # a point mass among continuous values, such as many zeros
        by_role["skewed"] = Margin.of_table("longer tail", longer_tailed(values))
        return by_role
    table, sigma = more_skewed(values)
    label = f"more skewed (lognormal shape, sigma {sigma:g})"
    by_role["skewed"] = Margin.of_table(label, _on_lattice(table, values, step))
    if heavy := heavier_tailed(values):
        label = f"heavier tails (t shape, {heavy[1]:g} df)"
        by_role["heavy"] = Margin.of_table(label, _on_lattice(heavy[0], values, step))
    return by_role


def _long_tailed(values: Floats, step: float | None) -> Margin:
    """Return the least skewed samples of the longest-tailed lognormal that the upper half fits."""
    logs = np.log(values)
    centre = float(np.median(logs))
    seen = math.sqrt(2 * np.mean(np.maximum(logs - centre, 0) ** 2)) or float(logs.std())
    sigma = min(seen * math.exp(_SIGMA_INFLATION / math.sqrt(len(values))), _MOST_SIGMA)
    mu = math.log(values.mean()) - sigma**2 / 2
    label = f"unseen tail (lognormal, sigma {sigma:.2g})"
    margin = Margin(label, Lognormal(mu=mu, sigma=sigma), mildest="skewness")
    if step:
        return margin.with_table(_on_lattice(np.exp(mu + sigma * NORMAL), values, step))
    return margin


def _with_zeros(margin: Margin, share: float) -> Margin:
    """Mix a population with zeros. `share` is the proportion that comes from the population."""
    margin = replace(margin, label=f"zeros and {margin.label}")
    if margin.table is None:
        zero = scipy_family("randint", low=0, high=1)
        return replace(margin, source=Mixture(of=(zero, margin.source), weights=(1 - share, share)))
    count = min(round(4 * TABLE_ROWS * share), len(margin.table))
    table = tabulated(margin.table, max(count, 2))
    return margin.with_table(np.pad(table, (round(len(table) / share) - len(table), 0)))


def _step(values: Floats) -> float | None:
    """Return the spacing of the lattice on which the values lie, or None if there is none."""
    points = np.unique(values)
    gap = float(np.diff(points).min())
    for step in (gap, 1.0):
        steps = (points - points[0]) / step
        if np.allclose(steps, steps.round(), rtol=0, atol=1e-4):
            return step if values.std() < 100 * step else None
    return None


def _on_lattice(table: Floats, values: Floats, step: float | None) -> Floats:
    low = values.min()
    return low + step * np.round((table - low) / step) if step else table


def _two_valued(values: Floats) -> Iterator[tuple[Role, Margin]]:
    """Yield the same two values, at the observed proportion and at a lower and a higher one."""
    low, high = (0.0, 1.0) if family_of(values) else (values.min(), values.max())
    seen = float(np.mean(values == high))
    lower, upper = wilson(seen, len(values), Z_90)
    shares = [seen if 0 < seen < 1 else (lower + upper) / 2, lower, upper]
    for role, share in zip(ROLES, shares, strict=False):
        label = f"{high:g} with chance {share:.4g}"
        if 0 < share < 1 and family_of(values):
            yield role, Margin(label, Bernoulli(p=share))
        elif 0 < share < 1:
            table = np.where(np.arange(TABLE_ROWS) < share * TABLE_ROWS, high, low)
            yield role, Margin.of_table(label, table)
