"""Schemes that keep a regression's predictors, and draw new noise about the fitted values."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import part
from coverlab.core.samples import Indexed, Replicates, Resamples, Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.least_squares import LEAST_SQUARES
from coverlab.estimands.linear import LinearFit
from coverlab.estimands.setting import Setting
from coverlab.kernels.regression import MIN_RESIDUAL_FRACTION
from coverlab.schemes.base import Scheme

_GOLDEN = (1 + math.sqrt(5)) / 2


def rescaled(residuals: Floats, slack: Floats) -> Floats:
    """Rescale residuals to the noise variance. `slack` is their variance as a fraction of it."""
    return np.asarray(residuals / np.sqrt(np.where(slack > MIN_RESIDUAL_FRACTION, slack, np.inf)))


@dataclass(frozen=True)
class NewNoise:
    """Resamples whose responses are the fitted values plus `noise`."""

    source: Samples
    fit: LinearFit
    noise: Floats  # (samples, resamples, observations)

    @property
    def shape(self) -> tuple[int, int]:
        return self.noise.shape[0], self.noise.shape[1]

    def as_samples(self) -> Samples:
        rows = np.repeat(self.source.values[:, None], self.shape[1], axis=1)
        rows[..., self.fit.response] += self.noise - self.fit.residuals[:, None]
        return Samples.of(rows.reshape(-1, *rows.shape[2:])).named_like(self.source)


@dataclass(frozen=True, kw_only=True)
class NoiseScheme(Scheme):
    """The model is the estimand's own fit, so the replicates are centred on the estimate."""

    keeps_variances: ClassVar[bool] = False  # whether a row's noise comes from its own residual

    model: Callable[[Samples], LinearFit] | None = field(default=None, kw_only=False)

    @abstractmethod
    def noise(self, residuals: Floats, streams: Streams, span: range) -> Floats:
        """Draw (samples, resamples, observations) noise, given residuals / √(1 - leverage)."""

    def bind(self, setting: Setting) -> Scheme:
        if setting.target not in LEAST_SQUARES:
            raise NotApplicableError(f"{self.name} needs the residuals of a least-squares fit")
        return replace(self, model=setting.require_estimator().linear_fit)

    def draw(self, samples: Samples, streams: Streams, span: range) -> NewNoise:
        assert self.model is not None
        fit = self.model(samples)
        residuals = rescaled(fit.residuals, 1 - fit.leverage)
        if self.keeps_variances:
            residuals[fit.depends_on_one_row] = np.nan
        return NewNoise(samples, fit, self.noise(residuals, streams, span))

    def evaluate(self, estimator: Estimator, resamples: Resamples, with_errors: bool) -> Replicates:
        assert isinstance(resamples, NewNoise)
        return resamples.fit.with_noise(resamples.noise, with_errors)


@part
@dataclass(frozen=True, kw_only=True)
class Residual(NoiseScheme):
    """The residual bootstrap: add resampled residuals to the fitted values of a least-squares fit.

    The predictors stay fixed. The residuals are divided by √(1 - leverage), centred, and drawn with
    replacement (Davison and Hinkley 1997, section 6.2). The scheme assumes that the noise is
    identically distributed.
    """

    def noise(self, residuals: Floats, streams: Streams, span: range) -> Floats:
        n = residuals.shape[1]
        centred = Samples.of(residuals - residuals.mean(axis=1, keepdims=True))
        drawn = Indexed(centred, (streams.indices(span, n, n),)).as_samples()
        return drawn.values.reshape(len(residuals), len(span), n)


@part
@dataclass(frozen=True, kw_only=True)
class Wild(NoiseScheme):
    """The wild bootstrap: multiply each least-squares residual by a random weight (Wu 1986).

    The predictors stay fixed, and the residuals are divided by √(1 - leverage). `weights` is
    `rademacher` (±1) or `mammen` (Mammen's two values, which also preserve the skewness). The
    distribution of the noise may depend on the predictors.
    """

    keeps_variances = True

    weights: Literal["rademacher", "mammen"] = "rademacher"

    def noise(self, residuals: Floats, streams: Streams, span: range) -> Floats:
        # The two weights are -1/high and high, with probabilities that give mean 0 and variance 1.
        high = _GOLDEN if self.weights == "mammen" else 1.0
        is_high = streams.indices(span, residuals.shape[1], 2**31) < 2**31 / (1 + high**2)
        return (is_high * (high + 1 / high) - 1 / high) * residuals[:, None]
