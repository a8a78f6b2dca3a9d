"""Populations whose true values come from a SciPy distribution."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.populations.base import Population, Univariate

_MAX_STEPS = 2**18
MAX_TERMS, _MAX_TOTAL_TERMS = 2**21, 2**28
_SHARES = np.concatenate([[1e-9, 1e-6, 1e-4], np.arange(1, 1000) / 1000])
_FLAT = 1e-7  # a smaller relative change may be SciPy's own error
# SciPy's discrete families with a power tail. The tail index is the parameter plus the offset.
_DISCRETE_POWERS = {"zipf": ("a", -1), "yulesimon": ("alpha", 0), "betanbinom": ("a", 0)}


def _survival_area(frozen: Any, low: float, high: float) -> float:
    """Return ∫ (1 - F) from low to high, where F jumps at integer distances from its median.

    The result is exact for up to 2¹⁸ steps. More steps are grouped into segments, each summed by
    the trapezoid rule. Segments are shortest at the low end, where a heavy tail has most of its
    mass.
    """
    median = float(frozen.median())
    # Beyond these quantiles 1 - F is 1 or 0, so a narrow distribution keeps its single steps.
    start = frozen.ppf(1e-12) if frozen.cdf(low) < 1e-12 else low
    stop = frozen.ppf(1 - 1e-12) if frozen.sf(high) < 1e-12 else high
    first = median + np.ceil(start - median)
    count = max(np.floor(stop - start) + 1, 1)
    if count <= _MAX_STEPS:
        steps = np.arange(count + 1)
    else:
        steps = np.rint([*np.linspace(0, count, _MAX_STEPS), *np.geomspace(1, count, _MAX_STEPS)])
    edges = np.unique(np.clip([low, *(first + steps), high], low, high))
    inset = np.minimum(np.diff(edges), 1) / 2  # to the middle of a segment's first or last step
    heights = frozen.sf(edges[:-1] + inset)
    if count > _MAX_STEPS:
        heights = (heights + frozen.sf(edges[1:] - inset)) / 2
    return float(np.sum(np.diff(edges) * heights))


def _guard_steps(frozen: Any) -> None:
    """Correct a discrete distribution's F and 1 - F, on its own copy of the SciPy family.

    Some families interpolate between integers. Others sum every probability below the value, which
    can exhaust the memory.
    """
    from scipy import stats

    family = frozen.dist
    cdf, sf = family._cdf, family._sf
    sums = type(family)._cdf is stats.rv_discrete._cdf

    def bounded_cdf(values: Floats, *shapes: Floats) -> Any:
        terms = np.asarray(values - family._get_support(*shapes)[0] if sums else 0)
        if terms.max(initial=0) > MAX_TERMS or terms.sum() > _MAX_TOTAL_TERMS:
            raise ValueError(
                f"SciPy adds up the probabilities of {family.name} one by one, and with these "
                "parameters it has too many values. Choose a narrower distribution, or a "
                "continuous one."
            )
        return cdf(np.floor(values), *shapes)

    family._cdf = bounded_cdf
    family._sf = lambda values, *shapes: sf(np.floor(values), *shapes)


def centre_and_spread(frozen: Any) -> tuple[float, float]:
    """Return the median, and the distance from the 10% to the 90% quantile."""
    low, median, high = frozen.ppf([0.1, 0.5, 0.9])
    return float(median), float(high - low)


def _tail_index(frozen: Any, end: float) -> float:
    """Return the tail index at one end. Only moments of lower order exist."""
    if math.isfinite(end):
        return math.inf
    median, spread = centre_and_spread(frozen)
    logs = frozen.logpdf(median + math.copysign(spread, end) * 10.0 ** np.arange(6, 26, 2))
    slopes = -np.diff(logs[np.isfinite(logs)]) / math.log(100)
    # A numerical density is noisy far in the tail, whereas a true power has a steady slope.
    steady = slopes[1:][(np.abs(np.diff(slopes)) < 0.05) & (slopes[1:] > 1)]
    return float(steady[-1] - 1) if steady.size else math.inf


def modes_of(components: Sequence[Any], shares: Sequence[float]) -> Floats:
    """Return the local maxima of a mixture of SciPy distributions, including any at its ends.

    A flat top counts as one mode, at its middle. The density is evaluated at the quantiles of each
    component.
    """
    with warnings.catch_warnings(action="ignore"):
        x = np.unique([each.ppf(np.append(_SHARES, 1 - _SHARES[:3])) for each in components])
        x = np.sort(np.append(x, (x[1:] + x[:-1]) / 2))  # midpoints reveal gaps in the support
        density = sum(share * each.pdf(x) for share, each in zip(shares, components, strict=True))
        steps = np.diff(np.log(density), prepend=-np.inf, append=-np.inf)
    (changes,) = np.nonzero(np.abs(steps) > _FLAT)
    (tops,) = np.nonzero((steps[changes[:-1]] > 0) & (steps[changes[1:]] < 0))
    return np.asarray((x[changes[tops]] + x[changes[tops + 1] - 1]) / 2)


class Distribution(Univariate):
    @abstractmethod
    def scipy_form(self) -> tuple[str, dict[str, float]]:
        """Return the distribution's name in `scipy.stats`, and its parameters there."""

    @cached_property
    def frozen(self) -> Any:
        from scipy import stats  # slow to import, and not needed by workers that only draw

        name, parameters = self.scipy_form()
        frozen = getattr(stats, name)(**parameters)
        if hasattr(frozen.dist, "pmf"):
            _guard_steps(frozen)
        return frozen

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "frozen"}

    @property
    def is_discrete(self) -> bool:
        return hasattr(self.frozen.dist, "pmf")

    @property
    def is_continuous(self) -> bool:
        return not self.is_discrete

    def tail_indices(self) -> tuple[float, float]:
        name, parameters = self.scipy_form()
        if name in _DISCRETE_POWERS:
            parameter, offset = _DISCRETE_POWERS[name]
            return math.inf, parameters[parameter] + offset
        if self.is_discrete:
            return math.inf, math.inf
        with warnings.catch_warnings(action="ignore"):
            low, high = self.support()
            return _tail_index(self.frozen, low), _tail_index(self.frozen, high)

    def exponential_rate(self) -> float:
        if math.isfinite(self.tail_indices()[1]):
            return 0.0
        if math.isfinite(self.support()[1]):
            return math.inf
        frozen = self.frozen
        median, spread = centre_and_spread(frozen)
        steps = 2.0 ** np.arange(200) * (max(spread, 1) if self.is_discrete else spread)
        with warnings.catch_warnings(action="ignore"):
            logs = (frozen.logpmf if self.is_discrete else frozen.logpdf)(median + steps)
        known = np.isfinite(logs)
        slopes = -np.diff(logs[known]) / np.diff(steps[known])
        return float(slopes[-1]) if slopes.size else math.inf

    def true_mean(self) -> float:
        return float(self.frozen.mean())

    def true_variance(self) -> float:
        return float(self.frozen.var())

    def true_quantile(self, p: float) -> float:
        return float(self.frozen.ppf(p))

    def true_cdf(self, x: Floats) -> Floats:
        return np.asarray(self.frozen.cdf(x))

    def true_modes(self) -> Floats | None:
        return None if self.is_discrete else modes_of([self.frozen], [1.0])

    def true_trimmed_mean(self, trim: float) -> float:
        from scipy import integrate

        low, middle, high = self.frozen.ppf([trim, 0.5, 1 - trim])
        if self.is_discrete and high - low > _MAX_STEPS:
            return trimmed_from_clipped(self.clipped_mean(low, high), low, high, trim)
        if self.is_discrete:
            values = np.arange(low, high + 0.5)
            shares = np.diff(np.clip(self.frozen.cdf(values), trim, 1 - trim), prepend=trim)
            return float(np.sum(values * shares) / (1 - 2 * trim))
        area, *_ = integrate.quad(
            lambda p: self.frozen.ppf(p) - middle,
            *(trim, 1 - trim),
            points=[0.5],
            epsabs=1e-12 * (high - low),
            epsrel=1e-12,
            limit=200,
            full_output=True,
        )
        return _zero_if_negligible(float(middle + area / (1 - 2 * trim)), high - low)

    def support(self) -> tuple[float, float]:
        low, high = self.frozen.support()
        return float(low), float(high)

    def clipped_mean(self, low: float, high: float) -> float:
        """Return the mean of the variable clipped to these limits: low + ∫ (1 - F) between them."""
        from scipy import integrate

        if self.is_discrete:
            return low + _survival_area(self.frozen, low, high)
        # Breakpoints keep the integration from missing a distribution far narrower than the range.
        tails = np.array([1e-12, 1e-6, 1e-3, 0.1])
        breaks = self._breakpoints(np.concatenate([tails, [0.5], 1 - tails[::-1]]))
        edges = np.unique(np.clip([low, *breaks, high], low, high))
        accuracy = {"epsabs": 1e-12 * (high - low), "epsrel": 1e-11, "full_output": True}
        areas = (integrate.quad(self.frozen.sf, *ends, **accuracy)[0] for ends in pairwise(edges))
        return float(low + sum(areas))

    def _breakpoints(self, shares: Floats) -> Floats:
        return np.asarray(self.frozen.ppf(shares))

    def is_regular_at(self, p: float) -> bool:
        with np.errstate(all="ignore"):
            return not self.is_discrete and bool(0 < self.frozen.pdf(self.frozen.ppf(p)) < math.inf)


def has_density(population: Population) -> TypeGuard[Distribution]:
    """Whether the population is a continuous distribution that SciPy can evaluate."""
    return isinstance(population, Distribution) and not population.is_discrete


def scipy_parameters(population: Population | None) -> dict[str, float]:
    """Return the population's parameters in `scipy.stats`, which are empty if it has none."""
    return population.scipy_form()[1] if isinstance(population, Distribution) else {}


def trimmed_from_clipped(clipped_mean: float, low: float, high: float, trim: float) -> float:
    """Return the trimmed mean, given the mean of the variable clipped at the trimming quantiles."""
    return _zero_if_negligible((clipped_mean - trim * (low + high)) / (1 - 2 * trim), high - low)


def _zero_if_negligible(value: float, spread: float) -> float:
    """Return 0 if the value is within the integration error of 0, as happens by symmetry."""
    return 0.0 if abs(value) <= 1e-12 * spread else value
