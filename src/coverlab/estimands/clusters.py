"""Adapts an estimator of rows so that its observations are whole clusters."""

from dataclasses import dataclass

import numpy as np

from coverlab.core.arrays import Floats, Ints, dot
from coverlab.core.clusters import ClusterRows, WholeClusters, cluster_totals, clusters_of
from coverlab.core.samples import (
    AnyResamples,
    Deferred,
    Materialised,
    Replicates,
    Resamples,
    Samples,
)
from coverlab.estimands.estimator import Estimator, replicates_of
from coverlab.estimands.expansion import Means, SmoothForm, sigma_of
from coverlab.estimands.smooth import SmoothEstimator
from coverlab.kernels.regression import cluster_sums


def over_clusters(estimator: Estimator) -> Estimator:
    """Return the estimator for `WholeClusters`."""
    return _SmoothOverClusters(estimator) if estimator.form else _OverClusters(estimator)


def clustered_error(samples: Samples, estimator: Estimator) -> Floats:
    """Return the delta-method standard error over clusters, which for a regression is CR0."""
    assert estimator.influence
    return sigma_of(cluster_totals(samples, estimator.influence(samples)))


class _OverClusters(Estimator):
    def __init__(self, of_rows: Estimator) -> None:
        self.of_rows = of_rows
        if of_rows.influence:
            self.se, self.influence = self._se, self._influence

    def estimate(self, samples: Samples) -> Floats:
        return self.written(Materialised(samples, samples)).values[:, 0]

    def _influence(self, samples: Samples) -> Floats:
        assert self.of_rows.influence
        effects = np.empty(samples.values.shape)
        clusters, picks = _parts(samples)
        for places, rows in clusters.pieces(picks):
            effects[places] = cluster_totals(rows, self.of_rows.influence(rows))
        return effects

    def _se(self, samples: Samples) -> Floats:
        _, errors = self.written(Materialised(samples, samples), with_errors=True)
        assert errors is not None
        return errors.ravel()

    def written(self, resamples: Resamples, with_errors: bool = False) -> Replicates:
        """Join the rows of each resample's clusters."""
        clusters, picks = _parts(resamples.as_samples())
        values, errors = np.full((2, len(picks)), np.nan)
        for places, rows in clusters.pieces(picks) if clusters.count > 1 else ():
            owners = clusters.ordered[picks[places, 0] // clusters.count]
            values[places] = replicates_of(self.of_rows, Materialised(owners, rows)).values[:, 0]
            if with_errors:
                errors[places] = clustered_error(rows, self.of_rows)
        shape = resamples.shape
        return Replicates(values.reshape(shape), errors.reshape(shape) if with_errors else None)

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        return None if isinstance(resamples, Deferred) else self.written(resamples, with_errors)


class _SmoothOverClusters(_OverClusters, SmoothEstimator):
    """Sums each cluster's terms once. A resample then adds up these sums and the cluster sizes."""

    kernel = SmoothEstimator.kernel

    def form(self, samples: Samples) -> SmoothForm:
        assert self.of_rows.form
        clusters, picks = _parts(samples)
        owners, places = np.divmod(picks, clusters.count)
        rows = clusters.ordered[owners[:, 0]]
        of_rows = self.of_rows.form(rows)
        table = np.pad(of_rows.tables[0], ((0, 0), (0, 0), (0, 1)), constant_values=1)
        sums = cluster_sums(table, *clusters_of(rows)) * (1 if clusters.count > 1 else np.nan)
        return _ClusterForm((np.take_along_axis(sums, places[:, :, None], axis=1),), of_rows)


def _parts(samples: Samples) -> tuple[ClusterRows, Ints]:
    assert isinstance(samples, WholeClusters)
    return samples.rows, samples.values.astype(np.int64)


@dataclass(frozen=True)
class _ClusterForm(SmoothForm):
    of_rows: SmoothForm

    def value(self, means: Means) -> Floats:
        return self.of_rows.value([means[0][:, :-1] / means[0][:, -1:]])

    def gradient(self, means: Means) -> Means:
        size = means[0][:, -1:]
        of_rows = means[0][:, :-1] / size
        (slopes,) = self.of_rows.gradient([of_rows])
        return [np.concatenate([slopes, -dot(slopes, of_rows)[:, None]], axis=1) / size]
