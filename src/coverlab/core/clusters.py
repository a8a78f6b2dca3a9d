"""The rows of some samples, sorted by cluster, from which new samples are assembled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coverlab.core.arrays import Flags, Floats, Ints
from coverlab.core.irregular import Irregular
from coverlab.core.samples import Samples
from coverlab.core.tiles import TILE_DRAWS
from coverlab.kernels.regression import cluster_sums, joined_clusters


def clusters_of(samples: Samples) -> tuple[Ints, int]:
    """Return each row's cluster and the number of clusters. By default each row is a cluster."""
    if (clusters := samples.clusters) is not None:
        return clusters, int(clusters[0].max()) + 1
    count = sum(samples.sizes)
    return np.tile(np.arange(count), (len(samples), 1)), count


@dataclass(frozen=True, eq=False)
class ClusterRows:
    """Clusters are numbered across all the samples: those of sample s start at s × count."""

    ordered: Samples
    edges: Ints  # the first row of each cluster, and the end of the last
    count: int

    @classmethod
    def of(cls, samples: Samples) -> "ClusterRows":
        clusters, count = clusters_of(samples)
        numbers = (clusters + count * np.arange(len(clusters))[:, None]).ravel()
        rows = samples.values.reshape(len(numbers), -1)[np.argsort(numbers, kind="stable")]
        ordered = Samples.of(rows.reshape(samples.values.shape), names=samples.names)
        return cls(ordered, np.append(0, np.bincount(numbers).cumsum()), count)

    def pieces(self, picks: Ints) -> Iterator[tuple[Ints, Samples]]:
        """Join the clusters in each row of `picks`. Yield equal-sized batches with positions."""
        names, rows = self.ordered.names, self.ordered.values.reshape(self.edges[-1], -1)
        totals, label = np.diff(self.edges)[picks].sum(axis=1), names.cluster_place
        assert label is not None
        for total in np.unique(totals):
            same_size, step = np.flatnonzero(totals == total), max(TILE_DRAWS // (4 * total), 1)
            for some in np.split(same_size, range(step, len(same_size), step)):
                joined = joined_clusters(rows, self.edges, picks[some], total, label)
                yield some, Samples((joined,), names=names)

    def joined(self, picks: Ints) -> Samples:
        places, pieces = zip(*self.pieces(picks), strict=True)
        if np.ptp(np.diff(self.edges)) == 0:
            return Samples.joined(pieces)
        items = [(rows,) for piece in pieces for rows in piece.values]
        return Irregular(items, self.ordered.names)[np.argsort(np.concatenate(places))]


@dataclass(frozen=True)
class InClusters(Samples):
    """Samples of one variable, with each observation's cluster beside it."""

    labels: Ints

    @property
    def clusters(self) -> Ints:
        return self.labels

    def __getitem__(self, rows: slice | Ints | Flags) -> "InClusters":
        return InClusters((self.values[rows],), self.labels[rows])


@dataclass(frozen=True)
class WholeClusters(Samples):
    """Samples whose observations are whole clusters, stored as cluster numbers in `rows`.

    So every rule, jackknife and inner loop that works on observations works on clusters.
    """

    rows: ClusterRows

    @classmethod
    def in_rows(cls, samples: Samples) -> "WholeClusters":
        rows = ClusterRows.of(samples)
        return cls((np.arange(len(samples) * rows.count * 1.0).reshape(len(samples), -1),), rows)

    def with_groups(self, groups: tuple[Floats, ...]) -> "WholeClusters":
        return WholeClusters(groups, self.rows)

    def as_rows(self) -> Samples:
        return self.rows.joined(self.values.astype(np.int64))


def cluster_totals(samples: Samples, values: Floats) -> Floats:
    """Add up (samples, rows) values within each cluster."""
    return cluster_sums(np.ascontiguousarray(values)[:, :, None], *clusters_of(samples))[:, :, 0]
