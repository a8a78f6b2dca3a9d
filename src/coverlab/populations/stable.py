"""Stable distributions: the limits of sums whose terms have infinite variance.

The distribution function is computed by Zolotarev's integral (Nolan 1997, theorem 1). SciPy's
version rounds x near 0 and alpha near 1, and returns NaN near alpha = 1 if the rounding is turned
off.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from coverlab.core.arrays import Floats
from coverlab.core.options import Positive
from coverlab.core.parts import part
from coverlab.core.samples import Samples
from coverlab.populations.distribution import Distribution, trimmed_from_clipped

_HALF_PI = math.pi / 2
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_HALVES = 2.0 ** -np.arange(45, 0, -1)
_EDGES = np.concatenate([[0], _HALVES, 1 - _HALVES[-2::-1], [1]])  # pieces shrink toward both ends
_POINTS = (_EDGES[:-1, None] + np.diff(_EDGES)[:, None] * (_NODES + 1) / 2).ravel()
_POINT_WEIGHTS = (np.diff(_EDGES)[:, None] * _WEIGHTS / 2).ravel()


def upper_tail(x: float, alpha: float, beta: float) -> float:
    """Return P(X > x) in the S1 form."""
    if alpha == 2:
        return float(ndtr(-x / math.sqrt(2)))
    if alpha == 1:
        return _upper_tail_at_one(x, beta)
    if x < 0:
        return 1 - upper_tail(-x, alpha, -beta)
    tilt = math.atan(beta * math.tan(alpha * _HALF_PI))
    start = -tilt / alpha
    if x == 0 or (alpha < 1 and beta == -1):
        return max(0.5 - start / math.pi, 0.0)

    def log_g(angle: Floats) -> Floats:
        cosine = _log(np.cos(angle))
        ratio = math.log(x) + cosine - _log(np.sin(alpha * (angle - start)))
        rest = _log(np.cos(tilt + (alpha - 1) * angle)) - cosine
        return (math.log(math.cos(tilt)) + alpha * ratio) / (alpha - 1) + rest

    return _integral(log_g, start, complement=alpha < 1)


def _upper_tail_at_one(x: float, beta: float) -> float:
    if beta == 0:
        return math.atan2(1, x) / math.pi
    point, skew = math.copysign(1, beta) * x, abs(beta)

    def log_g(angle: Floats) -> Floats:
        arm = _HALF_PI + skew * angle
        slope = (arm * np.tan(angle) - _HALF_PI * point) / skew
        return np.asarray(slope + _log(arm / _HALF_PI) - _log(np.cos(angle)))

    return _integral(log_g, -_HALF_PI, complement=beta > 0)


def _log(values: Floats) -> Floats:
    """At the ends of the range, rounding may make a positive factor 0 or negative."""
    return np.asarray(np.log(np.maximum(values, 1e-300)))


def _integral(log_g: Callable[[Floats], Floats], start: float, complement: bool) -> float:
    """Return (1/π) ∫ exp(-g), or (1/π) ∫ (1 - exp(-g)), from `start` to π/2.

    g is monotone. The integrand may fall very steeply where g is 1, so the range is split there.
    """
    low, high = start, _HALF_PI
    rises = np.diff(log_g(low + (high - low) * np.array([0.25, 0.75]))).item() > 0
    for _ in range(6):
        grid = np.linspace(low, high, 258)
        before = np.count_nonzero((log_g(grid[1:-1]) < 0) == rises)
        low, high = grid[before], grid[before + 1]
    total = 0.0
    for left, right in ((start, low), (low, _HALF_PI)):
        g = np.exp(np.minimum(log_g(left + (right - left) * _POINTS), 700))
        total += (right - left) * np.sum(
            _POINT_WEIGHTS * (-np.expm1(-g) if complement else np.exp(-g))
        )
    return total / math.pi


@functools.cache
def stable_law() -> Any:
    """Return a SciPy distribution with this distribution function, and SciPy's density."""
    from scipy import stats

    tail = np.vectorize(upper_tail, otypes=[float])

    class StableLaw(stats.rv_continuous):  # type: ignore[misc]
        def _argcheck(self, alpha: Any, beta: Any) -> Any:
            return (alpha > 0) & (abs(beta) <= 1)

        def _get_support(self, alpha: Any, beta: Any) -> Any:
            side = beta * (alpha < 1)
            return np.where(side == 1, 0, -np.inf), np.where(side == -1, 0, np.inf)

        def _sf(self, x: Any, alpha: Any, beta: Any) -> Any:
            return tail(x, alpha, beta)

        def _cdf(self, x: Any, alpha: Any, beta: Any) -> Any:
            return tail(-x, alpha, -beta)

        def _pdf(self, x: Any, alpha: Any, beta: Any) -> Any:
            return stats.levy_stable.pdf(x, alpha, beta)

    return StableLaw(name="stable", shapes="alpha, beta", xtol=1e-300)


@part
@dataclass(frozen=True, kw_only=True)
class Stable(Distribution):
    """The stable distribution with index `alpha` and skewness parameter `beta`.

    `loc` and `scale` follow SciPy's S1 parametrisation. The variance is infinite unless `alpha` is
    2. The mean is `loc` if `alpha` is above 1, and otherwise does not exist.
    """

    alpha: Annotated[float, Field(ge=0.1, le=2)]
    beta: Annotated[float, Field(ge=-1, le=1)] = 0.0
    loc: float = 0.0
    scale: Positive = 1.0

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return "levy_stable", dict(self.part_options)

    @cached_property
    def frozen(self) -> Any:
        # At alpha 1, scaling a variable in the S1 form also shifts it.
        drift = 2 / math.pi * self.beta * self.scale * math.log(self.scale)
        loc = self.loc + drift if self.alpha == 1 else self.loc
        return stable_law()(self.alpha, self.beta, loc=loc, scale=self.scale)

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        from scipy.stats import levy_stable

        return Samples.of(levy_stable.rvs(**self.part_options, size=(count, n), random_state=rng))

    def tail_indices(self) -> tuple[float, float]:
        index = self.alpha if self.alpha < 2 else math.inf
        return math.inf if self.beta == 1 else index, math.inf if self.beta == -1 else index

    def exponential_rate(self) -> float:
        return 0.0 if math.isfinite(self.tail_indices()[1]) else math.inf

    def true_mean(self) -> float:
        return self.loc if self.alpha > 1 else math.nan

    def true_variance(self) -> float:
        return 2 * self.scale**2 if self.alpha == 2 else math.inf

    def true_quantile(self, p: float) -> float:
        return self.loc if p == 0.5 and self._is_symmetric else super().true_quantile(p)

    def true_trimmed_mean(self, trim: float) -> float:
        if self._is_symmetric:
            return self.loc
        low, high = self.true_quantile(trim), self.true_quantile(1 - trim)
        return trimmed_from_clipped(self.clipped_mean(low, high), low, high, trim)

    def _breakpoints(self, shares: Floats) -> Floats:
        # With power tails, extreme quantiles would be too few and too far apart as breakpoints.
        steps = self.scale * 10.0 ** np.arange(-6, 31)
        return np.asarray(self.frozen.median() + np.concatenate([-steps[::-1], [0], steps]))

    @property
    def _is_symmetric(self) -> bool:
        return self.beta == 0 or self.alpha == 2

    def is_regular_at(self, p: float) -> bool:
        return p < 1
