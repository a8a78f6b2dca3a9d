"""Rubin's Bayesian bootstrap."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import part
from coverlab.core.samples import Replicates, Resamples, Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.setting import Setting
from coverlab.kernels.sums import scale_to_one
from coverlab.schemes.base import FLOAT_MEMORY, Need, Scheme


@dataclass(frozen=True)
class Weighted:
    """Resamples that keep every observation and give it a random weight."""

    source: Samples
    weights: Floats  # (samples, resamples, observations)

    @property
    def shape(self) -> tuple[int, int]:
        return self.weights.shape[0], self.weights.shape[1]

    def as_samples(self) -> Samples:
        raise NotApplicableError("the Bayesian bootstrap draws weights, not samples")


@part
@dataclass(frozen=True, kw_only=True)
class Bayesian(Scheme):
    """The Bayesian bootstrap: weight the observations by a flat Dirichlet draw (Rubin 1981)."""

    offers: ClassVar[tuple[Need, ...]] = ()
    memory_per_number = FLOAT_MEMORY

    def bind(self, setting: Setting) -> Scheme:
        if setting.target == "maximum":
            raise NotApplicableError(
                "bayesian never gives a weight of 0, so the maximum never changes"
            )
        if not (setting.estimator and setting.estimator.weighted):
            raise NotApplicableError(
                f"bayesian needs a weighted form of the estimator, and {setting.estimand.name} "
                "has none"
            )
        return self

    def draw(self, samples: Samples, streams: Streams, span: range) -> Weighted:
        groups = [streams.child(g).uniforms(span, n) for g, n in enumerate(samples.sizes)]
        for weights in groups:
            scale_to_one(np.log(weights, out=weights))
        return Weighted(samples, np.concatenate(groups, axis=2) if groups[1:] else groups[0])

    def evaluate(self, estimator: Estimator, resamples: Resamples, with_errors: bool) -> Replicates:
        assert isinstance(resamples, Weighted)
        assert estimator.weighted
        return Replicates(estimator.weighted(resamples.source, resamples.weights))
