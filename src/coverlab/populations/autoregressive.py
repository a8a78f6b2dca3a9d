"""A dependent population: the Gaussian autoregression of order 1."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats
from coverlab.core.options import Positive
from coverlab.core.parts import part
from coverlab.core.samples import Samples
from coverlab.kernels.blocks import autoregress
from coverlab.kernels.variates import normal_quantiles
from coverlab.populations.base import Population, Univariate
from coverlab.populations.classic import Normal
from coverlab.populations.families import STEP, Family, Score, family


@part
@dataclass(frozen=True, kw_only=True)
class Ar1(Univariate):
    """A stationary Gaussian autoregression of order 1, with coefficient `phi`.

    x(t) - `mean` = `phi` × (x(t - 1) - `mean`) + e(t), where the innovations e(t) are independent
    normal variables with standard deviation `sd`. The series is stationary from its first value.
    True values are those of the marginal distribution.
    """

    is_continuous = True

    phi: Annotated[float, Field(gt=-1, lt=1)]
    mean: float = 0.0
    sd: Positive = 1.0

    @property
    def is_independent(self) -> bool:
        return self.phi == 0

    @property
    def marginal(self) -> Normal:
        return Normal(mean=self.mean, sd=self.sd / math.sqrt(1 - self.phi**2))

    def error_of_mean(self, n: int) -> float:
        """Return the standard error of the mean of n consecutive values."""
        lags = np.abs(np.arange(1 - n, n))
        autocovariances = self.true_variance() * float(self.phi) ** lags
        return math.sqrt(np.sum((n - lags) * autocovariances)) / n

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        series = rng.standard_normal((1, count, n))
        autoregress(series, np.array([[self.mean, self.sd, self.phi]], float))
        return Samples.of(series[0])

    def true_mean(self) -> float:
        return self.mean

    def true_variance(self) -> float:
        return self.marginal.true_variance()

    def true_quantile(self, p: float) -> float:
        return self.marginal.true_quantile(p)

    def true_cdf(self, x: Floats) -> Floats:
        return self.marginal.true_cdf(x)

    def true_modes(self) -> Floats:
        return np.array([self.mean])

    def true_trimmed_mean(self, trim: float) -> float:
        return self.mean

    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf


@family("ar1")
class Ar1Fit(Family):
    """Fits the mean by the sample mean, and then phi and sd by exact maximum likelihood."""

    def fit(self, values: Floats) -> Floats:
        n, shifted = values.shape[1], values - values[:, :1]
        shift = shifted.mean(axis=1)
        y = shifted - shift[:, None]
        squares, inner = np.sum(y**2, axis=1), np.sum(y[:, 1:-1] ** 2, axis=1)
        products = np.sum(y[:, 1:] * y[:, :-1], axis=1)
        unit = np.where(squares > 0, squares, 1)
        phi = _root_of_score(n, products / unit, inner / unit)
        variance = np.maximum(squares - 2 * phi * products + phi**2 * inner, 0) / n
        fits = np.stack([values[:, 0] + shift, np.sqrt(variance), phi], axis=1)
        # If a series alternates exactly, its likelihood is unbounded as phi approaches -1.
        return np.where(np.abs(phi[:, None]) < 1 - 1e-7, fits, np.nan)

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        series = normal_quantiles(uniforms)
        autoregress(series, fits)
        return series

    def member(self, fit: Floats) -> Population:
        return Ar1(mean=fit[0], sd=fit[1], phi=fit[2])

    def score(self, fits: Floats) -> Score:
        """Compute a long series' cumulants per observation from the spectral density f.

        With b the slope in the mean and h(ω) the change in log f, the third cumulant is
        3b²h(0) + mean h³.
        """
        _, sd, phi = fits.T
        spread = np.sqrt(1 - phi * phi)
        steps = STEP * np.stack([sd, sd, spread * spread], axis=1)  # so that phi stays in range
        # In these units the three scores are uncorrelated, and have variance 1.
        units = np.stack([sd / (1 - phi), sd / math.sqrt(2), spread], axis=1)

        def cumulants(changes: Floats) -> tuple[Floats, Floats]:
            b, of_sd, of_phi = (changes * units / np.where(steps > 0, steps, 1)).T
            level, squares = math.sqrt(2) * of_sd, of_phi * of_phi
            at_zero = level + 2 * of_phi * spread / (1 - phi)
            cubes = level * (level * level + 6 * squares) + 6 * squares * of_phi * phi / spread
            return b * b + of_sd * of_sd + squares, 3 * b * b * at_zero + cubes

        return Score([steps * one for one in np.eye(3)], cumulants)


def _root_of_score(n: int, products: Floats, inner: Floats) -> Floats:
    """Solve the likelihood equation, a cubic whose middle root lies between -1 and 1.

    `products` (at lag 1) and `inner` (the squares without the first and the last) are sums divided
    by the total sum of squares.
    """
    lead = (n - 1) * np.maximum(inner, 1e-8)
    a, b, c = -(n - 2) * products / lead, -(n * inner + 1) / lead, n * products / lead
    p, q = b - a**2 / 3, c - a * b / 3 + 2 * a**3 / 27
    radius = np.sqrt(-p / 3)
    angle = np.arccos(np.clip(-q / (2 * radius**3), -1, 1))
    return np.asarray(-2 * radius * np.cos((angle + np.pi) / 3) - a / 3)
