"""Schemes for rows in clusters (Cameron, Gelbach and Miller 2008)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from coverlab.core.arrays import Flags, Floats, Indices
from coverlab.core.clusters import WholeClusters, cluster_totals, clusters_of
from coverlab.core.parts import part
from coverlab.core.samples import Replicates, Resamples, Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.clusters import clustered_error, over_clusters
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.expansion import sigma_of
from coverlab.estimands.linear import LINEAR, LinearFit
from coverlab.estimands.setting import Setting
from coverlab.kernels.regression import cluster_adjusted, cluster_sums, wild_terms
from coverlab.schemes.base import Scheme
from coverlab.schemes.iid import Iid
from coverlab.schemes.residuals import NewNoise

WeightName = Literal["rademacher", "webb"]

_WEBB = np.sqrt([0.5, 1, 1.5])
_VALUES = {"rademacher": np.array([-1.0, 1.0]), "webb": np.concatenate([-_WEBB, _WEBB])}
_FEW_CLUSTERS = 10  # with fewer, Rademacher weights give too few distinct resamples
_STRIDE = 2654435761  # a prime, so that the first patterns are spread over all patterns


@part
@dataclass(frozen=True, kw_only=True)
class Cluster(Iid):
    """The pairs cluster bootstrap: draw whole clusters with replacement.

    The jackknife, the BCa acceleration and the standard errors of `bootstrap_t` also treat each
    cluster as one observation.
    """

    takes_clusters = True

    def bind(self, setting: Setting) -> Scheme:
        setting.require_clusters(self.name)
        if setting.estimator is None:
            raise NotApplicableError("cluster needs an estimator of a single number")
        return self

    def observations(self, samples: Samples, setting: Setting) -> tuple[Samples, Setting]:
        estimator = over_clusters(setting.require_estimator())
        return WholeClusters.in_rows(samples), replace(setting, estimator=estimator)

    def has_formula(self, estimator: Estimator) -> bool:
        return estimator.influence is not None


@dataclass(frozen=True)
class ClusterWeights:
    """The weights of a wild bootstrap over a number of clusters."""

    name: WeightName | None
    clusters: int

    @property
    def values(self) -> Floats:
        return _VALUES[self.name or ("webb" if self.clusters < _FEW_CLUSTERS else "rademacher")]

    def patterns(self, resamples: int) -> int | None:
        """Return the number of weight patterns, or None if it exceeds the number of resamples."""
        fits = (
            self.clusters < resamples.bit_length()
            and len(self.values) ** self.clusters <= resamples
        )
        return len(self.values) ** self.clusters if fits else None

    def picks(self, streams: Streams, span: range, enumerates: bool) -> Indices:
        """Return (samples, resamples, clusters) indices into `values`."""
        base = len(self.values)
        if not enumerates:
            return streams.indices(span, self.clusters, base)
        digits = np.array(span)[:, None] * _STRIDE // base ** np.arange(self.clusters) % base
        return np.tile(digits.astype(np.uint32), (len(streams), 1, 1))


@dataclass(frozen=True)
class ClusterFit:
    """A least-squares fit, with its sums within clusters."""

    samples: Samples
    fit: LinearFit

    @cached_property
    def sums(self) -> list[Floats]:
        """The basis's inner products with the residuals, and with the sensitivities."""
        basis, clusters = self.fit.basis.transpose(0, 2, 1), clusters_of(self.samples)
        factors = self.fit.residuals, self.fit.sensitivity
        return [
            cluster_sums(np.multiply(basis, x[:, :, None], order="C"), *clusters) for x in factors
        ]

    def adjusted(self, power: float) -> Floats:
        """Return the sensitivities times (I - H)^-power within each cluster."""
        basis, contrast = map(np.ascontiguousarray, (self.fit.basis, self.fit.contrast))
        return cluster_adjusted(basis, contrast, *clusters_of(self.samples), power)

    @cached_property
    def depends_on_one_cluster(self) -> Flags:
        """Which estimates depend on a quantity that is determined by a single cluster."""
        if not self.samples.names.cluster:
            return self.fit.depends_on_one_row
        return np.asarray(np.isnan(self.adjusted(0.0)).any(axis=1) & ~np.isnan(self.fit.estimate))

    def terms(self, picks: Indices, values: Floats) -> Floats:
        contrast = np.where(self.depends_on_one_cluster[:, None], np.nan, self.fit.contrast)
        return wild_terms(self.sums[0], self.sums[1], contrast, picks, values)


@dataclass(frozen=True)
class _Reweighted:
    """Resamples in which each cluster's residuals are multiplied by one of the `values`."""

    source: Samples
    fit: LinearFit
    picks: Indices
    values: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.picks.shape[0], self.picks.shape[1]

    def as_samples(self) -> Samples:
        clusters, _ = clusters_of(self.source)
        weights = self.values[np.take_along_axis(self.picks, clusters[:, None], axis=2)]
        noise = weights * self.fit.residuals[:, None]
        return NewNoise(self.source, self.fit, noise).as_samples()


@part
@dataclass(frozen=True, kw_only=True)
class WildCluster(Scheme):
    """The wild cluster bootstrap: multiply each cluster's residuals by one random weight.

    The residuals are those of a least-squares fit, and the predictors stay fixed. `weights` is
    `rademacher` (±1) or `webb` (Webb's six values). The default is `webb` with fewer than ten
    clusters, and `rademacher` otherwise. If there are at least as many resamples as possible
    patterns of weights, every pattern is used equally often.
    """

    takes_clusters = True

    model: Callable[[Samples], LinearFit] | None = field(default=None, kw_only=False)
    enumerates: bool = field(default=False, kw_only=False)
    weights: WeightName | None = None

    def bind(self, setting: Setting) -> Scheme:
        setting.require_clusters(self.name)
        if not (setting.estimator and setting.estimator.linear_fit):
            raise NotApplicableError(f"{self.name} needs {LINEAR}")
        return replace(self, model=setting.estimator.linear_fit)

    def _weights(self, samples: Samples) -> ClusterWeights:
        return ClusterWeights(self.weights, clusters_of(samples[:1])[1])

    def enumerating(self, samples: Samples, count: int) -> tuple[Scheme, int]:
        if patterns := self._weights(samples).patterns(count):
            return replace(self, enumerates=True), patterns * math.ceil(count / patterns)
        return self, count

    def numbers_each(self, samples: Samples) -> int:
        return self._weights(samples).clusters

    def draw(self, samples: Samples, streams: Streams, span: range) -> _Reweighted:
        assert self.model
        weights = self._weights(samples)
        picks = weights.picks(streams, span, self.enumerates)
        return _Reweighted(samples, self.model(samples), picks, weights.values)

    def within(self, resamples: Resamples) -> tuple[Samples, Scheme]:
        return resamples.as_samples(), replace(self, enumerates=False)

    def evaluate(self, estimator: Estimator, resamples: Resamples, with_errors: bool) -> Replicates:
        assert isinstance(resamples, _Reweighted)
        fit = resamples.fit
        terms = ClusterFit(resamples.source, fit).terms(resamples.picks, resamples.values)
        return Replicates(fit.estimate[:, None] + terms[:, 0], np.sqrt(terms[:, 2]))

    def formula_se(self, samples: Samples, estimator: Estimator) -> Floats:
        return clustered_error(samples, estimator)

    def drawn_effects(self, samples: Samples, effects: Floats) -> tuple[Floats, float]:
        return cluster_totals(samples, effects), 1.0

    def error_from(self, samples: Samples, effects: Floats) -> Floats:
        return sigma_of(cluster_totals(samples, effects))
